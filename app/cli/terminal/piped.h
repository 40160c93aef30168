// Text that is piped to a command which was not given --stdin.
#pragma once

#include "cli/commands/commands.h"

// Sets `from_stdin` if there is such text and the command can use it, and refuses text that would be left
// out. Sets `*is_awaited` if some may yet come. It reads nothing.
weft_status notice_piped_text(settings *s, bool *is_awaited, unsigned scope, weft_error *err);
// After the run: fails if that text came after all.
weft_status refuse_late_text(weft_error *err);

// Flags that mean something only through other settings.
#pragma once

#include "cli/commands/commands.h"

// After the words, the environment and the defaults have been read.
weft_status apply_implied(settings *s, weft_error *err);

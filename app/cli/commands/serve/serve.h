// The body of `weft serve`, which a build may leave out.
#pragma once

#include "cli/commands/commands.h"

weft_status run_server(const settings *s, weft_error *err);

#pragma once

#include "cli/commands/commands.h"

enum { EXIT_FAILED_LINES = 3 };

weft_status run_batch(const settings *s, weft_error *err);

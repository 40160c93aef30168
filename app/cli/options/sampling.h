// Flags for the library's table of sampling options.
#pragma once

#include "cli/options/options.h"

enum { MAX_FLAG_BYTES = 64 };

// The flag for a request's field, or for the one that a path starts with: "--logit-bias" for "logit_bias[0]".
void spell_flag(char out[MAX_FLAG_BYTES], const char *field);
// For weft_sampling_option_at(index).
option sampling_flag(size_t index, unsigned scope);

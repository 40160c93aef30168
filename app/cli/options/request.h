// From the flags for generating to the fields of a request.
#pragma once

#include "cli/commands/commands.h"

// The JSON text for a request's `defaults`. It needs no model, so a faulty flag costs no download. A grammar
// is not among the fields: see constraint.h. Release `*json` with free.
weft_status request_defaults(char **json, const settings *s, weft_error *err);

// The message of a refused request, without its field.
const char *refusal_reason(const weft_refusal *refusal, const weft_error *err);
// Rewrites that message with the flag in the field's place, and gives WEFT_BAD_ARGUMENT. If the cause is the
// input and no flag, it gives WEFT_UNSUPPORTED.
weft_status blame_flag(const weft_refusal *refusal, weft_error *err);

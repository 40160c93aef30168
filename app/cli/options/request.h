// From the flags for generating to the fields of a request.
#pragma once

#include "cli/commands/commands.h"

// The JSON text for a request's `defaults`. It needs no model, so a faulty flag costs no download. A grammar
// is not among the fields: see constraint.h. Release `*json` with free.
weft_status request_defaults(char **json, const settings *s, weft_error *err);

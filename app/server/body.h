// From a request's bytes to its JSON.
#pragma once

#include "fault.h"

enum { MAX_BODY_BYTES = 32 << 20, MAX_JSON_DEPTH = 128 };

// Gives an object. It may change `bytes`.
bool parse_body(json_t **out, char *bytes, size_t n_bytes, fault *f);

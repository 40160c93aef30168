// Helpers for results in JSON.
#pragma once

#include "base/error.h"

#include <jansson.h>

// Writes `value` and a newline to stdout. A NULL value stands for a failed allocation.
weft_status print_json(const json_t *value, size_t flags, weft_error *err);

// Helpers for results in JSON.
#pragma once

#include "tools/tools.h"

#include <jansson.h>

// A JSON string from any bytes, such as a path. If they are not UTF-8, those outside ASCII become '?'.
json_t *json_from_label(const char *text);
// Writes `value` and a newline to stdout. A NULL value stands for a failed allocation.
weft_status print_json(const json_t *value, size_t flags, weft_error *err);

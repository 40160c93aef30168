// jansson's reader and writer, made safe for an allocation that fails. Use these in place of its own.
#pragma once

#include "base/error.h"

#include <jansson.h>

// json_loadb. `problem` may be NULL.
json_t *wf_json_load(const char *bytes, size_t n_bytes, size_t flags, json_error_t *problem);
// Whether a load failed for no fault of the text.
static inline bool wf_json_lacked_memory(const json_error_t *problem) {
    return json_error_code(problem) == json_error_out_of_memory;
}
// wf_fail for a failed load, unless it lacked memory.
#define wf_fail_json(err, problem, ...)                                                                      \
    (wf_json_lacked_memory(problem) ? wf_fail_memory(err, "reading JSON") : wf_fail(err, __VA_ARGS__))

// json_dumps. Release the text with free.
char *wf_json_dump(const json_t *value, size_t flags);
// json_copy, for an object.
json_t *wf_json_copy(json_t *object);

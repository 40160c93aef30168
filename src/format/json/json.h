// JSON as jansson's values. These are safe when an allocation fails, so use them in place of its own.
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <string.h>

// Parsed, a byte can become a hundred.
enum {
    WF_JSON_MAX_DEPTH = 128,
    WF_JSON_MAX_DEEP = 2048,
    WF_JSON_MAX_VALUES = 1 << 20,
    WF_JSON_MAX_LARGE_VALUES = 1 << 23
};

enum {
    WF_JSON_LARGE = 1,        // up to WF_JSON_MAX_LARGE_VALUES
    WF_JSON_NO_NUL = 2,       // for strings that are used as C's. No key may ever have a NUL
    WF_JSON_UNIQUE_KEYS = 4,  // without it, the last of a key's values counts
    WF_JSON_HUGE_AS_TEXT = 8, // a number past 64 bits becomes a string: WF_JSON_HUGE_MARK, then its text
    WF_JSON_DEEP = 16,        // up to WF_JSON_MAX_DEEP levels
};
#define WF_JSON_HUGE_MARK '\xFF' // not UTF-8, so no other string has it

// Reads one value of any type. It skips a byte order mark, reads a lone surrogate as U+FFFD, and an integer
// past 64 bits as a real. A bad text is a WEFT_BAD_ARGUMENT, with a message that starts with `what`.
weft_status wf_json_parse(json_t **out, const char *bytes, size_t n_bytes, unsigned flags, const char *what,
                          weft_error *err);
// Checks the syntax and the limits, and allocates nothing. `n_values` may be NULL; if there are too many, it
// gets one more than the limit.
weft_status wf_json_check(size_t *n_values, const char *bytes, size_t n_bytes, const char *what,
                          weft_error *err);

// A string of any bytes: those that are not UTF-8 become U+FFFD.
json_t *wf_json_bytes(const char *bytes, size_t n_bytes);
static inline json_t *wf_json_text(const char *text) { return wf_json_bytes(text, strlen(text)); }

// json_dumps. Release the text with free.
char *wf_json_dump(const json_t *value, size_t flags);
// json_copy, for an object.
json_t *wf_json_copy(json_t *object);

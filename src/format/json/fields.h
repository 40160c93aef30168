// Typed readers of a request's JSON. A null is absent, and a wrong value is an error that names its path:
//
//     const wf_field body = wf_field_root(json, &error);
//     TRY(wf_read_bool(wf_field_member(body, "stream"), &stream));
#pragma once

#include "format/json/json.h"

typedef struct {
    weft_status status;
    char field[128];            // such as "messages[2].content"; may be empty
    char message[1200];         // UTF-8. It starts with the field
    size_t n_prompt, n_context; // when a prompt does not fit
    bool is_mistyped;
} wf_field_error;

// `field` may be NULL.
void wf_field_fail(wf_field_error *e, weft_status status, const char *field, const char *format, ...)
    WF_PRINTF(4);
// It names the field only if the request is to blame.
void wf_field_fail_with(wf_field_error *e, const char *field, const weft_error *err);

// These fill an error and yield false. They are macros, so that analysers see the value.
#define refuse(e, field, ...) (wf_field_fail(e, WEFT_BAD_ARGUMENT, field, __VA_ARGS__), false)
#define fail_memory(e) (wf_field_fail(e, WEFT_NO_MEMORY, NULL, "out of memory"), false)
#define fail_error(e, field, err) (wf_field_fail_with(e, field, err), false)

// Returns a failure to the caller.
#define TRY(succeeds)                                                                                        \
    do {                                                                                                     \
        if (!(succeeds)) return false;                                                                       \
    } while (0)

typedef struct {
    json_t *json; // borrowed; NULL if absent
    wf_field_error *error;
    char path[128];
} wf_field;

wf_field wf_field_root(json_t *body, wf_field_error *e);
// A value with the given path.
wf_field wf_field_named(json_t *value, const char *path, wf_field_error *e);
// These two give an absent field if `parent` is absent, or of another type.
wf_field wf_field_member(wf_field parent, const char *name);
wf_field wf_field_item(wf_field parent, size_t index);
// The same through several objects, as in "reasoning.effort".
wf_field wf_field_at(wf_field parent, const char *path);
// The first of several members that is present, or else the first. NULL ends `names`.
wf_field wf_field_any(wf_field parent, const char *const *names);
// Whether it is this string.
bool wf_field_is(wf_field f, const char *text);

#define refuse_field(f, ...) refuse((f).error, (f).path, __VA_ARGS__)
// Says that the field "must be `expected`", and what it is instead.
void wf_field_fail_type(wf_field f, const char *expected);
#define refuse_type(f, expected) (wf_field_fail_type(f, expected), false)

// Each of these accepts an absent field, and then leaves `*out` as it is. Bounds are inclusive.
bool wf_read_bool(wf_field f, bool *out);
// A number such as 2.0 counts as whole.
bool wf_read_integer(wf_field f, int64_t min, int64_t max, int64_t *out);
bool wf_read_size(wf_field f, size_t min, size_t max, size_t *out);
bool wf_read_float(wf_field f, float min, float max, float *out);
// Refuses a string that holds U+0000. It lasts as long as the JSON.
bool wf_read_string(wf_field f, const char **out);
// Any string.
bool wf_read_bytes(wf_field f, const char **out, size_t *n_bytes);
// Gives the string's index in `names`, which NULL ends.
bool wf_read_choice(wf_field f, const char *const *names, int *out);
bool wf_expect_object(wf_field f);
bool wf_expect_array(wf_field f);
// Refuses only an array or an object that is too long.
bool wf_limit_items(wf_field f, size_t max);

bool wf_require_field(wf_field f);
// The `type` that an object must have.
bool wf_read_type(wf_field object, const char **type);

// A negative number is SIZE_MAX.
bool wf_read_limit(wf_field f, size_t *out);

// Whether a list, which NULL ends, has the name. The list may be NULL.
bool wf_is_named(const char *name, const char *const *names);
// A list of names, for the arguments above.
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

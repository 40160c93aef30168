// Typed readers of a request's JSON. A null is absent, and a wrong value is a 400 that names its path:
//
//     field body = field_root(c->body, &c->error);
//     TRY(read_bool(field_member(body, "stream"), &stream));
#pragma once

#include "server/service.h"

typedef struct {
    json_t *json; // borrowed; NULL if absent
    api_error *error;
    char path[128]; // such as "messages[2].content"
} field;

field field_root(json_t *body, api_error *f);
// A value with the given path.
field field_named(json_t *value, const char *path, api_error *f);
// These two give an absent field if `parent` is absent, or of another type.
field field_member(field parent, const char *name);
field field_item(field parent, size_t index);
// The same through several objects, as in "reasoning.effort".
field field_at(field parent, const char *path);
// The first of several members that is present, or else the first. NULL ends `names`.
field field_any(field parent, const char *const *names);
// Whether it is this string.
bool field_is(field f, const char *text);

#define refuse_field(f, ...) refuse((f).error, (f).path, __VA_ARGS__)
// Says that the field "must be `expected`", and what it is instead.
void error_from_type(field f, const char *expected);
#define refuse_type(f, expected) (error_from_type(f, expected), false)

// Each of these accepts an absent field, and then leaves `*out` as it is. Bounds are inclusive.
bool read_bool(field f, bool *out);
// A number such as 2.0 counts as whole.
bool read_integer(field f, int64_t min, int64_t max, int64_t *out);
bool read_size(field f, size_t min, size_t max, size_t *out);
bool read_float(field f, float min, float max, float *out);
// Refuses a string that holds U+0000. It lasts as long as the JSON.
bool read_string(field f, const char **out);
// Any string.
bool read_bytes(field f, const char **out, size_t *n_bytes);
// Gives the string's index in `names`, which NULL ends.
bool read_choice(field f, const char *const *names, int *out);
bool expect_object(field f);
bool expect_array(field f);
// Refuses only an array or an object that is too long.
bool limit_items(field f, size_t max);

bool require_field(field f);
// The `type` that an object must have.
bool read_type(field object, const char **type);

// Logs each member that is in none of the lists, once for each name. NULL ends a list, and `lists`.
void notice_unknown_in(const service *s, field object, const char *const *const *lists);
#define notice_unknown(s, object, ...)                                                                       \
    notice_unknown_in(s, object, (const char *const *const[]){__VA_ARGS__, NULL})
// A list of names, for the arguments above.
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

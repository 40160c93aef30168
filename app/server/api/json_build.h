// Building JSON without a check at each step. Each function takes over its JSON arguments, and gives NULL if
// one of them is NULL or memory runs out.
#pragma once

#include <jansson.h>

static inline json_t *json_unless_failed(json_t *json, int status) {
    if (status == 0) return json;
    json_decref(json);
    return NULL;
}

static inline json_t *json_with(json_t *object, const char *name, json_t *value) {
    return json_unless_failed(object, json_object_set_new(object, name, value));
}

static inline json_t *json_appended(json_t *array, json_t *item) {
    return json_unless_failed(array, json_array_append_new(array, item));
}

// The members of both objects.
static inline json_t *json_joined(json_t *object, json_t *more) {
    const int status = json_object_update(object, more);
    json_decref(more);
    return json_unless_failed(object, status);
}

#include "json_mutator.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_STRING = 256 };
static const char ODD_VALUES[] = "[null, true, false, 0, 1, 2, 3, -1, 0.5, -0.0, 100, 101, 1e-46, 3e38, "
                                 "-3e38, 1e300, 2147483647, 4294967296,"
                                 " 9223372036854775807, -9223372036854775808, \"\", \"\\u0000\", "
                                 "\"a\\u0000b\", \"\\ud83e\\udd89\", \"\\n\","
                                 " [], {}, [null], [[]], [{}], [\"\"], [0], {\"\": null}]";

// A value, by where it is.
typedef struct {
    json_t *parent, *value;
    const char *key; // NULL in an array
    size_t index;
} place;

static size_t below(uint32_t *seed, size_t n) {
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) % n;
}

// Each place is as likely. `*n` counts those so far.
static void choose_place(place *out, size_t *n, json_t *parent, uint32_t *seed) {
    void *member = json_object_iter(parent);
    for (size_t i = 0; i < json_array_size(parent) || member; i++) {
        const place here = {parent, member ? json_object_iter_value(member) : json_array_get(parent, i),
                            json_object_iter_key(member), i};
        if (below(seed, ++*n) == 0) *out = here;
        choose_place(out, n, here.value, seed);
        member = json_object_iter_next(parent, member);
    }
}

static bool any_place(place *out, json_t *root, uint32_t *seed) {
    *out = (place){0};
    choose_place(out, &(size_t){0}, root, seed);
    return out->value;
}

static void replace(const place *p, json_t *value) {
    if (p->key)
        json_object_set_new(p->parent, p->key, value);
    else
        json_array_set_new(p->parent, p->index, value);
}

// Puts a copy of `from` beside `to`, or else in its place.
static void graft(const place *to, const place *from, uint32_t *seed) {
    json_t *copy = json_deep_copy(from->value);
    if (to->key && from->key && below(seed, 4))
        json_object_set_new(to->parent, from->key, copy);
    else if (!to->key && below(seed, 4))
        json_array_insert_new(to->parent, to->index, copy);
    else
        replace(to, copy);
}

// By libFuzzer, which knows what the code has compared it with. NULL unless that is UTF-8.
static json_t *mutated_string(const char *text) {
    uint8_t bytes[MAX_STRING];
    const size_t n = strnlen(text, MAX_STRING);
    memcpy(bytes, text, n);
    return json_stringn((const char *)bytes,
                        LLVMFuzzerMutate(bytes, n, n + 32 < MAX_STRING ? n + 32 : MAX_STRING));
}

static json_t *odd_value(uint32_t *seed) {
    static json_t *values;
    if (!values) values = json_loads(ODD_VALUES, JSON_ALLOW_NUL, NULL);
    return json_deep_copy(json_array_get(values, below(seed, json_array_size(values))));
}

static json_t *changed_value(const json_t *value, uint32_t *seed) {
    if (json_is_string(value)) return mutated_string(json_string_value(value));
    if (json_is_boolean(value)) return json_boolean(json_is_false(value));
    return json_is_integer(value) ? json_integer((json_int_t)below(seed, 400)) : odd_value(seed);
}

static void change(const place *p, json_t *root, uint32_t *seed) {
    place other;
    switch (below(seed, 10)) {
    case 0:
        (void)(p->key ? json_object_del(p->parent, p->key) : json_array_remove(p->parent, p->index));
        break;
    case 1: replace(p, json_pack("[O]", p->value)); break;
    case 2: graft(p, p, seed); break;
    case 3:
        if (any_place(&other, root, seed)) graft(p, &other, seed);
        break;
    case 4: {
        json_t *key = p->key ? mutated_string(p->key) : NULL;
        if (key) json_object_set(p->parent, json_string_value(key), p->value);
        json_decref(key);
        break;
    }
    case 5:
    case 6: replace(p, odd_value(seed)); break;
    default: replace(p, changed_value(p->value, seed));
    }
}

static json_t *parsed(const uint8_t *text, size_t size) {
    return json_loadb((const char *)text, size, JSON_ALLOW_NUL, NULL);
}

// Takes over `root`.
static size_t written(uint8_t *out, size_t max_size, json_t *root) {
    char *text = json_dumps(root, JSON_COMPACT);
    const size_t size = text ? strlen(text) : 0;
    for (size_t i = 0; size <= max_size && i < size; i++) out[i] = (uint8_t)text[i];
    free(text);
    json_decref(root);
    return size <= max_size ? size : 0;
}

size_t json_mutate(uint8_t *out, size_t max_size, const uint8_t *text, size_t size, uint32_t seed) {
    json_t *root = parsed(text, size);
    place p;
    if (any_place(&p, root, &seed)) change(&p, root, &seed);
    return written(out, max_size, root);
}

size_t json_cross(uint8_t *out, size_t max_size, const uint8_t *text, size_t size, const uint8_t *other,
                  size_t other_size, uint32_t seed) {
    json_t *root = parsed(text, size), *donor = parsed(other, other_size);
    place to, from;
    if (any_place(&to, root, &seed) && any_place(&from, donor, &seed)) {
        if (from.parent == donor && from.key) // most options only count at the top
            json_object_set_new(root, from.key, json_deep_copy(from.value));
        else
            graft(&to, &from, &seed);
    }
    json_decref(donor);
    return written(out, max_size, root);
}

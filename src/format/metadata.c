#include "format/metadata.h"

#include "base/size.h"
#include "format/bounds.h"
#include "format/entry.h"

#include <stdlib.h>
#include <string.h>

// An entry's values, the bytes of its strings and its key share one allocation, which `values` starts.
struct wf_metadata {
    wf_entry *entries;
    size_t n_entries, capacity;
};

static const struct {
    const char *name;
    size_t n_bytes;
} kinds[WF_VALUE_LIMIT] = {
    [WF_VALUE_U8] = {"uint8", 1},    [WF_VALUE_I8] = {"int8", 1},
    [WF_VALUE_U16] = {"uint16", 2},  [WF_VALUE_I16] = {"int16", 2},
    [WF_VALUE_U32] = {"uint32", 4},  [WF_VALUE_I32] = {"int32", 4},
    [WF_VALUE_U64] = {"uint64", 8},  [WF_VALUE_I64] = {"int64", 8},
    [WF_VALUE_F32] = {"float32", 4}, [WF_VALUE_F64] = {"float64", 8},
    [WF_VALUE_BOOL] = {"bool", 1},   [WF_VALUE_STRING] = {"string", sizeof(wf_string)},
};

size_t wf_value_bytes(wf_value_kind kind) { return kinds[kind].n_bytes; }

wf_metadata *wf_metadata_new(void) { return calloc(1, sizeof(wf_metadata)); }

void wf_metadata_free(wf_metadata *m) {
    if (!m) return;
    for (size_t i = 0; i < m->n_entries; i++) free((void *)m->entries[i].values);
    free(m->entries);
    free(m);
}

size_t wf_metadata_count(const wf_metadata *m) { return m->n_entries; }
const wf_entry *wf_metadata_entry(const wf_metadata *m, size_t index) { return &m->entries[index]; }

// The count of entries if there is no such key.
static size_t index_of(const wf_metadata *m, const char *key) {
    size_t i = 0;
    while (i < m->n_entries && strcmp(m->entries[i].key, key) != 0) i++;
    return i;
}

bool wf_metadata_has(const wf_metadata *m, const char *key) { return index_of(m, key) < m->n_entries; }

static weft_status find(const wf_entry **out, const wf_metadata *m, const char *key, weft_error *err) {
    const size_t index = index_of(m, key);
    if (index == m->n_entries) return wf_fail(err, WEFT_BAD_MODEL, "key '%s' is missing", key);
    *out = &m->entries[index];
    return WEFT_OK;
}

static weft_status wrong_kind(const wf_entry *e, const char *expected, weft_error *err) {
    return wf_fail(err, WEFT_BAD_MODEL, "key '%s' holds %s %s, expected %s", e->key,
                   e->is_array ? "an array of" : "one", kinds[e->kind].name, expected);
}

static weft_status integer_of(int64_t *out, const wf_entry *e, const char *expected, weft_error *err) {
    if (e->is_array) return wrong_kind(e, expected, err);
    switch (e->kind) {
    case WF_VALUE_U8: *out = *(const uint8_t *)e->values; break;
    case WF_VALUE_I8: *out = (int64_t) * (const int8_t *)e->values; break;
    case WF_VALUE_U16: *out = *(const uint16_t *)e->values; break;
    case WF_VALUE_I16: *out = *(const int16_t *)e->values; break;
    case WF_VALUE_U32: *out = *(const uint32_t *)e->values; break;
    case WF_VALUE_I32: *out = *(const int32_t *)e->values; break;
    case WF_VALUE_U64:
    case WF_VALUE_I64: *out = *(const int64_t *)e->values; break;
    default: return wrong_kind(e, expected, err);
    }
    if (e->kind == WF_VALUE_U64 && *out < 0)
        return wf_fail(err, WEFT_BAD_MODEL, "key '%s' holds too large a number", e->key);
    return WEFT_OK;
}

weft_status wf_metadata_int(const wf_metadata *m, const char *key, int64_t *out, weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    return integer_of(out, e, "an integer", err);
}

weft_status wf_metadata_float(const wf_metadata *m, const char *key, double *out, weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (!e->is_array && (e->kind == WF_VALUE_F32 || e->kind == WF_VALUE_F64)) {
        *out = e->kind == WF_VALUE_F32 ? *(const float *)e->values : *(const double *)e->values;
        return WEFT_OK;
    }
    int64_t integer = 0;
    WF_TRY(integer_of(&integer, e, "a number", err));
    *out = (double)integer;
    return WEFT_OK;
}

weft_status wf_metadata_bool(const wf_metadata *m, const char *key, bool *out, weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (e->is_array || e->kind != WF_VALUE_BOOL) return wrong_kind(e, "a bool", err);
    *out = *(const uint8_t *)e->values != 0;
    return WEFT_OK;
}

weft_status wf_metadata_text(const wf_metadata *m, const char *key, const char **out, weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (e->is_array || e->kind != WF_VALUE_STRING) return wrong_kind(e, "a string", err);
    const wf_string *text = e->values;
    if (strlen(text->bytes) != text->n_bytes)
        return wf_fail(err, WEFT_BAD_MODEL, "key '%s' holds a zero byte in its text", key);
    *out = text->bytes;
    return WEFT_OK;
}

weft_status wf_metadata_strings(const wf_metadata *m, const char *key, const wf_string **out, size_t *n,
                                weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (!e->is_array || e->kind != WF_VALUE_STRING) return wrong_kind(e, "an array of string", err);
    *out = e->values;
    *n = e->n_values;
    return WEFT_OK;
}

weft_status wf_metadata_floats(const wf_metadata *m, const char *key, const float **out, size_t *n,
                               weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (!e->is_array || e->kind != WF_VALUE_F32) return wrong_kind(e, "an array of float32", err);
    *out = e->values;
    *n = e->n_values;
    return WEFT_OK;
}

weft_status wf_metadata_ints(const wf_metadata *m, const char *key, const int32_t **out, size_t *n,
                             weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (!e->is_array || (e->kind != WF_VALUE_I32 && e->kind != WF_VALUE_U32))
        return wrong_kind(e, "an array of int32", err);
    const int32_t *values = e->values;
    for (size_t i = 0; e->kind == WF_VALUE_U32 && i < e->n_values; i++)
        if (values[i] < 0) return wf_fail(err, WEFT_BAD_MODEL, "key '%s' holds too large a number", key);
    *out = values;
    *n = e->n_values;
    return WEFT_OK;
}

weft_status wf_metadata_int_at(const wf_metadata *m, const char *key, size_t index, size_t n, int64_t *out,
                               weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (e->is_array && e->n_values != n)
        return wf_fail(err, WEFT_BAD_MODEL, "key '%s' has %zu values, expected %zu", key, e->n_values, n);
    wf_entry one = *e;
    one.is_array = false;
    if (e->is_array) one.values = (const uint8_t *)e->values + index * wf_value_bytes(e->kind);
    if (one.kind == WF_VALUE_BOOL) one.kind = WF_VALUE_U8;
    return integer_of(out, &one, "an integer", err);
}

bool wf_metadata_is_array(const wf_metadata *m, const char *key) {
    const size_t index = index_of(m, key);
    return index < m->n_entries && m->entries[index].is_array;
}

weft_status wf_metadata_bytes(const wf_metadata *m, const char *key, wf_string *out, weft_error *err) {
    const wf_entry *e = NULL;
    WF_TRY(find(&e, m, key, err));
    if (!e->is_array || (e->kind != WF_VALUE_U8 && e->kind != WF_VALUE_I8))
        return wrong_kind(e, "an array of uint8", err);
    *out = (wf_string){e->values, e->n_values};
    return WEFT_OK;
}

// Terminates the copy, and moves `*cursor` past it.
static const char *append_text(char **cursor, const char *bytes, size_t n_bytes) {
    char *copy = *cursor;
    if (n_bytes > 0) memcpy(copy, bytes, n_bytes);
    copy[n_bytes] = '\0';
    *cursor += n_bytes + 1;
    return copy;
}

static bool copy_entry(wf_entry *out, const wf_entry *e) {
    const size_t n_strings = e->kind == WF_VALUE_STRING ? e->n_values : 0;
    const size_t value_bytes = e->n_values * wf_value_bytes(e->kind);
    const wf_string *strings = e->values;
    size_t n_bytes = value_bytes + strlen(e->key) + 1;
    for (size_t i = 0; i < n_strings; i++)
        if (!wf_checked_add(&n_bytes, n_bytes, strings[i].n_bytes + 1)) return false;
    void *block = malloc(n_bytes);
    if (!block) return false;
    if (value_bytes > 0) memcpy(block, e->values, value_bytes);
    char *cursor = (char *)block + value_bytes;
    for (size_t i = 0; i < n_strings; i++)
        ((wf_string *)block)[i].bytes = append_text(&cursor, strings[i].bytes, strings[i].n_bytes);
    *out = (wf_entry){append_text(&cursor, e->key, strlen(e->key)), e->kind, e->is_array, e->n_values, block};
    return true;
}

weft_status wf_metadata_set(wf_metadata *m, const wf_entry *entry, weft_error *err) {
    const wf_entry given = *entry; // it may be one of ours, which are about to move
    const size_t index = index_of(m, given.key);
    if (index == WF_MAX_KEYS)
        return wf_fail(err, WEFT_BAD_MODEL, "the model has more than %d keys", WF_MAX_KEYS);
    if (given.n_values > WF_MAX_ARRAY_VALUES)
        return wf_fail(err, WEFT_BAD_MODEL, "key '%s' has %zu values, and the limit is %d", given.key,
                       given.n_values, WF_MAX_ARRAY_VALUES);
    if (m->n_entries == m->capacity) {
        const size_t capacity = 2 * m->capacity + 32;
        wf_entry *entries = realloc(m->entries, capacity * sizeof *entries);
        if (!entries) return wf_fail_memory(err, "storing metadata");
        m->entries = entries;
        m->capacity = capacity;
    }
    wf_entry copy;
    if (!copy_entry(&copy, &given)) return wf_fail_memory(err, "storing metadata");
    if (index < m->n_entries) free((void *)m->entries[index].values);
    if (index == m->n_entries) m->n_entries++;
    m->entries[index] = copy;
    return WEFT_OK;
}

weft_status wf_metadata_set_u32(wf_metadata *m, const char *key, uint32_t value, weft_error *err) {
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_U32, false, 1, &value}, err);
}

weft_status wf_metadata_set_float(wf_metadata *m, const char *key, float value, weft_error *err) {
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_F32, false, 1, &value}, err);
}

weft_status wf_metadata_set_bool(wf_metadata *m, const char *key, bool value, weft_error *err) {
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_BOOL, false, 1, &(uint8_t){value}}, err);
}

weft_status wf_metadata_set_text(wf_metadata *m, const char *key, const char *value, weft_error *err) {
    const wf_string text = {value, strlen(value)};
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_STRING, false, 1, &text}, err);
}

weft_status wf_metadata_set_strings(wf_metadata *m, const char *key, const wf_string *values, size_t n,
                                    weft_error *err) {
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_STRING, true, n, values}, err);
}

weft_status wf_metadata_set_floats(wf_metadata *m, const char *key, const float *values, size_t n,
                                   weft_error *err) {
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_F32, true, n, values}, err);
}

weft_status wf_metadata_set_ints(wf_metadata *m, const char *key, const int32_t *values, size_t n,
                                 weft_error *err) {
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_I32, true, n, values}, err);
}

weft_status wf_metadata_set_bytes(wf_metadata *m, const char *key, wf_string bytes, weft_error *err) {
    return wf_metadata_set(m, &(wf_entry){key, WF_VALUE_U8, true, bytes.n_bytes, bytes.bytes}, err);
}

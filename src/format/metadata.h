// A model's keys and values, in GGUF's data model.
#pragma once

#include "base/error.h"

typedef struct wf_metadata wf_metadata;

// Not terminated, and may hold any bytes.
typedef struct {
    const char *bytes;
    size_t n_bytes;
} wf_string;

wf_metadata *wf_metadata_new(void); // NULL if out of memory
void wf_metadata_free(wf_metadata *m);

bool wf_metadata_has(const wf_metadata *m, const char *key);

// Getters fail with WEFT_BAD_MODEL, naming the key, if it is missing or holds another kind of value.
// What they point to lasts as long as the metadata. An integer may have any width, and a float be an integer.
weft_status wf_metadata_int(const wf_metadata *m, const char *key, int64_t *out, weft_error *err);
weft_status wf_metadata_float(const wf_metadata *m, const char *key, double *out, weft_error *err);
weft_status wf_metadata_bool(const wf_metadata *m, const char *key, bool *out, weft_error *err);
weft_status wf_metadata_text(const wf_metadata *m, const char *key, const char **out, weft_error *err);
weft_status wf_metadata_strings(const wf_metadata *m, const char *key, const wf_string **out, size_t *n,
                                weft_error *err);
weft_status wf_metadata_floats(const wf_metadata *m, const char *key, const float **out, size_t *n,
                               weft_error *err);
weft_status wf_metadata_ints(const wf_metadata *m, const char *key, const int32_t **out, size_t *n,
                             weft_error *err);
// A setting of layer `index` among `n`: one integer or flag for all of them, or an array of `n`.
weft_status wf_metadata_int_at(const wf_metadata *m, const char *key, size_t index, size_t n, int64_t *out,
                               weft_error *err);
bool wf_metadata_is_array(const wf_metadata *m, const char *key);
// An array of uint8 or int8.
weft_status wf_metadata_bytes(const wf_metadata *m, const char *key, wf_string *out, weft_error *err);

// Setters copy their arguments, and replace an earlier value.
weft_status wf_metadata_set_u32(wf_metadata *m, const char *key, uint32_t value, weft_error *err);
weft_status wf_metadata_set_float(wf_metadata *m, const char *key, float value, weft_error *err);
weft_status wf_metadata_set_bool(wf_metadata *m, const char *key, bool value, weft_error *err);
weft_status wf_metadata_set_text(wf_metadata *m, const char *key, const char *value, weft_error *err);
weft_status wf_metadata_set_strings(wf_metadata *m, const char *key, const wf_string *values, size_t n,
                                    weft_error *err);
weft_status wf_metadata_set_floats(wf_metadata *m, const char *key, const float *values, size_t n,
                                   weft_error *err);
weft_status wf_metadata_set_ints(wf_metadata *m, const char *key, const int32_t *values, size_t n,
                                 weft_error *err);
weft_status wf_metadata_set_bytes(wf_metadata *m, const char *key, wf_string bytes, weft_error *err);

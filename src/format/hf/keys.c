// Settings out of config.json, and keys into the model's metadata, without a check after each.
#include "format/entry.h"
#include "format/hf/folder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void wf_hf_fail(wf_hf_reader *r, weft_status status, const char *format, ...) {
    if (r->status != WEFT_OK) return;
    char message[sizeof r->err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    r->status = wf_fail(r->err, status, "config.json: %s", message);
}

uint32_t wf_hf_get_count(wf_hf_reader *r, const json_t *object, const char *setting, uint32_t fallback) {
    if (r->status == WEFT_OK) r->status = wf_config_count(&fallback, object, setting, r->err);
    return r->status == WEFT_OK ? fallback : 1;
}

uint32_t wf_hf_get_count_or_zero(wf_hf_reader *r, const char *setting) {
    const json_t *found = wf_config_get(r->config, setting);
    if (!found || (json_is_integer(found) && json_integer_value(found) == 0)) return 0;
    return wf_hf_get_count(r, r->config, setting, 0);
}

double wf_hf_get_number(wf_hf_reader *r, const json_t *object, const char *setting, double fallback) {
    if (r->status == WEFT_OK) r->status = wf_config_positive(&fallback, object, setting, r->err);
    return r->status == WEFT_OK ? fallback : 1;
}

bool wf_hf_get_flag(wf_hf_reader *r, const json_t *object, const char *setting) {
    bool value = false;
    if (r->status == WEFT_OK) r->status = wf_config_flag(&value, object, setting, r->err);
    return value;
}

json_t *wf_hf_get_object(wf_hf_reader *r, const json_t *object, const char *setting) {
    json_t *found = json_object_get(object, setting);
    if (json_is_object(found)) return found;
    if (wf_config_get(object, setting)) wf_hf_fail(r, WEFT_BAD_MODEL, "'%s' is not an object", setting);
    return NULL;
}

const json_t *wf_hf_get_array(wf_hf_reader *r, const json_t *object, const char *setting, size_t length) {
    const json_t *found = wf_config_get(object, setting);
    if (!found || json_array_size(found) == length) return found;
    wf_hf_fail(r, WEFT_BAD_MODEL, "'%s' is not a list of %zu values", setting, length);
    return NULL;
}

void wf_hf_check(wf_hf_reader *r, const json_t *object, const wf_config_limit *limits) {
    if (r->status == WEFT_OK) r->status = wf_config_check(object, limits, r->err);
}

static void put(wf_hf_reader *r, wf_entry entry) {
    char key[WF_NAME_BYTES];
    snprintf(key, sizeof key, "%s.%s", r->architecture->name, entry.key);
    entry.key = key;
    if (r->status == WEFT_OK) r->status = wf_metadata_set(r->source->metadata, &entry, r->err);
}

void wf_hf_put_count(wf_hf_reader *r, const char *key, uint32_t value) {
    put(r, (wf_entry){key, WF_VALUE_U32, false, 1, &value});
}

void wf_hf_put_number(wf_hf_reader *r, const char *key, double value) {
    put(r, (wf_entry){key, WF_VALUE_F32, false, 1, &(float){(float)value}});
}

void wf_hf_put_flag(wf_hf_reader *r, const char *key, bool value) {
    put(r, (wf_entry){key, WF_VALUE_BOOL, false, 1, &value});
}

void wf_hf_put_text(wf_hf_reader *r, const char *key, const char *value) {
    put(r, (wf_entry){key, WF_VALUE_STRING, false, 1, &(wf_string){value, strlen(value)}});
}

void wf_hf_put_counts(wf_hf_reader *r, const char *key, const int32_t *values, size_t n) {
    put(r, (wf_entry){key, WF_VALUE_I32, true, n, values});
}

void wf_hf_put_layer_flags(wf_hf_reader *r, const char *key, const bool *values) {
    _Static_assert(sizeof(bool) == 1, "GGUF's bools are bytes");
    put(r, (wf_entry){key, WF_VALUE_BOOL, true, r->n_layers, values});
}

void wf_hf_put_vector(wf_hf_reader *r, const char *tensor, const float *values, size_t n) {
    wf_stored_tensor t = {.view = {.name = tensor, .type = WF_F32, .n_dims = 1, .dims = {n}},
                          .data = (const uint8_t *)values};
    if (r->status == WEFT_OK) r->status = wf_tensor_measure(&t.view, r->err);
    if (r->status == WEFT_OK) r->status = wf_catalog_add(r->source, &t, r->err);
}

uint32_t wf_hf_copy_count(wf_hf_reader *r, const char *key, const char *setting, uint32_t fallback) {
    const uint32_t value = wf_hf_get_count(r, r->config, setting, fallback);
    wf_hf_put_count(r, key, value);
    return value;
}

void wf_hf_copy_layer_count(wf_hf_reader *r, const char *setting) {
    const uint32_t n_layers = wf_hf_copy_count(r, "block_count", setting, 0);
    if (n_layers > WF_MAX_LAYERS)
        wf_hf_fail(r, WEFT_UNSUPPORTED, "'%s' is %" PRIu32 ", and the most is %d", setting, n_layers,
                   WF_MAX_LAYERS);
    r->n_layers = r->status == WEFT_OK ? n_layers : 1;
}

#include "format/hf/config.h"

#include "base/size.h"
#include "format/bounds.h"

#include <float.h>
#include <string.h>

enum { QUOTE_BYTES = 200 };

weft_status wf_hf_map_text(wf_file *out, const char *path, weft_error *err) {
    WF_TRY(wf_file_map(out, path, err));
    if (out->n_bytes <= WF_MAX_HEADER_BYTES) return WEFT_OK;
    wf_file_unmap(*out);
    return wf_fail(err, WEFT_BAD_MODEL, "the file has %zu bytes, and the limit is %d MiB", out->n_bytes,
                   WF_MAX_HEADER_BYTES >> 20);
}

weft_status wf_hf_parse(json_t **out, wf_file text, unsigned flags, const char *what, weft_error *err) {
    const weft_status status = wf_json_parse(out, (const char *)text.bytes, text.n_bytes,
                                             flags | WF_JSON_LARGE | WF_JSON_NO_NUL, what, err);
    if (status != WEFT_BAD_ARGUMENT) return status;
    if (err) err->status = WEFT_BAD_MODEL;
    return WEFT_BAD_MODEL;
}

static weft_status load_json(json_t **out, const char *path, json_type type, weft_error *err) {
    wf_file file;
    WF_TRY(wf_hf_map_text(&file, path, err));
    const weft_status status = wf_hf_parse(out, file, 0, "the file", err);
    wf_file_unmap(file);
    WF_TRY(status);
    if (json_typeof(*out) == type) return WEFT_OK;
    json_decref(*out);
    *out = NULL;
    return wf_fail(err, WEFT_BAD_MODEL, "expected a JSON %s", type == JSON_OBJECT ? "object" : "array");
}

static weft_status load(json_t **out, const char *folder, const char *name, json_type type, weft_error *err) {
    char path[WF_PATH_BYTES];
    WF_TRY(wf_path_join(path, folder, name, err));
    const weft_status status = load_json(out, path, type, err);
    if (status != WEFT_OK) wf_error_prefix(err, "%s", name);
    return status;
}

weft_status wf_hf_load_object(json_t **out, const char *folder, const char *name, weft_error *err) {
    return load(out, folder, name, JSON_OBJECT, err);
}

weft_status wf_hf_load_array(json_t **out, const char *folder, const char *name, weft_error *err) {
    return load(out, folder, name, JSON_ARRAY, err);
}

weft_status wf_hf_load_if_present(json_t **out, const char *folder, const char *name, weft_error *err) {
    return wf_folder_lacks(folder, name) ? WEFT_OK : wf_hf_load_object(out, folder, name, err);
}

const json_t *wf_config_get(const json_t *config, const char *key) {
    const json_t *value = json_object_get(config, key);
    return json_is_null(value) ? NULL : value;
}

// Empty if out of memory.
static const char *quote(char out[QUOTE_BYTES], const json_t *value) {
    if (!value) return "missing";
    const size_t n_bytes = json_dumpb(value, out, QUOTE_BYTES, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    if (n_bytes >= QUOTE_BYTES) return "set";
    out[n_bytes] = '\0';
    return out;
}

weft_status wf_config_bad(const char *key, const json_t *found, const char *expected, weft_error *err) {
    char text[QUOTE_BYTES];
    return wf_fail(err, WEFT_BAD_MODEL, "config.json: '%s' is %s, expected %s", key, quote(text, found),
                   expected);
}

weft_status wf_config_count(uint32_t *value, const json_t *config, const char *key, weft_error *err) {
    const json_t *found = wf_config_get(config, key);
    if (!found && *value != 0) return WEFT_OK;
    const json_int_t count = json_integer_value(found);
    if (count < 1 || count > WF_MAX_SIZE) return wf_config_bad(key, found, "an integer from 1 to 2^26", err);
    *value = (uint32_t)count;
    return WEFT_OK;
}

weft_status wf_config_positive(double *value, const json_t *config, const char *key, weft_error *err) {
    const json_t *found = wf_config_get(config, key);
    if (!found && *value != 0) return WEFT_OK;
    const double number = json_number_value(found);
    if (number < FLT_MIN || number > FLT_MAX) return wf_config_bad(key, found, "a positive float32", err);
    *value = number;
    return WEFT_OK;
}

weft_status wf_config_flag(bool *value, const json_t *config, const char *key, weft_error *err) {
    const json_t *found = wf_config_get(config, key);
    if (!found) return WEFT_OK;
    if (!json_is_boolean(found)) return wf_config_bad(key, found, "true or false", err);
    *value = json_is_true(found);
    return WEFT_OK;
}

weft_status wf_config_fill(json_t *config, const wf_config_default *defaults, weft_error *err) {
    for (; defaults && defaults->key; defaults++) {
        if (json_object_get(config, defaults->key)) continue;
        json_t *value;
        WF_TRY(wf_json_parse(&value, defaults->value, strlen(defaults->value), 0, "a default", err));
        if (json_object_set_new(config, defaults->key, value) != 0)
            return wf_fail_memory(err, "reading config.json");
    }
    return WEFT_OK;
}

static bool accepts(const wf_config_limit *limit, const char *text) {
    for (size_t i = 0; i < WF_COUNT(limit->accepted) && limit->accepted[i]; i++)
        if (strcmp(limit->accepted[i], text) == 0) return true;
    return false;
}

weft_status wf_config_check(const json_t *config, const wf_config_limit *limits, weft_error *err) {
    for (; limits && limits->key; limits++) {
        const json_t *found = wf_config_get(config, limits->key);
        char buffer[QUOTE_BYTES];
        const char *text = quote(buffer, found);
        if (!*text) return wf_fail_memory(err, "reading config.json");
        if (found && !accepts(limits, text))
            return wf_fail(err, WEFT_UNSUPPORTED, "config.json: '%s' is %s, which is not supported",
                           limits->key, text);
    }
    return WEFT_OK;
}

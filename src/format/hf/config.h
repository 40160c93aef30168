// The JSON files of a Hugging Face folder, and checked settings out of config.json.
#pragma once

#include "format/file.h"
#include "format/json/json.h"

// wf_file_map for a file that is read whole, which has a limit on its size.
weft_status wf_hf_map_text(wf_file *out, const char *path, weft_error *err);
// wf_json_parse for a model's file.
weft_status wf_hf_parse(json_t **out, wf_file text, unsigned flags, const char *what, weft_error *err);

// The message of a failure starts with `name`.
weft_status wf_hf_load_object(json_t **out, const char *folder, const char *name, weft_error *err);
weft_status wf_hf_load_array(json_t **out, const char *folder, const char *name, weft_error *err);
// An object. Without the file, `*out` stays as it is.
weft_status wf_hf_load_if_present(json_t **out, const char *folder, const char *name, weft_error *err);

// NULL if the setting is absent or null, which mean the same. `config` may be NULL.
const json_t *wf_config_get(const json_t *config, const char *key);

// Fails, quoting what was found, which may be NULL.
weft_status wf_config_bad(const char *key, const json_t *found, const char *expected, weft_error *err);

// An absent setting leaves `*value` as it is. If that is 0, the setting is required.
weft_status wf_config_count(uint32_t *value, const json_t *config, const char *key, weft_error *err);
weft_status wf_config_positive(double *value, const json_t *config, const char *key, weft_error *err);
// An absent setting leaves `*value` as it is.
weft_status wf_config_flag(bool *value, const json_t *config, const char *key, weft_error *err);

// What transformers assumes where config.json has no such key.
typedef struct {
    const char *key, *value; // as JSON
} wf_config_default;

// `defaults` ends with a NULL key, or is NULL. A null setting stays null.
weft_status wf_config_fill(json_t *config, const wf_config_default *defaults, weft_error *err);

// A setting that changes a model's output, and the values of it that we implement.
typedef struct {
    const char *key;
    const char *accepted[4]; // as JSON; an absent setting is always accepted
} wf_config_limit;

// `limits` ends with a NULL key, or is NULL.
weft_status wf_config_check(const json_t *config, const wf_config_limit *limits, weft_error *err);

// The files that sentence-transformers adds to a folder. modules.json lists the steps from text to embedding.
#include "base/size.h"
#include "format/hf/arch/encoder.h"
#include "format/pooling_keys.h"

#include <string.h>

#define MODULES_FILE "modules.json"
#define TRANSFORMER_FILE "sentence_bert_config.json"
#define EMBEDDING_FILE "embedding_config.json"
#define MODEL_FILE "config_sentence_transformers.json"

typedef struct {
    json_t *modules, *pooling, *transformer, *model, *tokenizer;
} files;

static const struct {
    const char *mode, *flag; // as newer and older releases write it
    uint32_t pooling;
} POOLINGS[] = {
    {"mean", "pooling_mode_mean_tokens", WF_POOLING_MEAN},
    {"cls", "pooling_mode_cls_token", WF_POOLING_CLS},
    {"lasttoken", "pooling_mode_lasttoken", WF_POOLING_LAST},
};

// Adds a mode or a flag that is set to `*pooling`.
static weft_status choose(uint32_t *pooling, const char *name, weft_error *err) {
    if (*pooling)
        return wf_fail(err, WEFT_UNSUPPORTED, "'%s' is a second pooling, and only one is supported", name);
    for (size_t i = 0; i < WF_COUNT(POOLINGS); i++)
        if (strcmp(name, POOLINGS[i].mode) == 0 || strcmp(name, POOLINGS[i].flag) == 0)
            *pooling = POOLINGS[i].pooling;
    if (*pooling) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED,
                   "the pooling '%s' is not supported; weft has mean, cls and lasttoken", name);
}

static weft_status read_pooling(uint32_t *pooling, json_t *settings, weft_error *err) {
    const json_t *modes = wf_config_get(settings, "pooling_mode");
    for (size_t i = 0; i < (json_is_array(modes) ? json_array_size(modes) : modes != NULL); i++) {
        const char *mode = json_string_value(json_is_array(modes) ? json_array_get(modes, i) : modes);
        WF_TRY(choose(pooling, mode ? mode : "", err));
    }
    const char *key;
    json_t *value;
    json_object_foreach(settings, key, value) {
        if (!modes && json_is_true(value) && strncmp(key, "pooling_mode_", strlen("pooling_mode_")) == 0)
            WF_TRY(choose(pooling, key, err));
    }
    return *pooling ? WEFT_OK : wf_fail(err, WEFT_BAD_MODEL, "it names no pooling");
}

static weft_status put_pooling(wf_hf_reader *r, files *f, const char *path) {
    if (strstr(path, ".."))
        return wf_fail(r->err, WEFT_BAD_MODEL, MODULES_FILE ": the path '%s' leaves the folder", path);
    char name[WF_PATH_BYTES];
    WF_TRY(wf_path_join(name, *path ? path : ".", "config.json", r->err));
    WF_TRY(wf_hf_load_object(&f->pooling, r->folder, name, r->err));
    uint32_t pooling = WF_POOLING_NONE;
    const weft_status status = read_pooling(&pooling, f->pooling, r->err);
    if (status != WEFT_OK) wf_error_prefix(r->err, "%s", name);
    WF_TRY(status);
    wf_hf_put_count(r, WF_POOLING_KEY, pooling);
    r->needs_no_output = true;
    return r->status;
}

// Whether to normalise is the caller's choice.
static weft_status read_modules(wf_hf_reader *r, files *f) {
    for (size_t i = 0; i < json_array_size(f->modules); i++) {
        const json_t *module = json_array_get(f->modules, i);
        const char *type = json_string_value(json_object_get(module, "type"));
        const char *path = json_string_value(json_object_get(module, "path"));
        if (!type || !path)
            return wf_fail(r->err, WEFT_BAD_MODEL, MODULES_FILE ": module %zu lacks a 'type' or a 'path'", i);
        if (wf_name_ends_with(type, ".Pooling") && !f->pooling)
            WF_TRY(put_pooling(r, f, path));
        else if (i == 0 ? !wf_name_ends_with(type, ".Transformer") : !wf_name_ends_with(type, ".Normalize"))
            return wf_fail(r->err, WEFT_UNSUPPORTED, MODULES_FILE ": the module '%s' is not supported", type);
    }
    return WEFT_OK;
}

static weft_status refuse_unsupported(const files *f, weft_error *err) {
    static const char *const SETTINGS[] = {"default_prompt_name", "truncate_dim"};
    for (size_t i = 0; i < WF_COUNT(SETTINGS); i++)
        if (wf_config_get(f->model, SETTINGS[i]))
            return wf_fail(err, WEFT_UNSUPPORTED, MODEL_FILE ": '%s' is set, which is not supported",
                           SETTINGS[i]);
    if (json_is_true(json_object_get(f->transformer, "do_lower_case")) &&
        !json_is_true(json_object_get(f->tokenizer, "do_lower_case")))
        return wf_fail(err, WEFT_UNSUPPORTED,
                       TRANSFORMER_FILE ": 'do_lower_case' is supported only if the tokenizer has it too");
    return WEFT_OK;
}

// Newer releases leave the length to the tokenizer, where a huge one means none.
static weft_status put_length(wf_hf_reader *r, const files *f) {
    const json_t *stated = wf_config_get(f->transformer, "max_seq_length");
    if (stated && json_integer_value(stated) < 1)
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       TRANSFORMER_FILE ": 'max_seq_length' is not a positive integer");
    const json_int_t length =
        json_integer_value(stated ? stated : json_object_get(f->tokenizer, "model_max_length"));
    if (length > 0 && length < r->n_context) wf_hf_put_count(r, WF_TEXT_LENGTH_KEY, (uint32_t)length);
    return r->status;
}

static weft_status read_files(wf_hf_reader *r, files *f) {
    WF_TRY(wf_hf_load_array(&f->modules, r->folder, MODULES_FILE, r->err));
    WF_TRY(wf_hf_load_if_present(&f->transformer, r->folder, TRANSFORMER_FILE, r->err));
    WF_TRY(wf_hf_load_if_present(&f->model, r->folder, MODEL_FILE, r->err));
    WF_TRY(wf_hf_load_if_present(&f->tokenizer, r->folder, "tokenizer_config.json", r->err));
    WF_TRY(read_modules(r, f));
    WF_TRY(refuse_unsupported(f, r->err));
    return put_length(r, f);
}

// Some folders name their pooling here instead.
static weft_status read_embedding_config(wf_hf_reader *r, files *f) {
    WF_TRY(wf_hf_load_if_present(&f->pooling, r->folder, EMBEDDING_FILE, r->err));
    const json_t *pooling = wf_config_get(f->pooling, "pooling");
    if (!pooling) return WEFT_OK;
    if (!json_is_string(pooling) || strcmp(json_string_value(pooling), "last_token") != 0)
        return wf_fail(r->err, WEFT_UNSUPPORTED,
                       EMBEDDING_FILE ": only the 'pooling' last_token is supported");
    wf_hf_put_count(r, WF_POOLING_KEY, WF_POOLING_LAST);
    r->needs_no_output = true;
    return r->status;
}

weft_status wf_hf_read_sentence_modules(wf_hf_reader *r) {
    files f = {0};
    weft_status status = wf_folder_lacks(r->folder, MODULES_FILE) ? WEFT_OK : read_files(r, &f);
    if (status == WEFT_OK && !f.pooling) status = read_embedding_config(r, &f);
    json_decref(f.modules);
    json_decref(f.pooling);
    json_decref(f.transformer);
    json_decref(f.model);
    json_decref(f.tokenizer);
    return status;
}

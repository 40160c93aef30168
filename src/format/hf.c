#include "format/hf.h"

#include "base/size.h"
#include "format/hf_tokenizer.h"
#include "format/safetensors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const wf_hf_architecture *const architectures[] = {&wf_hf_gpt2, &wf_hf_llama};

static const wf_config_limit common_limits[] = {
    {"quantization_config", {NULL}},
    {"add_cross_attention", {"false"}},
    {"is_causal", {"true"}},
    {"pruned_heads", {"{}"}},
    {0},
};

typedef struct {
    wf_source *source;
    const json_t *config;
    const wf_hf_architecture *architecture;
    wf_hf_sizes sizes;
    wf_source *listing; // the tensors under their stored names
    bool *used;         // for each of them
    weft_error *err;
} importer;

weft_status wf_hf_copy_count(wf_metadata *m, const char *key, uint32_t *value, const json_t *config,
                             const char *setting, weft_error *err) {
    WF_TRY(wf_config_count(value, config, setting, err));
    return wf_metadata_set_u32(m, key, *value, err);
}

// Finds a stored tensor, with the architecture's prefix or without, and marks it as used. NULL if absent.
static const wf_stored_tensor *take(const importer *im, const char *module, const char *suffix) {
    char name[2 * WF_NAME_BYTES];
    snprintf(name, sizeof name, "%s%s.%s", im->architecture->prefix, module, suffix);
    const wf_tensor *view = wf_source_find(im->listing, name);
    if (!view) view = wf_source_find(im->listing, name + strlen(im->architecture->prefix));
    const wf_stored_tensor *t = (const wf_stored_tensor *)view;
    if (t) im->used[t - im->listing->tensors] = true;
    return t;
}

static weft_status missing(const importer *im, const char *module, const char *suffix) {
    return wf_fail(im->err, WEFT_BAD_MODEL, "the weights lack '%s.%s', which config.json calls for", module,
                   suffix);
}

static weft_status show(const importer *im, const wf_stored_tensor *stored, const char *name,
                        wf_row_order order) {
    wf_stored_tensor t = {.view = stored->view, .data = stored->data, .file = stored->file, .order = order};
    if (order != WF_ROWS_IN_ORDER && t.view.n_dims > 2)
        return wf_fail(im->err, WEFT_BAD_MODEL, "tensor '%s' is not a matrix", t.view.name);
    if (order == WF_ROWS_TRANSPOSED && t.view.n_dims < 2) t.order = WF_ROWS_IN_ORDER;
    if (t.order == WF_ROWS_TRANSPOSED) {
        t.view.dims[0] = stored->view.dims[1];
        t.view.dims[1] = stored->view.dims[0];
        WF_TRY(wf_tensor_measure(&t.view, im->err));
    }
    if (order == WF_ROWS_HEAD_HALVES) {
        const size_t n_outputs = t.view.n_dims == 1 ? t.view.n_cols : t.view.n_rows;
        t.head_rows = im->sizes.head_size;
        if (n_outputs % t.head_rows != 0)
            return wf_fail(im->err, WEFT_BAD_MODEL,
                           "tensor '%s' has %zu outputs, which is not a whole number of heads of %zu",
                           t.view.name, n_outputs, t.head_rows);
    }
    t.view.name = name;
    return wf_catalog_add(im->source, &t, im->err);
}

static weft_status show_modules(const importer *im, const wf_hf_module *module, const char *stored_prefix,
                                const char *shown_prefix) {
    static const char *const suffixes[] = {"weight", "bias"};
    for (; module->stored; module++) {
        bool has_bias = module->has_bias;
        if (module->bias_setting)
            WF_TRY(wf_config_flag(&has_bias, im->config, module->bias_setting, im->err));
        for (size_t i = 0; i < (has_bias ? 2 : 1); i++) {
            char stored[WF_NAME_BYTES], shown[WF_NAME_BYTES];
            snprintf(stored, sizeof stored, "%s%s", stored_prefix, module->stored);
            snprintf(shown, sizeof shown, "%s%s.%s", shown_prefix, module->shown, suffixes[i]);
            const wf_stored_tensor *t = take(im, stored, suffixes[i]);
            WF_TRY(t ? show(im, t, shown, module->order) : missing(im, stored, suffixes[i]));
        }
    }
    return WEFT_OK;
}

// Reads both a run at a time, so that they never fill memory.
static bool are_copies(const wf_stored_tensor *a, const wf_stored_tensor *b) {
    enum { RUN_ROWS = 256 };
    const wf_tensor *t = &a->view;
    bool same = t->type == b->view.type && memcmp(t->dims, b->view.dims, sizeof t->dims) == 0;
    for (size_t row = 0; same && row < t->n_rows; row += RUN_ROWS) {
        const size_t n_rows = wf_min(RUN_ROWS, t->n_rows - row), offset = row * t->row_bytes;
        same = memcmp(a->data + offset, b->data + offset, n_rows * t->row_bytes) == 0;
        wf_tensor_release(&a->view, row, n_rows);
        wf_tensor_release(&b->view, row, n_rows);
    }
    return same;
}

// A tied pair may be stored under either name, or under both. A stored output that differs is not tied.
static weft_status show_embedding_and_output(const importer *im, size_t *n_vocab) {
    bool tied = im->architecture->tied_by_default;
    WF_TRY(wf_config_flag(&tied, im->config, "tie_word_embeddings", im->err));
    const wf_stored_tensor *embedding = take(im, im->architecture->embedding, "weight");
    const wf_stored_tensor *output = take(im, "lm_head", "weight");
    if (tied && !embedding) embedding = output;
    if (!embedding) return missing(im, im->architecture->embedding, "weight");
    if (!tied && !output) return missing(im, "lm_head", "weight");

    uint32_t n_expected = 0;
    WF_TRY(wf_config_count(&n_expected, im->config, "vocab_size", im->err));
    *n_vocab = embedding->view.n_rows;
    if (*n_vocab != n_expected)
        return wf_fail(im->err, WEFT_BAD_MODEL,
                       "tensor '%s' has %zu rows, but config.json's vocab_size is %" PRIu32,
                       embedding->view.name, *n_vocab, n_expected);
    WF_TRY(wf_metadata_set_u32(im->source->metadata, "general.file_type",
                               wf_type_file_id(embedding->view.type), im->err));
    WF_TRY(show(im, embedding, "token_embd.weight", WF_ROWS_IN_ORDER));
    if (tied && (!output || output == embedding || are_copies(embedding, output))) return WEFT_OK;
    return show(im, output, "output.weight", WF_ROWS_IN_ORDER);
}

// The order comes from the tables, so that it does not depend on how the folder is sharded.
static weft_status show_tensors(const importer *im, size_t *n_vocab) {
    WF_TRY(show_embedding_and_output(im, n_vocab));
    WF_TRY(show_modules(im, im->architecture->modules, "", ""));
    for (uint32_t layer = 0; layer < im->sizes.n_layers; layer++) {
        char stored[64], shown[64];
        snprintf(stored, sizeof stored, "%s%" PRIu32 ".", im->architecture->layer_prefix, layer);
        snprintf(shown, sizeof shown, "blk.%" PRIu32 ".", layer);
        WF_TRY(show_modules(im, im->architecture->layer_modules, stored, shown));
    }
    for (size_t i = 0; i < im->listing->n_tensors; i++)
        if (!im->used[i])
            return wf_fail(im->err, WEFT_UNSUPPORTED,
                           "tensor '%s' is no part of the %s model that config.json describes",
                           im->listing->tensors[i].view.name, im->architecture->name);
    return WEFT_OK;
}

static weft_status choose_architecture(importer *im) {
    const char *name = json_string_value(json_object_get(im->config, "model_type"));
    if (!name) return wf_fail(im->err, WEFT_BAD_MODEL, "config.json has no 'model_type'");
    for (size_t i = 0; i < WF_COUNT(architectures); i++) {
        im->architecture = architectures[i];
        if (strcmp(name, im->architecture->name) == 0) return WEFT_OK;
    }
    return wf_fail(im->err, WEFT_UNSUPPORTED, "config.json: the architecture '%s' is not supported", name);
}

static weft_status import(importer *im, const char *folder) {
    wf_metadata *m = im->source->metadata;
    WF_TRY(choose_architecture(im));
    WF_TRY(wf_config_check(im->config, common_limits, im->err));
    WF_TRY(wf_config_check(im->config, im->architecture->limits, im->err));
    WF_TRY(wf_metadata_set_text(m, "general.architecture", im->architecture->name, im->err));
    WF_TRY(wf_metadata_set_text(m, "general.type", "model", im->err));
    WF_TRY(im->architecture->read_config(im->source, &im->sizes, im->config, im->err));

    im->listing = calloc(1, sizeof *im->listing);
    if (!im->listing) return wf_fail_memory(im->err, "listing tensors");
    WF_TRY(wf_safetensors_read(im->listing, im->source, folder, im->architecture->ignored, im->err));
    im->used = calloc(im->listing->n_tensors + 1, sizeof *im->used);
    if (!im->used) return wf_fail_memory(im->err, "listing tensors");
    size_t n_vocab = 0;
    WF_TRY(show_tensors(im, &n_vocab));
    return wf_hf_read_tokenizer(m, folder, im->config, n_vocab, im->err);
}

static weft_status require_config(const char *folder, weft_error *err) {
    if (!wf_folder_lacks(folder, "config.json")) return WEFT_OK;
    char gguf[WF_PATH_BYTES];
    if (wf_folder_find(gguf, folder, ".gguf"))
        return wf_fail(err, WEFT_BAD_MODEL,
                       "the folder has no config.json; pass a GGUF file, such as its '%s'", gguf);
    return wf_fail(err, WEFT_BAD_MODEL, "the folder has no config.json, so it is not a Hugging Face model");
}

weft_status wf_hf_read(wf_source *source, const char *folder, weft_error *err) {
    WF_TRY(require_config(folder, err));
    json_t *config = NULL;
    WF_TRY(wf_hf_load_object(&config, folder, "config.json", err));
    importer im = {.source = source, .config = config, .err = err};
    const weft_status status = import(&im, folder);
    free(im.used);
    wf_source_free(im.listing);
    json_decref(config);
    return status;
}

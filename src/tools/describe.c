#include "tools/describe.h"

#include "base/size.h"
#include "engine/inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *text_or_null(const wf_metadata *m, const char *key) {
    const char *text;
    return wf_metadata_text(m, key, &text, NULL) == WEFT_OK ? text : NULL;
}

static uint64_t count_or_zero(const wf_metadata *m, const char *architecture, const char *name) {
    char key[256];
    snprintf(key, sizeof key, "%s.%s", architecture, name);
    int64_t count;
    return wf_metadata_int(m, key, &count, NULL) == WEFT_OK && count > 0 ? (uint64_t)count : 0;
}

static void describe_shape(wf_description *d, const wf_metadata *m) {
    d->n_layers = count_or_zero(m, d->architecture, "block_count");
    d->n_embedding = count_or_zero(m, d->architecture, "embedding_length");
    d->n_feed_forward = count_or_zero(m, d->architecture, "feed_forward_length");
    d->n_heads = count_or_zero(m, d->architecture, "attention.head_count");
    d->n_kv_heads = count_or_zero(m, d->architecture, "attention.head_count_kv");
    d->n_experts = count_or_zero(m, d->architecture, "expert_count");
    d->n_context = count_or_zero(m, d->architecture, "context_length");
}

static void add_tensor(wf_weight_total *total, const wf_tensor *t) {
    total->n_tensors++;
    total->n_values += (uint64_t)t->n_rows * t->n_cols;
    total->n_bytes += (uint64_t)t->n_rows * t->row_bytes;
}

static int most_bytes_first(const void *left, const void *right) {
    const wf_weight_total *a = left, *b = right;
    if (a->n_bytes == b->n_bytes) return strcmp(a->type, b->type);
    return a->n_bytes > b->n_bytes ? -1 : 1;
}

static void describe_weights(wf_description *d, const wf_source *source) {
    wf_weight_total totals[WF_TYPE_LIMIT] = {0};
    for (size_t i = 0; i < wf_source_tensor_count(source); i++) {
        const wf_tensor *t = wf_source_tensor(source, i);
        totals[t->type].type = wf_type_name(t->type);
        add_tensor(&totals[t->type], t);
        add_tensor(&d->all, t);
    }
    for (size_t type = 0; type < WF_TYPE_LIMIT; type++)
        if (totals[type].n_tensors) d->by_type[d->n_types++] = totals[type];
    qsort(d->by_type, d->n_types, sizeof d->by_type[0], most_bytes_first);
}

void wf_describe(wf_description *out, const wf_source *source) {
    const wf_metadata *m = wf_source_metadata(source);
    *out = (wf_description){.name = text_or_null(m, "general.name"),
                            .architecture = text_or_null(m, "general.architecture"),
                            .tokenizer = text_or_null(m, "tokenizer.ggml.model"),
                            .pre_tokenizer = text_or_null(m, "tokenizer.ggml.pre")};
    if (out->architecture) describe_shape(out, m);
    describe_weights(out, source);
    const wf_string *tokens;
    size_t n_tokens;
    if (wf_metadata_strings(m, "tokenizer.ggml.tokens", &tokens, &n_tokens, NULL) == WEFT_OK)
        out->n_vocab = n_tokens;
}

void wf_describe_kernels(wf_description *d, const weft_model *model) {
    const wf_kernels *k = wf_model_kernels(model);
    for (wf_weight_total *t = d->by_type; t < d->by_type + d->n_types; t++) {
        wf_type type;
        if (!wf_type_parse(&type, t->type)) continue;
        t->gemv = k->matmul[type]->gemv.name;
        t->gemm = k->matmul[type]->gemm.name;
        t->tile_gemm = k->tile_gemm[type].gemm.name;
        t->tile_tokens = wf_max(2, k->tile_gemm[type].from_tokens);
    }
}

// A summary of a model's files, whether or not weft can run its architecture.
#pragma once

#include "format/source.h"

typedef struct {
    const char *type;        // NULL for a total over types
    const char *gemv, *gemm; // the kernels that multiply one token and many
    const char *tile_gemm;   // if there is one, it takes over from `tile_tokens` on
    size_t tile_tokens;
    size_t n_tensors;
    uint64_t n_values, n_bytes;
} wf_weight_total;

// What the files do not say is NULL or 0. The texts last as long as the source.
typedef struct {
    const char *name, *architecture, *tokenizer, *pre_tokenizer;
    uint64_t n_layers, n_embedding, n_feed_forward, n_heads, n_kv_heads, n_context, n_vocab, n_experts;
    wf_weight_total all, by_type[WF_TYPE_LIMIT]; // the type with the most bytes first
    size_t n_types;
} wf_description;

void wf_describe(wf_description *out, const wf_source *source);
// Fills in the kernels that each type got when the model was opened.
void wf_describe_kernels(wf_description *d, const weft_model *model);

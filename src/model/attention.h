// Self-attention, in all the variants that architectures choose between.
#pragma once

#include "model/layers.h"

typedef struct wf_attention {
    size_t layer;
    size_t n_heads, n_kv_heads, key_size, value_size;
    size_t window;       // how many positions a query sees, its own included; 0 for all
    float scale;         // of the queries; 0 at loading means 1 / sqrt(key_size)
    const wf_rope *rope; // may be NULL
    bool bidirectional;  // a query sees its whole sequence, which must be in one pass
    bool gated;          // each query is followed by a gate, whose sigmoid multiplies the head's output
    bool keys_as_values; // the values are the keys' projection
    const struct wf_attention *borrowed; // the earlier layer whose keys and values it reads, or NULL
    wf_norm q_norm, k_norm, v_norm;      // of each head
    const float *sinks, *slopes;         // for each head: a score that has no value, and ALiBi's; may be NULL
    // Queries grow by the factor 1 + growth * log(1 + floor(position / growth_period)).
    double growth;
    size_t growth_period;

    const wf_matrix *parts[3]; // queries, keys and values, in up to three matrices
    size_t n_parts, qkv_width;
    const wf_matrix *output;
    wf_cached cached_before; // by earlier layers, in the same kind of page
} wf_attention;

// The loader's layer as the usual keys describe it, for the architecture to adjust. `rope` may be NULL.
wf_attention wf_describe_attention(wf_loader *ld, const wf_rope *rope);
// The layer's window, or 0. Unless the file says otherwise, every `period`th layer has none; with 0, all have
// it.
size_t wf_load_window(wf_loader *ld, size_t period);
// Loads attn_q_norm and attn_k_norm, as RMS norms.
void wf_load_head_norms(wf_loader *ld, wf_attention *a);
// Loads the matrices, and claims room in the pass and the cache.
void wf_load_attention(wf_loader *ld, wf_attention *a);

// Projects `in`, stores its keys and values in the cache, and leaves the heads' outputs in `attended`. It may
// drop rows, as wf_pass_stored says.
void wf_attend(wf_pass *p, wf_input in, const wf_attention *a);
// The same from `qkv`, for an architecture that has a step of its own after the projection.
void wf_attend_projected(wf_pass *p, const wf_attention *a);
// x += the output projection of wf_attend
void wf_attend_add(wf_pass *p, wf_input in, const wf_attention *a);

// For attention's own files

static inline size_t wf_query_stride(const wf_attention *a) {
    return a->key_size + (a->gated ? a->value_size : 0);
}

typedef struct {
    uint8_t *keys, *values;
} wf_cached_head;

static inline wf_cached_head wf_find_head(const wf_cache *cache, const wf_attention *a, const wf_span *span,
                                          size_t head) {
    const wf_cached before = {a->cached_before.keys + head * a->key_size,
                              a->cached_before.values + head * wf_value_stride(a->value_size)};
    uint8_t *keys = (a->window ? span->windowed : span->whole)->memory + wf_cached_bytes(cache, before);
    return (wf_cached_head){keys, keys + wf_cached_bytes(cache, (wf_cached){.keys = a->key_size})};
}

// Norms and turns the heads of `qkv`, and stores its keys and values.
void wf_store_heads(wf_pass *p, const wf_attention *a);

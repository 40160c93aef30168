// Self-attention, in all the variants that architectures choose between.
#pragma once

#include "model/layers/layers.h"

typedef struct wf_attention {
    size_t layer;
    size_t n_heads, n_kv_heads, key_size, value_size;
    size_t input_width;  // of what it projects; the model's width, unless the architecture changes it
    size_t window;       // how many positions a query sees, its own included; 0 for all
    float scale;         // of the queries; 0 at loading means 1 / sqrt(key_size)
    const wf_rope *rope; // may be NULL
    bool bidirectional;  // a query sees its whole sequence, which must be in one pass
    bool gated;          // each query is followed by a gate, whose sigmoid multiplies the head's output
    bool is_in_head;     // of a draft head, whose rows have a `first_seen`
    bool keys_as_values; // the values are the keys' projection
    const struct wf_attention *borrowed; // the layer whose keys and values it reads, or NULL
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
// Loads the matrices, and reserves memory in the pass and the cache.
void wf_load_attention(wf_loader *ld, wf_attention *a);

// Projects `in`, stores its keys and values in the cache, and leaves the heads' outputs in `attended`. It may
// drop rows, as wf_pass_stored says.
void wf_attend(wf_pass *p, wf_input in, const wf_attention *a);
// The same from `qkv`, for an architecture that has a step of its own after the projection.
void wf_attend_projected(wf_pass *p, const wf_attention *a);
// x += the output projection of wf_attend
void wf_attend_add(wf_pass *p, wf_input in, const wf_attention *a);
// Projects `in` to keys and values alone, and stores them.
void wf_attend_store(wf_pass *p, wf_input in, const wf_attention *a);

// For attention's own files

// A draft head's own keys and values are in the `whole` pages, whatever its window.
static inline bool wf_has_window_pages(const wf_attention *a) {
    return a->window > 0 && (!a->is_in_head || a->borrowed);
}

static inline size_t wf_query_stride(const wf_attention *a) {
    return a->key_size + (a->gated ? a->value_size : 0);
}

// Where a key head lies in every page.
typedef struct {
    size_t keys, values; // offsets in bytes
    bool is_windowed;
} wf_head_place;

static inline wf_head_place wf_place_head(const wf_cache *cache, const wf_attention *a, size_t head) {
    const wf_cached one = wf_cached_heads(1, a->key_size, a->value_size);
    const size_t keys = wf_cached_bytes(cache, a->cached_before) + head * wf_cached_bytes(cache, one);
    return (wf_head_place){keys, keys + wf_cached_key_bytes(cache, one), wf_has_window_pages(a)};
}

static inline uint8_t *wf_head_page(wf_head_place place, const wf_span *span) {
    return (place.is_windowed ? span->windowed : span->whole)->memory;
}

// Raises `needs` to what the layer takes of a pass and of the cache, and gives it its place there.
void wf_reserve_attention(wf_needs *needs, wf_attention *a);
// Norms and turns the heads of `qkv`, and stores its keys and values.
void wf_store_heads(wf_pass *p, const wf_attention *a);
// The same within a job, in a pass of one row: for a key head, and for a copy of a query head.
void wf_store_head(const wf_pass *p, const wf_attention *a, size_t head, size_t thread);
void wf_turn_query(const wf_pass *p, const wf_attention *a, float *query);

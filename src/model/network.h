// A model's shape and weights, ready to run. It is immutable once loaded.
#pragma once

#include "base/pool.h"
#include "format/source.h"
#include "kernel/kernels.h"

typedef struct {
    size_t n_layers, width, ffn_width;
    size_t n_heads, n_kv_heads, key_size, value_size;
    size_t n_vocab, n_context;
    size_t n_positions; // the most that the model can tell apart, where it has a table of them; else 0
} wf_shape;

// A token's queries, keys and values, side by side.
static inline size_t wf_qkv_width(const wf_shape *s) {
    return (s->n_heads + s->n_kv_heads) * s->key_size + s->n_kv_heads * s->value_size;
}

typedef struct wf_matrix {
    const wf_tensor *tensor;
    const wf_matmul *kernel;
    uint8_t *panels; // NULL if the matrix is read from the file
    size_t n_panels, panel_bytes;
    const float *bias; // may be NULL
    bool multiplied;   // false for a table that is only looked up
    struct wf_matrix *next;
} wf_matrix;

typedef struct {
    enum { WF_RMS_NORM, WF_LAYER_NORM } kind;
    const float *gain, *bias;
    float eps;
} wf_norm;

// Rotary positions turn the first `n_dims` values of each head, in neighbouring pairs.
typedef struct {
    size_t n_dims;             // 0 if the model has none
    const double *frequencies; // radians per position, for each pair
} wf_rope;

typedef struct wf_network wf_network;
typedef struct wf_loader wf_loader;
typedef struct wf_pass wf_pass;

typedef struct {
    const char *name; // GGUF's general.architecture
    // Fills the network. Failures stay in the loader.
    void (*load)(wf_loader *ld, wf_network *net);
    // Takes the pass's rows from their tokens to the residual stream before the output norm.
    void (*forward)(wf_pass *p, const wf_network *net);
} wf_architecture;

struct wf_network {
    const wf_architecture *architecture;
    wf_kernels kernels;
    wf_shape shape;
    wf_rope rope;
    const wf_matrix *token_embd, *position_embd, *output;
    wf_norm output_norm;
    const void *layers; // an array of the architecture's own type

    wf_matrix *matrices;
    struct wf_allocation *allocations;
    void *packed;
    size_t packed_bytes;
};

extern const wf_architecture wf_llama, wf_gpt2;

// `net` starts zeroed but for its kernels, and `source` must outlive it. Free it after a failure too.
weft_status wf_network_load(wf_network *net, const wf_source *source, weft_error *err);
// Packs the matrices into memory, and releases the file's pages as it goes. `progress` may be NULL.
weft_status wf_network_pack(wf_network *net, wf_pool *pool, weft_progress_fn progress, void *user,
                            weft_error *err);
void wf_network_free(wf_network *net);

// Packs one panel from the file. `scratch` has room for a panel.
void wf_matrix_pack_panel(void *panel, const wf_matrix *m, size_t index, void *scratch);
// Decodes one row. `scratch` has room for a row.
void wf_matrix_row(float *out, const wf_matrix *m, size_t row, void *scratch);

// A model's shape and weights, ready to run. It is immutable once loaded.
#pragma once

#include "base/pool.h"
#include "format/source.h"
#include "kernel/tuning.h"
#include "model/team.h"

typedef struct {
    size_t n_layers, width;
    size_t n_vocab, n_context;
    size_t n_positions; // the most that the model can tell apart, where it has a table of them; else 0
    size_t n_short;     // with LongRoPE, the most tokens of a text that is not long; else 0
} wf_shape;

static inline bool wf_is_long(const wf_shape *shape, size_t n_tokens) {
    return shape->n_short > 0 && n_tokens > shape->n_short;
}

// The panels of a matrix that one NUMA node holds.
typedef struct {
    size_t first, end;
    uint8_t *panels;
} wf_slice;

// A run of a tensor's rows: mostly all of them. Otherwise, the tensor's matrices are alike, and in one array.
typedef struct wf_matrix {
    const wf_tensor *tensor;
    size_t first_row, n_rows;
    size_t n_siblings; // in that array, with itself
    const wf_matmul *kernel;
    const wf_slice *slices; // for each node; NULL if the matrix is read from the file
    size_t n_panels, panel_bytes;
    const float *bias; // may be NULL
    bool multiplied;   // false for a table that is only looked up
    struct wf_matrix *next;
    // In a view of some of another matrix's panels: that matrix, and which they are.
    const struct wf_matrix *whole;
    const uint32_t *panels;
} wf_matrix;

typedef struct {
    enum { WF_NO_NORM, WF_RMS_NORM, WF_LAYER_NORM } kind;
    const float *gain, *bias;
    float eps;
} wf_norm;

// Which values of a head turn together: 2i with 2i + 1, or i with i + n_dims / 2.
typedef enum { WF_NEIGHBOURS, WF_HALVES } wf_pairing;

// Rotary positions turn the first `n_dims` values of each head.
typedef struct {
    size_t n_dims;
    wf_pairing pairing;
    const double *frequencies;      // radians per position, for each pair
    const double *long_frequencies; // LongRoPE's, in their place throughout a long text; or NULL
    double magnitude;               // of the cosines and sines
    size_t table_offset;            // in a row of the pass's tables
} wf_rope;

enum { WF_MAX_ROPES = 2 };

// Numbers that a position takes in the cache, over some layers.
typedef struct {
    size_t keys, values;
    size_t key_groups, value_groups; // that share a scale, if they are quantised
} wf_cached;

// What the layers need of a pass and of the cache. Their loaders raise it.
typedef struct {
    size_t qkv, attended, hidden, branch, layer_inputs, rope_tables; // floats in a row of the pass's buffers
    size_t taps, states, joined;                                     // the same, in a draft head
    size_t n_heads, key_size, value_size;                            // the most in any layer
    wf_cached whole, windowed;                                       // layers without a window, and with one
    size_t window;                                                   // the longest
    size_t state;                                                    // floats that recurrent layers carry
    size_t record; // floats of a row that they need to take it into that state later
    size_t last_storing_layer;
    size_t n_experts, n_choices; // in a layer, and for one row; a shared expert counts
    size_t input_bytes;          // of a row's inputs to all its experts
    size_t delta_scratch;        // floats for each thread
} wf_needs;

// How a model that gives no logits sums up a text.
typedef struct {
    weft_pooling pooling;                // WEFT_POOL_DEFAULT if it was not made for embeddings
    size_t n_scores;                     // 0 without a classifier
    const wf_matrix *dense, *classifier; // classifier(tanh(dense(row))); either may be NULL
    const char *question; // a decoder's, with {query} and {document}; its score is the chance of a yes
} wf_head;

typedef struct {
    uint8_t *memory;
    size_t n_bytes;
} wf_allocation;

typedef struct wf_network wf_network;
typedef struct wf_loader wf_loader;
typedef struct wf_pass wf_pass;

typedef struct {
    const char *name; // GGUF's general.architecture
    // Fills the loader's network. Failures stay in the loader.
    void (*load)(wf_loader *ld);
    // Takes the pass's rows from their tokens to the residual stream before the output norm.
    void (*forward)(wf_pass *p, const wf_network *net);

    // A draft head's further steps; see draft_head.h. Without the first, a state is the taps themselves.
    // Without the second, it reads the model's keys and values, and makes all its guesses from one position.
    void (*encode)(wf_pass *p, const wf_network *net, float *states);
    void (*store)(wf_pass *p, const wf_network *net);
} wf_architecture;

enum { WF_MAX_TAPS = 16 };
#define WF_TAP_OUTPUT SIZE_MAX // the rows after the output norm

// What a draft head reads of the model, and how it guesses.
typedef struct {
    const wf_network *target; // NULL in any other network
    size_t taps[WF_MAX_TAPS], n_taps;
    bool taps_late;    // some tap comes after rows that want no logits would have been dropped
    size_t block_size; // 0, or at least 2: the last token and the masks
    weft_token mask_token;
    const weft_token *scored; // the token of each row of its output matrix; NULL if that is the row's number
} wf_drafting;

struct wf_network {
    const wf_architecture *architecture;
    wf_kernels kernels;
    wf_shape shape;
    wf_needs needs;
    wf_rope ropes[WF_MAX_ROPES];
    size_t n_ropes;
    const wf_matrix *token_embd, *position_embd, *token_types;
    const wf_matrix *output; // NULL in a model that embeds or scores
    bool is_encoder;         // a text's rows must all be in one pass
    wf_head head;
    float embedding_scale, logit_cap; // 0 for none
    wf_norm output_norm;
    const void *layers; // an array of the architecture's own type
    const void *extras; // whatever else it has
    wf_drafting drafting;
    wf_network *draft_head; // one in the model's own files, or NULL. Its matrices are in the model's list

    wf_matrix *matrices;
    struct wf_allocation *allocations;
    wf_team *team; // NULL unless other processes hold the rest of the matrices
    wf_nodes nodes;
    wf_allocation packed[WF_MAX_NODES];
    wf_allocation inherited; // from a model that has gone, until the weights are packed into it
    wf_slice *slices;
};

// `net` starts zeroed but for its kernels, and `source` must outlive it. Free it after a failure too.
weft_status wf_network_load(wf_network *net, const wf_source *source, const weft_model_options *options,
                            weft_error *err);
// Whether the files hold a draft head and no model. Such a one loads only if `drafting.target` is set.
bool wf_is_draft_head(const wf_source *source);
// Then loads a head that the model's files have. One that is damaged costs only speed, so it is left out.
weft_status wf_network_load_own_head(wf_network *net, const wf_source *source,
                                     const weft_model_options *options, weft_error *err);
// Asked before the memory for packed weights is taken.
typedef struct {
    weft_status (*check)(const void *context, size_t n_bytes, weft_error *err);
    const void *context;
} wf_admission;
// Packs the matrices into memory, and releases the file's pages as it goes. `progress` may be NULL.
weft_status wf_network_pack(wf_network *net, wf_pool *pool, wf_admission admission, weft_progress_fn progress,
                            void *user, weft_error *err);
// Sets the kernels' `gemv_panels`, once the matrices are packed. A small model keeps the default.
weft_status wf_network_choose_streams(wf_network *net, wf_pool *pool, const wf_timer *timer, weft_error *err);
// Keeps the matrices in memory, packed or not. Sets errno if it fails.
bool wf_network_lock(const wf_network *net);
void wf_network_free(wf_network *net);

// The first panel that a node of this rank holds, of a matrix with `n_panels`. `node` may be the count.
static inline size_t wf_first_panel(const wf_network *net, size_t node, size_t n_panels) {
    if (!net->team) return wf_node_start(&net->nodes, node, n_panels);
    const size_t first = wf_rank_start(net->team, net->team->rank, n_panels);
    const size_t end = wf_rank_start(net->team, net->team->rank + 1, n_panels);
    return first + wf_node_start(&net->nodes, node, end - first);
}

// Of a packed matrix.
static inline uint8_t *wf_matrix_panel(const wf_matrix *m, size_t index) {
    const wf_slice *s = m->slices;
    while (index >= s->end) s++;
    return s->panels + (index - s->first) * m->panel_bytes;
}

static inline wf_product_kernel wf_matrix_gemm(const wf_network *net, const wf_matrix *m, size_t n_tokens) {
    return wf_gemm_for(m->kernel, &net->kernels.tile_gemm[m->tensor->type], n_tokens);
}

// Packs one panel from the file. `scratch` has room for a panel.
void wf_matrix_pack_panel(void *panel, const wf_matrix *m, size_t index, void *scratch);
// Decodes one row. `scratch` has room for a row.
void wf_matrix_row(float *out, const wf_matrix *m, size_t row, void *scratch);

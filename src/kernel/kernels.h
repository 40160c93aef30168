// The kernel table. Generic C defines every slot's result, and each other level equals it bit for bit, except
// that all NaNs count as equal. docs/contributing/arithmetic.md has the contract. No kernel assumes that a
// float pointer is aligned, or touches memory past a count, unless its comment says so.
#pragma once

#include "base/error.h"
#include "format/weights/types.h"

#include <string.h>

#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define WF_INLINE inline __attribute__((always_inline))
#else // in these builds, forced inlining only costs time to compile
#define WF_INLINE inline
#endif

enum {
    WF_GROUP = 32,         // activations that share a scale
    WF_PANEL_ROWS = 32,    // rows of a matrix that are packed together
    WF_GEMM_PANELS = 2,    // panels in a call of gemm
    WF_GEMV_PANELS = 8,    // the most panels in a call of gemv
    WF_BLOCK_TOKENS = 128, // the most tokens in a block of input
    WF_PARTIALS = 16,      // partial sums of a row reduction
    WF_CHUNK = 64,         // positions of attention that share a maximum and a sum
    WF_CHUNK_QUERIES = 48, // the most queries in a call of attend
};

// A slot carries its function's own name, so a profile cannot credit a kernel that did not run.
#define WF_SLOT_OF(type)                                                                                     \
    struct {                                                                                                 \
        const char *name;                                                                                    \
        type *run; /* NOLINT(bugprone-macro-parentheses) */                                                  \
    }
#define WF_QUOTE(name) #name
#define WF_SLOT(function)                                                                                    \
    { WF_QUOTE(function), function }

// Matrix products

// Puts one token's activations into a block of `n_tokens`, in the form that a product reads. The block is
// aligned to 64 bytes.
typedef void wf_prepare_fn(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols);

// Products with the same input format can share one prepared block.
typedef struct {
    WF_SLOT_OF(wf_prepare_fn) prepare;
    size_t group_bytes; // for each token and WF_GROUP columns, or part of that; at most WF_MAX_GROUP_BYTES
    // If a block is [record][token], and a record says the same in any block, the columns of one; else 0.
    size_t record_columns;
} wf_input_format;

// What `prepare` would do, given what it made of the token `alone`. The format must have records.
static inline void wf_copy_input(const wf_input_format *f, void *block, size_t token, size_t n_tokens,
                                 const void *alone, size_t n_cols) {
    const size_t n_bytes = f->record_columns / WF_GROUP * f->group_bytes, n = n_cols / f->record_columns;
    for (size_t i = 0; i < n; i++)
        memcpy((uint8_t *)block + (i * n_tokens + token) * n_bytes, (const uint8_t *)alone + i * n_bytes,
               n_bytes);
}

enum { WF_MAX_GROUP_BYTES = WF_GROUP * sizeof(float) };

// An activation that is too large to share a scale with its neighbours, and is multiplied as a float.
typedef struct {
    float value;
    uint32_t column, token;
} wf_outlier;

enum { WF_OUTLIER_RUN = 16 }; // kernels are fastest on outliers that are sorted by such runs of columns
static inline size_t wf_most_outliers(size_t n_cols) { return n_cols / 64; }

// One token's activations, in whole groups.
typedef struct {
    wf_outlier *outliers; // gets them, by rising column
    float *rest;          // if there are any, gets `x` with zeros in their places. It may be `x`
    uint32_t *tops;       // scratch, for each group
    const float *x;
    size_t n_cols;
} wf_split;
// Returns the number of outliers.
typedef size_t wf_split_fn(const wf_split *split);

// Whole panels times one block of input. Panels and `out` are aligned to 64 bytes.
typedef struct {
    float *out; // [panel][token][WF_PANEL_ROWS]
    const void *panels[WF_GEMV_PANELS];
    const void *input;
    size_t n_panels, n_tokens, n_cols;
    const wf_outlier *outliers; // each token's by rising column
    size_t n_outliers;
} wf_product;

typedef void wf_product_fn(const wf_product *p);
typedef WF_SLOT_OF(wf_product_fn) wf_product_kernel;
// Packs 1 to WF_PANEL_ROWS rows, given as the file stores them. Missing rows become zeros.
typedef void wf_pack_fn(void *panel, const void *rows, size_t n_rows, size_t n_cols);

// A layout and the kernels that read it are one value, since a mismatched pair gives wrong numbers silently.
// A panel takes as many bytes as WF_PANEL_ROWS rows in the file.
typedef struct {
    const wf_input_format *input;
    WF_SLOT_OF(wf_pack_fn) pack;
    // Equals wf_decode of that row.
    void (*unpack_row)(float *out, const void *panel, size_t row, size_t n_cols);
    wf_product_kernel gemv;         // one token; the panels are read side by side
    wf_product_kernel gemm;         // WF_GEMM_PANELS panels
    wf_product_kernel add_outliers; // to the result of either; NULL for floats, which need none
} wf_matmul;

// A second gemm on the layout and the input of a type's wf_matmul, for a matrix unit. Few tokens may not pay
// for its start.
typedef struct {
    wf_product_kernel gemm; // NULL if there is none
    size_t from_tokens;
} wf_tile_gemm;

// Rows. `out` may be the same pointer as an input.

typedef void wf_rms_norm_fn(float *out, const float *x, const float *gain, size_t n, float eps);
typedef void wf_layer_norm_fn(float *out, const float *x, const float *gain, const float *bias, size_t n,
                              float eps);

typedef struct {
    float max, sum; // of x, and of exp((x - max) * scale)
} wf_softmax_totals;
// softmax(x * scale), for scale > 0.
typedef wf_softmax_totals wf_softmax_fn(float *out, const float *x, size_t n, float scale);

// Turns pairs: out[i] = x[i] * cosines[i] + x[j] * sines[i], where j is i ^ 1, or else the same place in the
// other half of the row. `n` is even.
typedef void wf_rope_fn(float *out, const float *x, const float *cosines, const float *sines, size_t n);
typedef void wf_activation_fn(float *out, const float *x, size_t n);
// f(gate) * up, where f is nothing, the sigmoid or SiLU. gpt-oss's clamped SwiGLU is in generic/ops.c.
typedef void wf_gated_fn(float *out, const float *gate, const float *up, size_t n);
// x * factor; as a soft cap, tanh(x / factor) * factor; or as a decay, exp(softplus(x) * factor).
typedef void wf_scale_fn(float *out, const float *x, size_t n, float factor);
// out[i] = the sum over k of taps[k][i] * weights[k * stride + i]
typedef void wf_convolve_fn(float *out, const float *const *taps, const float *weights, size_t n_taps,
                            size_t stride, size_t n);
// Values beyond the range of F16 become its largest.
typedef void wf_to_f16_fn(uint16_t *out, const float *x, size_t n);

// For each token, out = x + bias, or with `residual`, out + (x + bias). `bias` may be NULL.
typedef struct {
    float *out;
    const float *x, *bias;
    size_t out_stride, x_stride, n_tokens, n;
    bool residual;
} wf_rows;
typedef void wf_store_rows_fn(const wf_rows *rows);
// For each token, sums[rows[token]] += tile[token] * weights[token], in rows of WF_PANEL_ROWS.
typedef void wf_add_weighted_fn(float *sums, const float *tile, const uint32_t *rows, const float *weights,
                                size_t n_tokens);

// out[r] = row r of `rows` times x, in the bits of a product with float weights.
typedef void wf_dot_rows_fn(float *out, const float *rows, size_t n_rows, const float *x, size_t n_cols);

// Attention

// For each query, its attention over some positions, not yet divided by the sum.
typedef struct {
    float *max, *sum;
    float *values; // [query][value_size]
} wf_attention_state;

// For a Q8_0 cache, whose layout is in quant_cache.h.
typedef struct wf_query_group wf_query_group;
typedef struct wf_quant_weights wf_quant_weights;
typedef struct wf_cache_products wf_cache_products;

// Queries, and one chunk of one head's cache. Slots that a query does not see may hold anything.
typedef struct {
    const float *queries;     // [query][key_size], already scaled
    const uint8_t *n_visible; // for each query, how many of the first positions it sees: 1 to WF_CHUNK
    const uint8_t *n_expired; // of those, how many of the first have left its window; NULL for none
    const float *slopes;      // for each query, what ALiBi takes from a score per position apart; or NULL
    const float *offsets;     // with slopes: each query's position, counted from the chunk's first
    const void *keys;         // [key_size][WF_CHUNK]
    const void *values;       // [WF_CHUNK][value_size]
    wf_type key_type, value_type;
    size_t n_queries, key_size;
    size_t value_size; // a multiple of WF_PARTIALS

    const void *next_keys, *next_values; // to prefetch; may be NULL
    const wf_query_group *quant_queries; // [query][group]; with Q8_0 keys, in place of `queries`
    const wf_cache_products *products;   // with Q8_0 keys or values
} wf_chunk;

// `scores` is [query][WF_CHUNK], of which at least the first `n_positions` are filled.
typedef void wf_score_fn(float *scores, const wf_chunk *chunk, size_t n_positions);
typedef void wf_mix_fn(float *values, const wf_chunk *chunk, const wf_quant_weights *weights);

// The integer half of attend, which a level with a dot instruction replaces by itself.
struct wf_cache_products {
    WF_SLOT_OF(wf_score_fn) score;
    WF_SLOT_OF(wf_mix_fn) mix;
};

typedef void wf_attend_fn(const wf_attention_state *out, const wf_chunk *chunk);
// Extends `state` by the positions of `next`. It may read WF_PARTIALS floats past any maxima and sums, and
// write those of `state` back unchanged.
typedef void wf_fold_fn(const wf_attention_state *state, const wf_attention_state *next, size_t n_queries,
                        size_t value_size);

// The gated delta rule

// At least one token, on WF_PANEL_ROWS columns of one head's state. For each token in turn:
//   state *= decay;  state += key (value - key . state) * rate;  value = query . state
typedef struct {
    float *state;                // [key_size][WF_PANEL_ROWS]
    float *values;               // [token][value_stride], of which the first WF_PANEL_ROWS are meant
    const float *queries, *keys; // [token][key_size]
    const float *decays, *rates; // [token]
    size_t n_tokens, key_size, value_stride;
} wf_delta_steps;

typedef void wf_delta_rule_fn(const wf_delta_steps *steps);

// The table

typedef struct {
    WF_SLOT_OF(wf_rms_norm_fn) rms_norm;
    WF_SLOT_OF(wf_layer_norm_fn) layer_norm;
    WF_SLOT_OF(wf_softmax_fn) softmax;
    WF_SLOT_OF(wf_rope_fn) rope, rope_halves;
    WF_SLOT_OF(wf_gated_fn) multiply, sigmoid_gate, swiglu, swiglu_clamped;
    WF_SLOT_OF(wf_scale_fn) scale, soft_cap, decay;
    WF_SLOT_OF(wf_convolve_fn) convolve;
    WF_SLOT_OF(wf_activation_fn) gelu_tanh, gelu_erf;
    WF_SLOT_OF(wf_to_f16_fn) to_f16;
    WF_SLOT_OF(wf_split_fn) split_outliers;
    WF_SLOT_OF(wf_store_rows_fn) store_rows;
    WF_SLOT_OF(wf_add_weighted_fn) add_weighted;
    WF_SLOT_OF(wf_dot_rows_fn) dot_rows;
    WF_SLOT_OF(wf_attend_fn) attend;
    WF_SLOT_OF(wf_fold_fn) fold;
    WF_SLOT_OF(wf_delta_rule_fn) delta_rule;
} wf_vector_ops;

typedef struct {
    const char *level;
    const wf_matmul *matmul[WF_TYPE_LIMIT];
    wf_tile_gemm tile_gemm[WF_TYPE_LIMIT];
    const wf_vector_ops *ops;
    const wf_cache_products *cache_products;
    size_t gemv_panels;  // how many panels gemv should get on this machine: 1, 2, 4 or 8
    bool level_is_named; // by the user, so that no timing may replace its kernels
} wf_kernels;

// A CPU that wants several streams loses far more on one than the other kind loses on several.
enum { WF_DEFAULT_GEMV_PANELS = 4 };

static inline wf_product_kernel wf_gemm_for(const wf_matmul *m, const wf_tile_gemm *tiles, size_t n_tokens) {
    return tiles->gemm.run && n_tokens >= tiles->from_tokens ? tiles->gemm : m->gemm;
}

// Fills the table for the level named `isa`; NULL is $WEFT_ISA, or the best that the CPU has, short of
// AMX, which only timing brings in.
weft_status wf_kernels_init(wf_kernels *k, const char *isa, weft_error *err);

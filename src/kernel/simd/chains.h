// The float product that float weights and both halves of attention share. Lanes are outputs, so each output
// is one chain of fused multiply-adds, in whatever tile it falls.
#pragma once

#include "kernel/float_panels.h"
#include "kernel/simd/vector.h"

// out[token][i] (+)= the sum over k of x[token][k] * w[k][i]. Strides count elements.
typedef struct {
    float *out;
    const float *x;
    const void *w;
    wf_type type; // of w
    size_t out_stride, x_stride, w_stride;
    size_t n_tokens, n_k;
    size_t n_outputs; // a multiple of LANES
    bool resume;      // go on from `out`, not from zero
} chains;

// Prefetches from `at`, which each vector of sums moves on by `pace` bytes for each k.
typedef struct {
    const void *at;
    size_t pace;
} fetching;

enum { TILE_TOKENS = 6, TILE_VECTORS = 4 };

static WF_INLINE vf vf_load_as(wf_type type, const void *w, size_t index) {
    if (type == WF_F32) return vf_load((const float *)w + index);
    return type == WF_F16 ? vf_load_f16((const uint16_t *)w + index)
                          : vf_load_bf16((const uint16_t *)w + index);
}

// `ahead` may be NULL.
static WF_INLINE void chain_tile(const chains *c, fetching *ahead, size_t token, size_t output, wf_type type,
                                 int n_tokens, int n_vectors) {
    const size_t out_stride = c->out_stride, x_stride = c->x_stride;
    float *out = c->out + token * out_stride + output;
    const float *x = c->x + token * x_stride;
    vf sums[TILE_TOKENS][TILE_VECTORS];
    UNROLLED for (int t = 0; t < n_tokens; t++) {
        UNROLLED for (int v = 0; v < n_vectors; v++) sums[t][v] =
            c->resume ? vf_load(out + t * out_stride + v * LANES) : vf_set(0);
    }
    for (size_t k = 0; k < c->n_k; k++) {
        if (ahead) {
            wf_prefetch_span(ahead->at, 0, n_vectors * LANES * 2);
            ahead->at = (const uint8_t *)ahead->at + ahead->pace * (size_t)(n_tokens * n_vectors);
        }
        vf w[TILE_VECTORS];
        UNROLLED for (int v = 0; v < n_vectors; v++) w[v] =
            vf_load_as(type, c->w, k * c->w_stride + output + v * LANES);
        UNROLLED for (int t = 0; t < n_tokens; t++) {
            const vf factor = vf_set(x[t * x_stride + k]);
            UNROLLED for (int v = 0; v < n_vectors; v++) sums[t][v] = vf_fma(factor, w[v], sums[t][v]);
        }
    }
    UNROLLED for (int t = 0; t < n_tokens; t++) {
        UNROLLED for (int v = 0; v < n_vectors; v++) vf_store(out + t * out_stride + v * LANES, sums[t][v]);
    }
}

// All outputs of some tokens, in the widest tiles that fit the registers.
static WF_INLINE void chain_tokens(const chains *c, size_t token, wf_type type, int n_tokens) {
    size_t i = 0;
    if ((n_tokens + 1) * TILE_VECTORS < N_REGISTERS)
        for (; i + TILE_VECTORS * LANES <= c->n_outputs; i += TILE_VECTORS * LANES)
            chain_tile(c, NULL, token, i, type, n_tokens, TILE_VECTORS);
    for (; i + 2 * LANES <= c->n_outputs; i += 2 * LANES) chain_tile(c, NULL, token, i, type, n_tokens, 2);
    if (i < c->n_outputs) chain_tile(c, NULL, token, i, type, n_tokens, 1);
}

static WF_INLINE void chains_of_type(const chains *c, wf_type type) {
    size_t t = 0;
    // Eight tokens go as four and four: a tile of two has too few sums to hide their latency.
    for (; t + TILE_TOKENS <= c->n_tokens && c->n_tokens - t != 8; t += TILE_TOKENS)
        chain_tokens(c, t, type, TILE_TOKENS);
    for (; t + 4 <= c->n_tokens; t += 4) chain_tokens(c, t, type, 4);
    for (; t + 2 <= c->n_tokens; t += 2) chain_tokens(c, t, type, 2);
    if (t < c->n_tokens) chain_tokens(c, t, type, 1);
}

static __attribute__((noinline)) void AT_LEVEL(run_chains)(const chains *c) {
    if (c->type == WF_F32)
        chains_of_type(c, WF_F32);
    else if (c->type == WF_F16)
        chains_of_type(c, WF_F16);
    else
        chains_of_type(c, WF_BF16);
}

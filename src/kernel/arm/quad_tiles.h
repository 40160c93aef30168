// The arithmetic of products.h for the levels that read quads, where a sum's lanes are four rows of one
// token. The level defines SUM_TOKENS, the most tokens that fit its registers, and sum_tokens.
#pragma once

#include "kernel/arm/products.h"

_Static_assert(2 * SUM_TOKENS >= TILE_WIDTH, "a tile goes in two parts at most");

// sum_blocks for several tokens.
static WF_INLINE void sum_tokens(vi sums[][TILE_BLOCKS], const void *group, load_quants_fn *load,
                                 size_t first, const input_group *x, size_t n_tokens);

static WF_INLINE void sum_blocks(vi sums[TILE_BLOCKS], const void *group, load_quants_fn *load, size_t first,
                                 const input_group *x) {
    sum_tokens((vi(*)[TILE_BLOCKS])sums, group, load, first, x, 1);
}

static WF_INLINE void spread_scales(vf out[2], vf scales) { out[0] = scales; }

// Where vector `i` of a tile goes, counting through its tokens.
static WF_INLINE float *output_vector(float *out, size_t i) {
    return out + i / TILE_BLOCKS * WF_PANEL_ROWS + i % TILE_BLOCKS * BLOCK_ROWS;
}

// `n_tokens` of a tile that is `width` wide.
static WF_INLINE void add_tokens(float *out, gemm_pass pass, const input_group *x, size_t n_tokens,
                                 size_t width) {
    const size_t n_vectors = n_tokens * TILE_BLOCKS;
    vf totals[SUM_TOKENS * TILE_BLOCKS];
    UNROLLED for (size_t i = 0; i < n_vectors; i++) totals[i] = vf_load(output_vector(out, i));
    for (size_t g = 0; g < pass.n_groups; g++, x += width) {
        vi sums[SUM_TOKENS][TILE_BLOCKS];
        sum_tokens(sums, pass.quants + g * sizeof(weight_group), load_bytes, 0, x, n_tokens);
        UNROLLED for (size_t i = 0; i < n_vectors; i++) {
            const size_t t = i / TILE_BLOCKS, b = i % TILE_BLOCKS;
            // fmla overwrites its addend, so this is loaded anew each time, as start_sum's is.
            const vf bias = *(const volatile vf *)x[t].scales.bias;
            totals[i] = add_group(totals[i], sums[t][b], vf_load(x[t].scales.scale), bias,
                                  pass.scales[g * PANEL_BLOCKS + b][0]);
        }
    }
    UNROLLED for (size_t i = 0; i < n_vectors; i++) vf_store(output_vector(out, i), totals[i]);
}

static WF_INLINE void add_tile(float *out, gemm_pass pass, const input_group *x, size_t n_tokens) {
    const size_t first = n_tokens < SUM_TOKENS ? n_tokens : SUM_TOKENS;
    add_tokens(out, pass, x, first, n_tokens);
    if (first < n_tokens)
        add_tokens(out + first * WF_PANEL_ROWS, pass, x + first, n_tokens - first, n_tokens);
}

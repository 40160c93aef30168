// The arithmetic of products.h for the levels that read quads, where a sum's lanes are four rows of one
// token. The level defines SUM_TOKENS, the most tokens that fit its registers, and sum_tokens.
#pragma once

#include "kernel/arm/products.h"

// sum_blocks for several tokens.
static WF_INLINE void sum_tokens(vi sums[][TILE_BLOCKS], const void *group, load_quants_fn *load,
                                 size_t first, const input_group *x, size_t n_tokens);

static WF_INLINE void sum_blocks(vi sums[TILE_BLOCKS], const void *group, load_quants_fn *load, size_t first,
                                 const input_group *x) {
    sum_tokens((vi(*)[TILE_BLOCKS])sums, group, load, first, x, 1);
}

static WF_INLINE void spread_scales(vf out[2], vf scales) { out[0] = scales; }

// `n_tokens` of a tile that is `width` wide.
static WF_INLINE void add_tokens(float *out, gemm_pass pass, const input_group *x, size_t n_tokens,
                                 size_t width) {
    vf totals[SUM_TOKENS][TILE_BLOCKS];
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) totals[t][b] =
            vf_load(out + t * WF_PANEL_ROWS + b * BLOCK_ROWS);
    }
    for (size_t g = 0; g < pass.n_groups; g++, x += width) {
        vi sums[SUM_TOKENS][TILE_BLOCKS];
        sum_tokens(sums, pass.quants + g * sizeof(weight_group), load_bytes, 0, x, n_tokens);
        UNROLLED for (size_t t = 0; t < n_tokens; t++) {
            UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++) {
                // fmla overwrites its addend, so this is loaded anew each time, as start_sum's is.
                const vf bias = *(const volatile vf *)x[t].scales.bias;
                totals[t][b] = add_group(totals[t][b], sums[t][b], vf_load(x[t].scales.scale), bias,
                                         pass.scales[g * PANEL_BLOCKS + b][0]);
            }
        }
    }
    UNROLLED for (size_t t = 0; t < n_tokens; t++) {
        UNROLLED for (size_t b = 0; b < TILE_BLOCKS; b++)
            vf_store(out + t * WF_PANEL_ROWS + b * BLOCK_ROWS, totals[t][b]);
    }
}

static WF_INLINE void add_tile(float *out, gemm_pass pass, const input_group *x, size_t n_tokens) {
    size_t t = 0;
    for (; t + SUM_TOKENS <= n_tokens; t += SUM_TOKENS)
        add_tokens(out + t * WF_PANEL_ROWS, pass, x + t, SUM_TOKENS, n_tokens);
    if (t < n_tokens) add_tokens(out + t * WF_PANEL_ROWS, pass, x + t, n_tokens % SUM_TOKENS, n_tokens);
}

// The gemv and gemm that all ARM levels share, for weights in groups of 32. A level's file supplies the
// arithmetic, by defining the three functions that are only declared here. A weight format supplies the
// loading: see q8_0.h and short_blocks.h.
#pragma once

#include "kernel/arm/q8_layout.h"
#include "kernel/arm/vector_128.h"

// This builds on the primitives.
#include "kernel/simd/vector.h"

enum {
    PASS_GROUPS = 16, // 17 KiB of a panel, which stay in L1 for all tokens
    TILE_BLOCKS = 2,  // a tile of gemm is 8 rows by TILE_WIDTH tokens
};

// Vector `j` of a block, as signed bytes.
typedef int8x16_t load_quants_fn(const void *group, size_t block, size_t j);
// The scales of a block's rows.
typedef vf load_scales_fn(const void *group, size_t block);

// Some groups of one panel, from some block on.
typedef struct {
    const uint8_t *quants; // a weight_group apart
    vf (*scales)[2];       // [group * PANEL_BLOCKS + block], as spread_scales leaves them
    size_t n_groups;
} gemm_pass;

// For each block from `first` on, WF_MAGIC_BITS plus its rows' dot products with one token.
static WF_INLINE void sum_blocks(vi sums[TILE_BLOCKS], const void *group, load_quants_fn *load, size_t first,
                                 const input_group *x);
// Puts a block's scales in the lanes where the level's tiles have its rows.
static WF_INLINE void spread_scales(vf out[2], vf scales);
// Adds a pass to a tile's outputs. `out` is at the tile's first row and token, and `x` is its input.
static WF_INLINE void add_tile(float *out, gemm_pass pass, const input_group *x, size_t n_tokens);

// Each sum starts from a load of its own. The load units have time to spare, while the copy that a compiler
// would prefer takes a vector slot.
static WF_INLINE vi start_sum(void) {
    static const vi START = {WF_MAGIC_BITS, WF_MAGIC_BITS, WF_MAGIC_BITS, WF_MAGIC_BITS};
    return *(const volatile vi *)&START;
}

// The float step of a group.
static WF_INLINE vf add_group(vf total, vi sum, vf scale, vf bias, vf weight_scales) {
    return vf_fma(vf_fma(vf_from_bits(sum), scale, bias), weight_scales, total);
}

// What takes the codes' offset out of a group's sums.
static WF_INLINE vi offset_correction(const input_group *x, int offset) {
    const int16x8_t sums = vpadalq_s8(vpaddlq_s8(vld1q_s8(x->quants)), vld1q_s8(x->quants + 16));
    vi sum = vpaddlq_s16(sums);
    sum = vpaddq_s32(sum, sum);
    return vmulq_n_s32(vpaddq_s32(sum, sum), -offset);
}

// One panel after another: a single stream, which the hardware prefetches. The loaded bytes are quants plus
// `offset`.
static WF_INLINE void gemv(const wf_product *p, size_t group_bytes, load_quants_fn *load_quants, int offset,
                           load_scales_fn *load_scales) {
    const input_group *end = (const input_group *)p->input + p->n_cols / WF_GROUP;
    for (size_t i = 0; i < p->n_panels; i++) {
        const uint8_t *group = p->panels[i];
        vf totals[PANEL_BLOCKS];
        UNROLLED for (size_t b = 0; b < PANEL_BLOCKS; b++) totals[b] = vf_set(0);
        for (const input_group *x = p->input; x < end; x++, group += group_bytes) {
            const vf scale = vf_load(x->scales.scale), bias = vf_load(x->scales.bias);
            const vi correction = offset ? offset_correction(x, offset) : vdupq_n_s32(0);
            UNROLLED for (size_t first = 0; first < PANEL_BLOCKS; first += TILE_BLOCKS) {
                vi sums[TILE_BLOCKS];
                sum_blocks(sums, group, load_quants, first, x);
                UNROLLED for (size_t b = first; b < first + TILE_BLOCKS; b++) {
                    totals[b] = add_group(totals[b], vaddq_s32(sums[b - first], correction), scale, bias,
                                          load_scales(group, b));
                    PIN(totals[b]);
                }
            }
        }
        UNROLLED for (size_t b = 0; b < PANEL_BLOCKS; b++)
            vf_store(p->out + i * WF_PANEL_ROWS + b * BLOCK_ROWS, totals[b]);
    }
}

static WF_INLINE void add_tiles(float *out, const gemm_pass *pass, const input_group *x, size_t n_tokens) {
    for (size_t b = 0; b < PANEL_BLOCKS; b += TILE_BLOCKS) {
        gemm_pass tile = {pass->quants + b * BLOCK_BYTES, pass->scales + b, pass->n_groups};
        // Hides where the pointers came from, or gcc gives each load's offset a register.
        __asm__("" : "+r"(tile.quants), "+r"(tile.scales));
        add_tile(out + b * BLOCK_ROWS, tile, x, n_tokens);
    }
}

// Adds a pass to one panel's outputs, whatever format it came from. Each tile fetches a share of the bytes at
// `next`, so that memory works while we compute.
static __attribute__((noinline)) void AT_LEVEL(add_pass)(float *out, const gemm_pass *pass,
                                                         const wf_product *p, size_t first_group,
                                                         const void *next, size_t next_bytes) {
    const size_t share = wf_round_up(wf_div_up(next_bytes, wf_div_up(p->n_tokens, TILE_WIDTH)), 64);
    for (size_t t = 0, fetched = 0; t < p->n_tokens; t += TILE_WIDTH) {
        for (const size_t end = wf_min(fetched + share, next_bytes); fetched < end; fetched += 64)
            wf_prefetch_far(next, fetched);
        const size_t width = wf_min(TILE_WIDTH, p->n_tokens - t);
        const input_group *x =
            (const input_group *)p->input + t * (p->n_cols / WF_GROUP) + first_group * width;
        float *rows = out + t * WF_PANEL_ROWS;
        if (width == 4) add_tiles(rows, pass, x, 4);
        if (width == 3) add_tiles(rows, pass, x, 3);
        if (width == 2) add_tiles(rows, pass, x, 2);
        if (width == 1) add_tiles(rows, pass, x, 1);
    }
}

// Some groups as weight_groups: where they lie, or unpacked into `scratch`. Only their `blocks` are read.
typedef const void *load_pass_fn(void *scratch, const void *groups, size_t n_groups);

static WF_INLINE void gemm(const wf_product *p, size_t group_bytes, load_pass_fn *load_pass, void *scratch,
                           load_scales_fn *load_scales) {
    const size_t n_groups = p->n_cols / WF_GROUP, panel_outputs = p->n_tokens * WF_PANEL_ROWS;
    vf scales[PASS_GROUPS * PANEL_BLOCKS][2];
    gemm_pass pass = {.scales = scales};
    memset(p->out, 0, WF_GEMM_PANELS * panel_outputs * sizeof(float));
    for (size_t first = 0; first < n_groups; first += PASS_GROUPS) {
        pass.n_groups = wf_min(PASS_GROUPS, n_groups - first);
        const size_t n_next = wf_min(PASS_GROUPS, n_groups - first - pass.n_groups);
        for (size_t i = 0; i < WF_GEMM_PANELS; i++) {
            const uint8_t *groups = (const uint8_t *)p->panels[i] + first * group_bytes;
            pass.quants = load_pass(scratch, groups, pass.n_groups);
            for (size_t g = 0; g < pass.n_groups; g++)
                for (size_t b = 0; b < PANEL_BLOCKS; b++)
                    spread_scales(scales[g * PANEL_BLOCKS + b], load_scales(groups + g * group_bytes, b));
            AT_LEVEL(add_pass)
            (p->out + i * panel_outputs, &pass, p, first, groups + pass.n_groups * group_bytes,
             n_next * group_bytes);
        }
    }
}

static WF_INLINE int8x16_t load_bytes(const void *group, size_t block, size_t j) {
    return vld1q_s8((const int8_t *)group + block * BLOCK_BYTES + j * sizeof(int8x16_t));
}

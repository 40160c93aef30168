// The primitives of simd/cache_products.h with sdot and udot.
#pragma once

#include "kernel/arm/sdot.h"
#include "kernel/quant_cache.h"

#define CODE_FLIP 0x80 // neither multiplies signed by unsigned bytes

typedef vi cache_sums;

static WF_INLINE cache_sums start_value_runs(void) { return vdupq_n_s32(0); }

static WF_INLINE cache_sums start_key_runs(const wf_query_group *g) {
    (void)g;
    return start_value_runs();
}

static WF_INLINE cache_sums add_key_quad(cache_sums runs, vi codes, const int8_t *quants, size_t j) {
    return vi_add_quad(runs, codes, quants, j);
}

static WF_INLINE cache_sums add_value_quad(cache_sums runs, vi codes, const uint8_t *weights, size_t j) {
    const uint32x4_t sum = vreinterpretq_u32_s32(runs);
    const uint8x16_t bytes = vreinterpretq_u8_s32(codes), quads = vld1q_u8(weights + j / 4 * 16);
    // The intrinsic wants its lane as a literal.
    if (j % 4 == 0) return vreinterpretq_s32_u32(vdotq_laneq_u32(sum, bytes, quads, 0));
    if (j % 4 == 1) return vreinterpretq_s32_u32(vdotq_laneq_u32(sum, bytes, quads, 1));
    if (j % 4 == 2) return vreinterpretq_s32_u32(vdotq_laneq_u32(sum, bytes, quads, 2));
    return vreinterpretq_s32_u32(vdotq_laneq_u32(sum, bytes, quads, 3));
}

static WF_INLINE vi end_key_runs(cache_sums runs) { return runs; }
static WF_INLINE vi end_value_runs(cache_sums runs) { return runs; }

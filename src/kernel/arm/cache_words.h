// The primitives of simd/cache_products.h on Armv8.0: each byte of a quad has a 16-bit sum, half of its run.
#pragma once

#include "kernel/arm/integers_128.h"
#include "kernel/quant_cache.h"

#define CODE_FLIP 0x80 // no instruction multiplies signed by unsigned bytes

typedef struct {
    int16x8_t low, high; // lanes 0 and 1, and lanes 2 and 3
} cache_sums;

static WF_INLINE cache_sums start_value_runs(void) { return (cache_sums){vdupq_n_s16(0), vdupq_n_s16(0)}; }

static WF_INLINE cache_sums start_key_runs(const wf_query_group *g) {
    (void)g;
    return start_value_runs();
}

static WF_INLINE vi repeat_quad(const void *quads, size_t j) {
    int32_t bits;
    memcpy(&bits, (const uint8_t *)quads + 4 * j, sizeof bits);
    vi quad = vdupq_n_s32(bits);
    __asm__("" : "+w"(quad)); // if clang sees equal halves, it extracts the codes' in place of using smlal2
    return quad;
}

static WF_INLINE cache_sums add_key_quad(cache_sums runs, vi codes, const int8_t *quants, size_t j) {
    const int8x16_t a = vreinterpretq_s8_s32(codes), b = vreinterpretq_s8_s32(repeat_quad(quants, j));
    return (cache_sums){vmlal_s8(runs.low, vget_low_s8(a), vget_low_s8(b)), vmlal_high_s8(runs.high, a, b)};
}

static WF_INLINE cache_sums add_value_quad(cache_sums runs, vi codes, const uint8_t *weights, size_t j) {
    const uint8x16_t a = vreinterpretq_u8_s32(codes), b = vreinterpretq_u8_s32(repeat_quad(weights, j));
    return (cache_sums){
        vreinterpretq_s16_u16(vmlal_u8(vreinterpretq_u16_s16(runs.low), vget_low_u8(a), vget_low_u8(b))),
        vreinterpretq_s16_u16(vmlal_high_u8(vreinterpretq_u16_s16(runs.high), a, b))};
}

static WF_INLINE vi end_key_runs(cache_sums runs) { return vpaddlq_s16(vpaddq_s16(runs.low, runs.high)); }

static WF_INLINE vi end_value_runs(cache_sums runs) {
    return vreinterpretq_s32_u32(vpaddlq_u16(vreinterpretq_u16_s16(vpaddq_s16(runs.low, runs.high))));
}

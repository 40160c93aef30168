// The primitives of simd/integers.h on NEON.
#pragma once

#include "kernel/arm/vector_128.h"

#define SIGNED_CODES 1
#define BYTE_SHIFTS
#define HIDE(value) __asm__("" : "+w"(value)) // keeps it from the optimiser

static WF_INLINE vi vi_dot_bytes(vi a, vi b) {
    const int8x16_t x = vreinterpretq_s8_s32(a), y = vreinterpretq_s8_s32(b);
    return vreinterpretq_s32_s16(vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
}

static WF_INLINE vi vi_dot_words(vi a, vi b) {
    const int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
    return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

static WF_INLINE vi vi_shuffle_bytes(vi table, vi indices) {
    return vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(table), vreinterpretq_u8_s32(indices)));
}

static WF_INLINE vi vi_load_table(const void *x) { return vreinterpretq_s32_u8(vld1q_u8(x)); }

// Turns two quads of four rows into smmla's operands: an octet of rows 0 and 1, and of rows 2 and 3.
static WF_INLINE void quads_to_octets(vi v[2]) {
    const vi first = vzip1q_s32(v[0], v[1]);
    v[1] = vzip2q_s32(v[0], v[1]);
    v[0] = first;
}

// The types in blocks of 32 without minimums, which short_blocks.h multiplies as Q8_0 is.
#define SHORT_TYPES(X) X(q4_0, WF_Q4_0) X(q5_0, WF_Q5_0) X(iq4_nl, WF_IQ4_NL) X(mxfp4, WF_MXFP4)
#define OR_IS_TYPE(name, short_type) || type == (short_type)
static WF_INLINE bool is_short_type(wf_type type) { return false SHORT_TYPES(OR_IS_TYPE); }

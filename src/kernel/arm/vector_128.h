// The primitives of simd/vector.h on NEON. All are in Armv8.0.
#pragma once

#include "kernel/kernels.h"

#include <arm_neon.h>

typedef float32x4_t vf;
typedef int32x4_t vi;
#define LANES ((size_t)4)
#define N_REGISTERS 32

// Makes the compiler finish a value here. Left alone, clang moves later loads up until they spill.
#define PIN(value) __asm__ volatile("" : "+w"(value))

static WF_INLINE vf vf_set(float x) { return vdupq_n_f32(x); }
static WF_INLINE vf vf_load(const float *x) { return vld1q_f32(x); }
static WF_INLINE void vf_store(float *out, vf v) { vst1q_f32(out, v); }
static WF_INLINE vf vf_add(vf a, vf b) { return vaddq_f32(a, b); }
static WF_INLINE vf vf_sub(vf a, vf b) { return vsubq_f32(a, b); }
static WF_INLINE vf vf_mul(vf a, vf b) { return vmulq_f32(a, b); }
static WF_INLINE vf vf_div(vf a, vf b) { return vdivq_f32(a, b); }
static WF_INLINE vf vf_fma(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
static WF_INLINE vf vf_swap_pairs(vf v) { return vrev64q_f32(v); }
static WF_INLINE vf vf_from_bits(vi bits) { return vreinterpretq_f32_s32(bits); }
static WF_INLINE vf vf_load_f16(const uint16_t *x) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(x))); }
static WF_INLINE vf vf_load_bf16(const uint16_t *x) {
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(x), 16));
}
static WF_INLINE void vf_store_f16(uint16_t *out, vf v) {
    vst1_u16(out, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}
static WF_INLINE vf vf_low_bits_to_exponent(vf v) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(v), 23));
}
static WF_INLINE vf vf_if_less(vf a, vf b, vf then, vf otherwise) {
    return vbslq_f32(vcltq_f32(a, b), then, otherwise);
}

// Neither fmax nor fmaxnm returns `b` for every NaN and for zeros of both signs.
static WF_INLINE vf vf_max(vf a, vf b) { return vf_if_less(b, a, a, b); }
static WF_INLINE vf vf_min(vf a, vf b) { return vf_if_less(a, b, a, b); }

// The across-lane instructions pair neighbours first, which is another tree.
static WF_INLINE float vf_sum_lanes(vf v) { return vpadds_f32(vadd_f32(vget_low_f32(v), vget_high_f32(v))); }
static WF_INLINE float vf_max_lanes(vf v) {
    const vf two = vf_max(v, vextq_f32(v, v, 2));
    return vgetq_lane_f32(vf_max(two, vf_swap_pairs(two)), 0);
}

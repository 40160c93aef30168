// The primitives of simd/vector.h, and their integer kin, on 256 bits.
#pragma once

#include "kernel/x86/intrinsics.h"

typedef __m256 vf;
typedef __m256i vi;
#define LANES ((size_t)8)
#define N_REGISTERS 16
#define VPDPBUSD "%{vex%} vpdpbusd" // the form that CPUs without AVX-512 have

static WF_INLINE vf vf_set(float x) { return _mm256_set1_ps(x); }
static WF_INLINE vf vf_load(const float *x) { return _mm256_loadu_ps(x); }
static WF_INLINE void vf_store(float *out, vf v) { _mm256_storeu_ps(out, v); }
static WF_INLINE vf vf_add(vf a, vf b) { return _mm256_add_ps(a, b); }
static WF_INLINE vf vf_sub(vf a, vf b) { return _mm256_sub_ps(a, b); }
static WF_INLINE vf vf_mul(vf a, vf b) { return _mm256_mul_ps(a, b); }
static WF_INLINE vf vf_div(vf a, vf b) { return _mm256_div_ps(a, b); }
static WF_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
static WF_INLINE vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
static WF_INLINE vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
static WF_INLINE vf vf_swap_pairs(vf v) { return _mm256_permute_ps(v, 0xB1); }
static WF_INLINE vf vf_from_bits(vi bits) { return _mm256_castsi256_ps(bits); }
static WF_INLINE vf vf_low_bits_to_exponent(vf v) {
    return vf_from_bits(_mm256_slli_epi32(_mm256_castps_si256(v), 23));
}
static WF_INLINE vf vf_load_f16(const uint16_t *x) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)x));
}
static WF_INLINE float vf_sum_lanes(vf v) { return sum_of_8(v); }
static WF_INLINE float vf_max_lanes(vf v) { return max_of_8(v); }

static WF_INLINE vf vf_load_bf16(const uint16_t *x) {
    return vf_from_bits(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)x)), 16));
}

static WF_INLINE void vf_store_f16(uint16_t *out, vf v) {
    _mm_storeu_si128((void *)out, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

static WF_INLINE vf vf_if_less(vf a, vf b, vf then, vf otherwise) {
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

static WF_INLINE vi vi_set(int32_t x) { return _mm256_set1_epi32(x); }
static WF_INLINE vi vi_load(const void *x) { return _mm256_loadu_si256(x); }
static WF_INLINE void vi_store(void *out, vi v) { _mm256_storeu_si256(out, v); }
static WF_INLINE vi vi_add(vi a, vi b) { return _mm256_add_epi32(a, b); }
static WF_INLINE vi vi_xor(vi a, vi b) { return _mm256_xor_si256(a, b); }

// Each adds neighbouring products: unsigned by signed bytes, saturating at 16 bits; and 16-bit words.
static WF_INLINE vi vi_dot_bytes(vi a, vi b) { return _mm256_maddubs_epi16(a, b); }
static WF_INLINE vi vi_dot_words(vi a, vi b) { return _mm256_madd_epi16(a, b); }

static WF_INLINE vi vi_shuffle_bytes(vi table, vi indices) { return _mm256_shuffle_epi8(table, indices); }
static WF_INLINE vi vi_load_table(const void *x) { return _mm256_broadcastsi128_si256(_mm_loadu_si128(x)); }

// The primitives of simd/vector.h, and their integer kin, on 512 bits.
#pragma once

#include "kernel/loops.h"
#include "kernel/x86/intrinsics.h"

typedef __m512 vf;
typedef __m512i vi;
#define LANES ((size_t)16)
#define N_REGISTERS 32
#define VPDPBUSD "vpdpbusd"

static WF_INLINE vf vf_set(float x) { return _mm512_set1_ps(x); }
static WF_INLINE vf vf_load(const float *x) { return _mm512_loadu_ps(x); }
static WF_INLINE void vf_store(float *out, vf v) { _mm512_storeu_ps(out, v); }
static WF_INLINE vf vf_add(vf a, vf b) { return _mm512_add_ps(a, b); }
static WF_INLINE vf vf_sub(vf a, vf b) { return _mm512_sub_ps(a, b); }
static WF_INLINE vf vf_mul(vf a, vf b) { return _mm512_mul_ps(a, b); }
static WF_INLINE vf vf_div(vf a, vf b) { return _mm512_div_ps(a, b); }
static WF_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
static WF_INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
static WF_INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
static WF_INLINE vf vf_swap_pairs(vf v) { return _mm512_permute_ps(v, 0xB1); }
static WF_INLINE vf vf_from_bits(vi bits) { return _mm512_castsi512_ps(bits); }
static WF_INLINE vf vf_low_bits_to_exponent(vf v) {
    return vf_from_bits(_mm512_slli_epi32(_mm512_castps_si512(v), 23));
}
static WF_INLINE vf vf_load_f16(const uint16_t *x) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)x));
}
static WF_INLINE __m256 high_half(vf v) {
    return _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(v), 1));
}
static WF_INLINE float vf_sum_lanes(vf v) {
    return sum_of_8(_mm256_add_ps(_mm512_castps512_ps256(v), high_half(v)));
}
static WF_INLINE float vf_max_lanes(vf v) {
    return max_of_8(_mm256_max_ps(_mm512_castps512_ps256(v), high_half(v)));
}

static WF_INLINE vf vf_load_bf16(const uint16_t *x) {
    return vf_from_bits(_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)x)), 16));
}

static WF_INLINE void vf_store_f16(uint16_t *out, vf v) {
    _mm256_storeu_si256((void *)out, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

static WF_INLINE vf vf_if_less(vf a, vf b, vf then, vf otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}

static WF_INLINE vi vi_set(int32_t x) { return _mm512_set1_epi32(x); }
static WF_INLINE vi vi_load(const void *x) { return _mm512_loadu_si512(x); }
static WF_INLINE void vi_store(void *out, vi v) { _mm512_storeu_si512(out, v); }
static WF_INLINE vi vi_add(vi a, vi b) { return _mm512_add_epi32(a, b); }
static WF_INLINE vi vi_xor(vi a, vi b) { return _mm512_xor_si512(a, b); }

// Each adds neighbouring products: unsigned by signed bytes, saturating at 16 bits; and 16-bit words.
static WF_INLINE vi vi_dot_bytes(vi a, vi b) { return _mm512_maddubs_epi16(a, b); }
static WF_INLINE vi vi_dot_words(vi a, vi b) { return _mm512_madd_epi16(a, b); }

static WF_INLINE vi vi_shuffle_bytes(vi table, vi indices) { return _mm512_shuffle_epi8(table, indices); }
static WF_INLINE vi vi_load_table(const void *x) { return _mm512_broadcast_i32x4(_mm_loadu_si128(x)); }

#define MAX_TABLE_WORDS 512 // beyond it, scalar loads are faster

// Looks in every 64 words of the table, and then halves the candidates by each higher bit of the index.
static WF_INLINE vi vi_look_up_words(const uint16_t *table, size_t n_words, vi indices) {
    vi found[MAX_TABLE_WORDS / 64];
    UNROLLED for (size_t i = 0; i < n_words / 64; i++) found[i] =
        _mm512_permutex2var_epi16(vi_load(table + 64 * i), indices, vi_load(table + 64 * i + 32));
    UNROLLED for (int bit = 6; bit < __builtin_ctz(MAX_TABLE_WORDS); bit++) {
        const uint32_t set = _mm512_test_epi16_mask(indices, _mm512_set1_epi16((int16_t)(1 << bit)));
        UNROLLED for (size_t i = 0; i < n_words >> (bit + 1); i++) found[i] =
            _mm512_mask_blend_epi16(set, found[2 * i], found[2 * i + 1]);
    }
    return found[0];
}

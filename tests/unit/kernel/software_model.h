// The x86 intrinsics on any AVX2 machine: SIMDe for AVX-512, and our own few lines for what it lacks. The
// instructions' behaviour is from Intel's Software Developer's Manual.
#pragma once

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// Those that older releases of SIMDe lack, from two halves.

static inline simde__m512 model_join(__m256 low, __m256 high) {
    float lanes[16];
    _mm256_storeu_ps(lanes, low);
    _mm256_storeu_ps(lanes + 8, high);
    return simde_mm512_loadu_ps(lanes);
}

static inline __m256 model_half(simde__m512 v, size_t half) {
    float lanes[16];
    simde_mm512_storeu_ps(lanes, v);
    return _mm256_loadu_ps(lanes + 8 * half);
}

static inline __m256 model_widen(__m128i v) { return _mm256_castsi256_ps(_mm256_cvtepu16_epi32(v)); }

#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_cvtepu16_epi32
#undef _mm512_permute_ps
#define _mm512_cvtph_ps(v)                                                                                   \
    model_join(_mm256_cvtph_ps(_mm256_extracti128_si256(v, 0)),                                              \
               _mm256_cvtph_ps(_mm256_extracti128_si256(v, 1)))
#define _mm512_cvtps_ph(v, mode)                                                                             \
    _mm256_set_m128i(_mm256_cvtps_ph(model_half(v, 1), mode), _mm256_cvtps_ph(model_half(v, 0), mode))
#define _mm512_cvtepu16_epi32(v)                                                                             \
    simde_mm512_castps_si512(model_join(model_widen(_mm256_extracti128_si256(v, 0)),                         \
                                        model_widen(_mm256_extracti128_si256(v, 1))))
#define _mm512_permute_ps(v, order)                                                                          \
    model_join(_mm256_permute_ps(model_half(v, 0), order), _mm256_permute_ps(model_half(v, 1), order))

// SIMDe 0.7.4 gives this alias the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

// VNNI, at either width.
void model_dpbusd(void *sums, const void *unsigned_bytes, const void *signed_bytes, size_t n_lanes);

// AMX. Whatever would fault on hardware fails an assertion.
void model_tile_configure(const void *config);
void model_tile_release(void);
void model_tile_zero(int index);
void model_tile_load(int index, const void *base, size_t stride);
void model_tile_store(int index, void *base, size_t stride);
void model_tile_dot(int sums, int signed_rows, int quads, bool signed_quads);
bool model_tiles_are_released(void);
extern size_t model_n_tile_products;

#define TILE_CONFIGURE model_tile_configure
#define TILE_RELEASE model_tile_release
#define TILE_ZERO model_tile_zero
#define TILE_LOAD model_tile_load
#define TILE_STORE model_tile_store
#define TILE_ADD_DOT(sums, rows, quads) model_tile_dot(sums, rows, quads, false)
#define TILE_ADD_SIGNED_DOT(sums, rows, quads) model_tile_dot(sums, rows, quads, true)
#define ADD_WORD_DOTS(sums, a, b) ((sums) += dot_words(a, b))

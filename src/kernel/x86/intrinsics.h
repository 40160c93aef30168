// The compiler's intrinsics, or the software model of them that the tests build against.
#pragma once

#ifdef WF_SOFTWARE_MODEL
#include WF_SOFTWARE_MODEL
#else
#include <immintrin.h>
#endif

#include "kernel/kernels.h"

static WF_INLINE float sum_of_8(__m256 v) {
    const __m128 four = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    const __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

static WF_INLINE float max_of_8(__m256 v) {
    const __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

// HIDE keeps a value from the optimiser. PIN makes the compiler finish a sum here: left alone, gcc reorders
// integer sums until they spill.
#if defined(WF_SOFTWARE_MODEL)
#define HIDE(value) (void)(value)
#define PIN HIDE
#elif defined(__clang__)
#define HIDE(value) __asm__("" : "+v"(value))
#define PIN HIDE
#else // gcc copies what it hides, and moves prefetches into bursts unless something volatile is between them
#define HIDE(value) __asm__("" : "+v"(value))
#define PIN(sum) __asm__ volatile("" : : "v"(sum))
#endif

// The constants and scalar steps of the arithmetic contract, which every level shares.
#pragma once

#include "base/floats.h"
#include "kernel/kernels.h"

#include <math.h>

// Rounding a group of activations to int8

#define WF_LEAST_AMAX 0x1p-100f
#define WF_LARGEST_AMAX 0x1p100f

typedef struct {
    float scale;      // what a quant is worth
    float multiplier; // what makes a quant of a value; 0 if all quants are zero, whatever the values
} wf_group_scale;

// `amax_bits` is the integer maximum of the group's absolute bits, so a NaN is never lost. `top` is its
// quant.
static WF_INLINE wf_group_scale wf_scale_to(uint32_t amax_bits, float top) {
    const float amax = wf_float_from_bits(amax_bits);
    if (amax < WF_LEAST_AMAX) return (wf_group_scale){0, 0};
    if (!(amax <= WF_LARGEST_AMAX)) return (wf_group_scale){NAN, 0};
    return (wf_group_scale){wf_float_from_bits(wf_float_bits(amax / top) & ~3u), top / amax};
}

static WF_INLINE wf_group_scale wf_scale_group(uint32_t amax_bits) { return wf_scale_to(amax_bits, 127); }

// An integer sum that starts at WF_MAGIC_BITS has the bits of the float WF_MAGIC + dot. A scale's two low
// bits are clear, which makes WF_MAGIC * scale exact, so fma(that float, scale, -WF_MAGIC * scale) is dot *
// scale.
#define WF_MAGIC 12582912.0f
#define WF_MAGIC_BITS 0x4B400000

static WF_INLINE uint32_t wf_amax_bits(const float *x, size_t n) {
    int32_t amax_bits = 0;
    for (size_t i = 0; i < n; i++) {
        const int32_t bits = (int32_t)(wf_float_bits(x[i]) & 0x7FFFFFFF);
        amax_bits = bits > amax_bits ? bits : amax_bits;
    }
    return (uint32_t)amax_bits;
}

static WF_INLINE void wf_round_by(int8_t *restrict quants, const float *restrict x, size_t n,
                                  wf_group_scale s) {
    if (s.multiplier == 0) {
        memset(quants, 0, n);
    } else { // adding WF_MAGIC rounds to nearest even, and leaves the integer in the low bits
        for (size_t i = 0; i < n; i++) quants[i] = (int8_t)wf_float_bits(x[i] * s.multiplier + WF_MAGIC);
    }
}

// Rounds a group of `n`, and returns its scale. Compilers vectorise both loops.
static WF_INLINE float wf_round_group(int8_t *restrict quants, const float *restrict x, size_t n) {
    const wf_group_scale s = wf_scale_group(wf_amax_bits(x, n));
    wf_round_by(quants, x, n, s);
    return s.scale;
}

// exp(x) = 2^n * p(r), where x = n log(2) + r

#define WF_EXP_LOWEST (-60.0f) // below it exp is 0, which keeps denormals rare
#define WF_EXP_HIGHEST 89.0f   // gives n = 128, whose power of two has the bits of infinity
#define WF_LOG2_E 0x1.715476p0f
#define WF_LN2_HIGH 0x1.62e4p-1f
#define WF_LN2_LOW 0x1.7f7d1cp-20f
#define WF_EXP_ROUNDER (WF_MAGIC + 127) // leaves n's biased exponent in the low bits
enum { WF_EXP_TERMS = 7 };
static const float WF_EXP_POLYNOMIAL[WF_EXP_TERMS] = {
    0x1.6a23f2p-10f, 0x1.123a0cp-7f, 0x1.5558f2p-5f, 0x1.555492p-3f, 0x1.fffffcp-2f, 1, 1};

// erf(x) = 1 - t p(t) exp(-x^2), where t = 1 / (1 + WF_ERF_SLOPE x): Abramowitz and Stegun, 7.1.26

#define WF_ERF_SLOPE 0.3275911f
enum { WF_ERF_TERMS = 5 };
static const float WF_ERF_POLYNOMIAL[WF_ERF_TERMS] = {1.061405429f, -1.453152027f, 1.421413741f,
                                                      -0.284496736f, 0.254829592f};

// softplus(x) = max(x, 0) + log(1 + e), where e = exp(-|x|). The log is s p(s^2), where s = e / (e + 2).

enum { WF_LOG_TERMS = 7 };
static const float WF_LOG_POLYNOMIAL[WF_LOG_TERMS] = {2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7,
                                                      2.0f / 5,  2.0f / 3,  2};

// GELU

#define WF_SQRT_HALF 0.70710678f
#define WF_GELU_LINEAR 0.79788456f // sqrt(2 / pi)
#define WF_GELU_CUBIC 0.035677408f // 0.044715 times that

// gpt-oss's SwiGLU

#define WF_SWIGLU_LIMIT 7.0f
#define WF_SWIGLU_SLOPE 1.702f

// Attention

// Applies ALiBi and the window to a query's row of scores.
static WF_INLINE void wf_adjust_scores(float *restrict scores, const wf_chunk *c, size_t query) {
    if (c->slopes) {
        const float slope = -c->slopes[query], offset = c->offsets[query];
        const int n = c->n_visible[query];
        for (int p = 0; p < n; p++) scores[p] = fmaf(slope, fabsf(offset - (float)p), scores[p]);
    }
    for (size_t p = 0; c->n_expired && p < c->n_expired[query]; p++) scores[p] = -INFINITY;
}

// Recurrent state

// A sum that includes this, and then has it taken off, is a multiple of 2^-100, and so never a denormal.
#define WF_STATE_ROUNDER 0x1p-76f

// Norms

static WF_INLINE float wf_inverse_rms(float sum_of_squares, size_t n, float eps) {
    return 1 / sqrtf(sum_of_squares / (float)n + eps);
}

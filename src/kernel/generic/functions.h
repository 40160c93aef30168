// The float functions that reach a logit, and the order of a row's reductions.
#pragma once

#include "kernel/arithmetic.h"

static inline float wf_polynomial(const float *coefficients, int n_terms, float x) {
    float p = coefficients[0];
    for (int i = 1; i < n_terms; i++) p = fmaf(p, x, coefficients[i]);
    return p;
}

// Relative error under 1.2e-7 from -60 to 88.3; 0 below that range, and infinite from 88.4.
static inline float wf_expf(float x) {
    if (x < WF_EXP_LOWEST) return 0;
    if (x > WF_EXP_HIGHEST) x = WF_EXP_HIGHEST;
    const float rounded = fmaf(x, WF_LOG2_E, WF_EXP_ROUNDER), n = rounded - WF_EXP_ROUNDER;
    const float r = fmaf(n, -WF_LN2_LOW, fmaf(n, -WF_LN2_HIGH, x));
    return wf_polynomial(WF_EXP_POLYNOMIAL, WF_EXP_TERMS, r) *
           wf_float_from_bits(wf_float_bits(rounded) << 23);
}

// Absolute error under 2e-7.
static inline float wf_tanhf(float x) { return 1 - 2 / (wf_expf(x + x) + 1); }

// Absolute error under 7e-7.
static inline float wf_erff(float x) {
    const float t = 1 / fmaf(x < 0 ? -x : x, WF_ERF_SLOPE, 1);
    const float tail = wf_polynomial(WF_ERF_POLYNOMIAL, WF_ERF_TERMS, t) * t * wf_expf(0 - x * x);
    return x < 0 ? tail - 1 : 1 - tail;
}

static inline float wf_maxf(float a, float b) { return a > b ? a : b; }

// Relative error under 4e-7 from -60 up; 0 below.
static inline float wf_softplusf(float x) {
    const float e = wf_expf(x < 0 ? x : 0 - x), s = e / (e + 2);
    return fmaf(wf_polynomial(WF_LOG_POLYNOMIAL, WF_LOG_TERMS, s * s), s, wf_maxf(x, 0));
}

// Element i of a row goes into partial i mod 16, and the partials meet in this tree. Any other order changes
// the low bits of the logits.
static inline float wf_sum_partials(float partials[WF_PARTIALS]) {
    for (int width = WF_PARTIALS / 2; width > 0; width /= 2)
        for (int i = 0; i < width; i++) partials[i] += partials[i + width];
    return partials[0];
}

static inline float wf_row_max(const float *x, size_t n) {
    float partials[WF_PARTIALS];
    for (int i = 0; i < WF_PARTIALS; i++) partials[i] = -INFINITY;
    for (size_t i = 0; i < n; i++) partials[i % WF_PARTIALS] = wf_maxf(x[i], partials[i % WF_PARTIALS]);
    for (int width = WF_PARTIALS / 2; width > 0; width /= 2)
        for (int i = 0; i < width; i++) partials[i] = wf_maxf(partials[i], partials[i + width]);
    return partials[0];
}

// out = exp((x - max) * scale): a softmax before its division.
static inline wf_softmax_totals wf_exponentiate(float *out, const float *x, size_t n, float scale) {
    const float max = wf_row_max(x, n);
    float partials[WF_PARTIALS] = {0};
    for (size_t i = 0; i < n; i++) {
        out[i] = wf_expf((x[i] - max) * scale);
        partials[i % WF_PARTIALS] += out[i];
    }
    return (wf_softmax_totals){max, wf_sum_partials(partials)};
}

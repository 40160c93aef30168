// generic/functions.h on vectors, step for step.
#pragma once

#include "kernel/simd/vector.h"

static WF_INLINE vf vf_polynomial(const float *coefficients, int n_terms, vf x) {
    vf p = vf_set(coefficients[0]);
    UNROLLED for (int i = 1; i < n_terms; i++) p = vf_fma(p, x, vf_set(coefficients[i]));
    return p;
}

static WF_INLINE vf vf_negate(vf x) { return vf_sub(vf_set(0), x); }

enum { EXP_VECTORS = 4 };

// Replaces each of `n` vectors, none of whose lanes is above WF_EXP_HIGHEST, by its exp. They take each step
// together, since one alone is a chain longer than a core looks ahead.
static WF_INLINE void vf_exp_together(vf *x, size_t n) {
    vf r[EXP_VECTORS], powers[EXP_VECTORS], p[EXP_VECTORS];
    UNROLLED for (size_t i = 0; i < n; i++) {
        // The lower bound changes no result: it keeps the lanes that become 0 from making slow denormals.
        r[i] = vf_max(vf_set(WF_EXP_LOWEST), x[i]);
        powers[i] = vf_fma(r[i], vf_set(WF_LOG2_E), vf_set(WF_EXP_ROUNDER));
    }
    UNROLLED for (size_t i = 0; i < n; i++) {
        const vf whole = vf_sub(powers[i], vf_set(WF_EXP_ROUNDER));
        r[i] = vf_fma(whole, vf_set(-WF_LN2_LOW), vf_fma(whole, vf_set(-WF_LN2_HIGH), r[i]));
        powers[i] = vf_if_less(x[i], vf_set(WF_EXP_LOWEST), vf_set(0), vf_low_bits_to_exponent(powers[i]));
        p[i] = vf_set(WF_EXP_POLYNOMIAL[0]);
    }
    UNROLLED for (int term = 1; term < WF_EXP_TERMS; term++) {
        UNROLLED for (size_t i = 0; i < n; i++) {
            p[i] = vf_fma(p[i], r[i], vf_set(WF_EXP_POLYNOMIAL[term]));
            if (n > 1) PIN(p[i]);
        }
    }
    UNROLLED for (size_t i = 0; i < n; i++) x[i] = vf_mul(p[i], powers[i]);
}

static WF_INLINE vf vf_exp(vf x) {
    x = vf_min(vf_set(WF_EXP_HIGHEST), x);
    vf_exp_together(&x, 1);
    return x;
}

static WF_INLINE vf vf_tanh(vf x) {
    return vf_sub(vf_set(1), vf_div(vf_set(2), vf_add(vf_exp(vf_add(x, x)), vf_set(1))));
}

static WF_INLINE vf vf_erf(vf x) {
    const vf zero = vf_set(0), one = vf_set(1), size = vf_if_less(x, zero, vf_negate(x), x);
    const vf t = vf_div(one, vf_fma(size, vf_set(WF_ERF_SLOPE), one));
    const vf tail =
        vf_mul(vf_mul(vf_polynomial(WF_ERF_POLYNOMIAL, WF_ERF_TERMS, t), t), vf_exp(vf_negate(vf_mul(x, x))));
    return vf_if_less(x, zero, vf_sub(tail, one), vf_sub(one, tail));
}

static WF_INLINE vf vf_softplus(vf x) {
    const vf zero = vf_set(0), e = vf_exp(vf_if_less(x, zero, x, vf_negate(x)));
    const vf s = vf_div(e, vf_add(e, vf_set(2)));
    return vf_fma(vf_polynomial(WF_LOG_POLYNOMIAL, WF_LOG_TERMS, vf_mul(s, s)), s, vf_max(x, zero));
}

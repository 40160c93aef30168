// generic/functions.h on vectors, step for step.
#pragma once

#include "kernel/simd/vector.h"

static WF_INLINE vf vf_polynomial(const float *coefficients, int n_terms, vf x) {
    vf p = vf_set(coefficients[0]);
    UNROLLED for (int i = 1; i < n_terms; i++) p = vf_fma(p, x, vf_set(coefficients[i]));
    return p;
}

static WF_INLINE vf vf_negate(vf x) { return vf_sub(vf_set(0), x); }

static WF_INLINE vf vf_exp(vf x) {
    // The lower bound changes no result: it keeps the lanes that become 0 from making slow denormals.
    const vf bounded = vf_max(vf_set(WF_EXP_LOWEST), vf_min(vf_set(WF_EXP_HIGHEST), x));
    const vf rounded = vf_fma(bounded, vf_set(WF_LOG2_E), vf_set(WF_EXP_ROUNDER));
    const vf n = vf_sub(rounded, vf_set(WF_EXP_ROUNDER));
    const vf r = vf_fma(n, vf_set(-WF_LN2_LOW), vf_fma(n, vf_set(-WF_LN2_HIGH), bounded));
    const vf e = vf_mul(vf_polynomial(WF_EXP_POLYNOMIAL, WF_EXP_TERMS, r), vf_low_bits_to_exponent(rounded));
    return vf_if_less(x, vf_set(WF_EXP_LOWEST), vf_set(0), e);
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

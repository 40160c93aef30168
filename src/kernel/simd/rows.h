// Norms, softmax, RoPE, activations and stores: the row ops of generic/ops.c on vectors.
#pragma once

#include "kernel/simd/functions.h"

static void AT_LEVEL(rms_norm)(float *out, const float *x, const float *gain, size_t n, float eps) {
    partials squares = partials_of(0);
    FOR_PARTIALS(n, {
        const vf v = vf_load_up_to(x + i, left);
        squares.v[part] = vf_fma(v, v, squares.v[part]);
    });
    const vf scale = vf_set(wf_inverse_rms(partials_sum(squares), n, eps));
    FOR_VECTORS(n, {
        const vf normed = vf_mul(vf_load_up_to(x + i, left), scale);
        vf_store_up_to(out + i, vf_mul(normed, vf_load_up_to(gain + i, left)), left);
    });
}

static void AT_LEVEL(layer_norm)(float *out, const float *x, const float *gain, const float *bias, size_t n,
                                 float eps) {
    partials sums = partials_of(0), squares = partials_of(0);
    FOR_PARTIALS(n, sums.v[part] = vf_add(sums.v[part], vf_load_up_to(x + i, left)));
    const vf mean = vf_set(partials_sum(sums) / (float)n);
    FOR_PARTIALS(n, {
        const vf centred = vf_first(vf_sub(vf_load_up_to(x + i, left), mean), left, 0);
        squares.v[part] = vf_fma(centred, centred, squares.v[part]);
    });
    const vf scale = vf_set(wf_inverse_rms(partials_sum(squares), n, eps));
    FOR_VECTORS(n, {
        const vf normed = vf_mul(vf_sub(vf_load_up_to(x + i, left), mean), scale);
        vf_store_up_to(out + i, vf_fma(normed, vf_load_up_to(gain + i, left), vf_load_up_to(bias + i, left)),
                       left);
    });
}

static wf_softmax_totals AT_LEVEL(softmax)(float *out, const float *x, size_t n, float scale) {
    partials maxima = partials_of(-INFINITY), sums = partials_of(0);
    FOR_PARTIALS(n, maxima.v[part] =
                        vf_max(vf_first(vf_load_up_to(x + i, left), left, -INFINITY), maxima.v[part]));
    const float max = partials_max(maxima);
    FOR_PARTIALS(n, {
        const vf e = vf_exp(vf_mul(vf_sub(vf_load_up_to(x + i, left), vf_set(max)), vf_set(scale)));
        vf_store_up_to(out + i, e, left);
        sums.v[part] = vf_add(sums.v[part], vf_first(e, left, 0));
    });
    const float sum = partials_sum(sums);
    const vf share = vf_set(1 / sum);
    FOR_VECTORS(n, vf_store_up_to(out + i, vf_mul(vf_load_up_to(out + i, left), share), left));
    return (wf_softmax_totals){max, sum};
}

static void AT_LEVEL(rope)(float *out, const float *x, const float *cosines, const float *sines, size_t n) {
    FOR_VECTORS(n, {
        const vf v = vf_load_up_to(x + i, left), kept = vf_mul(v, vf_load_up_to(cosines + i, left));
        vf_store_up_to(out + i, vf_fma(vf_swap_pairs(v), vf_load_up_to(sines + i, left), kept), left);
    });
}

static void AT_LEVEL(rope_halves)(float *out, const float *x, const float *cosines, const float *sines,
                                  size_t n) {
    FOR_VECTORS(n / 2, {
        const size_t j = n / 2 + i;
        const vf low = vf_load_up_to(x + i, left), high = vf_load_up_to(x + j, left);
        const vf low_kept = vf_mul(low, vf_load_up_to(cosines + i, left));
        const vf high_kept = vf_mul(high, vf_load_up_to(cosines + j, left));
        vf_store_up_to(out + i, vf_fma(high, vf_load_up_to(sines + i, left), low_kept), left);
        vf_store_up_to(out + j, vf_fma(low, vf_load_up_to(sines + j, left), high_kept), left);
    });
}

static void AT_LEVEL(multiply)(float *out, const float *gate, const float *up, size_t n) {
    FOR_VECTORS(
        n, vf_store_up_to(out + i, vf_mul(vf_load_up_to(gate + i, left), vf_load_up_to(up + i, left)), left));
}

static void AT_LEVEL(sigmoid_gate)(float *out, const float *gate, const float *up, size_t n) {
    FOR_VECTORS(n, {
        const vf divisor = vf_add(vf_exp(vf_negate(vf_load_up_to(gate + i, left))), vf_set(1));
        vf_store_up_to(out + i, vf_div(vf_load_up_to(up + i, left), divisor), left);
    });
}

static void AT_LEVEL(swiglu)(float *out, const float *gate, const float *up, size_t n) {
    FOR_VECTORS(n, {
        const vf g = vf_load_up_to(gate + i, left), silu = vf_div(g, vf_add(vf_exp(vf_negate(g)), vf_set(1)));
        vf_store_up_to(out + i, vf_mul(silu, vf_load_up_to(up + i, left)), left);
    });
}

static void AT_LEVEL(swiglu_clamped)(float *out, const float *gate, const float *up, size_t n) {
    const vf limit = vf_set(WF_SWIGLU_LIMIT), one = vf_set(1);
    FOR_VECTORS(n, {
        const vf g = vf_min(limit, vf_load_up_to(gate + i, left));
        const vf u = vf_max(vf_set(-WF_SWIGLU_LIMIT), vf_min(limit, vf_load_up_to(up + i, left)));
        const vf swish = vf_div(g, vf_add(vf_exp(vf_mul(g, vf_set(-WF_SWIGLU_SLOPE))), one));
        vf_store_up_to(out + i, vf_mul(swish, vf_add(u, one)), left);
    });
}

static void AT_LEVEL(scale)(float *out, const float *x, size_t n, float factor) {
    FOR_VECTORS(n, vf_store_up_to(out + i, vf_mul(vf_load_up_to(x + i, left), vf_set(factor)), left));
}

static void AT_LEVEL(soft_cap)(float *out, const float *x, size_t n, float factor) {
    const vf inverse = vf_set(1 / factor);
    FOR_VECTORS(n, {
        const vf tanh = vf_tanh(vf_mul(vf_load_up_to(x + i, left), inverse));
        vf_store_up_to(out + i, vf_mul(tanh, vf_set(factor)), left);
    });
}

static void AT_LEVEL(decay)(float *out, const float *x, size_t n, float factor) {
    FOR_VECTORS(n, {
        const vf step = vf_softplus(vf_load_up_to(x + i, left));
        vf_store_up_to(out + i, vf_exp(vf_mul(step, vf_set(factor))), left);
    });
}

static void AT_LEVEL(convolve)(float *out, const float *const *taps, const float *weights, size_t n_taps,
                               size_t stride, size_t n) {
    FOR_VECTORS(n, {
        vf sum = vf_set(0);
        for (size_t k = 0; k < n_taps; k++)
            sum =
                vf_fma(vf_load_up_to(taps[k] + i, left), vf_load_up_to(weights + k * stride + i, left), sum);
        vf_store_up_to(out + i, sum, left);
    });
}

static void AT_LEVEL(gelu_tanh)(float *out, const float *x, size_t n) {
    FOR_VECTORS(n, {
        const vf v = vf_load_up_to(x + i, left);
        const vf inner = vf_mul(v, vf_fma(vf_mul(v, v), vf_set(WF_GELU_CUBIC), vf_set(WF_GELU_LINEAR)));
        vf_store_up_to(out + i, vf_mul(v, vf_fma(vf_tanh(inner), vf_set(0.5f), vf_set(0.5f))), left);
    });
}

static void AT_LEVEL(gelu_erf)(float *out, const float *x, size_t n) {
    FOR_VECTORS(n, {
        const vf v = vf_load_up_to(x + i, left), erf = vf_erf(vf_mul(v, vf_set(WF_SQRT_HALF)));
        vf_store_up_to(out + i, vf_mul(v, vf_fma(erf, vf_set(0.5f), vf_set(0.5f))), left);
    });
}

static void AT_LEVEL(to_f16)(uint16_t *out, const float *x, size_t n) {
    FOR_VECTORS(n, {
        uint16_t halves[LANES];
        vf_store_f16(halves,
                     vf_max(vf_set(-WF_F16_MAX), vf_min(vf_set(WF_F16_MAX), vf_load_up_to(x + i, left))));
        memcpy(out + i, halves, left * sizeof *out);
    });
}

static void AT_LEVEL(store_rows)(const wf_rows *rows) {
    const wf_rows r = *rows;
    for (size_t t = 0; t < r.n_tokens; t++) {
        float *out = r.out + t * r.out_stride;
        FOR_VECTORS(r.n, {
            vf v = vf_load_up_to(r.x + t * r.x_stride + i, left);
            if (r.bias) v = vf_add(v, vf_load_up_to(r.bias + i, left));
            if (r.residual) v = vf_add(vf_load_up_to(out + i, left), v);
            vf_store_up_to(out + i, v, left);
        });
    }
}

// A row is one chain, so several take no longer than one.
static void AT_LEVEL(dot_rows)(float *out, const float *rows, size_t n_rows, const float *x, size_t n_cols) {
    enum { CHAINS = 4 };
    for (size_t first = 0; first < n_rows; first += CHAINS) {
        const float *w[CHAINS];
        float sums[CHAINS] = {0};
        UNROLLED for (size_t i = 0; i < CHAINS; i++) w[i] =
            rows + (first + i < n_rows ? first + i : first) * n_cols;
        for (size_t k = 0; k < n_cols; k++) {
            UNROLLED for (size_t i = 0; i < CHAINS; i++) sums[i] = fmaf(x[k], w[i][k], sums[i]);
        }
        UNROLLED for (size_t i = 0; i < CHAINS; i++) if (first + i < n_rows) out[first + i] = sums[i];
    }
}

static void AT_LEVEL(add_weighted)(float *sums, const float *tile, const uint32_t *rows, const float *weights,
                                   size_t n_tokens) {
    for (size_t t = 0; t < n_tokens; t++, tile += WF_PANEL_ROWS) {
        float *sum = sums + (size_t)rows[t] * WF_PANEL_ROWS;
        const vf weight = vf_set(weights[t]);
        UNROLLED for (size_t i = 0; i < WF_PANEL_ROWS; i += LANES)
            vf_store(sum + i, vf_fma(vf_load(tile + i), weight, vf_load(sum + i)));
    }
}

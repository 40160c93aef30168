// Every op but the matrix products and attention, in plain C. This file defines their results.
#include "kernel/generic/functions.h"
#include "kernel/generic/generic.h"
#include "kernel/outliers.h"

static void rms_norm_generic(float *out, const float *x, const float *gain, size_t n, float eps) {
    float squares[WF_PARTIALS] = {0};
    for (size_t i = 0; i < n; i++) squares[i % WF_PARTIALS] = fmaf(x[i], x[i], squares[i % WF_PARTIALS]);
    const float scale = wf_inverse_rms(wf_sum_partials(squares), n, eps);
    for (size_t i = 0; i < n; i++) out[i] = x[i] * scale * gain[i];
}

static void layer_norm_generic(float *out, const float *x, const float *gain, const float *bias, size_t n,
                               float eps) {
    float sums[WF_PARTIALS] = {0}, squares[WF_PARTIALS] = {0};
    for (size_t i = 0; i < n; i++) sums[i % WF_PARTIALS] += x[i];
    const float mean = wf_sum_partials(sums) / (float)n;
    for (size_t i = 0; i < n; i++)
        squares[i % WF_PARTIALS] = fmaf(x[i] - mean, x[i] - mean, squares[i % WF_PARTIALS]);
    const float scale = wf_inverse_rms(wf_sum_partials(squares), n, eps);
    for (size_t i = 0; i < n; i++) out[i] = fmaf((x[i] - mean) * scale, gain[i], bias[i]);
}

static wf_softmax_totals softmax_generic(float *out, const float *x, size_t n, float scale) {
    const wf_softmax_totals totals = wf_exponentiate(out, x, n, scale);
    const float share = 1 / totals.sum;
    for (size_t i = 0; i < n; i++) out[i] *= share;
    return totals;
}

static void rope_generic(float *out, const float *x, const float *cosines, const float *sines, size_t n) {
    for (size_t i = 0; i < n; i += 2) {
        const float even = x[i], odd = x[i + 1];
        out[i] = fmaf(odd, sines[i], even * cosines[i]);
        out[i + 1] = fmaf(even, sines[i + 1], odd * cosines[i + 1]);
    }
}

static void rope_halves_generic(float *out, const float *x, const float *cosines, const float *sines,
                                size_t n) {
    for (size_t i = 0, j = n / 2; j < n; i++, j++) {
        const float low = x[i], high = x[j];
        out[i] = fmaf(high, sines[i], low * cosines[i]);
        out[j] = fmaf(low, sines[j], high * cosines[j]);
    }
}

static void multiply_generic(float *out, const float *gate, const float *up, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = gate[i] * up[i];
}

static void sigmoid_gate_generic(float *out, const float *gate, const float *up, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = up[i] / (wf_expf(0 - gate[i]) + 1);
}

static void swiglu_generic(float *out, const float *gate, const float *up, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = gate[i] / (wf_expf(0 - gate[i]) + 1) * up[i];
}

static float at_most(float limit, float x) { return x > limit ? limit : x; }

static void swiglu_clamped_generic(float *out, const float *gate, const float *up, size_t n) {
    for (size_t i = 0; i < n; i++) {
        const float g = at_most(WF_SWIGLU_LIMIT, gate[i]);
        const float u = wf_maxf(-WF_SWIGLU_LIMIT, at_most(WF_SWIGLU_LIMIT, up[i]));
        out[i] = g / (wf_expf(g * -WF_SWIGLU_SLOPE) + 1) * (u + 1);
    }
}

static void scale_generic(float *out, const float *x, size_t n, float factor) {
    for (size_t i = 0; i < n; i++) out[i] = x[i] * factor;
}

static void soft_cap_generic(float *out, const float *x, size_t n, float factor) {
    for (size_t i = 0; i < n; i++) out[i] = wf_tanhf(x[i] * (1 / factor)) * factor;
}

static void decay_generic(float *out, const float *x, size_t n, float factor) {
    for (size_t i = 0; i < n; i++) out[i] = wf_expf(wf_softplusf(x[i]) * factor);
}

static void convolve_generic(float *out, const float *const *taps, const float *weights, size_t n_taps,
                             size_t stride, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float sum = 0;
        for (size_t k = 0; k < n_taps; k++) sum = fmaf(taps[k][i], weights[k * stride + i], sum);
        out[i] = sum;
    }
}

static void gelu_tanh_generic(float *out, const float *x, size_t n) {
    for (size_t i = 0; i < n; i++)
        out[i] = x[i] * fmaf(wf_tanhf(x[i] * fmaf(x[i] * x[i], WF_GELU_CUBIC, WF_GELU_LINEAR)), 0.5f, 0.5f);
}

static void gelu_erf_generic(float *out, const float *x, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = x[i] * fmaf(wf_erff(x[i] * WF_SQRT_HALF), 0.5f, 0.5f);
}

static void to_f16_generic(uint16_t *out, const float *x, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = wf_f32_to_f16(wf_maxf(-WF_F16_MAX, at_most(WF_F16_MAX, x[i])));
}

static void store_rows_generic(const wf_rows *r) {
    for (size_t t = 0; t < r->n_tokens; t++)
        for (size_t i = 0; i < r->n; i++) {
            float *out = &r->out[t * r->out_stride + i], value = r->x[t * r->x_stride + i];
            if (r->bias) value += r->bias[i];
            *out = r->residual ? *out + value : value;
        }
}

static void dot_rows_generic(float *out, const float *rows, size_t n_rows, const float *x, size_t n_cols) {
    for (size_t r = 0; r < n_rows; r++) {
        out[r] = 0;
        for (size_t k = 0; k < n_cols; k++) out[r] = fmaf(x[k], rows[r * n_cols + k], out[r]);
    }
}

static void add_weighted_generic(float *sums, const float *tile, const uint32_t *rows, const float *weights,
                                 size_t n_tokens) {
    for (size_t t = 0; t < n_tokens; t++) {
        float *sum = sums + (size_t)rows[t] * WF_PANEL_ROWS;
        for (size_t i = 0; i < WF_PANEL_ROWS; i++)
            sum[i] = fmaf(tile[t * WF_PANEL_ROWS + i], weights[t], sum[i]);
    }
}

static void delta_rule_generic(const wf_delta_steps *d) {
    for (size_t t = 0; t < d->n_tokens; t++)
        for (size_t i = 0; i < WF_PANEL_ROWS; i++) {
            const float *query = d->queries + t * d->key_size, *key = d->keys + t * d->key_size;
            float *value = &d->values[t * d->value_stride + i], recalled = 0;
            for (size_t k = 0; k < d->key_size; k++)
                recalled = fmaf(d->state[k * WF_PANEL_ROWS + i], key[k], recalled);
            const float change = (*value - recalled * d->decays[t]) * d->rates[t];
            *value = 0;
            for (size_t k = 0; k < d->key_size; k++) {
                float *state = &d->state[k * WF_PANEL_ROWS + i];
                *state =
                    fmaf(key[k], change, fmaf(*state, d->decays[t], WF_STATE_ROUNDER)) - WF_STATE_ROUNDER;
                *value = fmaf(*state, query[k], *value);
            }
        }
}

static size_t split_outliers_generic(const wf_split *s) { return wf_split_outliers(s); }

const wf_vector_ops wf_ops_generic = {
    .rms_norm = WF_SLOT(rms_norm_generic),
    .layer_norm = WF_SLOT(layer_norm_generic),
    .softmax = WF_SLOT(softmax_generic),
    .rope = WF_SLOT(rope_generic),
    .swiglu = WF_SLOT(swiglu_generic),
    .rope_halves = WF_SLOT(rope_halves_generic),
    .multiply = WF_SLOT(multiply_generic),
    .sigmoid_gate = WF_SLOT(sigmoid_gate_generic),
    .swiglu_clamped = WF_SLOT(swiglu_clamped_generic),
    .scale = WF_SLOT(scale_generic),
    .soft_cap = WF_SLOT(soft_cap_generic),
    .decay = WF_SLOT(decay_generic),
    .convolve = WF_SLOT(convolve_generic),
    .gelu_tanh = WF_SLOT(gelu_tanh_generic),
    .gelu_erf = WF_SLOT(gelu_erf_generic),
    .to_f16 = WF_SLOT(to_f16_generic),
    .split_outliers = WF_SLOT(split_outliers_generic),
    .store_rows = WF_SLOT(store_rows_generic),
    .dot_rows = WF_SLOT(dot_rows_generic),
    .add_weighted = WF_SLOT(add_weighted_generic),
    .attend = WF_SLOT(wf_attend_generic),
    .fold = WF_SLOT(wf_fold_generic),
    .delta_rule = WF_SLOT(delta_rule_generic),
};

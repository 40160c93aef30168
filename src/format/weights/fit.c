#include "format/weights/fit.h"

#include <math.h>

void wf_runs_use_table(wf_runs *r, const int8_t *table) {
    r->has_table = true;
    for (int half = 0, i = 0; half < WF_FIT_HALVES; half++) {
        if (i < 15 && half - WF_FIT_HALVES / 2 >= table[i] + table[i + 1]) i++;
        r->nearest[half] = table[i];
    }
}

static size_t place(const wf_runs *r, size_t lane, size_t i) {
    return (lane / WF_FIT_CHUNK * r->run_values + i) * WF_FIT_CHUNK + lane % WF_FIT_CHUNK;
}

// At most 1, so that no sum overflows, and above 0, so that no value is free to go anywhere.
static void weigh_by_importance(float *w, const float *importance, size_t n) {
    float top = 0;
    for (size_t i = 0; i < n; i++) top = importance[i] > top ? importance[i] : top;
    top = top > 0 ? top : 1;
    for (size_t i = 0; i < WF_MAX_BLOCK_VALUES; i++) w[i] = 0x1p-20F;
    for (size_t i = 0; i < n; i++) w[i] += importance[i] / top;
}

// Large weights tend to meet large inputs, so plain least squares clips them too readily.
static void weigh_by_size(float *w, const float *x, size_t n) {
    float squares = 0;
    for (size_t i = 0; i < n; i++) squares += x[i] * x[i];
    const float per_square = squares > 0 ? (float)n / squares : 0;
    for (size_t i = 0; i < WF_MAX_BLOCK_VALUES; i++) w[i] = sqrtf(1 + x[i] * x[i] * per_square);
}

void wf_runs_load(wf_runs *r, const float *values, const float *importance, size_t n_values) {
    float x[WF_MAX_BLOCK_VALUES] = {0}, w[WF_MAX_BLOCK_VALUES];
    // What is dropped lies far below any step, and its square would be denormal.
    for (size_t i = 0; i < n_values; i++) x[i] = fabsf(values[i]) > 0x1p-40F ? values[i] : 0;
    if (importance)
        weigh_by_importance(w, importance, n_values);
    else
        weigh_by_size(w, x, n_values);
    for (size_t lane = 0; lane < r->n_lanes; lane++) {
        const size_t first = lane * r->run_values;
        float least = x[first], most = x[first], total = 0;
        for (size_t i = 0; i < r->run_values; i++) {
            const float value = r->values[place(r, lane, i)] = x[first + i];
            total += r->weights[place(r, lane, i)] = w[first + i];
            least = value < least ? value : least;
            most = value > most ? value : most;
        }
        r->least[lane] = least;
        r->most[lane] = most;
        r->total_weight[lane] = total;
        r->per_weight[lane] = 1 / total;
    }
}

WF_FIT_INLINE float nearest_quant(const wf_runs *r, float x, bool has_table) {
    if (has_table) return r->nearest[(int)(2 * wf_clamp(x, r->lowest, r->highest) + WF_FIT_HALVES / 2.0F)];
    return wf_round_within(x, r->lowest, r->highest);
}

// Weighted sums over quants q and what they miss, e. Sums over the values themselves would cancel.
typedef struct {
    float q[WF_FIT_CHUNK], qq[WF_FIT_CHUNK], e[WF_FIT_CHUNK], eq[WF_FIT_CHUNK], ee[WF_FIT_CHUNK];
} moments;

WF_FIT_INLINE moments measure(const wf_runs *r, size_t first, const float *steps, const float *mins,
                              bool has_mins, bool has_table) {
    moments m = {0};
    float inverses[WF_FIT_CHUNK];
    for (size_t l = 0; l < WF_FIT_CHUNK; l++) inverses[l] = wf_inverse(steps[l]);
    const float *x = r->values + first * r->run_values, *w = r->weights + first * r->run_values;
    for (size_t i = 0; i < r->run_values; i++, x += WF_FIT_CHUNK, w += WF_FIT_CHUNK) {
#pragma GCC unroll 1
        for (size_t l = 0; l < WF_FIT_CHUNK; l++) {
            const float target = has_mins ? x[l] + mins[l] : x[l];
            const float q = nearest_quant(r, target * inverses[l], has_table), e = target - steps[l] * q;
            m.qq[l] += w[l] * q * q;
            m.eq[l] += w[l] * q * e;
            m.ee[l] += w[l] * e * e;
            if (has_mins) m.q[l] += w[l] * q;
            if (has_mins) m.e[l] += w[l] * e;
        }
    }
    return m;
}

WF_FIT_INLINE void fit_chunks(wf_fit *restrict out, const wf_runs *restrict r, const float *restrict steps,
                              const float *restrict mins, bool has_mins, bool has_table) {
    const float least_min = r->positive_mins ? 0 : -INFINITY;
    for (size_t first = 0; first < r->n_lanes; first += WF_FIT_CHUNK) {
        const moments m = measure(r, first, steps + first, mins + first, has_mins, has_table);
#pragma GCC unroll 1
        for (size_t l = 0; l < WF_FIT_CHUNK; l++) {
            const size_t lane = first + l;
            const float w = r->total_weight[lane], per_qq = wf_inverse(m.qq[l]);
            // Where the quants are all alike, the step alone can do what the minimum would.
            const float spread = w - m.q[l] * m.q[l] * per_qq;
            const float free_dm = spread > 0x1p-16F * w ? (m.q[l] * m.eq[l] * per_qq - m.e[l]) / spread : 0;
            const float dm = has_mins ? wf_clamp(free_dm, least_min - mins[lane], INFINITY) : 0;
            const float ds = (m.eq[l] + m.q[l] * dm) * per_qq;
            out->step[lane] = steps[lane] + ds;
            out->min[lane] = mins[lane] + dm;
            out->error[lane] = m.ee[l] + dm * (2 * m.e[l] + w * dm) - ds * ds * m.qq[l];
            out->sum[lane] = m.q[l];
            out->squares[lane] = m.qq[l];
        }
    }
}

void wf_runs_fit(wf_fit *out, const wf_runs *r, const float *steps, const float *mins) {
    if (r->has_mins)
        fit_chunks(out, r, steps, mins, true, false);
    else if (r->has_table)
        fit_chunks(out, r, steps, mins, false, true);
    else
        fit_chunks(out, r, steps, mins, false, false);
}

void wf_runs_round(int8_t *restrict quants, const wf_runs *r, size_t lane, float step, float min) {
    const float inverse = wf_inverse(step), *x = r->values + place(r, lane, 0);
    for (size_t i = 0; i < r->run_values; i++)
        quants[i] = (int8_t)nearest_quant(r, (x[i * WF_FIT_CHUNK] + min) * inverse, r->has_table);
}

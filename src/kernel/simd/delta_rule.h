// The gated delta rule: generic/ops.c on vectors. One sweep over the state updates it, applies the query, and
// recalls the next token's key, so that a token reads and writes each value once.
#pragma once

#include "kernel/simd/vector.h"

enum { DELTA_VECTORS = WF_PANEL_ROWS / LANES };

#define FOR_COLUMNS(v) UNROLLED for (size_t v = 0; (v) < DELTA_VECTORS; (v)++)

static void AT_LEVEL(delta_rule)(const wf_delta_steps *steps) {
    const wf_delta_steps d = *steps;
    const vf rounder = vf_set(WF_STATE_ROUNDER);
    vf recalled[DELTA_VECTORS];
    FOR_COLUMNS(v) recalled[v] = vf_set(0);
    for (size_t k = 0; k < d.key_size; k++) {
        const float *row = d.state + k * WF_PANEL_ROWS;
        FOR_COLUMNS(v) recalled[v] = vf_fma(vf_load(row + v * LANES), vf_set(d.keys[k]), recalled[v]);
    }
    for (size_t t = 0; t < d.n_tokens; t++) {
        const float *query = d.queries + t * d.key_size, *key = d.keys + t * d.key_size;
        const float *next_key = t + 1 < d.n_tokens ? key + d.key_size : key;
        float *values = d.values + t * d.value_stride;
        // Memory would be idle during the last sweep, and the next panel of the state follows this one.
        const size_t lead = t + 1 < d.n_tokens ? 0 : d.key_size * WF_PANEL_ROWS * sizeof(float);
        const vf decay = vf_set(d.decays[t]);
        vf change[DELTA_VECTORS], out[DELTA_VECTORS];
        FOR_COLUMNS(v) {
            change[v] =
                vf_mul(vf_sub(vf_load(values + v * LANES), vf_mul(recalled[v], decay)), vf_set(d.rates[t]));
            recalled[v] = out[v] = vf_set(0);
        }
        for (size_t k = 0; k < d.key_size; k++) {
            float *row = d.state + k * WF_PANEL_ROWS;
            wf_prefetch_span(row, lead, WF_PANEL_ROWS * sizeof(float));
            const vf now = vf_set(key[k]), asked = vf_set(query[k]), next = vf_set(next_key[k]);
            FOR_COLUMNS(v) {
                const vf kept = vf_fma(vf_load(row + v * LANES), decay, rounder);
                const vf state = vf_sub(vf_fma(now, change[v], kept), rounder);
                vf_store(row + v * LANES, state);
                out[v] = vf_fma(state, asked, out[v]);
                recalled[v] = vf_fma(state, next, recalled[v]);
            }
        }
        FOR_COLUMNS(v) vf_store(values + v * LANES, out[v]);
    }
}

// What the Q8_0 products of all x86 levels share, and their gemv.
#pragma once

#include "kernel/simd/vector.h"
#include "kernel/x86/q8_layout.h"

enum {
    PANEL_VECTORS = WF_PANEL_ROWS / LANES,
    GEMM_ROWS = WF_GEMM_PANELS * WF_PANEL_ROWS,
    GEMM_VECTORS = GEMM_ROWS / LANES,
    GEMV_LEAD = 2 * sizeof(weight_group), // bytes that gemv fetches ahead in each panel
};

static WF_INLINE vi broadcast_quad(const int8_t quad[4]) {
    int32_t bits;
    memcpy(&bits, quad, sizeof bits);
    return vi_set(bits);
}

// The float step of a group, for an integer sum that began at the group's `start`.
static WF_INLINE vf add_group(vf total, vi sum, vf scale, vf bias, vf weight_scales) {
    return vf_fma(vf_fma(vf_from_bits(sum), scale, bias), weight_scales, total);
}

// Where vector `v` of a token's rows goes, counting through the panels.
static WF_INLINE float *output_vector(float *out, size_t n_tokens, size_t token, size_t v) {
    return out + (v / PANEL_VECTORS * n_tokens + token) * WF_PANEL_ROWS + v % PANEL_VECTORS * LANES;
}

static WF_INLINE void clear_output(const wf_product *p) {
    memset(p->out, 0, p->n_panels * p->n_tokens * WF_PANEL_ROWS * sizeof(float));
}

// Adds to `sum` the products of a vector of weights with quad `j` of `x`.
typedef vi add_quad_fn(vi sum, vi weights, const input_group *x, int j);

// Memory bounds this loop, so the totals stay in `out` and any number of panels can go side by side.
static WF_INLINE void gemv_q8_0(const wf_product *p, add_quad_fn *add_quad) {
    const size_t n_panels = p->n_panels, n_groups = p->n_cols / WF_GROUP;
    float *out = p->out;
    clear_output(p);
    for (size_t g = 0; g < n_groups; g++) {
        const input_group x = ((const input_group *)p->input)[g];
        const vf scale = vf_set(x.scale), bias = vf_set(-WF_MAGIC * x.scale);
        for (size_t i = 0; i < n_panels; i++) {
            const weight_group *w = (const weight_group *)p->panels[i] + g;
            vi sums[PANEL_VECTORS];
            UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) sums[v] = vi_set(x.start);
            UNROLLED for (int j = 0; j < QUADS; j++) {
                wf_prefetch(w->quads[j], GEMV_LEAD);
                wf_prefetch(w->quads[j], GEMV_LEAD + 64);
                UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) {
                    sums[v] = add_quad(sums[v], vi_load(w->quads[j][v * LANES]), &x, j);
                    PIN(sums[v]);
                }
            }
            wf_prefetch(w->scales, GEMV_LEAD);
            UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) {
                float *total = out + i * WF_PANEL_ROWS + v * LANES;
                vf_store(total,
                         add_group(vf_load(total), sums[v], scale, bias, vf_load_f16(w->scales + v * LANES)));
            }
        }
    }
}

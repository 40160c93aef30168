// What the Q8_0 products of all x86 levels share, and their gemv.
#pragma once

#include "kernel/simd/outlier_columns.h"
#include "kernel/x86/q8_layout.h"

enum {
    PANEL_VECTORS = WF_PANEL_ROWS / LANES,
    GEMM_ROWS = WF_GEMM_PANELS * WF_PANEL_ROWS,
    GEMM_VECTORS = GEMM_ROWS / LANES,
    GEMV_LEAD = 1536, // bytes that gemv fetches ahead in each of four or more panels
};

static WF_INLINE vi broadcast_quad(const void *quad) {
    int32_t bits;
    memcpy(&bits, quad, sizeof bits);
    return vi_set(bits);
}

// The float step of a group, for an integer sum that began at the group's `start`.
static WF_INLINE vf add_group(vf total, vi sum, group_terms terms, vf weight_scales) {
    return vf_fma(vf_fma(vf_from_bits(sum), vf_set(terms.scale), vf_set(terms.bias)), weight_scales, total);
}

// Where vector `v` of a token's rows goes, counting through the panels.
static WF_INLINE float *output_vector(float *out, size_t n_tokens, size_t token, size_t v) {
    return out + (v / PANEL_VECTORS * n_tokens + token) * WF_PANEL_ROWS + v % PANEL_VECTORS * LANES;
}

static WF_INLINE void clear_output(const wf_product *p) {
    memset(p->out, 0, p->n_panels * p->n_tokens * WF_PANEL_ROWS * sizeof(float));
}

// How a panel stores a group of 32 columns: the quads of a vector of rows, plus 128, and their scales.
typedef struct {
    size_t n_bytes;
    vi (*quads)(const void *group, int j, size_t row);
    vf (*scales)(const void *group, size_t row);
} group_format;

static WF_INLINE vi q8_0_quads(const void *group, int j, size_t row) {
    return vi_load(((const weight_group *)group)->quads[j][row]);
}
static WF_INLINE vf q8_0_scales(const void *group, size_t row) {
    return vf_load_f16(((const weight_group *)group)->scales + row);
}
#define Q8_0_GROUPS ((group_format){sizeof(weight_group), q8_0_quads, q8_0_scales})

static WF_INLINE void start_q8_0_run(column_run *run, const void *panel, size_t column) {
    run->block = (const uint8_t *)((const weight_group *)panel + column / WF_GROUP);
    FOR_COLUMN(v) run->step[v] = q8_0_scales(run->block, v * LANES);
}

static WF_INLINE void q8_0_column(vf *out, const column_run *run, size_t column) {
    const uint8_t *quads = ((const weight_group *)run->block)->quads[column % WF_GROUP / 4][0];
    HIDE_ADDRESS(quads);
    FOR_COLUMN(v) out[v] = to_floats(byte_of_lanes(u32s_load(quads + v * sizeof(u32s)), column % 4) - 128);
}

static void AT_LEVEL(outliers_q8_0)(const wf_product *p) {
    add_outlier_columns(p, (column_format){WF_GROUP, false, start_q8_0_run, q8_0_column});
}

// `sum` plus the products of quad `j`.
typedef vi add_quad_fn(vi sum, vi weights, const void *input_group, int j);

// Memory bounds this loop, so the totals stay in `out` and any number of panels can go side by side. Several
// tokens take turns at each group, which they find in L1.
static WF_INLINE void gemv_groups(const wf_product *p, size_t n_tokens, group_format format,
                                  add_quad_fn *add_quad, size_t group_bytes, size_t terms_offset) {
    const size_t n_panels = p->n_panels, n_groups = p->n_cols / WF_GROUP, n_lines = format.n_bytes / 64;
    const size_t step = wf_div_up(64, n_tokens), lead = GEMV_LEAD * wf_div_up(4, n_panels);
    clear_output(p);
    for (size_t g = 0; g < n_groups; g++) {
        float *out = p->out;
        for (size_t i = 0; i < n_panels; i++) {
            const uint8_t *x = (const uint8_t *)p->input + g * n_tokens * group_bytes;
            const uint8_t *w = (const uint8_t *)p->panels[i] + g * format.n_bytes;
            fetcher fetch = {w, lead, step};
            for (size_t t = 0; t < n_tokens; t++, x += group_bytes, out += WF_PANEL_ROWS) {
                __asm__ volatile("" : "+r"(w)); // or the weights are loaded before the loop, and spill
                const group_terms terms = *(const group_terms *)(x + terms_offset);
                vi sums[PANEL_VECTORS];
                UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) sums[v] = vi_set(terms.start);
                UNROLLED for (int j = 0; j < QUADS; j++) {
                    UNROLLED for (size_t line = (size_t)j * n_lines / QUADS;
                                  line < (size_t)(j + 1) * n_lines / QUADS; line++) fetch_step(&fetch);
                    UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) sums[v] =
                        add_quad(sums[v], format.quads(w, j, v * LANES), x, j);
                }
                UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++) {
                    float *total = out + v * LANES;
                    vf_store(total, add_group(vf_load(total), sums[v], terms, format.scales(w, v * LANES)));
                }
            }
        }
    }
}

// Adds each outlier times its column of weights to a product. A layout says how to read a column.
#pragma once

#include "kernel/simd/integers.h"

// What some neighbouring columns share, in a vector of rows. A weight is quant * step + base.
typedef struct {
    vf step, base;
    u32s codes[4]; // of a type whose codes are dear to find
} column_run;

typedef struct {
    size_t run_columns;
    bool has_mins;
    void (*start)(column_run *run, const void *panel, size_t column, size_t row);
    vf (*quants)(const column_run *run, const void *panel, size_t column, size_t row);
} column_format;

// Byte `index` of each lane.
static WF_INLINE u32s byte_of_lanes(u32s v, size_t index) {
    return shuffle_bytes(v, (first_byte_of_lanes() & 0xFF) + (0x80808000 + (uint32_t)index));
}

// Outliers come sorted, so that a run's scales are decoded once. Decoding each one's quants again costs less
// than a branch that asks whether its column is the last one's.
static WF_INLINE void add_outlier_columns(const wf_product *product, column_format f) {
    enum { N_VECTORS = WF_PANEL_ROWS / LANES };
    const wf_product p = *product;
    column_run runs[WF_GEMV_PANELS][N_VECTORS];
    size_t run = SIZE_MAX;
    for (const wf_outlier *o = p.outliers; o < p.outliers + p.n_outliers; o++) {
        const size_t column = o->column;
        if (column / f.run_columns != run) {
            run = column / f.run_columns;
            ROLLED for (size_t i = 0; i < p.n_panels; i++) {
                ROLLED for (size_t v = 0; v < N_VECTORS; v++)
                    f.start(&runs[i][v], p.panels[i], column, v * LANES);
            }
        }
        const vf x = vf_set(o->value);
        float *out = p.out + o->token * WF_PANEL_ROWS;
        ROLLED for (size_t i = 0; i < p.n_panels; i++, out += p.n_tokens * WF_PANEL_ROWS) {
            UNROLLED for (size_t v = 0; v < N_VECTORS; v++) {
                const column_run *r = &runs[i][v];
                const vf quants = f.quants(r, p.panels[i], column, v * LANES);
                const vf weights = f.has_mins ? vf_fma(quants, r->step, r->base) : vf_mul(quants, r->step);
                vf_store(out + v * LANES, vf_fma(x, weights, vf_load(out + v * LANES)));
            }
        }
    }
}

// Adds each outlier times its column of weights to a product. A layout says how to read a column.
#pragma once

#include "kernel/simd/integers.h"

enum { COLUMN_VECTORS = WF_PANEL_ROWS / LANES };

#define FOR_COLUMN(v) UNROLLED for (size_t v = 0; (v) < COLUMN_VECTORS; (v)++)
// Or gcc works out each vector's address by itself, and spills them.
#define HIDE_ADDRESS(pointer) __asm__("" : "+r"(pointer))

// What some neighbouring columns of a panel share. A weight is quant * step + base.
typedef struct {
    vf step[COLUMN_VECTORS], base[COLUMN_VECTORS];
    u32s codes[COLUMN_VECTORS][4]; // of a type whose codes are dear to find
    const uint8_t *block;
} column_run;

typedef struct {
    size_t run_columns;
    bool has_mins;
    void (*start)(column_run *run, const void *panel, size_t column);
    void (*quants)(vf out[COLUMN_VECTORS], const column_run *run, size_t column);
} column_format;

// Byte `index` of each lane.
static WF_INLINE u32s byte_of_lanes(u32s v, size_t index) {
    return shuffle_bytes(v, (first_byte_of_lanes() & 0xFF) + (0x80808000 + (uint32_t)index));
}

#define FOR_PANELS(i) UNROLLED for (size_t i = 0; (i) < n_panels; (i)++)

// Adds the outliers from `o` on that have its column, and returns the next.
static WF_INLINE const wf_outlier *add_column(float *out, size_t panel_floats, const column_run *runs,
                                              const wf_outlier *o, const wf_outlier *end, column_format f,
                                              size_t n_panels) {
    const size_t column = o->column;
    vf weights[WF_GEMM_PANELS][COLUMN_VECTORS];
    HIDE_ADDRESS(runs);
    FOR_PANELS(i) {
        vf *w = weights[i];
        f.quants(w, &runs[i], column);
        FOR_COLUMN(v)
        w[v] = f.has_mins ? vf_fma(w[v], runs[i].step[v], runs[i].base[v]) : vf_mul(w[v], runs[i].step[v]);
    }
    do {
        const vf x = vf_set(o->value);
        FOR_PANELS(i) {
            float *at = out + i * panel_floats + (size_t)o->token * WF_PANEL_ROWS;
            HIDE_ADDRESS(at);
            FOR_COLUMN(v) vf_store(at + v * LANES, vf_fma(x, weights[i][v], vf_load(at + v * LANES)));
        }
    } while (++o < end && o->column == column);
    return o;
}

// Outliers come sorted, so that a run's scales are decoded once, and a column once for all its tokens.
static WF_INLINE void add_to_panels(const wf_product *p, column_format f, size_t first, size_t n_panels) {
    const size_t panel_floats = p->n_tokens * WF_PANEL_ROWS;
    float *out = p->out + first * panel_floats;
    for (const wf_outlier *o = p->outliers, *end = o + p->n_outliers; o < end;) {
        const size_t run = o->column / f.run_columns;
        column_run runs[WF_GEMM_PANELS];
        ROLLED for (size_t i = 0; i < n_panels; i++) f.start(&runs[i], p->panels[first + i], o->column);
        do o = add_column(out, panel_floats, runs, o, end, f, n_panels);
        while (o < end && o->column / f.run_columns == run);
    }
}

// Two panels share the work of finding a column, where their weights fit the registers.
static WF_INLINE void add_outlier_columns(const wf_product *p, column_format f) {
    size_t i = 0;
    ROLLED for (; LANES >= 8 && i + WF_GEMM_PANELS <= p->n_panels; i += WF_GEMM_PANELS)
        add_to_panels(p, f, i, WF_GEMM_PANELS);
    ROLLED for (; i < p->n_panels; i++) add_to_panels(p, f, i, 1);
}

#include "model/layers/tiles.h"

void wf_show_input(const wf_pass *p, const wf_matrix *m, const float *x) {
    const size_t expert_rows = m->tensor->dims[1];
    if (m->first_row % expert_rows == 0)
        p->observer.see(p->observer.user, m->tensor, m->first_row / expert_rows, x);
}

size_t wf_set_panels(const wf_pass *p, size_t n_rows, size_t n_panels) {
    if (n_rows > 1) return WF_GEMM_PANELS;
    // Fewer streams than the CPU likes are better than idle threads.
    const size_t n_threads = wf_pool_working_threads(p->pool) * wf_rank_count(p->net->team);
    return wf_min(p->net->kernels.gemv_panels, wf_div_up(n_panels, 4 * n_threads));
}

static size_t first_row(const wf_tile *t, size_t index) {
    return (t->set.first + index * t->set.step) * WF_PANEL_ROWS;
}

static float *multiply(float *values, const wf_tile *t, wf_operands w) {
    const wf_matrix *m = w.matrix->whole ? w.matrix->whole : w.matrix;
    uint8_t *spare = t->scratch->panels;
    wf_product product = {
        .input = w.input, .n_panels = t->set.count, .n_tokens = t->n_tokens, .n_cols = m->tensor->n_cols};
    product.out = values;
    for (size_t i = 0; i < t->set.count; i++) {
        const size_t index = t->set.first + i * t->set.step;
        const size_t panel = w.matrix->whole ? w.matrix->panels[index] : index;
        uint8_t *packed = m->slices ? wf_matrix_panel(m, panel) : spare + (i + 1) * m->panel_bytes;
        if (!m->slices) wf_matrix_pack_panel(packed, m, panel, spare);
        product.panels[i] = packed;
    }
    if (t->n_tokens == 1) {
        m->kernel->gemv.run(&product);
    } else {
        while (product.n_panels < WF_GEMM_PANELS) product.panels[product.n_panels++] = product.panels[0];
        wf_matrix_gemm(t->pass->net, m, t->n_tokens).run(&product);
    }
    product.n_panels = t->set.count;
    product.outliers = w.outliers.items;
    product.n_outliers = w.outliers.count;
    if (product.n_outliers) m->kernel->add_outliers.run(&product);
    return values;
}

float *wf_tile_multiply_into(float *values, const wf_tile *t, wf_operands w) {
    multiply(values, t, w);
    for (size_t i = 0; w.matrix->bias && i < t->set.count; i++) {
        float *panel = values + i * t->n_tokens * WF_PANEL_ROWS;
        const size_t row = first_row(t, i);
        t->pass->ops->store_rows.run(&(wf_rows){.out = panel,
                                                .out_stride = WF_PANEL_ROWS,
                                                .x = panel,
                                                .x_stride = WF_PANEL_ROWS,
                                                .bias = w.matrix->bias + row,
                                                .n_tokens = t->n_tokens,
                                                .n = wf_min(WF_PANEL_ROWS, w.matrix->n_rows - row)});
    }
    return values;
}

float *wf_tile_multiply(const wf_tile *t, wf_operands w) { return multiply(t->scratch->tiles[0], t, w); }

float *wf_tile_activate(const wf_tile *t, wf_operands gate, wf_operands up, wf_activation f) {
    const wf_vector_ops *ops = t->pass->ops;
    const size_t n = t->set.count * t->n_tokens * WF_PANEL_ROWS;
    float *values = wf_tile_multiply_into(t->scratch->tiles[0], t, gate);
    const float *factors = up.matrix ? wf_tile_multiply_into(t->scratch->tiles[1], t, up) : NULL;
    switch (f) {
    case WF_SILU: ops->swiglu.run(values, values, factors, n); return values;
    case WF_SILU_CLAMPED: ops->swiglu_clamped.run(values, values, factors, n); return values;
    case WF_GELU_TANH: ops->gelu_tanh.run(values, values, n); break;
    case WF_GELU_ERF: ops->gelu_erf.run(values, values, n); break;
    }
    if (factors) ops->multiply.run(values, values, factors, n);
    return values;
}

void wf_tile_store(const wf_tile *t, const wf_matrix *m, wf_rows rows) {
    for (size_t i = 0; i < t->set.count; i++) {
        const size_t row = first_row(t, i);
        t->pass->ops->store_rows.run(&(wf_rows){.out = rows.out + row,
                                                .out_stride = rows.out_stride,
                                                .x = rows.x + i * t->n_tokens * WF_PANEL_ROWS,
                                                .x_stride = WF_PANEL_ROWS,
                                                .bias = rows.bias ? rows.bias + row : NULL,
                                                .n_tokens = t->n_tokens,
                                                .n = wf_min(WF_PANEL_ROWS, m->n_rows - row),
                                                .residual = rows.residual});
    }
}

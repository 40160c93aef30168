// Projections. One job prepares the input, in blocks of tokens; a second multiplies, an item being a few
// panels by one block, and finishes each tile while it is in the cache.
#include "base/size.h"
#include "model/layers.h"

// Tokens that one item prepares, so that two threads do not write to one cache line.
enum { PREPARED_TOGETHER = 8 };

typedef enum { STORE, ADD, ACTIVATED, GATED } ending;

typedef struct {
    const wf_matrix *matrix;
    uint8_t *input;
    bool prepares;       // false if an earlier part has the same input format
    size_t first_column; // in the output
    size_t n_sets;       // of panels that are multiplied together
} part;

typedef struct {
    wf_pass *pass;
    wf_input in;
    float *out;
    ending ending;
    wf_activation activation;
    part parts[WF_MAX_PARTS]; // side by side in the output; for GATED, the gate and the up
    size_t n_parts, n_cols, out_width, n_blocks;
} projection;

static size_t block_tokens(const projection *j, size_t block) {
    return wf_min(WF_BLOCK_TOKENS, j->in.n_rows - block * WF_BLOCK_TOKENS);
}

static size_t token_bytes(const projection *j, const part *s) {
    return wf_div_up(j->n_cols, WF_GROUP) * s->matrix->kernel->input->group_bytes;
}

static uint8_t *input_block(const projection *j, const part *s, size_t block) {
    return s->input + block * WF_BLOCK_TOKENS * token_bytes(j, s);
}

// A row of the input, after the norm if there is one.
static const float *input_row(const projection *j, size_t row, size_t thread) {
    const wf_pass *p = j->pass;
    return wf_norm_row(p->ops, p->scratch[thread].row, j->in.values + row * j->n_cols, j->in.norm, j->n_cols);
}

static void prepare_item(void *context, size_t item, size_t thread) {
    const projection *j = context;
    const size_t first = item * PREPARED_TOGETHER, block = first / WF_BLOCK_TOKENS;
    for (size_t row = first; row < wf_min(first + PREPARED_TOGETHER, j->in.n_rows); row++) {
        const float *x = input_row(j, row, thread);
        for (const part *s = j->parts; s < j->parts + j->n_parts; s++)
            if (s->prepares)
                s->matrix->kernel->input->prepare.run(input_block(j, s, block), row % WF_BLOCK_TOKENS,
                                                      block_tokens(j, block), x, j->n_cols);
    }
}

static void show_input(const projection *j, wf_observer observer) {
    for (size_t row = 0; row < j->in.n_rows; row++) {
        const float *x = input_row(j, row, 0);
        for (const part *s = j->parts; s < j->parts + j->n_parts; s++)
            if (s->matrix->first_row == 0) observer.see(observer.user, s->matrix->tensor, x);
    }
}

static void prepare(projection *j) {
    wf_pass *p = j->pass;
    const wf_norm *norm = j->in.norm;
    wf_profile_entry op = {
        .op = "input",
        .kernel = j->parts[0].matrix->kernel->input->prepare.name,
        .bytes = (double)(j->in.n_rows * (j->n_cols * sizeof(float) + token_bytes(j, j->parts)))};
    if (norm) {
        op.op = "norm+input";
        op.kernel = wf_norm_kernel(p->ops, norm);
    }
    wf_pass_run(p, prepare_item, j, wf_div_up(j->in.n_rows, PREPARED_TOGETHER), &op);
}

// The panels of a set. For gemv they lie far apart, so that each is a stream through memory which the
// thread's next set continues.
typedef struct {
    size_t first, step, count;
} panel_set;

static panel_set panels_of(const projection *j, const part *s, size_t set) {
    const size_t n_panels = s->matrix->n_panels;
    if (j->in.n_rows == 1) return (panel_set){set, s->n_sets, wf_div_up(n_panels - set, s->n_sets)};
    return (panel_set){set * WF_GEMM_PANELS, 1, wf_min(WF_GEMM_PANELS, n_panels - set * WF_GEMM_PANELS)};
}

static void multiply(float *tile, const projection *j, const part *s, panel_set set, size_t block,
                     const wf_scratch *scratch) {
    const wf_matrix *m = s->matrix;
    wf_product product = {.input = input_block(j, s, block),
                          .n_panels = set.count,
                          .n_tokens = block_tokens(j, block),
                          .n_cols = j->n_cols};
    product.out = tile;
    for (size_t i = 0; i < set.count; i++) {
        const size_t panel = set.first + i * set.step;
        uint8_t *packed =
            m->panels ? m->panels + panel * m->panel_bytes : scratch->panels + (i + 1) * m->panel_bytes;
        if (!m->panels) wf_matrix_pack_panel(packed, m, panel, scratch->panels);
        product.panels[i] = packed;
    }
    if (j->in.n_rows == 1) {
        m->kernel->gemv.run(&product);
    } else {
        while (product.n_panels < WF_GEMM_PANELS) product.panels[product.n_panels++] = product.panels[0];
        m->kernel->gemm.run(&product);
    }
}

// Stores a tile's rows with their bias: to the output, or with a NULL `out`, in place.
static void store_tile(float *out, float *tile, const projection *j, const wf_matrix *m, const float *bias,
                       panel_set set, size_t n_tokens) {
    for (size_t i = 0; i < set.count; i++, tile += n_tokens * WF_PANEL_ROWS) {
        const size_t row = (set.first + i * set.step) * WF_PANEL_ROWS;
        j->pass->ops->store_rows.run(&(wf_rows){.out = out ? out + row : tile,
                                                .out_stride = out ? j->out_width : WF_PANEL_ROWS,
                                                .x = tile,
                                                .x_stride = WF_PANEL_ROWS,
                                                .bias = bias ? bias + row : NULL,
                                                .n_tokens = n_tokens,
                                                .n = wf_min(WF_PANEL_ROWS, m->n_rows - row),
                                                .residual = j->ending == ADD});
    }
}

static void activate(const projection *j, float *tile, const float *up, size_t n) {
    const wf_vector_ops *ops = j->pass->ops;
    switch (j->activation) {
    case WF_SILU: ops->swiglu.run(tile, tile, up, n); return;
    case WF_SILU_CLAMPED: ops->swiglu_clamped.run(tile, tile, up, n); return;
    case WF_GELU_TANH: ops->gelu_tanh.run(tile, tile, n); break;
    case WF_GELU_ERF: ops->gelu_erf.run(tile, tile, n); break;
    }
    if (j->ending == GATED) ops->multiply.run(tile, tile, up, n);
}

static void multiply_item(void *context, size_t item, size_t thread) {
    const projection *j = context;
    const wf_scratch *scratch = &j->pass->scratch[thread];
    const size_t block = item % j->n_blocks, n_tokens = block_tokens(j, block);
    const part *s = j->parts;
    size_t index = item / j->n_blocks;
    for (; index >= s->n_sets; s++) index -= s->n_sets;
    const panel_set set = panels_of(j, s, index);
    const bool activates = j->ending == ACTIVATED || j->ending == GATED;
    for (size_t i = 0; i < (j->ending == GATED ? 2 : 1); i++) {
        multiply(scratch->tiles[i], j, s + i, set, block, scratch);
        if (activates && s[i].matrix->bias)
            store_tile(NULL, scratch->tiles[i], j, s[i].matrix, s[i].matrix->bias, set, n_tokens);
    }
    float *tile = scratch->tiles[0];
    const size_t n_values = set.count * n_tokens * WF_PANEL_ROWS;
    if (activates) activate(j, tile, scratch->tiles[1], n_values);
    store_tile(j->out + block * WF_BLOCK_TOKENS * j->out_width + s->first_column, tile, j, s->matrix,
               activates ? NULL : s->matrix->bias, set, n_tokens);
}

static void project(wf_pass *p, const char *name, float *out, wf_input in, ending how, wf_activation f,
                    const wf_matrix *const *matrices, size_t n_parts) {
    projection j = {.pass = p,
                    .in = in,
                    .ending = how,
                    .activation = f,
                    .n_parts = n_parts,
                    .n_cols = matrices[0]->tensor->n_cols,
                    .n_blocks = wf_div_up(in.n_rows, WF_BLOCK_TOKENS)};
    j.out = out;
    const wf_matmul *kernel = matrices[0]->kernel;
    wf_profile_entry op = {.op = name, .kernel = in.n_rows == 1 ? kernel->gemv.name : kernel->gemm.name};
    size_t n_sets = 0;
    for (size_t i = 0; i < n_parts; i++) {
        const wf_matrix *m = matrices[i];
        size_t same = 0;
        while (matrices[same]->kernel->input != m->kernel->input) same++;
        // Fewer streams than the CPU likes are better than idle threads.
        const size_t set_panels =
            in.n_rows > 1
                ? WF_GEMM_PANELS
                : wf_min(p->net->kernels.gemv_panels, wf_div_up(m->n_panels, 4 * wf_pool_threads(p->pool)));
        j.parts[i] = (part){m, p->inputs[same], same == i, j.out_width, wf_div_up(m->n_panels, set_panels)};
        if (in.n_rows == 1)
            op.bytes += (double)(m->n_rows * m->tensor->row_bytes);
        else
            op.macs += (double)(m->n_rows * j.n_cols) * (double)in.n_rows;
        if (how == GATED && i > 0) continue; // the gate's items multiply both
        j.out_width += m->n_rows;
        n_sets += j.parts[i].n_sets;
    }
    if (p->observer.see) show_input(&j, p->observer);
    prepare(&j);
    wf_pass_run(p, multiply_item, &j, n_sets * j.n_blocks, &op);
}

void wf_project(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *w) {
    wf_project_parts(p, op, out, in, &w, 1);
}

void wf_project_add(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *w) {
    project(p, op, out, in, ADD, 0, &w, 1);
}

void wf_project_parts(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *const *w,
                      size_t n_parts) {
    project(p, op, out, in, STORE, 0, w, n_parts);
}

void wf_project_gated(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *gate,
                      const wf_matrix *up, wf_activation f) {
    if (gate)
        project(p, op, out, in, GATED, f, (const wf_matrix *[]){gate, up}, 2);
    else
        project(p, op, out, in, ACTIVATED, f, &up, 1);
}

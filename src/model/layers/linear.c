// Projections. One job prepares the input, in blocks of tokens; a second multiplies, an item being a few
// panels by one block, and finishes each tile while it is in the cache.
#include "base/size.h"
#include "model/gather.h"
#include "model/layers/tiles.h"

typedef enum { STORE, ADD, ACTIVATED, GATED } ending;

typedef struct {
    const wf_matrix *matrix;
    uint8_t *input;
    bool prepares;       // false if an earlier part has the same input format
    size_t first_column; // in the output
    size_t set_panels;   // how many are multiplied together
} part;

typedef struct {
    wf_pass *pass;
    wf_input in;
    float *out;
    ending ending;
    wf_activation activation;
    part parts[WF_MAX_PARTS]; // side by side in the output; for GATED, the gate and the up
    size_t n_parts, n_cols, out_width;
    size_t block_rows, n_blocks; // the last block may have fewer rows
    size_t item_rows;            // that are prepared together
    bool rounds;                 // for some part
    wf_deal deal;
} projection;

static size_t block_tokens(const projection *j, size_t block) {
    return wf_min(j->block_rows, j->in.n_rows - block * j->block_rows);
}

static uint8_t *input_block(const projection *j, const part *s, size_t block) {
    return s->input + block * j->block_rows * wf_token_bytes(s->matrix);
}

// A row of the input, after the norm if there is one.
static const float *input_row(const projection *j, size_t row, size_t thread) {
    const wf_pass *p = j->pass;
    return wf_norm_row(p->ops, p->scratch[thread].row, j->in.values + row * j->n_cols, j->in.norm, j->n_cols);
}

// For the parts that round their input, or for those that do not.
static void prepare_row(const projection *j, size_t row, const float *x, bool rounded) {
    const size_t block = row / j->block_rows;
    for (const part *s = j->parts; s < j->parts + j->n_parts; s++)
        if (s->prepares && wf_rounds_input(s->matrix) == rounded)
            s->matrix->kernel->input->prepare.run(input_block(j, s, block), row % j->block_rows,
                                                  block_tokens(j, block), x, j->n_cols);
}

static void prepare_item(void *context, size_t item, size_t thread) {
    const projection *j = context;
    const size_t first = item * j->item_rows;
    for (size_t row = first; row < wf_min(first + j->item_rows, j->in.n_rows); row++) {
        const float *x = input_row(j, row, thread);
        prepare_row(j, row, x, false);
        if (j->rounds) prepare_row(j, row, wf_split_row(j->pass, row, x, j->n_cols, thread), true);
    }
}

static void sort_item(void *context, size_t block, size_t thread) {
    const projection *j = context;
    wf_sort_outliers(
        j->pass, (wf_token_block){block * j->block_rows, block_tokens(j, block), j->n_cols, NULL}, thread);
}

static void show_input(const projection *j) {
    for (size_t row = 0; row < j->in.n_rows; row++) {
        const float *x = input_row(j, row, 0);
        for (const part *s = j->parts; s < j->parts + j->n_parts; s++) wf_show_input(j->pass, s->matrix, x);
    }
}

static void prepare(projection *j) {
    wf_pass *p = j->pass;
    const wf_norm *norm = j->in.norm;
    wf_profile_entry op = {
        .op = "input",
        .kernel = j->parts[0].matrix->kernel->input->prepare.name,
        .bytes = (double)(j->in.n_rows * (j->n_cols * sizeof(float) + wf_token_bytes(j->parts[0].matrix)))};
    if (norm) {
        op.op = "norm+input";
        op.kernel = wf_norm_kernel(p->ops, norm);
    }
    j->item_rows = wf_prepared_together(p, j->in.n_rows);
    wf_pass_run(p, prepare_item, j, wf_div_up(j->in.n_rows, j->item_rows), &op);
    if (j->rounds)
        wf_pass_run(p, sort_item, j, j->n_blocks, &(wf_profile_entry){.op = "sort_outliers", .kernel = ""});
}

static wf_operands operands_of(const projection *j, const part *s, size_t block) {
    wf_operands w = {.matrix = s->matrix, .input = input_block(j, s, block)};
    if (wf_rounds_input(s->matrix)) w.outliers = wf_outliers_of(j->pass, block * j->block_rows);
    return w;
}

static wf_share share_of(const projection *j, const part *s, size_t node) {
    return wf_node_share(j->pass, node, s->matrix->n_panels, s->set_panels);
}

// The gate's items multiply the up too.
static size_t count_outputs(const projection *j) { return j->ending == GATED ? 1 : j->n_parts; }

// Smaller blocks make more items, but each block decodes the weights again.
static size_t choose_block_rows(size_t n_rows, size_t n_sets, size_t n_threads) {
    enum { STEP = 16, DECODING = 8 }; // in rows. A step keeps the blocks aligned
    size_t best = WF_BLOCK_TOKENS, least_time = SIZE_MAX;
    for (size_t rows = WF_BLOCK_TOKENS; rows > 0 && n_rows > STEP && n_sets > 0; rows -= STEP) {
        const size_t n_blocks = wf_div_up(n_rows, rows), n_rounds = wf_div_up(n_sets * n_blocks, n_threads);
        const size_t time = (n_rounds - 1) * n_rows / n_blocks + wf_min(rows, n_rows) + n_rounds * DECODING;
        if (time + time / 16 >= least_time) continue;
        best = rows;
        least_time = time;
    }
    return best;
}

static void deal(projection *j) {
    const size_t n_parts = count_outputs(j);
    wf_deal sets = {0};
    for (size_t node = 0; node < wf_node_count(&j->pass->net->nodes); node++) {
        size_t n_sets = 0;
        for (const part *s = j->parts; s < j->parts + n_parts; s++) n_sets += share_of(j, s, node).n_sets;
        wf_deal_node(&sets, n_sets);
    }
    j->block_rows =
        choose_block_rows(j->in.n_rows, wf_deal_items(&sets), wf_pool_working_threads(j->pass->pool));
    j->n_blocks = wf_div_up(j->in.n_rows, j->block_rows);
    j->deal = wf_deal_times(&sets, j->n_blocks);
}

static void multiply_item(void *context, size_t item, size_t thread) {
    const projection *j = context;
    const size_t node = wf_deal_find(&j->deal, &item), block = item % j->n_blocks;
    const part *s = j->parts;
    size_t index = item / j->n_blocks;
    wf_share share = share_of(j, s, node);
    for (; index >= share.n_sets; share = share_of(j, ++s, node)) index -= share.n_sets;
    const wf_tile tile = {j->pass, &j->pass->scratch[thread], wf_spread_panels(share, index),
                          block_tokens(j, block)};
    const wf_operands first = operands_of(j, s, block);
    const bool activates = j->ending == ACTIVATED || j->ending == GATED;
    const float *values =
        activates ? wf_tile_activate(&tile, first,
                                     j->ending == GATED ? operands_of(j, s + 1, block) : (wf_operands){0},
                                     j->activation)
                  : wf_tile_multiply(&tile, first);
    wf_tile_store(&tile, s->matrix,
                  (wf_rows){.out = j->out + block * j->block_rows * j->out_width + s->first_column,
                            .out_stride = j->out_width,
                            .x = values,
                            .bias = activates ? NULL : s->matrix->bias,
                            .residual = j->ending == ADD});
}

static wf_patch part_patch(const void *context, size_t index, size_t rank) {
    const projection *j = context;
    const part *s = &j->parts[index];
    const wf_patch whole = {j->out + s->first_column, j->in.n_rows, j->out_width, s->matrix->n_rows};
    return wf_rank_patch(j->pass, whole, WF_PANEL_ROWS, rank);
}

static void project(wf_pass *p, const char *name, float *out, wf_input in, ending how, wf_activation f,
                    const wf_matrix *const *matrices, size_t n_parts) {
    projection j = {.pass = p,
                    .in = in,
                    .ending = how,
                    .activation = f,
                    .n_parts = n_parts,
                    .n_cols = matrices[0]->tensor->n_cols};
    j.out = out;
    const wf_product_kernel kernel =
        in.n_rows == 1 ? matrices[0]->kernel->gemv : wf_matrix_gemm(p->net, matrices[0], in.n_rows);
    wf_profile_entry op = {.op = name, .kernel = kernel.name};
    for (size_t i = 0; i < n_parts; i++) {
        const wf_matrix *m = matrices[i];
        size_t same = 0;
        while (matrices[same]->kernel->input != m->kernel->input) same++;
        const size_t set_panels = wf_set_panels(p, in.n_rows, m->n_panels);
        j.parts[i] = (part){m, p->inputs[same], same == i, j.out_width, set_panels};
        j.rounds |= wf_rounds_input(m);
        if (in.n_rows == 1)
            op.bytes += (double)(wf_own_rows(p, m) * m->tensor->row_bytes);
        else
            op.macs += (double)(wf_own_rows(p, m) * j.n_cols) * (double)in.n_rows;
        if (how != GATED || i == 0) j.out_width += m->n_rows;
    }
    if (p->observer.see) show_input(&j);
    deal(&j);
    prepare(&j);
    wf_pass_run_dealt(p, multiply_item, &j, &j.deal, &op);
    wf_gather(p, part_patch, &j, count_outputs(&j), out == p->logits);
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

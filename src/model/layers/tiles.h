// What dense projections and experts share: a few panels of a matrix times one block of prepared input, on
// one thread.
#pragma once

#include "model/layers/layers.h"
#include "model/layers/outliers.h"

// Tokens that one item prepares: several, so that two threads seldom write to one cache line.
static inline size_t wf_prepared_together(const wf_pass *p, size_t n_rows) {
    enum { USUAL = 8 };
    return n_rows > USUAL && n_rows < USUAL * wf_pool_working_threads(p->pool) ? USUAL / 2 : USUAL;
}

// Of one token's prepared input.
static inline size_t wf_token_bytes(const wf_matrix *m) {
    return wf_div_up(m->tensor->n_cols, WF_GROUP) * m->kernel->input->group_bytes;
}

// The rows that this rank multiplies, for the profile.
static inline size_t wf_own_rows(const wf_pass *p, const wf_matrix *m) {
    return m->n_rows / wf_rank_count(p->net->team);
}

// Shows the pass's observer a row of input: once for a tensor, or for each expert that it stacks.
void wf_show_input(const wf_pass *p, const wf_matrix *m, const float *x);

// Panels that are multiplied together.
typedef struct {
    size_t first, step, count;
} wf_panel_set;

// How many a set should have, in a job of `n_panels` for `n_rows` of input.
size_t wf_set_panels(const wf_pass *p, size_t n_rows, size_t n_panels);

// The panels of a matrix that a node holds, and that its threads are dealt, in sets.
typedef struct {
    size_t first, n_panels, n_sets;
} wf_share;

static inline wf_share wf_node_share(const wf_pass *p, size_t node, size_t n_panels, size_t set_panels) {
    const size_t first = wf_first_panel(p->net, node, n_panels);
    const size_t n = wf_first_panel(p->net, node + 1, n_panels) - first;
    return (wf_share){first, n, wf_div_up(n, set_panels)};
}

// Panels that lie far apart, so that each is a stream through memory which the next set continues.
static inline wf_panel_set wf_spread_panels(wf_share share, size_t set) {
    return (wf_panel_set){share.first + set, share.n_sets, wf_div_up(share.n_panels - set, share.n_sets)};
}

// A tile's values are [panel of the set][token][WF_PANEL_ROWS].
typedef struct {
    const wf_pass *pass;
    const wf_scratch *scratch;
    wf_panel_set set;
    size_t n_tokens;
} wf_tile;

typedef struct {
    const wf_matrix *matrix;
    const void *input;
    wf_outlier_list outliers;
} wf_operands;

static inline bool wf_rounds_input(const wf_matrix *m) { return m->kernel->add_outliers.run != NULL; }

// With the bias, into `values`, which has room for a whole set and is aligned to 64 bytes.
float *wf_tile_multiply_into(float *values, const wf_tile *t, wf_operands w);
// These return values in the scratch memory, which last until the next call.
float *wf_tile_multiply(const wf_tile *t, wf_operands w); // without the bias
// f(gate) * up, with their biases. With a GELU, up's matrix may be NULL, for f(gate).
float *wf_tile_activate(const wf_tile *t, wf_operands gate, wf_operands up, wf_activation f);

// Stores the values `rows.x`. `rows.out` and `rows.bias` are those of the first row of `m`.
void wf_tile_store(const wf_tile *t, const wf_matrix *m, wf_rows rows);

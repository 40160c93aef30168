#include "model/gather.h"

#include "base/clock.h"

#include <string.h>

enum { ITEM_BYTES = 256 << 10 };

typedef struct {
    const wf_pass *pass;
    wf_patch_fn patch;
    const void *context;
    size_t n_pieces, n_items;
    size_t starts[WF_MAX_RANKS + 1]; // in the pass's `gathered`
    bool has_arrived;
} gathering;

// An item takes the same fraction of the rows of every patch.
static void copy_patches(const gathering *j, size_t item, size_t rank) {
    uint8_t *sent = j->pass->gathered + j->starts[rank];
    for (size_t i = 0; i < j->n_pieces; i++) {
        const wf_patch p = j->patch(j->context, i, rank);
        const size_t row_bytes = p.n_columns * sizeof(float), end = p.n_rows * (item + 1) / j->n_items;
        for (size_t row = p.n_rows * item / j->n_items; row < end; row++)
            if (j->has_arrived)
                memcpy(p.first + row * p.stride, sent + row * row_bytes, row_bytes);
            else
                memcpy(sent + row * row_bytes, p.first + row * p.stride, row_bytes);
        sent += p.n_rows * row_bytes;
    }
}

static void copy_item(void *context, size_t item, size_t thread) {
    (void)thread;
    const gathering *j = context;
    const wf_team *team = j->pass->net->team;
    for (size_t rank = 0; rank < team->n_ranks; rank++)
        if ((rank != team->rank) == j->has_arrived) copy_patches(j, item, rank);
}

void wf_gather(wf_pass *p, wf_patch_fn patch, const void *context, size_t n_pieces, bool leader_only) {
    const wf_team *team = p->net->team;
    if (!team) return;
    const double start = p->profile ? wf_seconds() : 0;
    gathering j = {.pass = p, .patch = patch, .context = context, .n_pieces = n_pieces};
    size_t n_bytes = 0;
    for (size_t rank = 0; rank < team->n_ranks; j.starts[++rank] = n_bytes)
        for (size_t i = 0; i < n_pieces; i++) {
            const wf_patch part = patch(context, i, rank);
            n_bytes += part.n_rows * part.n_columns * sizeof(float);
        }
    if (n_bytes == 0) return;
    j.n_items = wf_min(wf_div_up(n_bytes, ITEM_BYTES), p->n_rows);
    if (!leader_only || !wf_leads(team)) wf_pool_run(p->pool, copy_item, &j, j.n_items);
    team->gather(team->user, p->gathered, j.starts, leader_only);
    j.has_arrived = true;
    if (!leader_only || wf_leads(team)) wf_pool_run(p->pool, copy_item, &j, j.n_items);
    if (!p->profile) return;
    wf_profile_add(p->profile, &(wf_profile_entry){.op = leader_only ? "gather_logits" : "gather",
                                                   .kernel = "ranks",
                                                   .bytes = (double)n_bytes,
                                                   .seconds = wf_seconds() - start});
}

wf_patch wf_rank_patch(const wf_pass *p, wf_patch whole, size_t unit, size_t rank) {
    const size_t n_units = wf_div_up(whole.n_columns, unit);
    const size_t first = wf_min(unit * wf_rank_start(p->net->team, rank, n_units), whole.n_columns);
    const size_t end = wf_min(unit * wf_rank_start(p->net->team, rank + 1, n_units), whole.n_columns);
    return (wf_patch){whole.first + first, whole.n_rows, whole.stride, end - first};
}

typedef struct {
    const wf_pass *pass;
    wf_patch whole;
    size_t unit;
} columns;

static wf_patch columns_patch(const void *context, size_t index, size_t rank) {
    (void)index;
    const columns *c = context;
    return wf_rank_patch(c->pass, c->whole, c->unit, rank);
}

void wf_gather_columns(wf_pass *p, wf_patch whole, size_t unit) {
    wf_gather(p, columns_patch, &(columns){p, whole, unit}, 1, false);
}

// A position that was given as an embedding counts as token 0.
static bool holds(const wf_team *team, size_t rank, const wf_matrix *table, weft_token token) {
    const size_t panel = token == WF_EMBEDDED ? 0 : (size_t)token / WF_PANEL_ROWS;
    return panel >= wf_rank_start(team, rank, table->n_panels) &&
           panel < wf_rank_start(team, rank + 1, table->n_panels);
}

bool wf_looks_up(const wf_pass *p, const wf_matrix *table, weft_token token) {
    return holds(p->net->team, wf_own_rank(p->net->team), table, token);
}

typedef struct {
    const wf_pass *pass;
    const wf_matrix *table;
    float *rows;
} looked_up;

static wf_patch looked_up_patch(const void *context, size_t row, size_t rank) {
    const looked_up *l = context;
    const size_t width = l->table->tensor->n_cols;
    const bool is_held = holds(l->pass->net->team, rank, l->table, l->pass->rows[row].token);
    return (wf_patch){l->rows + row * width, is_held, width, width};
}

void wf_gather_looked_up(wf_pass *p, const wf_matrix *table, float *rows) {
    looked_up l = {.pass = p, .table = table};
    l.rows = rows;
    wf_gather(p, looked_up_patch, &l, p->n_rows, false);
}

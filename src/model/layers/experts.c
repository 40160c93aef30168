// The experts' products, once the rows are routed. All experts share each job. For the gate and the up, an
// item is a few panels of one expert. For the down, it is the same few panels of every expert in turn, so
// that one thread makes each output's sum, and in the order of the experts. If that would leave threads
// idle, they share the experts too, and a second job makes the same sums.
#include "model/layers/experts.h"

#include "model/gather.h"
#include "model/layers/tiles.h"

#include <string.h>

typedef enum { GATE, UP, DOWN } step;

typedef struct {
    wf_pass *pass;
    const wf_experts *experts;
    const wf_routes *routes;
    wf_input in;
    float *out;
    bool residual;
    // Of the job at hand:
    size_t item_rows, set_panels, item_sets;
    wf_deal deal;
    wf_deal sets; // of one expert's down
} mixing;

// Without a gate, the up stands in its place, since that is what is activated.
static const wf_matrix *matrix_of(const mixing *j, const wf_expert_group *g, step s) {
    const wf_feed_forward *b = &j->experts->blocks[g->expert];
    if (s == DOWN) return b->down;
    if (b->gate) return s == GATE ? b->gate : b->up;
    return s == GATE ? b->up : NULL;
}

// Where a group's prepared input is. It has none of its own if its gate, or with only one row, the first
// group, has the same.
static uint8_t *find_input(const mixing *j, const wf_expert_group *g, step s, bool *is_own) {
    const wf_experts *e = j->experts;
    *is_own = true;
    if (s == DOWN) return (uint8_t *)j->pass->inputs[0] + g->first_slot * e->hidden_bytes;
    const wf_input_format *format = matrix_of(j, g, s)->kernel->input;
    const wf_expert_group *owner = g, *first = j->routes->groups;
    const step part = matrix_of(j, g, GATE)->kernel->input == format ? GATE : UP;
    if (j->in.n_rows == 1 && matrix_of(j, first, GATE)->kernel->input == format && part == GATE)
        owner = first;
    *is_own = owner == g && part == s;
    return (uint8_t *)j->pass->inputs[part] + owner->first_slot * e->input_bytes;
}

static wf_operands operands_of(const mixing *j, const wf_expert_group *g, step s) {
    const wf_matrix *m = matrix_of(j, g, s);
    bool is_own;
    wf_operands w = {.matrix = m, .input = m ? find_input(j, g, s, &is_own) : NULL};
    if (m && wf_rounds_input(m)) w.outliers = wf_outliers_of(j->pass, g->first_slot);
    return w;
}

// Inputs

static const float *input_row(const mixing *j, size_t row, size_t thread) {
    const wf_pass *p = j->pass;
    const size_t width = p->net->shape.width;
    return wf_norm_row(p->ops, p->scratch[thread].row, j->in.values + row * width, j->in.norm, width);
}

static float *hidden_row(const mixing *j, const wf_expert_group *g, size_t token) {
    return j->pass->hidden + (g->first_slot + token) * j->experts->n_hidden;
}

// A token's activations, for the matrices that round their input or for those that do not.
typedef struct {
    const float *x;
    bool rounded;
    const wf_input_format *format; // in which they are already prepared, in `alone`; may be NULL
    const void *alone;
} source;

static void prepare(const mixing *j, const wf_expert_group *g, size_t token, step s, const source *from) {
    const wf_matrix *m = matrix_of(j, g, s);
    if (!m || wf_rounds_input(m) != from->rounded) return;
    bool is_own;
    uint8_t *input = find_input(j, g, s, &is_own);
    if (!is_own) return;
    if (from->format && m->kernel->input == from->format)
        wf_copy_input(from->format, input, token, g->n_tokens, from->alone, m->tensor->n_cols);
    else
        m->kernel->input->prepare.run(input, token, g->n_tokens, from->x, m->tensor->n_cols);
}

static void prepare_choices(const mixing *j, size_t row, const source *from) {
    const size_t n_choices = j->experts->n_choices;
    for (const wf_choice *c = j->routes->choices + row * n_choices, *end = c + n_choices; c < end; c++) {
        prepare(j, &j->routes->groups[c->group], c->token, GATE, from);
        prepare(j, &j->routes->groups[c->group], c->token, UP, from);
    }
}

// A row is rounded once and copied to its experts, if their format allows. A single row needs no copies.
static void prepare_rows(void *context, size_t item, size_t thread) {
    const mixing *j = context;
    const size_t first = item * j->item_rows, width = j->pass->net->shape.width;
    const wf_input_format *format = matrix_of(j, j->routes->groups, GATE)->kernel->input;
    if (j->in.n_rows == 1 || !format->record_columns) format = NULL;
    float *alone = j->pass->scratch[thread].row + width;
    for (size_t row = first; row < wf_min(first + j->item_rows, j->in.n_rows); row++) {
        const float *x = input_row(j, row, thread);
        prepare_choices(j, row, &(source){.x = x});
        x = wf_split_row(j->pass, row, x, width, thread);
        if (format) format->prepare.run(alone, 0, 1, x, width);
        prepare_choices(j, row, &(source){x, true, format, alone});
    }
}

// The groups of a few rows are too little work to share out.
static size_t groups_in_item(const mixing *j) { return j->in.n_rows <= 2 ? j->routes->n_groups : 1; }

static void sort_rows(void *context, size_t item, size_t thread) {
    const mixing *j = context;
    for (const wf_expert_group *g = j->routes->groups + item, *end = g + groups_in_item(j); g < end; g++)
        wf_sort_outliers(j->pass,
                         (wf_token_block){g->first_slot, g->n_tokens, j->pass->net->shape.width,
                                          j->routes->rows + g->first_slot},
                         thread);
}

static void prepare_hidden(void *context, size_t item, size_t thread) {
    const mixing *j = context;
    for (const wf_expert_group *g = j->routes->groups + item, *end = g + groups_in_item(j); g < end; g++) {
        const wf_matrix *down = matrix_of(j, g, DOWN);
        const size_t n_cols = down->tensor->n_cols;
        const bool rounds = wf_rounds_input(down);
        for (size_t t = 0; t < g->n_tokens; t++) {
            const float *x = hidden_row(j, g, t);
            if (rounds) x = wf_split_row(j->pass, g->first_slot + t, x, n_cols, thread);
            prepare(j, g, t, DOWN, &(source){.x = x, .rounded = rounds});
        }
        if (rounds)
            wf_sort_outliers(j->pass, (wf_token_block){g->first_slot, g->n_tokens, n_cols, NULL}, thread);
    }
}

static void show_inputs(const mixing *j) {
    const wf_routes *r = j->routes;
    for (const wf_expert_group *g = r->groups; g < r->groups + r->n_groups; g++)
        for (size_t t = 0; t < g->n_tokens; t++) {
            const wf_feed_forward *b = &j->experts->blocks[g->expert];
            const float *x = input_row(j, r->rows[g->first_slot + t], 0);
            if (b->gate) wf_show_input(j->pass, b->gate, x);
            wf_show_input(j->pass, b->up, x);
            wf_show_input(j->pass, b->down, hidden_row(j, g, t));
        }
}

// Products

// The shared expert, which is the last, may have another size than the rest.
static size_t most_hidden_sets(const mixing *j, size_t node) {
    const wf_feed_forward *first = j->experts->blocks, *last = first + j->experts->n_experts - 1;
    return wf_max(wf_node_share(j->pass, node, first->up->n_panels, j->set_panels).n_sets,
                  wf_node_share(j->pass, node, last->up->n_panels, j->set_panels).n_sets);
}

static void activate_item(void *context, size_t item, size_t thread) {
    const mixing *j = context;
    const size_t node = wf_deal_find(&j->deal, &item);
    const size_t n_sets = (j->deal.starts[node + 1] - j->deal.starts[node]) / j->routes->n_groups;
    const size_t set = item % n_sets;
    const wf_expert_group *g = &j->routes->groups[item / n_sets];
    const wf_operands gate = operands_of(j, g, GATE);
    const wf_share share = wf_node_share(j->pass, node, gate.matrix->n_panels, j->set_panels);
    if (set >= share.n_sets) return;
    const wf_tile tile = {j->pass, &j->pass->scratch[thread], wf_spread_panels(share, set), g->n_tokens};
    const float *values =
        wf_tile_activate(&tile, gate, operands_of(j, g, UP), j->experts->options.activation);
    wf_tile_store(&tile, gate.matrix,
                  (wf_rows){.out = hidden_row(j, g, 0), .out_stride = j->experts->n_hidden, .x = values});
}

static void sum_item(void *context, size_t item, size_t thread) {
    const mixing *j = context;
    const wf_pass *p = j->pass;
    const wf_routes *r = j->routes;
    const wf_scratch *scratch = &p->scratch[thread];
    const wf_matrix *any = j->experts->blocks[0].down;
    const wf_share share = wf_node_share(p, wf_deal_find(&j->deal, &item), any->n_panels, j->set_panels);
    const size_t first = item * j->item_sets, n_sets = wf_min(j->item_sets, share.n_sets - first);
    const size_t panel_floats = j->in.n_rows * WF_PANEL_ROWS, set_floats = j->set_panels * panel_floats;
    memset(scratch->mixed, 0, n_sets * set_floats * sizeof(float));
    for (const wf_expert_group *g = r->groups; g < r->groups + r->n_groups; g++)
        for (size_t s = 0; s < n_sets; s++) {
            const wf_tile tile = {p, scratch, wf_spread_panels(share, first + s), g->n_tokens};
            const float *values = wf_tile_multiply_into(scratch->tiles[0], &tile, operands_of(j, g, DOWN));
            for (size_t i = 0; i < tile.set.count; i++)
                p->ops->add_weighted.run(scratch->mixed + s * set_floats + i * panel_floats,
                                         values + i * g->n_tokens * WF_PANEL_ROWS, r->rows + g->first_slot,
                                         r->weights + g->first_slot, g->n_tokens);
        }
    for (size_t s = 0; s < n_sets; s++)
        wf_tile_store(&(wf_tile){p, scratch, wf_spread_panels(share, first + s), j->in.n_rows}, any,
                      (wf_rows){.out = j->out,
                                .out_stride = any->n_rows,
                                .x = scratch->mixed + s * set_floats,
                                .residual = j->residual});
}

// Sets count through all nodes.
static wf_panel_set down_panels(const mixing *j, size_t set) {
    const size_t node = wf_deal_find(&j->sets, &set), n_panels = j->experts->blocks[0].down->n_panels;
    const wf_share share = wf_node_share(j->pass, node, n_panels, j->set_panels);
    return set < share.n_sets ? wf_spread_panels(share, set) : (wf_panel_set){0};
}

// Where a group's tile for a set waits to be weighed.
static float *kept_tile(const mixing *j, size_t set, size_t first_slot) {
    const size_t n_slots = j->in.n_rows * j->experts->n_choices;
    return j->pass->expert_outputs + (set * n_slots + first_slot) * j->set_panels * WF_PANEL_ROWS;
}

// A thread goes through one expert's sets, which share their input and continue each other's streams.
static void keep_item(void *context, size_t item, size_t thread) {
    const mixing *j = context;
    const size_t node = wf_deal_find(&j->deal, &item), first = j->sets.starts[node];
    const size_t n_sets = j->sets.starts[node + 1] - first, set = first + item % n_sets;
    const wf_expert_group *g = &j->routes->groups[item / n_sets];
    const wf_tile tile = {j->pass, &j->pass->scratch[thread], down_panels(j, set), g->n_tokens};
    wf_tile_multiply_into(kept_tile(j, set, g->first_slot), &tile, operands_of(j, g, DOWN));
}

// Sums some rows of one set.
static void weigh(const mixing *j, const wf_scratch *scratch, size_t set, wf_row_run band) {
    const wf_routes *r = j->routes;
    const wf_panel_set panels = down_panels(j, set);
    const size_t n_rows = band.end - band.first, panel_floats = j->in.n_rows * WF_PANEL_ROWS;
    float *sums = scratch->mixed + band.first * WF_PANEL_ROWS;
    for (size_t i = 0; i < panels.count; i++)
        memset(sums + i * panel_floats, 0, n_rows * WF_PANEL_ROWS * sizeof(float));
    for (const wf_expert_group *g = r->groups; g < r->groups + r->n_groups; g++) {
        const uint32_t *rows = r->rows + g->first_slot;
        size_t first = 0, end = 0;
        for (size_t t = 0; t < g->n_tokens; t++) first += rows[t] < band.first, end += rows[t] < band.end;
        for (size_t i = 0; first < end && i < panels.count; i++)
            j->pass->ops->add_weighted.run(scratch->mixed + i * panel_floats,
                                           kept_tile(j, set, g->first_slot) +
                                               (i * g->n_tokens + first) * WF_PANEL_ROWS,
                                           rows + first, r->weights + g->first_slot + first, end - first);
    }
    const wf_matrix *any = j->experts->blocks[0].down;
    for (size_t i = 0; i < panels.count; i++)
        wf_tile_store(&(wf_tile){j->pass, scratch, {panels.first + i * panels.step, 1, 1}, n_rows}, any,
                      (wf_rows){.out = j->out + band.first * any->n_rows,
                                .out_stride = any->n_rows,
                                .x = sums + i * panel_floats,
                                .residual = j->residual});
}

static void weigh_item(void *context, size_t item, size_t thread) {
    const mixing *j = context;
    const size_t n_bands = wf_div_up(j->in.n_rows, j->item_rows), first = item % n_bands * j->item_rows;
    for (size_t set = item / n_bands * j->item_sets, end = set + j->item_sets; set < end; set++)
        weigh(j, &j->pass->scratch[thread], set,
              (wf_row_run){first, wf_min(first + j->item_rows, j->in.n_rows)});
}

// Jobs

static void run_preparation(mixing *j, wf_job_fn fn, size_t n_items, step s) {
    const wf_matrix *m = matrix_of(j, j->routes->groups, s);
    const size_t n_slots = j->in.n_rows * j->experts->n_choices;
    wf_profile_entry op = {.op = "experts_input",
                           .kernel = m->kernel->input->prepare.name,
                           .bytes =
                               (double)(n_slots * (m->tensor->n_cols * sizeof(float) + wf_token_bytes(m)))};
    wf_pass_run(j->pass, fn, j, n_items, &op);
}

static void run_products(mixing *j, wf_job_fn fn, const char *name, step first, step last) {
    const wf_routes *r = j->routes;
    const wf_matrix *leader = matrix_of(j, r->groups, first);
    const bool is_gemv = r->n_groups == j->in.n_rows * j->experts->n_choices;
    const size_t mean_tokens = wf_div_up(j->in.n_rows * j->experts->n_choices, r->n_groups);
    const wf_product_kernel kernel =
        is_gemv ? leader->kernel->gemv : wf_matrix_gemm(j->pass->net, leader, mean_tokens);
    wf_profile_entry op = {.op = name, .kernel = kernel.name};
    for (const wf_expert_group *g = r->groups; j->pass->profile && g < r->groups + r->n_groups; g++)
        for (step s = first; s <= last && matrix_of(j, g, s); s++) {
            const wf_matrix *m = matrix_of(j, g, s);
            if (is_gemv)
                op.bytes += (double)(wf_own_rows(j->pass, m) * m->tensor->row_bytes);
            else
                op.macs += (double)(wf_own_rows(j->pass, m) * m->tensor->n_cols * g->n_tokens);
        }
    wf_pass_run_dealt(j->pass, fn, j, &j->deal, &op);
}

static wf_patch hidden_patch(const void *context, size_t group, size_t rank) {
    const mixing *j = context;
    const wf_expert_group *g = &j->routes->groups[group];
    const wf_patch whole = {hidden_row(j, g, 0), g->n_tokens, j->experts->n_hidden,
                            matrix_of(j, g, GATE)->n_rows};
    return wf_rank_patch(j->pass, whole, WF_PANEL_ROWS, rank);
}

static void activate(mixing *j) {
    const size_t n_panels = wf_div_up(j->experts->n_hidden, WF_PANEL_ROWS), n_groups = j->routes->n_groups;
    j->item_rows = wf_prepared_together(j->pass, j->in.n_rows);
    run_preparation(j, prepare_rows, wf_div_up(j->in.n_rows, j->item_rows), GATE);
    wf_pass_run(j->pass, sort_rows, j, n_groups / groups_in_item(j),
                &(wf_profile_entry){.op = "sort_outliers", .kernel = ""});
    j->set_panels = wf_set_panels(j->pass, j->in.n_rows, n_groups * n_panels);
    j->deal = (wf_deal){0};
    for (size_t node = 0; node < wf_node_count(&j->pass->net->nodes); node++)
        wf_deal_node(&j->deal, n_groups * most_hidden_sets(j, node));
    run_products(j, activate_item, "experts_gate_up", GATE, UP);
    wf_gather(j->pass, hidden_patch, j, n_groups, false);
}

// An item reads all groups' inputs, so it takes several sets, while that leaves enough items to even out.
static void sum_at_once(mixing *j) {
    enum { ITEMS_PER_THREAD = 8 };
    const size_t n_items = ITEMS_PER_THREAD * wf_pool_working_threads(j->pass->pool);
    j->item_sets =
        wf_min(wf_div_up(wf_max(wf_deal_items(&j->sets), 1), n_items), WF_MIXED_PANELS / j->set_panels);
    j->deal = (wf_deal){0};
    for (size_t node = 0; node < j->sets.n_nodes; node++)
        wf_deal_node(&j->deal, wf_div_up(j->sets.starts[node + 1] - j->sets.starts[node], j->item_sets));
    run_products(j, sum_item, "experts_down", DOWN, DOWN);
}

static void sum_afterwards(mixing *j) {
    const size_t n_sets = wf_deal_items(&j->sets), n_rows = j->in.n_rows;
    j->deal = wf_deal_times(&j->sets, j->routes->n_groups);
    run_products(j, keep_item, "experts_down", DOWN, DOWN);
    j->item_sets = n_rows == 1 ? n_sets : 1; // one row is too little work to share out
    j->item_rows = wf_div_up(n_rows, wf_div_up(wf_pool_working_threads(j->pass->pool), n_sets));
    const size_t n_floats = n_rows * j->experts->n_choices * wf_own_rows(j->pass, j->experts->blocks[0].down);
    wf_pass_run(j->pass, weigh_item, j, n_sets / j->item_sets * wf_div_up(n_rows, j->item_rows),
                &(wf_profile_entry){.op = "experts_sum",
                                    .kernel = j->pass->ops->add_weighted.name,
                                    .bytes = (double)(n_floats * sizeof(float))});
}

// Whether whole sets would leave the threads idle for over a fifth of the time, and the tiles can be kept.
static bool shares_experts(const mixing *j) {
    const size_t n_sets = wf_deal_items(&j->sets), n_slots = j->in.n_rows * j->experts->n_choices;
    return 5 * n_sets < 4 * wf_round_up(n_sets, wf_pool_working_threads(j->pass->pool)) &&
           n_sets * j->set_panels * WF_PANEL_ROWS <= j->pass->n_expert_floats / n_slots;
}

static void sum(mixing *j) {
    const size_t n_panels = j->experts->blocks[0].down->n_panels;
    run_preparation(j, prepare_hidden, j->routes->n_groups / groups_in_item(j), DOWN);
    j->set_panels = wf_set_panels(j->pass, j->in.n_rows, n_panels);
    for (size_t node = 0; node < wf_node_count(&j->pass->net->nodes); node++)
        wf_deal_node(&j->sets, wf_node_share(j->pass, node, n_panels, j->set_panels).n_sets);
    if (shares_experts(j))
        sum_afterwards(j);
    else
        sum_at_once(j);
    const size_t width = j->experts->blocks[0].down->n_rows;
    wf_gather_columns(j->pass, (wf_patch){j->out, j->in.n_rows, width, width}, WF_PANEL_ROWS);
}

void wf_mix_experts(wf_pass *p, float *out, wf_input in, const wf_experts *e, bool residual) {
    if (in.n_rows == 0) return;
    mixing j = {.pass = p, .experts = e, .routes = &p->routes, .in = in, .residual = residual};
    j.out = out;
    wf_route(p, in, e);
    activate(&j);
    if (p->observer.see) show_inputs(&j);
    sum(&j);
}

#include "model/pass.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/size.h"
#include "kernel/quant_cache.h"
#include "model/draft_head.h"
#include "model/logits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LOGIT_ROWS = 64 };

// Hands out pieces of the pass's memory. With none yet, it only adds up their sizes.
typedef struct {
    uint8_t *memory;
    size_t used; // SIZE_MAX after an overflow
} carver;

static void *carve(carver *c, size_t count, size_t size) {
    void *piece = c->memory ? c->memory + c->used : NULL;
    size_t n_bytes;
    if (!wf_checked_mul(&n_bytes, count, size) || n_bytes > SIZE_MAX / 2 ||
        !wf_checked_add(&c->used, c->used, wf_round_up(n_bytes, 128)))
        c->used = SIZE_MAX;
    return piece;
}

static float *carve_rows(carver *c, size_t n_rows, size_t width) {
    return carve(c, n_rows, width * sizeof(float));
}

static wf_attention_state carve_state(carver *c, size_t value_stride) {
    wf_attention_state s;
    s.max = carve_rows(c, WF_CHUNK_QUERIES + WF_PARTIALS, 1);
    s.sum = carve_rows(c, WF_CHUNK_QUERIES + WF_PARTIALS, 1);
    s.values = carve_rows(c, WF_CHUNK_QUERIES, value_stride);
    return s;
}

static wf_routes carve_routes(carver *c, size_t n_rows, const wf_needs *needs) {
    wf_routes r = {0};
    r.scores = carve_rows(c, n_rows, needs->n_experts);
    r.choices = carve(c, n_rows, needs->n_choices * sizeof *r.choices);
    r.groups = carve(c, n_rows, needs->n_choices * sizeof *r.groups);
    r.rows = carve(c, n_rows, needs->n_choices * sizeof *r.rows);
    r.weights = carve_rows(c, n_rows, needs->n_choices);
    r.tallies = carve(c, needs->n_experts, sizeof *r.tallies);
    return r;
}

// Enough for a draft at the end of the context. Memory that no pass uses is never touched.
static size_t count_chunk_floats(const wf_pass *p) {
    enum { DRAFT_ROWS = 16, MOST_FLOATS = 32 << 20 };
    const wf_needs *needs = &p->net->needs;
    const size_t each = DRAFT_ROWS * needs->n_heads * (wf_value_stride(needs->value_size) + WF_PARTIALS);
    size_t n;
    if (wf_pool_threads(p->pool) == 1) return 0;
    return wf_checked_mul(&n, p->cache->n_tokens / WF_CHUNK + 1, each) ? wf_min(n, MOST_FLOATS) : MOST_FLOATS;
}

// None unless the down projection's panels may be too few to share out evenly.
static size_t count_expert_floats(const wf_pass *p) {
    enum { MOST_FLOATS = 32 << 20, EVEN_SETS_PER_THREAD = 4, SET_ROWS = WF_GEMM_PANELS * WF_PANEL_ROWS };
    const wf_network *net = p->net;
    const size_t n_threads = wf_pool_threads(p->pool), n_sets = wf_div_up(net->shape.width, SET_ROWS);
    if (n_threads == 1 || n_sets >= EVEN_SETS_PER_THREAD * n_threads * wf_rank_count(net->team)) return 0;
    const size_t each = net->needs.n_choices * (n_sets + wf_node_count(&net->nodes)) * SET_ROWS;
    size_t n;
    return wf_checked_mul(&n, p->max_rows, each) ? wf_min(n, MOST_FLOATS) : MOST_FLOATS;
}

static size_t most_gathered(const wf_pass *p) {
    const wf_needs *n = &p->net->needs;
    const size_t widths[] = {p->net->shape.width, n->qkv,          n->attended, n->hidden,
                             n->branch,           n->layer_inputs, n->n_experts};
    size_t most = p->max_logit_rows * p->net->shape.n_vocab;
    for (size_t i = 0; i < WF_COUNT(widths); i++) most = wf_max(most, p->max_rows * widths[i]);
    return most;
}

static size_t lay_out(wf_pass *p) {
    const wf_shape *s = &p->net->shape;
    const wf_needs *needs = &p->net->needs;
    const size_t n = p->max_rows, value_stride = wf_value_stride(needs->value_size);
    size_t longest_row = 0, largest_panel = 0;
    for (const wf_network *net = p->net; net; net = net->drafting.target) // a head borrows some
        for (const wf_matrix *m = net->matrices; m; m = m->next) {
            longest_row = wf_max(longest_row, m->tensor->n_cols);
            if (m->multiplied && !m->slices) largest_panel = wf_max(largest_panel, m->panel_bytes);
        }
    carver c = {.memory = p->memory};
    p->rows = carve(&c, n, sizeof *p->rows);
    p->sequences = carve(&c, n, sizeof *p->sequences);
    p->runs = carve(&c, n, wf_div_up(needs->n_heads, WF_CHUNK_QUERIES) * sizeof *p->runs);
    p->routes = carve_routes(&c, n, needs);
    for (size_t t = 0; t < wf_pool_threads(p->pool); t++) {
        wf_scratch unkept, *scratch = p->scratch ? &p->scratch[t] : &unkept;
        for (int i = 0; i < 2; i++)
            scratch->tiles[i] = carve_rows(&c, WF_BLOCK_TOKENS, (size_t)WF_GEMM_PANELS * WF_PANEL_ROWS);
        scratch->row = carve_rows(&c, 2, longest_row);
        scratch->tallies = carve(&c, longest_row + 1, sizeof *scratch->tallies);
        scratch->panels = carve(&c, WF_GEMV_PANELS + 1, largest_panel);
        scratch->queries = carve_rows(&c, WF_CHUNK_QUERIES, wf_max(needs->key_size, value_stride));
        scratch->quant_queries =
            carve(&c, WF_CHUNK_QUERIES, wf_key_groups(needs->key_size) * sizeof(wf_query_group));
        scratch->total = carve_state(&c, value_stride);
        scratch->chunk = carve_state(&c, value_stride);
        scratch->mixed = carve_rows(&c, needs->n_experts ? n : 0, (size_t)WF_MIXED_PANELS * WF_PANEL_ROWS);
        scratch->delta = carve_rows(&c, 1, needs->delta_scratch);
    }
    p->x = carve_rows(&c, n, s->width);
    p->qkv = carve_rows(&c, n, needs->qkv);
    p->attended = carve_rows(&c, n, needs->attended);
    p->hidden = carve_rows(&c, n, needs->hidden);
    p->branch = carve_rows(&c, n, needs->branch);
    p->layer_inputs = carve_rows(&c, n, needs->layer_inputs);
    p->rope_tables = carve_rows(&c, n, needs->rope_tables);
    p->taps = carve_rows(&c, n, needs->taps);
    p->states = carve_rows(&c, n, needs->states);
    p->joined = carve_rows(&c, n, needs->joined);
    p->logits = carve_rows(&c, p->max_logit_rows, s->n_vocab);
    const size_t input_bytes =
        wf_max(wf_div_up(longest_row, WF_GROUP) * WF_MAX_GROUP_BYTES, needs->input_bytes);
    for (int i = 0; i < WF_MAX_PARTS; i++) p->inputs[i] = carve(&c, n, input_bytes);
    const size_t n_slots = n * wf_max(needs->n_choices, 1);
    p->outliers.stride = wf_most_outliers(longest_row);
    p->outliers.found = carve(&c, n_slots, p->outliers.stride * sizeof(wf_outlier));
    p->outliers.sorted = carve(&c, n_slots, p->outliers.stride * sizeof(wf_outlier));
    p->outliers.n_found = carve(&c, n_slots, sizeof(uint32_t));
    p->outliers.n_sorted = carve(&c, n_slots, sizeof(uint32_t));
    p->n_chunk_floats = count_chunk_floats(p);
    p->chunk_states = carve_rows(&c, 1, p->n_chunk_floats + WF_PARTIALS);
    p->n_expert_floats = count_expert_floats(p);
    p->expert_outputs = carve_rows(&c, 1, p->n_expert_floats);
    p->gathered = carve(&c, p->net->team ? most_gathered(p) : 0, sizeof(float));
    return c.used;
}

static wf_pass bare_pass(const wf_network *net, wf_pool *pool, const wf_cache *cache, size_t max_rows) {
    return (wf_pass){.net = net,
                     .ops = net->kernels.ops,
                     .pool = pool,
                     .cache = cache,
                     .output = net->output,
                     .max_rows = max_rows,
                     .max_logit_rows = wf_min(max_rows, MAX_LOGIT_ROWS)};
}

size_t wf_pass_bytes(const wf_network *net, wf_pool *pool, const wf_cache *cache, size_t max_rows) {
    wf_pass p = bare_pass(net, pool, cache, max_rows);
    return lay_out(&p);
}

weft_status wf_pass_init(wf_pass *p, const wf_network *net, wf_pool *pool, const wf_cache *cache,
                         size_t max_rows, weft_error *err) {
    *p = bare_pass(net, pool, cache, max_rows);
    p->scratch = calloc(wf_pool_threads(pool), sizeof *p->scratch);
    if (!p->scratch) return wf_fail_memory(err, "making an engine");
    p->memory_bytes = lay_out(p);
    p->memory = wf_pages_new(p->memory_bytes);
    if (!p->memory)
        return wf_fail(err, WEFT_NO_MEMORY, "no memory for a batch of %zu tokens; choose a smaller one",
                       max_rows);
    lay_out(p);
    return WEFT_OK;
}

void wf_pass_free(wf_pass *p) {
    wf_pages_free(p->memory, p->memory_bytes);
    free(p->scratch);
}

static void find_sequences(wf_pass *p) {
    p->n_sequences = 0;
    for (size_t first = 0, end = 0; first < p->n_rows; first = end) {
        while (end < p->n_rows && p->rows[end].spans == p->rows[first].spans) end++;
        p->sequences[p->n_sequences++] = (wf_row_run){first, end};
    }
}

// Keeps those that want logits, and with `keeps_tapped` those that have taps.
static void drop_rows(wf_pass *p, bool keeps_tapped, float *live, size_t live_width) {
    const size_t width = p->net->shape.width;
    size_t n = 0;
    for (size_t r = 0; r < p->n_rows; r++) {
        if (!p->rows[r].wants_logits && !(keeps_tapped && p->rows[r].taps)) continue;
        if (n < r) {
            p->rows[n] = p->rows[r];
            memcpy(p->x + n * width, p->x + r * width, width * sizeof(float));
            if (live) memcpy(live + n * live_width, live + r * live_width, live_width * sizeof(float));
        }
        n++;
    }
    p->n_rows = n;
    find_sequences(p);
}

void wf_pass_begin(wf_pass *p) {
    for (size_t r = 0; r < p->n_rows; r++) p->rows[r].index = r;
    find_sequences(p);
}

void wf_pass_forward(wf_pass *p) {
    wf_pass_begin(p);
    p->net->architecture->forward(p, p->net);
    wf_tap(p, p->net->shape.n_layers);
    wf_tap(p, WF_TAP_OUTPUT);
    if (!p->net->is_encoder) drop_rows(p, false, NULL, 0);
}

void wf_pass_stored(wf_pass *p, size_t layer, float *live, size_t live_width) {
    if (layer == p->net->needs.last_storing_layer)
        drop_rows(p, p->tapped_by && p->tapped_by->taps_late, live, live_width);
}

size_t wf_pass_logits(wf_pass *p, size_t first_row) {
    const size_t n_rows = wf_min(p->max_logit_rows, p->n_rows - first_row);
    const wf_network *net = p->net;
    const wf_input in = {p->x + first_row * net->shape.width, n_rows, &net->output_norm};
    wf_project(p, "output", p->logits, in, p->output);
    if (net->logit_cap != 0) wf_cap_logits(p, n_rows, net->logit_cap);
    return n_rows;
}

void wf_pass_run_dealt(wf_pass *p, wf_job_fn fn, void *context, const wf_deal *deal, wf_profile_entry *op) {
    if (wf_deal_items(deal) == 0) return;
    if (p->recorder.run) {
        p->recorder.run(p->recorder.user, op->op, fn, context, wf_deal_items(deal));
        return;
    }
    wf_work_begin(p->tenant, INFINITY);
    const double start = p->profile ? wf_seconds() : 0;
    wf_pool_run_dealt(p->pool, fn, context, deal);
    wf_work_end(p->tenant);
    if (!p->profile) return;
    op->seconds = wf_seconds() - start;
    wf_profile_add(p->profile, op);
}

void wf_pass_run(wf_pass *p, wf_job_fn fn, void *context, size_t n_items, wf_profile_entry *op) {
    wf_pass_run_dealt(p, fn, context, &(wf_deal){1, {0, n_items}}, op);
}

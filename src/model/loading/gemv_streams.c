// Times gemv on the packed weights, to find how many streams through memory each thread should read.
#include "base/memory.h"
#include "base/size.h"
#include "model/network.h"

#include <stdlib.h>

enum {
    LEAST_BYTES = 48 << 20, // of weights; fewer load too fast to spare the time, and often fit a cache
    ITEM_BYTES =
        1536 << 10, // that a thread reads in one run; in shorter ones, starting the streams counts too much
    STREAM_ROUNDS = 9,
};

// The default is first.
static const size_t STREAMS[] = {WF_DEFAULT_GEMV_PANELS, 1, 2, 8};

// Runs read on through a node's panels, oldest first, so that they find in the caches no more than generation
// would.
typedef struct {
    const uint8_t **panels;
    size_t n_panels, next;
} panel_ring;

typedef struct {
    wf_pool *pool;
    const wf_matrix *typical; // all the panels have its type and width
    const void *input;
    size_t item_panels, n_streams;
    wf_deal deal;
    panel_ring rings[WF_MAX_NODES];
} reading;

static bool reads_residual(const wf_network *net, const wf_matrix *m) {
    return m->slices && m->tensor->n_cols == net->shape.width;
}

// The first of those in the commonest type. NULL if the model is small.
static const wf_matrix *typical_matrix(const wf_network *net) {
    size_t n_packed = 0, n_bytes[WF_TYPE_LIMIT] = {0};
    for (size_t node = 0; node < WF_MAX_NODES; node++) n_packed += net->packed[node].n_bytes;
    if (n_packed < LEAST_BYTES) return NULL;
    for (const wf_matrix *m = net->matrices; m; m = m->next)
        if (reads_residual(net, m)) n_bytes[m->tensor->type] += m->n_panels * m->panel_bytes;
    const wf_type type = wf_commonest_type(n_bytes);
    const wf_matrix *m = net->matrices;
    while (m && !(reads_residual(net, m) && m->tensor->type == type)) m = m->next;
    return m;
}

static size_t node_items(const reading *r, size_t node) {
    return r->deal.starts[node + 1] - r->deal.starts[node];
}

// In the order of their addresses. Returns whether there are enough for every thread to have its own.
static bool list_panels(reading *r, const wf_network *net, size_t node, size_t most) {
    panel_ring *ring = &r->rings[node];
    for (const wf_matrix *first = r->typical; first && ring->n_panels < most; first = first->next) {
        if (first->first_row > 0 || !reads_residual(net, first) || first->kernel != r->typical->kernel)
            continue;
        for (const wf_matrix *m = first; m < first + first->n_siblings; m++)
            for (size_t i = m->slices[node].first; i < m->slices[node].end && ring->n_panels < most; i++)
                ring->panels[ring->n_panels++] = wf_matrix_panel(m, i);
    }
    return ring->n_panels >= node_items(r, node) * r->item_panels;
}

// As in a projection, a call's panels lie far apart, and the next call continues each.
static void read_item(void *context, size_t item, size_t thread) {
    (void)thread;
    const reading *r = context;
    const panel_ring *ring = &r->rings[wf_deal_find(&r->deal, &item)];
    const size_t first = ring->next + item * r->item_panels, n_calls = r->item_panels / r->n_streams;
    _Alignas(64) float out[WF_GEMV_PANELS * WF_PANEL_ROWS];
    wf_product p = {.out = out,
                    .input = r->input,
                    .n_panels = r->n_streams,
                    .n_tokens = 1,
                    .n_cols = r->typical->tensor->n_cols};
    for (size_t call = 0; call < n_calls; call++) {
        for (size_t i = 0; i < r->n_streams; i++)
            p.panels[i] = ring->panels[(first + call + i * n_calls) % ring->n_panels];
        r->typical->kernel->gemv.run(&p);
    }
}

static void read_weights(void *context, size_t candidate) {
    reading *r = context;
    r->n_streams = STREAMS[candidate];
    wf_pool_run_dealt(r->pool, read_item, r, &r->deal);
    for (size_t node = 0; node < r->deal.n_nodes; node++)
        r->rings[node].next += node_items(r, node) * r->item_panels;
}

// `panels` has `item_places` places for each item, and `memory` a row of floats and then one of input.
static void race_streams(wf_network *net, reading *r, const uint8_t **panels, size_t item_places,
                         float *memory, const wf_timer *timer) {
    for (size_t node = 0; node < r->deal.n_nodes; node++) {
        r->rings[node].panels = panels + r->deal.starts[node] * item_places;
        if (!list_panels(r, net, node, node_items(r, node) * item_places)) return;
    }
    const size_t n_cols = net->shape.width;
    void *input = memory + wf_round_up(n_cols, WF_GROUP);
    for (size_t i = 0; i < n_cols; i++) memory[i] = i % WF_GROUP ? 0.25f : 1;
    r->typical->kernel->input->prepare.run(input, 0, 1, memory, n_cols);
    r->input = input;
    const wf_race race = {read_weights, r, WF_COUNT(STREAMS), STREAM_ROUNDS, 0.96, false};
    net->kernels.gemv_panels = STREAMS[wf_race_winner(&race, timer)];
    if (net->draft_head) net->draft_head->kernels.gemv_panels = net->kernels.gemv_panels;
}

weft_status wf_network_choose_streams(wf_network *net, wf_pool *pool, const wf_timer *timer,
                                      weft_error *err) {
    reading r = {.pool = pool, .typical = typical_matrix(net)};
    if (!r.typical) return WEFT_OK;
    const size_t n_threads = wf_pool_working_threads(pool);
    for (size_t node = 0; node < wf_node_count(&net->nodes); node++)
        wf_deal_node(&r.deal, wf_node_start(&net->nodes, node + 1, n_threads) -
                                  wf_node_start(&net->nodes, node, n_threads));
    r.item_panels = wf_round_up(wf_div_up(ITEM_BYTES, r.typical->panel_bytes), WF_GEMV_PANELS);
    const size_t item_places = r.item_panels * WF_COUNT(STREAMS) * STREAM_ROUNDS;
    const size_t n_bytes = 2 * wf_div_up(net->shape.width, WF_GROUP) * WF_MAX_GROUP_BYTES;
    const uint8_t **panels = calloc(n_threads * item_places, sizeof *panels);
    float *memory = wf_pages_new(n_bytes);
    const weft_status status = panels && memory ? WEFT_OK : wf_fail_memory(err, "timing the kernels");
    if (panels && memory) race_streams(net, &r, panels, item_places, memory, timer);
    wf_pages_free(memory, n_bytes);
    free(panels);
    return status;
}

// Packs the weights. Each node has one block of memory, with its slice of every matrix in turn. An item is a
// stretch of that block, whatever tensors lie there, so that threads seldom fault in the same huge page.
#include "base/memory.h"
#include "base/size.h"
#include "model/network.h"

#include <stdlib.h>

enum {
    ITEM_BYTES = 4 << 20, // each also releases the file's pages, which interrupts the other cores
    ITEMS_PER_THREAD = 8, // between two reports of progress
};

typedef struct {
    wf_network *net;
    wf_admission admission;
    wf_matrix **matrices; // in the order of their slices
    size_t n_matrices, n_nodes;
    uint8_t *scratch;
    size_t scratch_bytes; // for each thread
    size_t round, n_rounds;
    wf_deal deal;
} packing;

static weft_status list_matrices(packing *job, weft_error *err) {
    size_t n = 0;
    for (const wf_matrix *m = job->net->matrices; m; m = m->next) n += m->multiplied;
    job->matrices = calloc(n + 1, sizeof(wf_matrix *));
    job->net->slices = calloc(n + 1, job->n_nodes * sizeof(wf_slice));
    if (!job->matrices || !job->net->slices) return wf_fail_memory(err, "packing the weights");
    for (wf_matrix *m = job->net->matrices; m; m = m->next) {
        if (!m->multiplied || m->first_row > 0) continue;
        for (size_t i = 0; i < m->n_siblings; i++) job->matrices[job->n_matrices++] = m + i;
        job->scratch_bytes = wf_max(job->scratch_bytes, wf_round_up(m->panel_bytes, 128));
    }
    return WEFT_OK;
}

// Cuts the node's slices, and returns their bytes. Without `memory`, it leaves them no address.
static size_t lay_out(const packing *job, size_t node, uint8_t *memory) {
    size_t n_bytes = 0;
    for (size_t i = 0; i < job->n_matrices; i++) {
        wf_matrix *m = job->matrices[i];
        wf_slice *slices = job->net->slices + i * job->n_nodes;
        slices[node] = (wf_slice){.first = wf_first_panel(job->net, node, m->n_panels),
                                  .end = wf_first_panel(job->net, node + 1, m->n_panels)};
        if (memory) slices[node].panels = memory + n_bytes;
        m->slices = slices;
        n_bytes += (slices[node].end - slices[node].first) * m->panel_bytes;
    }
    return n_bytes;
}

// The last matrix whose slice starts at `at` or before.
static size_t matrix_at(const packing *job, size_t node, const uint8_t *at) {
    size_t low = 0;
    for (size_t high = job->n_matrices; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(job->matrices[middle]->slices[node].panels <= at ? &low : &high) = middle;
    }
    return low;
}

// The first panel of a slice that starts at `at` or after, or else the slice's end.
static size_t panel_from(const wf_matrix *m, wf_slice s, const uint8_t *at) {
    return at <= s.panels ? s.first
                          : wf_min(s.first + wf_div_up((size_t)(at - s.panels), m->panel_bytes), s.end);
}

static size_t first_item(const packing *job, size_t node, size_t round) {
    return wf_div_up(job->net->packed[node].n_bytes, ITEM_BYTES) * round / job->n_rounds;
}

// Packs the panels that start in the item's stretch.
static void pack_item(void *context, size_t item, size_t thread) {
    const packing *job = context;
    const size_t node = wf_deal_find(&job->deal, &item);
    const wf_allocation *block = &job->net->packed[node];
    const size_t offset = (first_item(job, node, job->round) + item) * ITEM_BYTES;
    const uint8_t *from = block->memory + offset, *to = from + wf_min(ITEM_BYTES, block->n_bytes - offset);
    for (size_t i = matrix_at(job, node, from); i < job->n_matrices; i++) {
        const wf_matrix *m = job->matrices[i];
        const wf_slice slice = m->slices[node];
        if (slice.panels >= to) break;
        const size_t first = panel_from(m, slice, from), end = panel_from(m, slice, to);
        for (size_t panel = first; panel < end; panel++)
            wf_matrix_pack_panel(wf_matrix_panel(m, panel), m, panel,
                                 job->scratch + thread * job->scratch_bytes);
        if (first >= end) continue;
        wf_tensor_release(m->tensor, m->first_row + first * WF_PANEL_ROWS,
                          wf_min(end * WF_PANEL_ROWS, m->n_rows) - first * WF_PANEL_ROWS);
        // Reading its own rows brings a rank some pages of the others'.
        if (job->net->team && end == slice.end && m->first_row + m->n_rows == m->tensor->n_rows)
            wf_tensor_release(m->tensor, 0, m->tensor->n_rows);
    }
}

static weft_status take_memory(packing *job, size_t *n_bytes, weft_error *err) {
    wf_network *net = job->net;
    for (size_t node = 0; node < job->n_nodes; node++)
        *n_bytes += net->packed[node].n_bytes = lay_out(job, node, NULL);
    // Where memory is short, the inherited pages count as free only once they are.
    if (net->inherited.memory && job->admission.check(job->admission.context, *n_bytes, NULL) != WEFT_OK) {
        wf_pages_free(net->inherited.memory, net->inherited.n_bytes);
        net->inherited = (wf_allocation){0};
    }
    WF_TRY(job->admission.check(job->admission.context, *n_bytes, err));
    for (size_t node = 0; node < job->n_nodes; node++) {
        wf_allocation *block = &net->packed[node];
        block->memory = wf_pages_renew(net->inherited.memory, net->inherited.n_bytes, block->n_bytes);
        net->inherited = (wf_allocation){0};
        if (!block->memory)
            return wf_fail(err, WEFT_NO_MEMORY,
                           "no memory for %zu MiB of weights; without repacking they stay in the file",
                           *n_bytes >> 20);
        wf_nodes_place_pages(&net->nodes, node, block->memory, block->n_bytes);
        lay_out(job, node, block->memory);
    }
    return WEFT_OK;
}

static weft_status pack(packing *job, wf_pool *pool, weft_progress_fn progress, void *user, weft_error *err) {
    size_t n_bytes = 0;
    WF_TRY(list_matrices(job, err));
    WF_TRY(take_memory(job, &n_bytes, err));
    job->scratch = wf_pages_new(wf_pool_threads(pool) * job->scratch_bytes);
    if (!job->scratch) return wf_fail_memory(err, "packing the weights");
    job->n_rounds = wf_div_up(n_bytes, wf_pool_working_threads(pool) * ITEMS_PER_THREAD * ITEM_BYTES);
    for (; job->round < job->n_rounds; job->round++) {
        job->deal = (wf_deal){0};
        for (size_t node = 0; node < job->n_nodes; node++)
            wf_deal_node(&job->deal,
                         first_item(job, node, job->round + 1) - first_item(job, node, job->round));
        wf_pool_run_dealt(pool, pack_item, job, &job->deal);
        if (progress && !progress(user, (uint64_t)n_bytes * (job->round + 1) / job->n_rounds, n_bytes))
            return wf_fail(err, WEFT_CANCELLED, "loading was cancelled");
    }
    return WEFT_OK;
}

weft_status wf_network_pack(wf_network *net, wf_pool *pool, wf_admission admission, weft_progress_fn progress,
                            void *user, weft_error *err) {
    packing job = {.net = net, .admission = admission, .n_nodes = wf_node_count(&net->nodes)};
    const weft_status status = pack(&job, pool, progress, user, err);
    wf_pages_free(job.scratch, wf_pool_threads(pool) * job.scratch_bytes);
    free(job.matrices);
    return status;
}

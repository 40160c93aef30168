// Packs matrices, and reads their rows.
#include "base/memory.h"
#include "base/size.h"
#include "model/network.h"

// Panels between two releases of the file's pages: about 4 MiB, since each release interrupts the other
// cores.
enum { ITEM_BYTES = 4 << 20 };

void wf_matrix_pack_panel(void *panel, const wf_matrix *m, size_t index, void *scratch) {
    const wf_tensor *t = m->tensor;
    const size_t first = index * WF_PANEL_ROWS, n_rows = wf_min(WF_PANEL_ROWS, m->n_rows - first);
    m->kernel->pack.run(panel, wf_tensor_rows(t, m->first_row + first, n_rows, scratch), n_rows, t->n_cols);
}

void wf_matrix_row(float *out, const wf_matrix *m, size_t row, void *scratch) {
    const wf_tensor *t = m->tensor;
    if (m->panels)
        m->kernel->unpack_row(out, m->panels + row / WF_PANEL_ROWS * m->panel_bytes, row % WF_PANEL_ROWS,
                              t->n_cols);
    else
        wf_decode(out, wf_tensor_rows(t, m->first_row + row, 1, scratch), t->type, t->n_cols);
}

// One tensor, whose matrices are packed as one run of panels: a stack of experts has many small ones.
typedef struct {
    const wf_matrix *matrices;
    size_t n_panels, item_panels;
    uint8_t *scratch;
} packing;

static size_t first_row_of(const packing *job, size_t panel) {
    const wf_matrix *m = job->matrices;
    return panel / m->n_panels * m->n_rows + panel % m->n_panels * WF_PANEL_ROWS;
}

static void pack_item(void *context, size_t item, size_t thread) {
    const packing *job = context;
    const wf_matrix *m = job->matrices;
    const size_t first = item * job->item_panels, end = wf_min(first + job->item_panels, job->n_panels);
    for (size_t i = first; i < end; i++)
        wf_matrix_pack_panel(m->panels + i * m->panel_bytes, m + i / m->n_panels, i % m->n_panels,
                             job->scratch + thread * m->panel_bytes);
    wf_tensor_release(m->tensor, first_row_of(job, first), first_row_of(job, end) - first_row_of(job, first));
}

weft_status wf_network_pack(wf_network *net, wf_pool *pool, weft_progress_fn progress, void *user,
                            weft_error *err) {
    const size_t n_threads = wf_pool_threads(pool);
    size_t scratch_bytes = 0;
    for (const wf_matrix *m = net->matrices; m; m = m->next) {
        if (m->multiplied) net->packed_bytes += m->n_panels * m->panel_bytes;
        scratch_bytes = wf_max(scratch_bytes, n_threads * m->panel_bytes);
    }
    net->packed = wf_pages_new(net->packed_bytes);
    packing job = {.scratch = wf_pages_new(scratch_bytes)};
    weft_status status = WEFT_OK;
    if (!net->packed || !job.scratch)
        status =
            wf_fail(err, WEFT_NO_MEMORY,
                    "no memory for %zu MiB of weights; without repacking (--no-repack) they stay in the file",
                    net->packed_bytes >> 20);
    size_t done = 0;
    for (wf_matrix *m = net->matrices; m && status == WEFT_OK; m = m->next) {
        if (!m->multiplied || m->first_row > 0) continue;
        const size_t n_matrices = m->tensor->n_rows / m->n_rows;
        for (size_t i = 0; i < n_matrices; i++, done += m->n_panels * m->panel_bytes)
            m[i].panels = (uint8_t *)net->packed + done;
        job.matrices = m;
        job.n_panels = n_matrices * m->n_panels;
        job.item_panels = wf_min(ITEM_BYTES / m->panel_bytes, job.n_panels / n_threads) + 1;
        wf_pool_run(pool, pack_item, &job, wf_div_up(job.n_panels, job.item_panels));
        wf_tensor_release(m->tensor, 0, m->tensor->n_rows); // a page fault also maps its neighbours
        if (progress && !progress(user, done, net->packed_bytes))
            status = wf_fail(err, WEFT_CANCELLED, "loading was cancelled");
    }
    wf_pages_free(job.scratch, scratch_bytes);
    return status;
}

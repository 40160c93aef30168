// Reads a matrix's panels and rows.
#include "base/size.h"
#include "format/watch.h"
#include "model/network.h"

void wf_matrix_pack_panel(void *panel, const wf_matrix *m, size_t index, void *scratch) {
    const wf_tensor *t = m->tensor;
    const size_t first = index * WF_PANEL_ROWS, n_rows = wf_min(WF_PANEL_ROWS, m->n_rows - first);
    m->kernel->pack.run(panel, wf_tensor_rows(t, m->first_row + first, n_rows, scratch), n_rows, t->n_cols);
}

void wf_matrix_row(float *out, const wf_matrix *m, size_t row, void *scratch) {
    const wf_tensor *t = m->tensor;
    if (m->slices)
        m->kernel->unpack_row(out, wf_matrix_panel(m, row / WF_PANEL_ROWS), row % WF_PANEL_ROWS, t->n_cols);
    else
        wf_decode(out, wf_tensor_read(t, m->first_row + row, 1, scratch), t->type, t->n_cols);
}

// What a loaded model still needs of its files.
#include "engine/inspect.h"
#include "engine/internal.h"
#include "format/watch.h"

// Of a table that is only looked up. Most rows of a larger one are never needed, so it stays in the file.
enum { MAX_DETACHED_BYTES = 8 << 20 };

static bool is_detached(const wf_matrix *m) {
    return !m->multiplied && m->tensor->n_rows * m->tensor->row_bytes <= MAX_DETACHED_BYTES;
}

size_t wf_weight_bytes(const weft_model *m) {
    size_t n_bytes = 0;
    for (const wf_matrix *matrix = m->net.matrices; matrix; matrix = matrix->next) {
        if (matrix->multiplied && m->packs) n_bytes += matrix->n_panels * matrix->panel_bytes;
        if (is_detached(matrix)) n_bytes += matrix->n_rows * matrix->tensor->row_bytes;
    }
    return n_bytes;
}

weft_status wf_model_detach(weft_model *m, weft_error *err) {
    for (const wf_matrix *matrix = m->net.matrices; matrix; matrix = matrix->next) {
        if (is_detached(matrix))
            WF_TRY(wf_tensor_detach(matrix->tensor, err));
        else if (!matrix->slices)
            m->reads_files = true;
    }
    return WEFT_OK;
}

bool wf_model_reads_files(const weft_model *m) { return m->reads_files; }

weft_status wf_model_check(const weft_model *m, weft_error *err) {
    return m->reads_files ? wf_source_check(m->source, err) : WEFT_OK;
}

// What a loaded model still needs of its files.
#include "engine/inspect.h"
#include "engine/internal.h"
#include "format/watch.h"

// Of a table that is only looked up. Most rows of a larger one are never needed, so it stays in the file.
enum { MAX_DETACHED_BYTES = 8 << 20 };

weft_status wf_model_detach(weft_model *m, weft_error *err) {
    for (const wf_matrix *matrix = m->net.matrices; matrix; matrix = matrix->next) {
        const wf_tensor *t = matrix->tensor;
        if (matrix->slices) continue;
        if (matrix->multiplied || t->n_rows * t->row_bytes > MAX_DETACHED_BYTES)
            m->reads_files = true;
        else
            WF_TRY(wf_tensor_detach(t, err));
    }
    return WEFT_OK;
}

bool wf_model_reads_files(const weft_model *m) { return m->reads_files; }

weft_status wf_model_check(const weft_model *m, weft_error *err) {
    return m->reads_files ? wf_source_check(m->source, err) : WEFT_OK;
}

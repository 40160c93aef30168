// The transforms of one stored tensor that several architectures use.
#include "format/hf/folder.h"

#include <inttypes.h>
#include <stdlib.h>

static weft_status show_piece(wf_hf_reader *r, const char *shown, wf_tensor view, wf_piece piece) {
    wf_piece *slot = NULL;
    WF_TRY(wf_hf_show(&slot, r, shown, view, 1));
    *slot = piece;
    return WEFT_OK;
}

static wf_piece whole(const wf_stored_tensor *t) { return wf_piece_of(t, 0, t->view.n_rows); }

weft_status wf_hf_as_stored(wf_hf_reader *r, const char *stored, const char *shown) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    return show_piece(r, shown, t->view, whole(t));
}

weft_status wf_hf_transposed(wf_hf_reader *r, const char *stored, const char *shown) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    if (t->view.n_dims < 2) return wf_hf_as_stored(r, stored, shown);
    WF_TRY(wf_hf_check_shape(r, &t->view, 2, (size_t[4]){0}));
    const wf_tensor view = {.type = t->view.type, .n_dims = 2, .dims = {t->view.n_rows, t->view.n_cols}};
    return show_piece(r, shown, view, wf_piece_transposed(whole(t), view.type, t->view.n_cols));
}

weft_status wf_hf_rotated(wf_hf_reader *r, const char *stored, const char *shown) {
    if (!r->architecture->pairs_neighbours) return wf_hf_as_stored(r, stored, shown);
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    const bool is_bias = t->view.n_dims == 1;
    if (!is_bias) WF_TRY(wf_hf_check_shape(r, &t->view, 2, (size_t[4]){0}));
    const size_t n_outputs = is_bias ? t->view.n_cols : t->view.n_rows;
    if (n_outputs % r->head_size != 0)
        return wf_fail(r->err, WEFT_BAD_MODEL,
                       "tensor '%s' has %zu outputs, which is not a whole number of heads of %" PRIu32,
                       t->view.name, n_outputs, r->head_size);
    wf_piece piece = whole(t);
    *(is_bias ? &piece.columns : &piece.rows) = (wf_regrouping){2, r->head_size / 2, 1};
    return show_piece(r, shown, t->view, piece);
}

weft_status wf_hf_show_mapped(wf_hf_reader *r, const wf_stored_tensor *t, const char *shown,
                              wf_regrouping order, float (*map)(float)) {
    WF_TRY(wf_hf_check_shape(r, &t->view, 1, (size_t[4]){0}));
    const size_t n = t->view.n_cols;
    float *values = calloc(2 * n, sizeof *values); // the second half is scratch
    if (!values) return wf_fail_memory(r->err, "reading a vector");
    wf_piece piece = whole(t);
    piece.columns = order;
    const wf_stored_tensor regrouped = {.view = t->view, .pieces = &piece, .n_pieces = 1};
    wf_decode(values, wf_tensor_rows(&regrouped.view, 0, 1, values + n), t->view.type, n);
    wf_tensor_release(&t->view, 0, 1);
    for (size_t i = 0; i < n; i++) values[i] = map(values[i]);
    wf_hf_put_vector(r, shown, values, n);
    free(values);
    return r->status;
}

static float add_one(float value) { return value + 1; }

weft_status wf_hf_norm(wf_hf_reader *r, const char *stored, const char *shown) {
    if (!r->architecture->norms_add_one) return wf_hf_as_stored(r, stored, shown);
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    return wf_hf_show_mapped(r, t, shown, (wf_regrouping){0}, add_one);
}

weft_status wf_hf_take_filters(const wf_stored_tensor **out, wf_tensor *view, wf_hf_reader *r,
                               const char *stored) {
    WF_TRY(wf_hf_take(out, r, stored));
    *view = (*out)->view;
    WF_TRY(wf_hf_check_shape(r, view, 3, (size_t[4]){0, 1, 0}));
    view->n_dims = 2;
    view->dims[1] = view->dims[2];
    return WEFT_OK;
}

weft_status wf_hf_filters(wf_hf_reader *r, const char *stored, const char *shown) {
    const wf_stored_tensor *t = NULL;
    wf_tensor view;
    WF_TRY(wf_hf_take_filters(&t, &view, r, stored));
    return show_piece(r, shown, view, whole(t));
}

// Experts' matrices, stacked into one tensor for each projection.
#include "format/hf/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// Where transformers 5 keeps a projection: each expert has `n_parts` matrices in a row.
typedef struct {
    const char *name;
    size_t part, n_parts;
} fused_place;

static weft_status split(wf_hf_reader *r, const char *stored, const char *shown, fused_place at) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    wf_tensor view = t->view;
    view.dims[1] /= at.n_parts;
    const size_t n_rows = view.dims[1];
    WF_TRY(wf_hf_check_shape(r, &t->view, 3, (size_t[4]){0, n_rows * at.n_parts, r->n_experts}));
    wf_piece *pieces = NULL;
    WF_TRY(wf_hf_show(&pieces, r, shown, view, r->n_experts));
    for (size_t i = 0; i < r->n_experts; i++)
        pieces[i] = wf_piece_of(t, (i * at.n_parts + at.part) * n_rows, n_rows);
    return WEFT_OK;
}

static weft_status take_expert(const wf_stored_tensor **out, wf_hf_reader *r, const char *pattern,
                               uint32_t expert) {
    const size_t star = strcspn(pattern, "*");
    char name[WF_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s%" PRIu32 "%s", (int)star, pattern, expert, pattern + star + 1);
    return wf_hf_take(out, r, name);
}

static weft_status stack(wf_hf_reader *r, const char *pattern, const char *shown) {
    const wf_stored_tensor *first = NULL, *t = NULL;
    WF_TRY(take_expert(&first, r, pattern, 0));
    WF_TRY(take_expert(&t, r, pattern, r->n_experts - 1)); // before making room for so many
    wf_tensor view = first->view;
    view.n_dims = 3;
    view.dims[2] = r->n_experts;
    wf_piece *pieces = NULL;
    WF_TRY(wf_hf_show(&pieces, r, shown, view, r->n_experts));
    for (uint32_t i = 0; i < r->n_experts; i++) {
        WF_TRY(take_expert(&t, r, pattern, i));
        WF_TRY(wf_hf_check_shape(r, &t->view, 2, view.dims));
        WF_TRY(wf_hf_check_type(r, &t->view, &view));
        pieces[i] = wf_piece_of(t, 0, t->view.n_rows);
    }
    return WEFT_OK;
}

static weft_status show_experts(wf_hf_reader *r, const char *pattern, const char *shown, fused_place at) {
    char fused[WF_NAME_BYTES];
    snprintf(fused, sizeof fused, "%.*s%s", (int)strcspn(pattern, "*"), pattern, at.name);
    return wf_hf_find(r, fused) ? split(r, fused, shown, at) : stack(r, pattern, shown);
}

weft_status wf_hf_gate_experts(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, (fused_place){"gate_up_proj", 0, 2});
}

weft_status wf_hf_up_experts(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, (fused_place){"gate_up_proj", 1, 2});
}

weft_status wf_hf_down_experts(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, (fused_place){"down_proj", 0, 1});
}

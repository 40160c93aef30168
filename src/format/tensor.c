#include "format/tensor.h"

#include "base/memory.h"
#include "base/size.h"

#include <string.h>

// Reading one page of a file can map its neighbours too, up to an aligned span of this size.
enum { FAULT_SPAN = 2 << 20 };

weft_status wf_tensor_measure(wf_tensor *t, weft_error *err) {
    size_t n_values = 1;
    for (size_t i = 0; i < WF_COUNT(t->dims); i++) {
        if (i >= t->n_dims) t->dims[i] = 1;
        if (t->dims[i] == 0) return wf_fail(err, WEFT_BAD_MODEL, "tensor '%s' has a dimension of 0", t->name);
        if (!wf_checked_mul(&n_values, n_values, t->dims[i]) || n_values > SIZE_MAX / 16)
            return wf_fail(err, WEFT_BAD_MODEL, "tensor '%s' is impossibly large; the file is damaged",
                           t->name);
    }
    t->n_cols = t->dims[0];
    t->n_rows = t->dims[1] * t->dims[2] * t->dims[3];
    if (t->n_cols % wf_type_block_values(t->type) != 0)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "tensor '%s' has rows of %zu values, which is not a whole number of %s blocks of %zu",
                       t->name, t->n_cols, wf_type_name(t->type), wf_type_block_values(t->type));
    t->row_bytes = wf_type_bytes(t->type, t->n_cols);
    return WEFT_OK;
}

// Works in tiles, because rows and columns are often a power of two apart and would share cache sets.
static inline void gather_columns(uint8_t *out, const wf_stored_tensor *t, size_t first_row, size_t n_rows,
                                  size_t value_bytes) {
    enum { TILE = 8 };
    const size_t n_cols = t->view.n_cols, column_bytes = t->view.n_rows * value_bytes;
    const uint8_t *in = t->data + first_row * value_bytes;
    for (size_t tile = 0; tile < n_cols; tile += TILE)
        for (size_t row = 0; row < n_rows; row++)
            for (size_t col = tile; col < wf_min(tile + TILE, n_cols); col++)
                memcpy(out + (row * n_cols + col) * value_bytes, in + col * column_bytes + row * value_bytes,
                       value_bytes);
}

static void interleave_halves(uint8_t *out, const wf_stored_tensor *t, size_t first_row, size_t n_rows) {
    const size_t row_bytes = t->view.row_bytes;
    for (size_t i = 0; i < n_rows; i++) {
        const size_t row = first_row + i, in_head = row % t->head_rows;
        const size_t stored = row - in_head + in_head / 2 + in_head % 2 * (t->head_rows / 2);
        memcpy(out + i * row_bytes, t->data + stored * row_bytes, row_bytes);
    }
}

// A bias has one row, and the halves are within it.
static void interleave_values(uint8_t *out, const wf_stored_tensor *t) {
    const wf_stored_tensor column = {
        .view.row_bytes = wf_type_bytes(t->view.type, 1), .data = t->data, .head_rows = t->head_rows};
    interleave_halves(out, &column, 0, t->view.n_cols);
}

const void *wf_tensor_rows(const wf_tensor *t, size_t first_row, size_t n_rows, void *scratch) {
    const wf_stored_tensor *stored = (const wf_stored_tensor *)t;
    if (stored->order == WF_ROWS_IN_ORDER || n_rows == 0) return stored->data + first_row * t->row_bytes;
    if (stored->order == WF_ROWS_TRANSPOSED) {
        // Constant sizes turn each copy into one move.
        if (t->type == WF_F32) gather_columns(scratch, stored, first_row, n_rows, 4);
        if (t->type != WF_F32) gather_columns(scratch, stored, first_row, n_rows, 2);
    } else if (t->n_dims == 1) {
        interleave_values(scratch, stored);
    } else {
        interleave_halves(scratch, stored, first_row, n_rows);
    }
    return scratch;
}

// Releases from the start of the span that holds `begin`, since reading may have brought all of it back.
static void release_range(wf_file file, const uint8_t *begin, size_t n_bytes) {
    const size_t offset = (size_t)(begin - file.bytes);
    const size_t n_before = wf_min((uintptr_t)begin % FAULT_SPAN, offset);
    wf_pages_release(begin - n_before, n_before + wf_min(n_bytes, file.n_bytes - offset));
}

void wf_tensor_release(const wf_tensor *t, size_t first_row, size_t n_rows) {
    wf_stored_tensor *stored = (wf_stored_tensor *)t;
    if (!stored->file.bytes) return;
    // Reordered rows share their pages with the rows still to be read, so they wait for the last of them.
    const size_t n_earlier = atomic_fetch_add(&stored->n_released_rows, n_rows);
    if (n_earlier % t->n_rows + n_rows >= t->n_rows) {
        release_range(stored->file, stored->data, wf_tensor_bytes(t) + FAULT_SPAN);
    } else if (stored->order == WF_ROWS_IN_ORDER) {
        release_range(stored->file, stored->data + first_row * t->row_bytes, n_rows * t->row_bytes);
    }
}

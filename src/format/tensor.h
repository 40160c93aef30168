// Where a tensor's values lie, and in what order.
#pragma once

#include "format/file.h"
#include "format/source.h"

#include <stdatomic.h>

// The file holds each group's members together; the view shows every group's first member, then every group's
// second, and so on. A member is `n_items` rows or columns. The pattern repeats. Zeroed, it changes nothing.
typedef struct {
    size_t n_groups, n_members, n_items;
} wf_regrouping;

// Rows in a mapped file.
typedef struct {
    wf_file file;
    const uint8_t *data;
    size_t row_step; // in bytes
    size_t n_bytes;  // from `data` to the end of the last row
} wf_file_range;

// Some consecutive rows of a tensor that is put together from what its files hold.
typedef struct {
    size_t n_rows;
    wf_file_range values;
    size_t value_step; // in bytes, if a row's values are not adjacent; else 0. It rules out regrouping
    wf_regrouping rows, columns;
    wf_file_range
        scales; // for MXFP4, whose `values` then hold 16 bytes for each block, in the order of the values
} wf_piece;

typedef struct {
    wf_tensor view; // first, so that a wf_tensor leads back here
    // Either the rows lie at `data` as they are shown, or there are pieces.
    const uint8_t *data;
    wf_file file;      // holds `data`; zero for a tensor that was computed
    uint8_t *detached; // `data`, once wf_tensor_detach has copied it
    wf_piece *pieces;
    size_t n_pieces;
    bool holds_bytes;              // a safetensors U8 tensor, which is never shown; its `type` means nothing
    atomic_size_t n_released_rows; // all that changes in an open source
} wf_stored_tensor;

// Checks the view's name, type, n_dims and dims, and fills in the rest of it. Its size in bytes then fits.
weft_status wf_tensor_measure(wf_tensor *t, weft_error *err);

static inline size_t wf_tensor_bytes(const wf_tensor *t) { return t->n_rows * t->row_bytes; }

// Rows of a tensor that has no pieces, as they are.
wf_piece wf_piece_of(const wf_stored_tensor *t, size_t first_row, size_t n_rows);
// Turns a piece of floats so that its `n_cols` columns are its rows.
wf_piece wf_piece_transposed(wf_piece piece, wf_type type, size_t n_cols);
// Rows `first`, `first` + 2 and so on, of an even number.
wf_piece wf_piece_alternate(wf_piece piece, size_t first);

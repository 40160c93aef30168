// Where a tensor's values lie, and in what order.
#pragma once

#include "format/file.h"
#include "format/source.h"

#include <stdatomic.h>

typedef enum {
    WF_ROWS_IN_ORDER,
    WF_ROWS_TRANSPOSED,  // the file holds the columns one after another; only for float types
    WF_ROWS_HEAD_HALVES, // each head holds its even rows, then its odd rows
} wf_row_order;

typedef struct {
    wf_tensor view; // first, so that a wf_tensor leads back here
    const uint8_t *data;
    wf_file file; // holds `data`; zero for a tensor that was computed
    wf_row_order order;
    size_t head_rows;              // for WF_ROWS_HEAD_HALVES: even, and divides the rows
    atomic_size_t n_released_rows; // all that changes in an open source
} wf_stored_tensor;

// Checks the view's name, type, n_dims and dims, and fills in the rest of it. Its size in bytes then fits.
weft_status wf_tensor_measure(wf_tensor *t, weft_error *err);

static inline size_t wf_tensor_bytes(const wf_tensor *t) { return t->n_rows * t->row_bytes; }

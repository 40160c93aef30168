// Memory that grows on demand.
#pragma once

#include "base/size.h"

#include <stdlib.h>

// Starts zeroed. Its owner frees `data`.
typedef struct {
    void *data;
    size_t n_bytes;
} wf_buffer;

// Room for `n_items`, with the contents kept. NULL if out of memory, and the buffer is then unchanged.
static inline void *wf_buffer_reserve(wf_buffer *b, size_t n_items, size_t item_bytes) {
    size_t needed;
    if (!wf_checked_mul(&needed, n_items, item_bytes)) return NULL;
    if (b->data && needed <= b->n_bytes) return b->data;
    const size_t n_bytes = wf_max(wf_max(needed, 256), b->n_bytes * 2);
    void *data = realloc(b->data, n_bytes);
    if (data) *b = (wf_buffer){data, n_bytes};
    return data;
}

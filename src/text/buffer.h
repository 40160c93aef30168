// Memory that grows on demand.
#pragma once

#include "base/size.h"
#include "format/metadata.h"

#include <stdlib.h>
#include <string.h>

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

// Text that is built piece by piece. Starts zeroed. Its owner frees `buffer.data`.
typedef struct {
    wf_buffer buffer;
    size_t n_bytes;
    bool is_short; // memory ran out, so a piece is missing
} wf_builder;

static inline void wf_builder_add(wf_builder *b, const char *bytes, size_t n_bytes) {
    if (n_bytes == 0) return;
    char *data = wf_buffer_reserve(&b->buffer, b->n_bytes + n_bytes, 1);
    if (!data) {
        b->is_short = true;
        return;
    }
    memcpy(data + b->n_bytes, bytes, n_bytes);
    b->n_bytes += n_bytes;
}

// Gives the text, which lasts until the next piece is added, and leaves the builder empty.
static inline weft_status wf_builder_take(wf_string *out, wf_builder *b, weft_error *err) {
    *out = (wf_string){b->buffer.data ? b->buffer.data : "", b->n_bytes};
    b->n_bytes = 0;
    return b->is_short ? wf_fail_memory(err, "building a text") : WEFT_OK;
}

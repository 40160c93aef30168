// Text that is added at the end, and taken from the front.
#pragma once

#include "base/error.h"
#include "text/buffer.h"

#include <string.h>

// Starts zeroed. Its owner frees `bytes`.
typedef struct {
    char *bytes; // NULL until the first addition, and from then on followed by a zero byte
    size_t n_bytes, capacity;
} wf_held_text;

// After this, `n_bytes` more can be added without failure.
static inline weft_status wf_held_reserve(wf_held_text *t, size_t n_bytes, weft_error *err) {
    wf_buffer buffer = {t->bytes, t->capacity};
    if (!wf_buffer_reserve(&buffer, t->n_bytes + n_bytes + 1, 1)) return wf_fail_memory(err, "holding text");
    t->bytes = buffer.data;
    t->capacity = buffer.n_bytes;
    t->bytes[t->n_bytes] = '\0';
    return WEFT_OK;
}

static inline weft_status wf_held_add(wf_held_text *t, const char *bytes, size_t n_bytes, weft_error *err) {
    WF_TRY(wf_held_reserve(t, n_bytes, err));
    if (n_bytes) memcpy(t->bytes + t->n_bytes, bytes, n_bytes);
    t->bytes[t->n_bytes += n_bytes] = '\0';
    return WEFT_OK;
}

// Removes the first `n_bytes`.
static inline void wf_held_drop(wf_held_text *t, size_t n_bytes) {
    if (n_bytes == 0) return;
    t->n_bytes -= n_bytes;
    memmove(t->bytes, t->bytes + n_bytes, t->n_bytes + 1);
}

// Whether the text from `at` on and `word` agree for as long as both last.
static inline bool wf_held_agrees(const wf_held_text *t, size_t at, const char *word) {
    for (; at < t->n_bytes && *word; at++, word++)
        if (t->bytes[at] != *word) return false;
    return true;
}

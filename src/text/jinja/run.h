// The memory, the limits and the failures of one compilation or rendering. Nothing is freed before the run
// ends, so a failure can jump straight out. The interpreter's names start with wj_.
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <time.h>

enum {
    WJ_MAX_STEPS = 100 * 1000 * 1000,
    WJ_MAX_DEPTH = 1000,
    WJ_MAX_MEMORY = 512 << 20,
    WJ_MAX_TEXT = 64 << 20, // bytes of any string, the output included
    WJ_BYTES_PER_STEP = 16,
};

// Starts zeroed, but for `max_steps` and `now`.
typedef struct {
    size_t max_steps;
    struct tm now;

    struct wj_chunk *chunks;
    char *room;
    size_t n_room, n_allocated, n_steps, depth;
    size_t line; // of the template, or 0 outside it
    jmp_buf *on_failure;
    weft_error error;
} wj_run;

void wj_run_clear(wj_run *r);
// Calls `fn` in the C locale. Everything else that takes a run must be called from within, and may not
// return: the failure is then in `r->error`. Calls may nest.
weft_status wj_try(wj_run *r, void (*fn)(wj_run *r, void *context), void *context);

_Noreturn void wj_fail(wj_run *r, const char *format, ...) WF_PRINTF(2);
_Noreturn void wj_fail_limit(wj_run *r, size_t limit, const char *unit);
_Noreturn void wj_fail_memory(wj_run *r);

// Not zeroed.
void *wj_allocate(wj_run *r, size_t n_items, size_t item_bytes);
void *wj_duplicate(wj_run *r, const void *source, size_t n_bytes);
#define WJ_NEW(r, type, ...) ((type *)wj_duplicate(r, &(type){__VA_ARGS__}, sizeof(type)))
// An array with room for item `n_items`: `items`, or a larger copy.
void *wj_grow(wj_run *r, void *items, size_t n_items, size_t *capacity, size_t item_bytes);

static inline void wj_charge(wj_run *r, size_t n_steps) {
    r->n_steps += n_steps;
    if (r->n_steps > r->max_steps) wj_fail_limit(r, r->max_steps, "steps");
}
static inline void wj_charge_bytes(wj_run *r, size_t n_bytes) {
    wj_charge(r, 1 + n_bytes / WJ_BYTES_PER_STEP);
}

// Around every recursion whose depth the input decides.
static inline void wj_enter(wj_run *r) {
    wj_charge(r, 1);
    if (++r->depth > WJ_MAX_DEPTH)
        wj_fail(r, "maximum recursion depth exceeded: over %d levels", WJ_MAX_DEPTH);
}
static inline void wj_leave(wj_run *r) { r->depth--; }

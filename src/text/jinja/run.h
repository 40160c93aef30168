// The memory, the limits and the failures of one compilation or rendering. All memory belongs to the run,
// so a failure can jump straight out. The interpreter's names start with wj_.
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <time.h>

enum {
    WJ_MAX_STEPS = 100 * 1000 * 1000,
    WJ_MAX_DEPTH = 1000,
    WJ_MAX_STACK = 384 << 10, // bytes. Levels differ in size, most of all under sanitizers
    WJ_MAX_SOURCE = 1 << 20,
    WJ_MAX_MEMORY = 512 << 20,
    WJ_MAX_TEXT = 64 << 20, // bytes of any string, the output included
    WJ_BYTES_PER_STEP = 16,
};

typedef struct {
    struct wj_chunk *chunks;
    char *next;
    size_t n_free, n_allocated;
} wj_memory;

// Starts zeroed, but for `max_steps` and `now`.
typedef struct {
    size_t max_steps;
    struct tm now;

    wj_memory memory;
    size_t n_escapes; // see wj_rewind
    size_t n_steps, depth;
    uintptr_t stack_start;
    // The character that was last found by its number, since loops ask for the next one.
    struct {
        const char *text;
        size_t index, offset;
    } cursor;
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
_Noreturn void wj_fail_depth(wj_run *r);
_Noreturn void wj_fail_memory(wj_run *r);

// Not zeroed.
void *wj_allocate(wj_run *r, size_t n_items, size_t item_bytes);
void *wj_duplicate(wj_run *r, const void *source, size_t n_bytes);
#define WJ_NEW(r, type, ...) ((type *)wj_duplicate(r, &(type){__VA_ARGS__}, sizeof(type)))
// An array with room for item `n_items`: `items`, or a larger copy.
void *wj_grow(wj_run *r, void *items, size_t n_items, size_t *capacity, size_t item_bytes);

// Frees what has been allocated since `r->memory` was `earlier`. Nothing older may point there: whatever
// stores a pointer in a value that exists already adds to `r->n_escapes`, for the caller to check.
void wj_rewind(wj_run *r, wj_memory earlier);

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
    if (++r->depth > WJ_MAX_DEPTH || (uintptr_t)__builtin_frame_address(0) + WJ_MAX_STACK < r->stack_start)
        wj_fail_depth(r);
}
static inline void wj_leave(wj_run *r) { r->depth--; }

// Work on a grammar, within limits of time and memory. Nearly every step of it allocates and may pass a
// limit, so a failure jumps back to wf_job_run, and all memory belongs to arenas that its caller clears.
#pragma once

#include "base/error.h"
#include "base/size.h"

#include <setjmp.h>

typedef struct {
    size_t max_bytes, max_steps; // a step is some tens of nanoseconds
    const char *excess;          // starts the message for a limit that is passed
    size_t n_bytes, n_steps;
    weft_error error;
    jmp_buf exit;
} wf_job;

// Calls `work`, and returns how it ended.
weft_status wf_job_run(wf_job *job, void (*work)(void *user), void *user, weft_error *err);
_Noreturn void wf_job_exit(wf_job *job);
#define wf_job_fail(job, status, ...) (wf_error_set(&(job)->error, status, __VA_ARGS__), wf_job_exit(job))

static inline void wf_spend(wf_job *job, size_t n_steps) {
    job->n_steps += n_steps;
    if (job->n_steps > job->max_steps)
        wf_job_fail(job, WEFT_UNSUPPORTED, "%s: it takes over %zu steps", job->excess, job->max_steps);
}

// Starts zeroed but for `job`.
typedef struct {
    wf_job *job;
    struct wf_arena_block *blocks;
} wf_arena;

// Zeroed memory, which lasts until the arena is cleared.
void *wf_arena_new(wf_arena *arena, size_t n_items, size_t item_bytes);
void wf_arena_clear(wf_arena *arena);

// A list starts zeroed, and always grows in the same arena. Capacity that it has never used is zeroed.
#define WF_LIST(type)                                                                                        \
    struct {                                                                                                 \
        type *at; /* NOLINT(bugprone-macro-parentheses) */                                                   \
        size_t n, capacity;                                                                                  \
    }
typedef WF_LIST(uint32_t) wf_words;

__attribute__((returns_nonnull)) void *wf_arena_grow(wf_arena *arena, void *items, size_t *capacity,
                                                     size_t n_needed, size_t item_bytes);
#define WF_RESERVE(arena, list, n_needed)                                                                    \
    ((list)->at && (n_needed) <= (list)->capacity                                                            \
         ? (void)0                                                                                           \
         : (void)((list)->at =                                                                               \
                      wf_arena_grow(arena, (list)->at, &(list)->capacity, n_needed, sizeof *(list)->at)))
// The item's expression must not change the list.
#define WF_PUSH(arena, list, ...)                                                                            \
    (WF_RESERVE(arena, list, (list)->n + 1), (list)->at[(list)->n++] = (__VA_ARGS__))

// Sorts tuples of `width` words, which is 1 to 3, and drops repeats. Returns how many tuples are left.
size_t wf_sort_tuples(wf_job *job, uint32_t *words, size_t n_tuples, size_t width);

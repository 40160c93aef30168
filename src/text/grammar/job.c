#include "text/grammar/job.h"

#include <stdlib.h>
#include <string.h>

typedef struct wf_arena_block {
    struct wf_arena_block *next, **link; // `link` is what points here
    size_t n_bytes;
    max_align_t items[];
} block;

weft_status wf_job_run(wf_job *job, void (*work)(void *user), void *user, weft_error *err) {
    if (setjmp(job->exit)) {
        if (err) *err = job->error;
        return job->error.status;
    }
    work(user);
    return WEFT_OK;
}

void wf_job_exit(wf_job *job) { longjmp(job->exit, 1); }

static void *resize(wf_arena *arena, void *items, size_t n_items, size_t item_bytes) {
    wf_job *job = arena->job;
    block *old = items ? (block *)((char *)items - offsetof(block, items)) : NULL;
    const size_t n_before = old ? old->n_bytes : 0;
    size_t n_bytes;
    if (!wf_checked_mul(&n_bytes, n_items, item_bytes) || n_bytes >= job->max_bytes ||
        job->n_bytes + sizeof(block) + n_bytes - n_before > job->max_bytes)
        wf_job_fail(job, WEFT_UNSUPPORTED, "%s: it takes over %zu MiB", job->excess, job->max_bytes >> 20);
    n_bytes += sizeof(block);
    wf_spend(job, 1 + n_bytes / 256);
    block *b = realloc(old, n_bytes);
    if (!b) wf_job_fail(job, WEFT_NO_MEMORY, "out of memory for a grammar");
    memset((char *)b + n_before, 0, n_bytes - n_before);
    if (!items) *b = (block){.next = arena->blocks, .link = &arena->blocks};
    *b->link = b;
    if (b->next) b->next->link = &b->next;
    b->n_bytes = n_bytes;
    job->n_bytes += n_bytes - n_before;
    return b->items;
}

void *wf_arena_new(wf_arena *arena, size_t n_items, size_t item_bytes) {
    return resize(arena, NULL, n_items, item_bytes);
}

void *wf_arena_grow(wf_arena *arena, void *items, size_t *capacity, size_t n_needed, size_t item_bytes) {
    *capacity = wf_max(wf_max(n_needed, 8), 2 * *capacity);
    return resize(arena, items, *capacity, item_bytes);
}

void wf_arena_clear(wf_arena *arena) {
    while (arena->blocks) {
        block *b = arena->blocks;
        arena->blocks = b->next;
        arena->job->n_bytes -= b->n_bytes;
        free(b);
    }
}

static int compare(const uint32_t *a, const uint32_t *b, size_t width) {
    for (size_t i = 0; i < width; i++)
        if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
    return 0;
}

static int compare_1(const void *a, const void *b) { return compare(a, b, 1); }
static int compare_2(const void *a, const void *b) { return compare(a, b, 2); }
static int compare_3(const void *a, const void *b) { return compare(a, b, 3); }

size_t wf_sort_tuples(wf_job *job, uint32_t *words, size_t n_tuples, size_t width) {
    if (n_tuples < 2) return n_tuples;
    wf_spend(job, 4 * n_tuples);
    qsort(words, n_tuples, width * sizeof *words,
          width == 1   ? compare_1
          : width == 2 ? compare_2
                       : compare_3);
    size_t n_kept = 1;
    for (size_t i = 1; i < n_tuples; i++)
        if (compare(words + i * width, words + (n_kept - 1) * width, width) != 0)
            memmove(words + n_kept++ * width, words + i * width, width * sizeof *words);
    return n_kept;
}

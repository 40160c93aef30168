// Persistent worker threads that share out the items of one job at a time.
#pragma once

#include "base/error.h"

enum { WF_MAX_THREADS = 1024 };

typedef struct wf_pool wf_pool;

// `thread` is below the pool's thread count, and no two calls run with the same one at once.
typedef void (*wf_job_fn)(void *context, size_t item, size_t thread);

// `n_threads` counts the caller, which works too. 0 is wf_default_thread_count().
weft_status wf_pool_new(wf_pool **out, size_t n_threads, weft_error *err);
void wf_pool_free(wf_pool *pool);
size_t wf_pool_threads(const wf_pool *pool);
// Calls `fn` once for each of fewer than 2^32 items, and returns when all have finished. Workers have the
// float mode of float_mode.h; the caller sets its own.
void wf_pool_run(wf_pool *pool, wf_job_fn fn, void *context, size_t n_items);

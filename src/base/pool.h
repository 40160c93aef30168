// Persistent worker threads that share out the items of one job at a time.
#pragma once

#include "base/numa.h"

enum { WF_MAX_THREADS = 1024 };

typedef struct wf_pool wf_pool;

// `thread` is below the pool's thread count, and no two calls run with the same one at once.
typedef void (*wf_job_fn)(void *context, size_t item, size_t thread);

// `n_threads` counts the caller, which works too. 0 is wf_default_thread_count().
weft_status wf_pool_new(wf_pool **out, size_t n_threads, weft_error *err);
// The same, with the workers spread over `nodes`, which must outlive it. The caller belongs to the first.
weft_status wf_pool_new_on(wf_pool **out, size_t n_threads, const wf_nodes *nodes, weft_error *err);
void wf_pool_free(wf_pool *pool);
// As many as were asked for.
size_t wf_pool_threads(const wf_pool *pool);
// Those that take part now: no more than there are CPUs, unless $WEFT_OVERSUBSCRIBE is set, and fewer while
// other programs want the CPUs.
size_t wf_pool_working_threads(const wf_pool *pool);
// Calls `fn` once for each of fewer than 2^32 items, and returns when all have finished. Workers have the
// float mode of float_mode.h; the caller sets its own.
void wf_pool_run(wf_pool *pool, wf_job_fn fn, void *context, size_t n_items);

// A job's items, node after node.
typedef struct {
    size_t n_nodes;
    size_t starts[WF_MAX_NODES + 1];
} wf_deal;

static inline size_t wf_deal_items(const wf_deal *deal) { return deal->starts[deal->n_nodes]; }

static inline void wf_deal_node(wf_deal *deal, size_t n_items) {
    deal->starts[deal->n_nodes + 1] = wf_deal_items(deal) + n_items;
    deal->n_nodes++;
}

// With `n` items in place of each.
static inline wf_deal wf_deal_times(const wf_deal *deal, size_t n) {
    wf_deal product = *deal;
    for (size_t node = 1; node <= deal->n_nodes; node++) product.starts[node] *= n;
    return product;
}

// Returns the item's node, and makes `*item` count from that node's first.
static inline size_t wf_deal_find(const wf_deal *deal, size_t *item) {
    size_t node = 0;
    while (*item >= deal->starts[node + 1]) node++;
    *item -= deal->starts[node];
    return node;
}

// Deals each node's items to its own threads, if the deal has the pool's nodes and each has a thread.
void wf_pool_run_dealt(wf_pool *pool, wf_job_fn fn, void *context, const wf_deal *deal);

typedef struct {
    size_t first, end;
} wf_hand;

// The items that a thread starts with: none if it rests.
wf_hand wf_pool_hand(const wf_pool *pool, const wf_deal *deal, size_t thread);

// For a simulation, which plays each thread's part itself

// It counts `n_threads` as working, and starts none. The caller of a job steals all its items.
weft_status wf_pool_new_unstaffed(wf_pool **out, size_t n_threads, weft_error *err);
// Gives each thread its hand. All items of the last deal must have been taken.
void wf_pool_deal(wf_pool *pool, const wf_deal *deal);
// A thread's next item, if any is left. `*n_passed` counts the hands that it has left behind: it starts at 0,
// and stays there until the thread steals.
bool wf_pool_reserve(wf_pool *pool, size_t thread, size_t *n_passed, size_t *item);

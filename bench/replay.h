// Simulates one job on many threads, from its items' times. The pool's own code deals and steals.
#pragma once

#include "base/pool.h"

// In seconds.
typedef struct {
    double barrier, barrier_per_thread; // to start a job on all threads, and to see it end
    double steal;                       // to take an item of another thread's, or to find that none is left
} replay_costs;

// From the job's start to its end, in seconds. `pool` is an unstaffed one.
double replay_job(wf_pool *pool, const replay_costs *costs, const double *item_seconds, size_t n_items);

// Threads that several engines share.
#pragma once

#include "base/pool.h"
#include "base/timeshare.h"

struct weft_threads {
    wf_nodes nodes;
    wf_pool *pool;          // only the timeshare's holder may run a job on it
    wf_timeshare timeshare; // each engine is a tenant, and so is each model while it loads
};

// By the `numa` option. Without `spreads`, "distribute" places nothing.
weft_status wf_find_nodes(wf_nodes *nodes, const char *numa, bool spreads, size_t n_threads, weft_error *err);

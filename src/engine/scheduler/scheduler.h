// The thread that runs an engine's requests. It batches the tasks of all groups, and starts with the first.
#pragma once

#include "weft.h"

typedef struct wf_scheduler wf_scheduler;

weft_status wf_scheduler_new(wf_scheduler **out, weft_engine *engine, size_t n_parallel, weft_error *err);
// Every group must have been freed.
void wf_scheduler_free(wf_scheduler *s);

typedef struct {
    uint64_t scope;
    uint64_t id; // counts its scope's tasks since the start
    size_t max_tokens;
    weft_usage usage;
} wf_running_task;

// Totals since the start, and the state after the last batch.
typedef struct {
    uint64_t n_prefilled, n_cached, n_generated, n_drafted, n_accepted; // tokens
    uint64_t n_batches, n_batched_tasks, n_preempted;
    double prefill_seconds, decode_seconds;
    size_t n_running, n_waiting;
    size_t n_held;  // tokens that the KV cache's pages could hold
    size_t longest; // the most tokens that a task has had
} wf_scheduler_state;

// The most tasks that run together.
size_t wf_engine_parallel(const weft_engine *engine);
// What the tasks of one scope show, or if that is NULL, of all. Any thread may ask, and never waits for a
// batch. `running` is NULL, or has space for wf_engine_parallel.
void wf_engine_look(weft_engine *engine, const uint64_t *scope, wf_scheduler_state *state,
                    wf_running_task *running);

// Which tasks run, and one batch for them. All of it belongs to the scheduler's thread.
#pragma once

#include "engine/scheduler/task.h"

typedef struct {
    weft_engine *engine;
    size_t n_parallel;
    wf_task *waiting, *running; // each oldest first
    wf_task *ended;             // for the caller to release
    size_t n_running;
    uint64_t n_arrived, n_batches;
    bool has_changed; // since the waiting tasks were last tried
} wf_batching;

// Queues tasks that `next` links.
void wf_batching_add(wf_batching *b, wf_task *first);
// Drops the tasks that are cancelled, and starts those that fit.
void wf_batching_admit(wf_batching *b);
// Evaluates a batch, and picks the tokens that it decides.
void wf_batching_step(wf_batching *b);

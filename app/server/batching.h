// Which tasks run, and one batch for them. All of it belongs to the scheduler's thread.
#pragma once

#include "scheduler.h"
#include "task.h"

typedef struct {
    scheduler_options options;
    wf_prefixes prefixes;
    task *waiting, *running; // each oldest first
    task *ended;             // for the caller to release
    uint64_t n_arrived;
    scheduler_state totals;
} batching;

// Queues tasks that `next` links.
void batching_add(batching *b, task *first);
// Drops the tasks that are cancelled, and starts those that there is room for.
void batching_admit(batching *b);
// Evaluates a batch, and picks the tokens that it decides.
void batching_step(batching *b);

// Which tasks run, and one batch for them. All of it belongs to the scheduler's thread.
#pragma once

#include "server/scheduler.h"
#include "server/task.h"

// What one key's tasks have done.
typedef struct {
    scheduler_state totals;
    uint64_t n_arrived, last_batch;
} account;

typedef struct {
    scheduler_options options;
    wf_prefixes prefixes;
    task *waiting, *running; // each oldest first
    task *ended;             // for the caller to release
    size_t n_running;
    uint64_t n_arrived, n_batches;
    bool has_changed;  // since the waiting tasks were last tried
    account *accounts; // one for each key
} batching;

// Queues tasks that `next` links.
void batching_add(batching *b, task *first);
// Drops the tasks that are cancelled, and starts those that there is room for.
void batching_admit(batching *b);
// The most rows of prompts that a pass may have now.
size_t batching_prompt_rows(const batching *b);
// Evaluates a batch, and picks the tokens that it decides.
void batching_step(batching *b);

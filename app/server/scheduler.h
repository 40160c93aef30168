// The thread that owns the engine. It batches the tasks of all jobs, and keeps their prompts for reuse.
#pragma once

#include "job.h"
#include "service.h"

typedef struct scheduler scheduler;

typedef struct {
    size_t n_parallel;
    size_t idle_bytes;      // the most that the cache keeps for no running task
    wf_disk_cache *disk;    // may be NULL
    const service *service; // for notices
} scheduler_options;

// Until it is freed, nobody else may use the engine.
weft_status scheduler_new(scheduler **out, weft_engine *engine, const scheduler_options *options,
                          weft_error *err);
// Every job must have been freed.
void scheduler_free(scheduler *s);

// Runs `fn` on the scheduler's thread, between two batches, and waits for it. Streams stand still meanwhile,
// so long work is better done in several calls.
void scheduler_borrow_engine(scheduler *s, void (*fn)(void *user, weft_engine *engine), void *user);

typedef struct {
    uint64_t id; // counts tasks since the start
    size_t n_prompt, max_tokens;
    task_work work;
} running_task;

// Totals since the start, and the state after the last batch.
typedef struct {
    uint64_t n_read, n_cached, n_generated, n_drafted, n_accepted; // tokens
    uint64_t n_batches, n_batched_tasks, n_preempted;
    double reading_seconds, writing_seconds;
    size_t n_running, n_waiting;
    size_t n_held;  // tokens of room that the cache's pages take up
    size_t longest; // the most tokens that a task has had
} scheduler_state;

// It never waits for a batch. `running` is NULL, or has room for `n_parallel`.
void scheduler_look(scheduler *s, scheduler_state *state, running_task *running);

// The thread that owns the engine. It batches the tasks of all jobs, and keeps their prompts for reuse.
#pragma once

#include "server/job.h"
#include "server/service.h"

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

// As weft_rerank with a `query`, and as weft_embed without. It tokenizes on the calling thread, and its
// passes take turns with the others and with the batches. It gives WEFT_CANCELLED once `*gone` is true.
weft_status scheduler_embed(scheduler *s, const weft_input *query, const weft_input *texts, size_t n_texts,
                            const weft_embed_options *options, const wf_text_rules *rules, float **values,
                            size_t *lengths, const _Atomic bool *gone, weft_error *err);

typedef struct {
    size_t key;
    uint64_t id; // counts its key's tasks since the start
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

// What the tasks of one key show, or of ALL_KEYS. It never waits for a batch. `running` is NULL, or has room
// for `n_parallel`.
void scheduler_look_as(scheduler *s, size_t key, scheduler_state *state, running_task *running);

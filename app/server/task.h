// One generation, as the scheduler's thread runs it.
#pragma once

#include "server/job.h"

#include <stdatomic.h>

typedef struct task {
    // Set by the job.
    job *job;
    size_t index;
    task_plan plan;
    atomic_bool is_stopped;

    struct task *next; // in the scheduler's lists
    uint64_t age;      // counts all tasks, so the older has the less
    uint64_t id;       // counts those of its key
    uint64_t scope;
    size_t n_unread; // while it waits, about how many tokens no sequence has; 0 if that is not known yet
    weft_engine *engine;
    size_t n_vocab;
    weft_sequence *sequence; // NULL while it waits
    wf_buffer tokens;        // the prompt, and then all that was picked
    size_t n_tokens;
    size_t n_scored; // positions of the prompt whose next token has been reported
    task_work work;
    wf_draft_counts earlier_drafts; // of the sequences that it has lost
    wf_saved saved;
    double started;
} task;

// What the job does for its tasks, on any thread.

bool task_is_cancelled(const task *t);
// Copies the event, and its `top`.
void task_tell(task *t, task_event event);
void task_fail(task *t, const weft_error *err);
// The scheduler's last word on a task, after which it may be freed.
void task_release(task *t);
// Hands over tasks that `next` links.
void scheduler_submit(struct scheduler *s, task *first);

// What a task does.

// About how many tokens it would have to evaluate.
size_t task_unread(task *t, const wf_prefixes *p);
// Whether it had better wait for a prefix that a running task is evaluating.
bool task_awaits_prefix(const task *t, const wf_prefixes *p);
// Gives it a sequence with its tokens pending. WEFT_CONTEXT_FULL tells it to wait for the `n_running` others.
weft_status task_start(task *t, wf_prefixes *p, wf_disk_cache *disk, size_t n_running, weft_error *err);
// Takes its sequence away. It may start again, and then goes on as if it had not stopped.
void task_pause(task *t, wf_prefixes *p);
// Reports how far its prompt has come.
void task_report_reading(task *t);
// With nothing pending, picks and reports a token. That is then the last of `tokens`, unless it `*has_ended`.
weft_status task_pick(task *t, const weft_model *model, bool *has_ended, weft_error *err);

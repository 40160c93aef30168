// Generations, as the scheduler's thread runs them.
#pragma once

#include "engine/inspect.h"
#include "engine/internal.h"
#include "engine/scheduler/group.h"
#include "text/buffer.h"

#include <stdatomic.h>

// What one scope's tasks have done.
typedef struct wf_account {
    struct wf_account *next;
    uint64_t scope, n_arrived, last_batch;
    wf_scheduler_state totals;
    wf_scheduler_state shown; // a copy for other threads, under the scheduler's lock
} wf_account;

typedef struct wf_task {
    // Set by the group.
    wf_task_group *group;
    weft_engine *engine;
    size_t index;
    wf_task_plan plan;
    atomic_bool is_stopped;

    struct wf_task *next; // in the scheduler's lists
    wf_account *account;
    uint64_t age;    // counts all tasks, so the older has the less
    uint64_t id;     // counts those of its account
    size_t n_unread; // while it waits, about how many tokens no sequence has; 0 if that is not known yet
    weft_sequence *sequence; // NULL while it waits
    wf_buffer picked;        // `usage.n_generated` tokens
    size_t n_scored;         // positions of the prompt whose next token has been reported
    weft_usage usage;
    wf_draft_counts earlier_drafts; // of the sequences that it has lost
    wf_saved saved;
    double started, first_picked; // 0 until then
} wf_task;

static inline size_t wf_task_length(const wf_task *t) { return t->plan.n_prompt + t->usage.n_generated; }

// What the group does for its tasks, on any thread.

bool wf_task_is_cancelled(const wf_task *t);
// Copies the event, and its `top`.
void wf_task_tell(wf_task *t, wf_task_event event);
void wf_task_fail(wf_task *t, const weft_error *err);
// The scheduler's last word on a task, after which it may be freed.
void wf_task_release(wf_task *t);
// Hands over tasks that `next` links, which have one scope.
weft_status wf_scheduler_submit(wf_scheduler *s, wf_task *first, weft_error *err);

// What a task does.

// About how many tokens it would have to evaluate.
size_t wf_task_unread(wf_task *t);
// Whether it had better wait for a prefix that a running task is evaluating.
bool wf_task_awaits_prefix(const wf_task *t);
// Gives it a sequence with its tokens pending. WEFT_CONTEXT_FULL tells it to wait for the `n_running` others.
weft_status wf_task_start(wf_task *t, size_t n_running, weft_error *err);
// Takes its sequence away. It may start again, and then goes on as if it had not stopped.
void wf_task_pause(wf_task *t);
// Reports how far its prompt has come.
void wf_task_report_prefill(wf_task *t);
// With nothing pending, picks and reports a token. That is then the last of `picked`, unless it `*has_ended`.
weft_status wf_task_pick(wf_task *t, bool *has_ended, weft_error *err);

// Which tasks run, and one batch for them.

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

// A request's generations, as its own thread sees them: tasks go to the scheduler, and tokens come back.
#pragma once

#include "weft.h"

enum { WF_MAX_TOP_TOKENS = 100 };

// One generation. What it points to must last until the group is freed.
typedef struct {
    const weft_token *prompt;
    size_t n_prompt; // at least 1, and no more than the context
    weft_sampling sampling;
    const weft_grammar *grammar; // may be NULL
    weft_constraint_options constraint;
    size_t max_tokens; // may be 0
    bool scores;       // give each token's log-probability, and the `n_top` likeliest tokens there
    size_t n_top;
    bool scores_prompt; // the same for the prompt's tokens but the first. It is then evaluated whole
    bool no_reuse;      // evaluate the whole prompt, and keep none of it
    uint64_t scope, salt;
    float *logits; // gets those that follow the prompt; may be NULL
} wf_task_plan;

typedef enum {
    WF_TASK_SILENT,       // the time has run out
    WF_TASK_PREFILL,      // the prompt has started, or has gone on by a batch
    WF_TASK_PROMPT_TOKEN, // under `scores_prompt`
    WF_TASK_TOKEN,
    // The last event of a task, unless it is resumed.
    WF_TASK_END_TOKEN, // which `usage` counts
    WF_TASK_MAX_TOKENS,
    WF_TASK_CONTEXT_FULL,
    WF_TASK_CANCELLED, // it has no `usage`
} wf_task_event_kind;

typedef struct {
    wf_task_event_kind kind;
    size_t task; // its index among the plans
    weft_usage usage;
    weft_logprob picked;
    const weft_logprob *top; // likeliest first. They last until the next event
    size_t n_top;
} wf_task_event;

typedef struct wf_task_group wf_task_group;

weft_status wf_group_start(wf_task_group **out, weft_engine *engine, const wf_task_plan *const *plans,
                           size_t n_plans, weft_error *err);
// Whether a task is left that has neither ended nor been stopped.
bool wf_group_is_running(const wf_task_group *g);
// Waits for the next event of a running group. A negative time is no limit.
weft_status wf_group_next(wf_task_group *g, int timeout_ms, wf_task_event *event, weft_error *err);
// Ends a task early, as at a stop string. No more of its events come.
void wf_group_stop(wf_task_group *g, size_t index);
// Any thread may call it. Each running task has one more event.
void wf_group_cancel(wf_task_group *g);
// A group's only task, which has filled the context, goes on behind the plan's shorter prompt.
void wf_group_resume(wf_task_group *g, const wf_task_plan *plan);
// Stops what still runs, and waits until the scheduler has let go of the plans. Accepts NULL.
void wf_group_free(wf_task_group *g);

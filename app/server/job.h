// A request's generations, as its handler sees them: tasks go to the scheduler, and tokens come back.
#pragma once

#include "server/error.h"

enum { MAX_TASKS = 128, MAX_TOP_TOKENS = 100 };

// One generation. What it points to must last until the job is freed.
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
    uint64_t salt;      // only requests with the same one, and the same key, share prompts
    size_t key;
} task_plan;

typedef struct {
    size_t n_cached; // of the prompt's tokens, those that did not have to be evaluated
    size_t n_read;   // those that are done so far, the cached ones included
    size_t n_generated;
    size_t n_drafted, n_accepted;
    double reading_seconds, writing_seconds; // the first token comes from the reading
} task_work;

// For speeds and means, which are 0 before any work.
static inline double ratio(double a, double b) { return b > 0 ? a / b : 0; }

// By the model's own logits, before any bias, penalty, constraint or temperature.
typedef struct {
    weft_token token;
    float logprob;
} scored_token;

typedef enum {
    TASK_READ,         // the prompt has started, or has gone on by a batch
    TASK_PROMPT_TOKEN, // under `scores_prompt`
    TASK_TOKEN,
    TASK_ENDED, // by `picked`, an end token, which `work` counts
    TASK_CUT,   // by max_tokens, or by the end of the context
} task_event_kind;

typedef struct {
    task_event_kind kind;
    size_t task; // its index among the plans
    task_work work;
    scored_token picked;
    const scored_token *top; // likeliest first. They last until the next event
    size_t n_top;
} task_event;

typedef struct job job;
struct scheduler;

// The tasks are cancelled, and job_next fails, once `*gone` turns true.
bool job_start(job **out, struct scheduler *s, const task_plan *plans, size_t n_plans,
               const _Atomic bool *gone, api_error *f);
// Whether a task is left that has neither ended nor been stopped.
bool job_is_running(const job *j);
// Waits for the next event of a running job.
bool job_next(job *j, task_event *event, api_error *f);
// Ends a task early, as at a stop string. No more of its events come.
void job_stop(job *j, size_t index);
// Stops what still runs, and waits until the scheduler has let go of the plans. Accepts NULL.
void job_free(job *j);

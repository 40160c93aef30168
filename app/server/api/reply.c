// Runs an inner request's job, hands each task's events to its draft, and keeps the accounts.
#include "server/api/json_build.h"
#include "server/reply_draft.h"

struct reply {
    call *call;
    const ask *ask;
    job *job;
    task_plan *plans;
    draft *drafts;
    size_t n_drafts;
    event_queue queue;
    size_t *n_released;  // of each choice's scores
    size_t n_unreserved; // log-probabilities that are held, and whose JSON has no claim yet
};

static bool check_prompts(call *c, const ask *a, const char *field) {
    const size_t n_context = c->service->n_context;
    if (a->n_prompts * a->n_choices > MAX_TASKS)
        return refuse(&c->error, field, "asks for %zu completions, and a request may have at most %d",
                      a->n_prompts * a->n_choices, MAX_TASKS);
    for (const ask_prompt *p = a->prompts; p < a->prompts + a->n_prompts; p++) {
        if (p->n_tokens == 0) return refuse(&c->error, field, "gives a prompt without tokens");
        if (p->n_tokens > n_context) return fail_context(&c->error, field, p->n_tokens, n_context);
    }
    return true;
}

static bool start(reply *r, call *c, const ask *a) {
    const size_t n = a->n_prompts * a->n_choices;
    *r = (reply){.call = c,
                 .ask = a,
                 .plans = calloc(n + 1, sizeof *r->plans),
                 .drafts = calloc(n + 1, sizeof *r->drafts),
                 .n_released = calloc(n + 1, sizeof *r->n_released)};
    if (!r->plans || !r->drafts || !r->n_released) return fail_memory(&c->error);
    r->n_drafts = n;
    for (size_t i = 0; i < n; i++) {
        task_plan *plan = &r->plans[i];
        *plan = a->plan;
        plan->prompt = a->prompts[i / a->n_choices].tokens;
        plan->n_prompt = a->prompts[i / a->n_choices].n_tokens;
        plan->key = c->key;
        plan->sampling.choice = (uint32_t)(i % a->n_choices);
        TRY(draft_open(&r->drafts[i], i, &r->queue, c, a));
    }
    return job_start(&r->job, c->service->scheduler, r->plans, n, exchange_gone(c->exchange), &c->error);
}

bool reply_start(reply **out, call *c, const ask *a, const char *prompt_field) {
    *out = NULL;
    TRY(check_prompts(c, a, prompt_field));
    reply *r = malloc(sizeof *r);
    if (!r) return fail_memory(&c->error);
    if (!start(r, c, a)) {
        reply_free(r);
        return false;
    }
    *out = r;
    return true;
}

bool reply_is_running(const reply *r) {
    return r->queue.n_taken < r->queue.n_events || job_is_running(r->job);
}

static bool hold_scores(reply *r, size_t n_scores) {
    r->n_unreserved += n_scores;
    return reserve_memory(&r->call->memory, n_scores, SCORE_COST, "logprobs", &r->call->error);
}

void reply_release_scores(reply *r, size_t index, size_t n_sent) {
    for (size_t *n = &r->n_released[index]; *n < n_sent; ++*n) {
        token_scores *sent = &r->drafts[index].choice.scores[*n];
        unreserve(&r->call->memory, sent->n_top, SCORE_COST);
        r->n_unreserved -= wf_min(r->n_unreserved, sent->n_top + 1);
        free(sent->top);
        *sent = (token_scores){.picked = sent->picked};
    }
}

bool reply_reserve_scores(reply *r) {
    const size_t n_scores = r->n_unreserved;
    r->n_unreserved = 0;
    return reserve_or_wait(&r->call->memory, n_scores, OBJECT_COST, "logprobs",
                           exchange_gone(r->call->exchange), &r->call->error);
}

bool reply_next(reply *r, reply_event *event) {
    event_queue *q = &r->queue;
    while (q->n_taken == q->n_events) {
        q->n_taken = q->n_events = 0;
        task_event next;
        TRY(job_next(r->job, &next, &r->call->error));
        if (r->ask->plan.scores && (next.kind == TASK_TOKEN || next.kind == TASK_PROMPT_TOKEN))
            TRY(hold_scores(r, next.n_top + 1));
        draft *d = &r->drafts[next.task];
        TRY(draft_take(d, &next, r->ask->plan.scores, &r->call->error));
        if (next.kind == TASK_TOKEN && d->choice.finish != FINISH_NOT_YET) job_stop(r->job, next.task);
    }
    const pending_event *pending = (const pending_event *)q->room.data + q->n_taken++;
    *event = draft_event(&r->drafts[pending->event.choice], pending);
    return true;
}

bool reply_finish(reply *r) {
    reply_event event;
    while (reply_is_running(r))
        TRY(reply_next(r, &event) &&
            could_reserve(&r->call->memory, r->n_unreserved, OBJECT_COST, "logprobs", &r->call->error));
    return reply_reserve_scores(r);
}

size_t reply_count(const reply *r) { return r->n_drafts; }

const choice *reply_choice(const reply *r, size_t index) { return &r->drafts[index].choice; }

reply_usage reply_used(const reply *r) {
    reply_usage used = {0};
    // A prompt's choices may share its evaluation, which is no reuse of an earlier request's.
    for (size_t first = 0; first < r->n_drafts; first += r->ask->n_choices) {
        size_t n_cached = SIZE_MAX;
        for (const draft *d = r->drafts + first; d < r->drafts + first + r->ask->n_choices; d++) {
            n_cached = wf_min(n_cached, d->choice.work.n_cached);
            used.n_generated += d->choice.work.n_generated;
            used.n_reasoning += d->n_reasoning;
        }
        used.n_prompt += r->plans[first].n_prompt;
        used.n_cached += n_cached;
    }
    return used;
}

json_t *reply_timings(const reply *r, size_t index) {
    const task_work *w = &reply_choice(r, index)->work;
    // The first token comes from the prompt's last pass.
    const size_t n_read = w->n_read - wf_min(w->n_read, w->n_cached);
    const double n_passes = w->n_generated ? (double)(w->n_generated - 1) : 0;
    const double reading_ms = w->reading_seconds * 1000, writing_ms = w->writing_seconds * 1000;
    // clang-format off
    json_t *timings = json_pack("{s:I, s:I, s:f, s:f, s:f, s:I, s:f, s:f, s:f}",
        "cache_n", (json_int_t)w->n_cached,
        "prompt_n", (json_int_t)n_read,
        "prompt_ms", reading_ms,
        "prompt_per_token_ms", ratio(reading_ms, (double)n_read),
        "prompt_per_second", ratio((double)n_read, w->reading_seconds),
        "predicted_n", (json_int_t)w->n_generated,
        "predicted_ms", writing_ms,
        "predicted_per_token_ms", ratio(writing_ms, n_passes),
        "predicted_per_second", ratio(n_passes, w->writing_seconds));
    // clang-format on
    if (w->n_drafted == 0) return timings;
    return json_joined(timings, json_pack("{s:I, s:I}", "draft_n", (json_int_t)w->n_drafted,
                                          "draft_n_accepted", (json_int_t)w->n_accepted));
}

json_t *reply_progress(const reply *r, size_t index) {
    const task_work *w = &reply_choice(r, index)->work;
    return json_pack("{s:I, s:I, s:I, s:I}", "total", (json_int_t)r->plans[index].n_prompt, "cache",
                     (json_int_t)w->n_cached, "processed", (json_int_t)w->n_read, "time_ms",
                     (json_int_t)(w->reading_seconds * 1000));
}

void reply_free(reply *r) {
    if (!r) return;
    job_free(r->job);
    for (size_t i = 0; i < r->n_drafts; i++) draft_clear(&r->drafts[i]);
    free(r->drafts);
    free(r->plans);
    free(r->n_released);
    free(r->queue.room.data);
    free(r);
}

#include "base/thread.h"
#include "engine/scheduler/task.h"

#include <stdlib.h>
#include <string.h>

struct wf_scheduler {
    wf_batching batching;
    pthread_t thread;

    pthread_mutex_t lock; // for all below
    pthread_cond_t has_work;
    bool has_thread, is_stopping;
    wf_task *arrived, **arrived_end;
    wf_account *accounts;
    uint64_t n_batches;
    size_t n_running;
    wf_running_task running[];
};

// The scheduler's thread

static void show_totals(const wf_task *list) {
    for (const wf_task *t = list; t; t = t->next) t->account->shown = t->account->totals;
}

// Tasks are released only after this, so that a client that has its reply finds it counted.
static void publish(wf_scheduler *s) {
    wf_batching *b = &s->batching;
    pthread_mutex_lock(&s->lock);
    show_totals(b->waiting);
    show_totals(b->running);
    show_totals(b->ended);
    s->n_batches = b->n_batches;
    b->engine->n_held = b->engine->cache.whole.n_used * WF_CHUNK;
    s->n_running = 0;
    for (const wf_task *t = b->running; t; t = t->next)
        s->running[s->n_running++] = (wf_running_task){t->plan.scope, t->id, t->plan.max_tokens, t->usage};
    pthread_mutex_unlock(&s->lock);
    for (wf_task *t; (t = b->ended); wf_task_release(t)) b->ended = t->next;
}

// False when it is time to stop.
static bool take_work(wf_scheduler *s) {
    wf_batching *b = &s->batching;
    pthread_mutex_lock(&s->lock);
    while (!s->is_stopping && !s->arrived && !b->running && !b->waiting)
        pthread_cond_wait(&s->has_work, &s->lock);
    wf_batching_add(b, s->arrived);
    show_totals(s->arrived);
    s->arrived = NULL;
    s->arrived_end = &s->arrived;
    const bool goes_on = !s->is_stopping;
    pthread_mutex_unlock(&s->lock);
    return goes_on;
}

static void *run(void *user) {
    wf_scheduler *s = user;
    while (take_work(s)) {
        weft_engine_lock(s->batching.engine);
        wf_batching_admit(&s->batching);
        publish(s);
        wf_batching_step(&s->batching);
        publish(s);
        weft_engine_unlock(s->batching.engine);
    }
    return NULL;
}

// Other threads

static weft_status queue(wf_scheduler *s, wf_task *first, weft_error *err) {
    const int code = s->has_thread ? 0 : wf_start_thread(&s->thread, run, s);
    if (code != 0)
        return wf_fail(err, WEFT_NO_MEMORY, "cannot start the engine's thread: %s", strerror(code));
    s->has_thread = true;
    wf_account **account = &s->accounts;
    while (*account && (*account)->scope != first->plan.scope) account = &(*account)->next;
    if (!*account && !(*account = calloc(1, sizeof **account)))
        return wf_fail_memory(err, "queueing a request");
    (*account)->scope = first->plan.scope;
    for (*s->arrived_end = first; *s->arrived_end; s->arrived_end = &(*s->arrived_end)->next)
        (*s->arrived_end)->account = *account;
    pthread_cond_signal(&s->has_work);
    return WEFT_OK;
}

weft_status wf_scheduler_submit(wf_scheduler *s, wf_task *first, weft_error *err) {
    pthread_mutex_lock(&s->lock);
    const weft_status status = queue(s, first, err);
    pthread_mutex_unlock(&s->lock);
    return status;
}

static void add_totals(wf_scheduler_state *sum, const wf_scheduler_state *one) {
    sum->n_prefilled += one->n_prefilled;
    sum->n_cached += one->n_cached;
    sum->n_generated += one->n_generated;
    sum->n_drafted += one->n_drafted;
    sum->n_accepted += one->n_accepted;
    sum->n_batched_tasks += one->n_batched_tasks;
    sum->n_preempted += one->n_preempted;
    sum->prefill_seconds += one->prefill_seconds;
    sum->decode_seconds += one->decode_seconds;
    sum->n_running += one->n_running;
    sum->n_waiting += one->n_waiting;
    sum->longest = wf_max(sum->longest, one->longest);
}

size_t wf_engine_parallel(const weft_engine *e) { return e->scheduler->batching.n_parallel; }

void wf_engine_look(weft_engine *e, const uint64_t *scope, wf_scheduler_state *state,
                    wf_running_task *running) {
    wf_scheduler *s = e->scheduler;
    pthread_mutex_lock(&s->lock);
    *state = scope ? (wf_scheduler_state){0}
                   : (wf_scheduler_state){.n_batches = s->n_batches, .n_held = e->n_held};
    for (const wf_account *a = s->accounts; a; a = a->next) {
        if (!scope) add_totals(state, &a->shown);
        if (scope && a->scope == *scope) *state = a->shown;
    }
    for (const wf_task *t = s->arrived; t; t = t->next) state->n_waiting += !scope || t->plan.scope == *scope;
    for (const wf_running_task *t = s->running; t < s->running + s->n_running; t++) {
        if (scope && t->scope != *scope) continue;
        if (scope) state->n_held += t->usage.n_prompt + t->usage.n_generated;
        if (running) *running++ = *t;
    }
    pthread_mutex_unlock(&s->lock);
}

weft_status wf_scheduler_new(wf_scheduler **out, weft_engine *engine, size_t n_parallel, weft_error *err) {
    wf_scheduler *s = *out = calloc(1, sizeof *s + n_parallel * sizeof *s->running);
    if (!s) return wf_fail_memory(err, "making an engine");
    s->batching = (wf_batching){.engine = engine, .n_parallel = n_parallel};
    s->arrived_end = &s->arrived;
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->has_work, NULL);
    return WEFT_OK;
}

void wf_scheduler_free(wf_scheduler *s) {
    if (!s) return;
    pthread_mutex_lock(&s->lock);
    s->is_stopping = true;
    pthread_cond_signal(&s->has_work);
    pthread_mutex_unlock(&s->lock);
    if (s->has_thread) pthread_join(s->thread, NULL);
    for (wf_account *a; (a = s->accounts); free(a)) s->accounts = a->next;
    pthread_cond_destroy(&s->has_work);
    pthread_mutex_destroy(&s->lock);
    free(s);
}

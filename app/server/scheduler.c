#include "batching.h"
#include "thread.h"

#include <stdlib.h>
#include <string.h>

typedef struct loan {
    void (*fn)(void *user, weft_engine *engine);
    void *user;
    bool is_done;
    struct loan *next;
} loan;

struct scheduler {
    batching batching;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t has_work, loan_done;
    task *arrived, **arrived_end;
    size_t n_arrived;
    loan *loans; // oldest first
    bool is_stopping;
    scheduler_state shown;
    running_task running[];
};

// The scheduler's thread

// Tasks are released only after this, so that a client that has its reply finds it counted.
static void publish(scheduler *s) {
    batching *b = &s->batching;
    pthread_mutex_lock(&s->lock);
    s->shown = b->totals;
    s->shown.n_held = wf_prefixes_held(&b->prefixes);
    running_task *out = s->running;
    for (const task *t = b->running; t; t = t->next)
        *out++ = (running_task){t->id, t->plan.n_prompt, t->plan.max_tokens, t->work};
    pthread_mutex_unlock(&s->lock);
    for (task *t; (t = b->ended); task_release(t)) b->ended = t->next;
}

// False when it is time to stop.
static bool take_work(scheduler *s, loan **lent) {
    batching *b = &s->batching;
    pthread_mutex_lock(&s->lock);
    while (!s->is_stopping && !s->arrived && !s->loans && !b->running && !b->waiting)
        pthread_cond_wait(&s->has_work, &s->lock);
    batching_add(b, s->arrived);
    s->shown.n_waiting += s->n_arrived;
    s->arrived = NULL;
    s->arrived_end = &s->arrived;
    s->n_arrived = 0;
    *lent = s->loans;
    const bool goes_on = !s->is_stopping;
    pthread_mutex_unlock(&s->lock);
    return goes_on;
}

static void lend(scheduler *s, loan *l) {
    l->fn(l->user, s->batching.prefixes.engine);
    pthread_mutex_lock(&s->lock);
    s->loans = l->next;
    l->is_done = true;
    pthread_cond_broadcast(&s->loan_done);
    pthread_mutex_unlock(&s->lock);
}

static void *run(void *user) {
    scheduler *s = user;
    for (loan *l; take_work(s, &l);) {
        if (l) lend(s, l);
        batching_admit(&s->batching);
        publish(s);
        batching_step(&s->batching);
        publish(s);
    }
    return NULL;
}

// Other threads

void scheduler_submit(scheduler *s, task *first) {
    pthread_mutex_lock(&s->lock);
    for (*s->arrived_end = first; *s->arrived_end; s->arrived_end = &(*s->arrived_end)->next) s->n_arrived++;
    pthread_cond_signal(&s->has_work);
    pthread_mutex_unlock(&s->lock);
}

void scheduler_borrow_engine(scheduler *s, void (*fn)(void *user, weft_engine *engine), void *user) {
    loan l = {.fn = fn, .user = user};
    pthread_mutex_lock(&s->lock);
    loan **end = &s->loans;
    while (*end) end = &(*end)->next;
    *end = &l;
    pthread_cond_signal(&s->has_work);
    while (!l.is_done) pthread_cond_wait(&s->loan_done, &s->lock);
    pthread_mutex_unlock(&s->lock);
}

void scheduler_look(scheduler *s, scheduler_state *state, running_task *running) {
    pthread_mutex_lock(&s->lock);
    *state = s->shown;
    state->n_waiting += s->n_arrived;
    if (running) memcpy(running, s->running, state->n_running * sizeof *running);
    pthread_mutex_unlock(&s->lock);
}

static void destroy(scheduler *s) {
    pthread_cond_destroy(&s->has_work);
    pthread_cond_destroy(&s->loan_done);
    pthread_mutex_destroy(&s->lock);
    free(s);
}

weft_status scheduler_new(scheduler **out, weft_engine *engine, const scheduler_options *options,
                          weft_error *err) {
    *out = NULL;
    scheduler *s = calloc(1, sizeof *s + options->n_parallel * sizeof(running_task));
    if (!s) return wf_fail_memory(err, "starting the server");
    s->batching.options = *options;
    s->batching.prefixes = (wf_prefixes){.engine = engine, .max_idle_bytes = options->idle_bytes};
    s->arrived_end = &s->arrived;
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->has_work, NULL);
    pthread_cond_init(&s->loan_done, NULL);
    const int code = start_thread(&s->thread, run, s);
    if (code == 0) {
        *out = s;
        return WEFT_OK;
    }
    destroy(s);
    return wf_fail(err, WEFT_NO_MEMORY, "cannot start a thread: %s", strerror(code));
}

void scheduler_free(scheduler *s) {
    if (!s) return;
    pthread_mutex_lock(&s->lock);
    s->is_stopping = true;
    pthread_cond_signal(&s->has_work);
    pthread_mutex_unlock(&s->lock);
    pthread_join(s->thread, NULL);
    destroy(s);
}

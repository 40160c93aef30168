#include "server/batching.h"
#include "server/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct loan {
    void (*fn)(void *user);
    void *user;
    bool is_done;
    struct loan *next;
} loan;

struct scheduler {
    batching batching;
    wf_page_loans page_loans;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t has_work, loan_done;
    task *arrived, **arrived_end;
    loan *loans; // oldest first
    bool is_stopping;
    scheduler_state *shown; // for each key
    uint64_t n_batches;
    size_t n_held, n_running;
    running_task running[];
};

// The scheduler's thread

static void show_totals(scheduler *s, const task *list) {
    for (const task *t = list; t; t = t->next)
        s->shown[t->plan.key] = s->batching.accounts[t->plan.key].totals;
}

// Tasks are released only after this, so that a client that has its reply finds it counted.
static void publish(scheduler *s) {
    batching *b = &s->batching;
    pthread_mutex_lock(&s->lock);
    show_totals(s, b->waiting);
    show_totals(s, b->running);
    show_totals(s, b->ended);
    s->n_batches = b->n_batches;
    s->n_held = wf_prefixes_held(&b->prefixes);
    s->n_running = 0;
    for (const task *t = b->running; t; t = t->next)
        s->running[s->n_running++] =
            (running_task){t->plan.key, t->id, t->plan.n_prompt, t->plan.max_tokens, t->work};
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
    show_totals(s, s->arrived);
    s->arrived = NULL;
    s->arrived_end = &s->arrived;
    *lent = s->loans;
    const bool goes_on = !s->is_stopping;
    pthread_mutex_unlock(&s->lock);
    return goes_on;
}

static void lend(scheduler *s, loan *l) {
    l->fn(l->user);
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
    for (*s->arrived_end = first; *s->arrived_end;) s->arrived_end = &(*s->arrived_end)->next;
    pthread_cond_signal(&s->has_work);
    pthread_mutex_unlock(&s->lock);
}

// Runs `fn` on the scheduler's thread, between two batches, and waits for it.
static void borrow_engine(scheduler *s, void (*fn)(void *user), void *user) {
    loan l = {.fn = fn, .user = user};
    pthread_mutex_lock(&s->lock);
    loan **end = &s->loans;
    while (*end) end = &(*end)->next;
    *end = &l;
    pthread_cond_signal(&s->has_work);
    while (!l.is_done) pthread_cond_wait(&s->loan_done, &s->lock);
    pthread_mutex_unlock(&s->lock);
}

typedef struct {
    scheduler *scheduler;
    wf_embedding *embedding;
    weft_status status;
    weft_error *err;
} embedding_turn;

static void embed_a_pass(void *user) {
    embedding_turn *turn = user;
    turn->status =
        wf_embedding_step(turn->embedding, batching_prompt_rows(&turn->scheduler->batching), turn->err);
}

static bool is_wanted(void *gone, uint64_t done, uint64_t total) {
    (void)done, (void)total;
    return !atomic_load((const atomic_bool *)gone);
}

weft_status scheduler_embed(scheduler *s, const weft_input *query, const weft_input *texts, size_t n_texts,
                            const weft_embed_options *options, const wf_text_rules *rules, float **values,
                            size_t *lengths, const _Atomic bool *gone, weft_error *err) {
    *values = NULL;
    weft_embed_options watched = *options;
    watched.progress = is_wanted;
    watched.progress_user = (void *)gone;
    embedding_turn turn = {.scheduler = s, .err = err};
    WF_TRY(wf_embedding_new(&turn.embedding, s->batching.prefixes.engine, &s->page_loans, query, texts,
                            n_texts, &watched, rules, lengths, err));
    while (turn.status == WEFT_OK && !(*values = wf_embedding_take(turn.embedding)))
        borrow_engine(s, embed_a_pass, &turn);
    wf_embedding_free(turn.embedding);
    return turn.status;
}

static void add_totals(scheduler_state *sum, const scheduler_state *one) {
    sum->n_read += one->n_read;
    sum->n_cached += one->n_cached;
    sum->n_generated += one->n_generated;
    sum->n_drafted += one->n_drafted;
    sum->n_accepted += one->n_accepted;
    sum->n_batched_tasks += one->n_batched_tasks;
    sum->n_preempted += one->n_preempted;
    sum->reading_seconds += one->reading_seconds;
    sum->writing_seconds += one->writing_seconds;
    sum->n_running += one->n_running;
    sum->n_waiting += one->n_waiting;
    sum->longest = wf_max(sum->longest, one->longest);
}

void scheduler_look_as(scheduler *s, size_t key, scheduler_state *state, running_task *running) {
    const size_t n_keys = keys_count(&s->batching.options.service->keys);
    const bool sees_all = key == ALL_KEYS || n_keys == 1;
    pthread_mutex_lock(&s->lock);
    *state = sees_all ? (scheduler_state){.n_batches = s->n_batches, .n_held = s->n_held} : s->shown[key];
    for (size_t i = 0; sees_all && i < n_keys; i++) add_totals(state, &s->shown[i]);
    for (const task *t = s->arrived; t; t = t->next) state->n_waiting += sees_all || t->plan.key == key;
    for (const running_task *t = s->running; t < s->running + s->n_running; t++) {
        if (!sees_all && t->key != key) continue;
        if (!sees_all) state->n_held += t->n_prompt + t->work.n_generated;
        if (running) *running++ = *t;
    }
    pthread_mutex_unlock(&s->lock);
}

static void destroy(scheduler *s) {
    pthread_cond_destroy(&s->has_work);
    pthread_cond_destroy(&s->loan_done);
    pthread_mutex_destroy(&s->lock);
    free(s->batching.accounts);
    free(s->shown);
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
    const size_t n_keys = keys_count(&options->service->keys);
    s->batching.accounts = calloc(n_keys, sizeof *s->batching.accounts);
    s->shown = calloc(n_keys, sizeof *s->shown);
    const int code = !s->batching.accounts || !s->shown ? ENOMEM : start_thread(&s->thread, run, s);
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

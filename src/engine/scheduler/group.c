#include "engine/scheduler/task.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct letter {
    struct letter *next;
    wf_task_event event;
    weft_logprob top[];
} letter;

struct wf_task_group {
    atomic_bool is_cancelled;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    letter *first, **end;
    size_t n_held; // tasks that the scheduler still has
    weft_error error;

    // The request's own.
    letter *current;
    size_t n_running, n_tasks;
    wf_task tasks[];
};

// The scheduler's side

bool wf_task_is_cancelled(const wf_task *t) {
    return atomic_load(&t->is_stopped) || atomic_load(&t->group->is_cancelled);
}

void wf_task_fail(wf_task *t, const weft_error *err) {
    wf_task_group *g = t->group;
    pthread_mutex_lock(&g->lock);
    if (g->error.status == WEFT_OK) g->error = *err;
    pthread_cond_signal(&g->changed);
    pthread_mutex_unlock(&g->lock);
}

void wf_task_tell(wf_task *t, wf_task_event event) {
    letter *l = malloc(sizeof *l + event.n_top * sizeof *event.top);
    if (!l) {
        wf_task_fail(t, &(weft_error){WEFT_NO_MEMORY, "out of memory keeping a token"});
        return;
    }
    l->next = NULL;
    l->event = event;
    l->event.top = event.n_top ? memcpy(l->top, event.top, event.n_top * sizeof *event.top) : NULL;
    wf_task_group *g = t->group;
    pthread_mutex_lock(&g->lock);
    if (g->error.status == WEFT_OK) {
        *g->end = l;
        g->end = &l->next;
    } else {
        free(l); // the reader gets all that came before the failure, and nothing after it
    }
    pthread_cond_signal(&g->changed);
    pthread_mutex_unlock(&g->lock);
}

void wf_task_release(wf_task *t) {
    wf_task_group *g = t->group;
    pthread_mutex_lock(&g->lock);
    g->n_held--;
    pthread_cond_signal(&g->changed);
    pthread_mutex_unlock(&g->lock);
}

// The request's side

weft_status wf_group_start(wf_task_group **out, weft_engine *engine, const wf_task_plan *const *plans,
                           size_t n_plans, weft_error *err) {
    wf_task_group *g = *out = calloc(1, sizeof *g + n_plans * sizeof(wf_task));
    if (!g) return wf_fail_memory(err, "queueing a request");
    pthread_mutex_init(&g->lock, NULL);
    pthread_cond_init(&g->changed, NULL);
    g->end = &g->first;
    g->n_held = g->n_running = g->n_tasks = n_plans;
    for (size_t i = 0; i < n_plans; i++)
        g->tasks[i] = (wf_task){.group = g,
                                .engine = engine,
                                .index = i,
                                .plan = *plans[i],
                                .usage.n_prompt = plans[i]->n_prompt,
                                .next = i + 1 < n_plans ? &g->tasks[i + 1] : NULL};
    const weft_status status = wf_scheduler_submit(engine->scheduler, g->tasks, err);
    if (status != WEFT_OK) g->n_held = 0;
    return status;
}

bool wf_group_is_running(const wf_task_group *g) { return g->n_running > 0; }

void wf_group_stop(wf_task_group *g, size_t index) {
    g->n_running -= !atomic_load(&g->tasks[index].is_stopped);
    atomic_store(&g->tasks[index].is_stopped, true);
}

void wf_group_cancel(wf_task_group *g) {
    pthread_mutex_lock(&g->lock);
    atomic_store(&g->is_cancelled, true);
    pthread_cond_signal(&g->changed);
    pthread_mutex_unlock(&g->lock);
}

static struct timespec time_after(int milliseconds) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    const int64_t nanoseconds = time.tv_nsec + (int64_t)milliseconds * 1000000;
    return (struct timespec){.tv_sec = time.tv_sec + nanoseconds / 1000000000,
                             .tv_nsec = nanoseconds % 1000000000};
}

// `current` is NULL if there is none by the deadline.
static weft_status take_letter(wf_task_group *g, const struct timespec *deadline, weft_error *err) {
    free(g->current);
    pthread_mutex_lock(&g->lock);
    for (int code = 0;
         code == 0 && !g->first && g->error.status == WEFT_OK && !atomic_load(&g->is_cancelled);)
        code = deadline ? pthread_cond_timedwait(&g->changed, &g->lock, deadline)
                        : pthread_cond_wait(&g->changed, &g->lock);
    g->current = atomic_load(&g->is_cancelled) ? NULL : g->first;
    const weft_status status = g->current ? WEFT_OK : g->error.status;
    if (status != WEFT_OK && err) *err = g->error;
    if (g->current && !(g->first = g->current->next)) g->end = &g->first;
    pthread_mutex_unlock(&g->lock);
    return status;
}

weft_status wf_group_next(wf_task_group *g, int timeout_ms, wf_task_event *event, weft_error *err) {
    const struct timespec deadline = time_after(timeout_ms < 0 ? 0 : timeout_ms);
    do WF_TRY(take_letter(g, timeout_ms < 0 ? NULL : &deadline, err));
    while (g->current && atomic_load(&g->tasks[g->current->event.task].is_stopped));
    *event = g->current ? g->current->event : (wf_task_event){.kind = WF_TASK_SILENT};
    if (!g->current && atomic_load(&g->is_cancelled))
        for (event->kind = WF_TASK_CANCELLED; atomic_load(&g->tasks[event->task].is_stopped);) event->task++;
    if (event->kind >= WF_TASK_END_TOKEN) wf_group_stop(g, event->task);
    return WEFT_OK;
}

static void await_release(wf_task_group *g) {
    pthread_mutex_lock(&g->lock);
    while (g->n_held > 0) pthread_cond_wait(&g->changed, &g->lock);
    pthread_mutex_unlock(&g->lock);
}

void wf_group_resume(wf_task_group *g, const wf_task_plan *plan) {
    await_release(g);
    wf_task *t = g->tasks;
    t->plan = *plan;
    t->next = NULL;
    t->saved = (wf_saved){0};
    t->started = 0;
    t->usage.n_prompt = plan->n_prompt;
    atomic_store(&t->is_stopped, false);
    g->n_held = g->n_running = 1;
    (void)wf_scheduler_submit(t->engine->scheduler, t, NULL); // it has its thread and its account
}

void wf_group_free(wf_task_group *g) {
    if (!g) return;
    wf_group_cancel(g);
    await_release(g);
    for (letter *l; (l = g->first); free(l)) g->first = l->next;
    for (size_t i = 0; i < g->n_tasks; i++) free(g->tasks[i].picked.data);
    free(g->current);
    pthread_cond_destroy(&g->changed);
    pthread_mutex_destroy(&g->lock);
    free(g);
}

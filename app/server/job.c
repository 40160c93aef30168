#include "server/task.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct letter {
    struct letter *next;
    task_event event;
    scored_token top[];
} letter;

struct job {
    const _Atomic bool *gone;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    letter *first, **end;
    size_t n_held; // tasks that the scheduler still has
    weft_error error;

    // The handler's own.
    letter *current;
    size_t n_running, n_tasks;
    task tasks[];
};

// The scheduler's side

bool task_is_cancelled(const task *t) { return atomic_load(&t->is_stopped) || atomic_load(t->job->gone); }

void task_fail(task *t, const weft_error *err) {
    job *j = t->job;
    pthread_mutex_lock(&j->lock);
    if (j->error.status == WEFT_OK) j->error = *err;
    pthread_cond_signal(&j->changed);
    pthread_mutex_unlock(&j->lock);
}

void task_tell(task *t, task_event event) {
    letter *l = malloc(sizeof *l + event.n_top * sizeof *event.top);
    if (!l) {
        task_fail(t, &(weft_error){WEFT_NO_MEMORY, "the server is out of memory"});
        return;
    }
    l->next = NULL;
    l->event = event;
    l->event.top = event.n_top ? memcpy(l->top, event.top, event.n_top * sizeof *event.top) : NULL;
    job *j = t->job;
    pthread_mutex_lock(&j->lock);
    *j->end = l;
    j->end = &l->next;
    pthread_cond_signal(&j->changed);
    pthread_mutex_unlock(&j->lock);
}

void task_release(task *t) {
    job *j = t->job;
    free(t->tokens.data);
    pthread_mutex_lock(&j->lock);
    j->n_held--;
    pthread_cond_signal(&j->changed);
    pthread_mutex_unlock(&j->lock);
}

// The handler's side

bool job_start(job **out, struct scheduler *s, const task_plan *plans, size_t n_plans,
               const _Atomic bool *gone, api_error *f) {
    job *j = *out = calloc(1, sizeof *j + n_plans * sizeof(task));
    if (!j) return fail_memory(f);
    j->gone = gone;
    pthread_mutex_init(&j->lock, NULL);
    pthread_cond_init(&j->changed, NULL);
    j->end = &j->first;
    j->n_held = j->n_running = j->n_tasks = n_plans;
    for (size_t i = 0; i < n_plans; i++)
        j->tasks[i] =
            (task){.job = j, .index = i, .plan = plans[i], .next = i + 1 < n_plans ? &j->tasks[i + 1] : NULL};
    if (n_plans > 0) scheduler_submit(s, j->tasks);
    return true;
}

bool job_is_running(const job *j) { return j->n_running > 0; }

void job_stop(job *j, size_t index) { j->n_running -= !atomic_exchange(&j->tasks[index].is_stopped, true); }

static bool take_letter(job *j, api_error *f) {
    free(j->current);
    pthread_mutex_lock(&j->lock);
    while (!j->first && j->error.status == WEFT_OK && j->n_held > 0) pthread_cond_wait(&j->changed, &j->lock);
    j->current = j->error.status == WEFT_OK ? j->first : NULL;
    if (j->current && !(j->first = j->current->next)) j->end = &j->first;
    if (j->error.status != WEFT_OK)
        error_from_error(f, NULL, &j->error);
    else if (!j->current)
        error_set(f, STATUS_CLIENT_GONE, NULL, "the client has gone");
    pthread_mutex_unlock(&j->lock);
    return j->current != NULL;
}

bool job_next(job *j, task_event *event, api_error *f) {
    do {
        TRY(take_letter(j, f));
        *event = j->current->event;
    } while (atomic_load(&j->tasks[event->task].is_stopped));
    if (event->kind == TASK_ENDED || event->kind == TASK_CUT) job_stop(j, event->task);
    return true;
}

void job_free(job *j) {
    if (!j) return;
    for (size_t i = 0; i < j->n_tasks; i++) job_stop(j, i);
    pthread_mutex_lock(&j->lock);
    while (j->n_held > 0) pthread_cond_wait(&j->changed, &j->lock);
    pthread_mutex_unlock(&j->lock);
    for (letter *l = j->first, *next; l; l = next) {
        next = l->next;
        free(l);
    }
    free(j->current);
    pthread_cond_destroy(&j->changed);
    pthread_mutex_destroy(&j->lock);
    free(j);
}

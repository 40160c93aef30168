// Decides which models are in memory. A model with requests counts with a full cache, and an idle one with
// what it holds. The active ones always fit the budget together, so the rest is a matter of unloading idle
// ones. The oldest request that lacks memory holds up later ones only where they would keep it waiting.
#include "base/clock.h"
#include "base/wait.h"
#include "engine/inspect.h"
#include "server/log.h"
#include "server/models/internal.h"

#include <math.h>
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

static const double POLL_SECONDS = 0.1; // for a client that has gone

typedef struct waiter {
    struct waiter *next;
    model_set *all;
    offered_model *model;
    const atomic_bool *gone;
    bool is_answered;
    weft_error error; // its status is the answer
} waiter;

static void lock(model_set *all) { pthread_mutex_lock(&all->lock); }
static void unlock(model_set *all) { pthread_mutex_unlock(&all->lock); }
static void announce(model_set *all) { pthread_cond_broadcast(&all->changed); }

// Unloading

static bool is_idle(const offered_model *m) { return m->service && !m->is_active && !m->is_busy; }
static double expiry(const offered_model *m) { return m->is_offered ? m->last_used + m->idle_seconds : 0; }
static bool has_expired(const offered_model *m) { return is_idle(m) && expiry(m) <= wf_seconds(); }

static void close_service(model_set *all, service *s, service *heir) {
    unlock(all);
    all->options.provider.close(s, heir);
#ifdef __GLIBC__
    malloc_trim(0); // or each thread's heap would keep the largest tokenizer that it ever had
#endif
    lock(all);
}

static void unload(model_set *all, offered_model *m, const char *why, service *heir) {
    service *s = m->service;
    m->is_sleeping = m->would_sleep && m->is_offered && has_expired(m);
    m->service = NULL;
    m->is_busy = true;
    all->options.log->print("unloading %s: %s", m->name, why);
    publish_state(&all->events, m->name, m->is_sleeping ? MODEL_SLEEPING : MODEL_UNLOADED);
    while (m->n_viewers) pthread_cond_wait(&all->changed, &all->lock);
    close_service(all, s, heir);
    m->is_busy = false;
    m->n_bytes = 0;
    announce(all);
}

static void unload_expired(model_set *all, offered_model *m) {
    unload(all, m,
           !m->is_offered        ? "it is no longer offered"
           : m->idle_seconds > 0 ? "it is idle"
                                 : "on request",
           NULL);
}

// False if no model is idle.
static bool unload_least_recent(model_set *all, service *heir) {
    offered_model *choice = NULL;
    for (offered_model *m = all->first; m; m = m->next)
        if (is_idle(m) && (!choice || m->last_used < choice->last_used)) choice = m;
    if (choice) unload(all, choice, "another model needs its place", heir);
    return choice;
}

// Admission

typedef struct {
    size_t n_models, n_bytes;
} demand;

static demand plus(demand d, size_t n_bytes) { return (demand){d.n_models + 1, d.n_bytes + n_bytes}; }

static bool fits(const model_set *all, demand d) {
    return d.n_models <= all->options.max_loaded && d.n_bytes <= all->options.budget;
}

static demand taken(const model_set *all, bool only_active) {
    demand d = {0};
    for (offered_model *m = all->first; m; m = m->next)
        if (only_active ? m->is_active : m->n_bytes > 0) d = plus(d, m->n_bytes);
    return d;
}

// The latest of the active models that came before that one, or NULL.
static const offered_model *active_before(const model_set *all, uint64_t activation) {
    const offered_model *latest = NULL;
    for (offered_model *m = all->first; m; m = m->next)
        if (m->is_active && m->activation < activation && (!latest || m->activation > latest->activation))
            latest = m;
    return latest;
}

// Whether `model` may have new requests while `blocked` waits. The models that have been active for longest
// get none, as many of them as must go for it.
static bool may_stay(const model_set *all, const offered_model *model, const offered_model *blocked) {
    demand staying = plus((demand){0}, blocked->footprint.most_bytes);
    for (const offered_model *m = active_before(all, UINT64_MAX); m && m != model;
         m = active_before(all, m->activation))
        if (fits(all, plus(staying, m->n_bytes))) staying = plus(staying, m->n_bytes);
    return fits(all, plus(staying, model->footprint.most_bytes));
}

// A model that is opened for the first time may be downloading, and needs no memory yet.
static bool is_blocked(const waiter *w) {
    const offered_model *m = w->model;
    return !w->is_answered && !m->is_active && (m->footprint.most_bytes || !m->is_busy);
}

static bool may_enter(const model_set *all, const waiter *w) {
    const offered_model *m = w->model;
    if (!m->is_active && !fits(all, plus(taken(all, true), m->footprint.most_bytes))) return false;
    for (const waiter *older = all->waiters; older != w; older = older->next)
        if (is_blocked(older)) return older->model == m || may_stay(all, m, older->model);
    return true;
}

// `heir` is its service, if that is still to be loaded.
static void activate(model_set *all, offered_model *m, service *heir) {
    m->activation = ++all->n_activations;
    m->is_active = true;
    m->n_bytes = m->footprint.most_bytes;
    while (!fits(all, taken(all, false)))
        if (!unload_least_recent(all, heir))
            pthread_cond_wait(&all->changed, &all->lock); // another thread does
}

// Loading

// All who wait for a model get it together, or its error, so that it does not load once for each.
static void answer_all(model_set *all, offered_model *m, const weft_error *answer) {
    for (waiter *w = all->waiters; w; w = w->next) {
        if (w->model != m || w->is_answered) continue;
        w->is_answered = true;
        w->error = *answer;
        m->n_users += answer->status == WEFT_OK;
    }
}

// A load goes on without its client, which may only have run out of patience and be back.
static bool is_wanted(void *user, uint64_t done, uint64_t total) {
    (void)done, (void)total;
    const waiter *w = user;
    return !(w->all->is_stopping && w->gone && *w->gone);
}

static weft_status open_service(service **out, waiter *w, weft_error *err) {
    model_set *all = w->all;
    offered_model *m = w->model;
    const model_provider *p = &all->options.provider;
    wf_footprint footprint = {0};
    unlock(all);
    weft_status status = p->open(out, p->user, m->name, m->entry, &all->is_stopping, err);
    if (status == WEFT_OK) status = p->plan(*out, &footprint, err);
    lock(all);
    m->footprint = footprint;
    return status;
}

static weft_status load_service(service *s, waiter *w, weft_error *err) {
    model_set *all = w->all;
    offered_model *m = w->model;
    m->is_sleeping = false;
    publish_state(&all->events, m->name, MODEL_LOADING);
    activate(all, m, s);
    unlock(all);
    const weft_status status = all->options.provider.load(s, is_wanted, w, err);
    lock(all);
    WF_TRY(status);
    m->service = s;
    m->n_context = s->n_context;
    m->would_sleep = s->sleep_seconds > 0;
    m->idle_seconds = m->would_sleep ? (double)s->sleep_seconds : INFINITY;
    publish_state(&all->events, m->name, MODEL_LOADED);
    return WEFT_OK;
}

// It opens the files first, so that a damaged model displaces no other. It leaves the waiter unanswered if
// that has to try again.
static void load(waiter *w) {
    model_set *all = w->all;
    offered_model *m = w->model;
    service *s = NULL;
    weft_error answer = {0};
    weft_status status = open_service(&s, w, &answer);
    const bool starts = status == WEFT_OK && may_enter(all, w);
    if (starts) status = load_service(s, w, &answer);
    if (!m->service) {
        close_service(all, s, NULL);
        m->is_active = false;
        m->n_bytes = 0;
    }
    // Other programs may have taken memory that the budget counts on.
    const bool goes_again =
        status == WEFT_OK ? !starts : starts && status == WEFT_NO_MEMORY && unload_least_recent(all, NULL);
    if (goes_again) return;
    answer.status = status;
    if ((m->has_failed = status != WEFT_OK)) {
        m->footprint = (wf_footprint){0};
        publish_state(&all->events, m->name, MODEL_UNLOADED);
    }
    answer_all(all, m, &answer);
}

static bool has_changed(const offered_model *m) {
    return m->service && wf_model_check(m->service->model, NULL) != WEFT_OK;
}

// False if there is nothing to do but wait.
static bool advance(waiter *w) {
    model_set *all = w->all;
    offered_model *m = w->model;
    if (m->is_busy) return false;
    if (has_expired(m)) {
        unload_expired(all, m);
    } else if (has_changed(m)) {
        if (m->is_active) return false;
        unload(all, m, "its file has changed", NULL);
    } else if (!may_enter(all, w)) {
        return false;
    } else if (m->is_active) {
        m->n_users++;
        w->is_answered = true;
    } else {
        m->is_busy = true;
        if (m->service) {
            activate(all, m, NULL);
            answer_all(all, m, &(weft_error){.status = WEFT_OK});
        } else {
            load(w);
        }
        m->is_busy = false;
        announce(all);
    }
    return true;
}

weft_status loader_take(model_set *all, offered_model *m, const atomic_bool *gone, weft_error *err) {
    waiter w = {.all = all, .model = m, .gone = gone}, **link = &all->waiters;
    lock(all);
    while (*link) link = &(*link)->next;
    *link = &w;
    while (!w.is_answered && !(gone && *gone))
        if (!advance(&w)) wf_wait_for(&all->changed, &all->lock, POLL_SECONDS);
    for (link = &all->waiters; *link != &w;) link = &(*link)->next;
    *link = w.next;
    if (all->waiters) announce(all);
    unlock(all);
    if (!w.is_answered) return wf_fail(err, WEFT_CANCELLED, "the client has gone");
    return w.error.status == WEFT_OK ? WEFT_OK : wf_fail(err, w.error.status, "%s", w.error.message);
}

void loader_release(model_set *all, offered_model *m) {
    lock(all);
    if (--m->n_users == 0) {
        m->is_busy = true;
        unlock(all);
        const size_t n_page_bytes = wf_engine_page_bytes(m->service->engine);
        lock(all);
        m->n_bytes = wf_min(m->footprint.fixed_bytes + n_page_bytes, m->n_bytes);
        m->is_busy = m->is_active = false;
        m->last_used = wf_seconds();
        announce(all);
    }
    unlock(all);
}

// Looking, and time

const service *loader_view(model_set *all, offered_model *m) {
    lock(all);
    const service *s = m->service;
    m->n_viewers += s != NULL;
    unlock(all);
    return s;
}

void loader_end_view(model_set *all, offered_model *m) {
    lock(all);
    if (--m->n_viewers == 0 && !m->service) announce(all);
    unlock(all);
}

void loader_describe(model_set *all, const offered_model *m, model_status *out) {
    lock(all);
    const bool is_loaded = m->service && !has_expired(m),
               sleeps = m->service ? m->would_sleep : m->is_sleeping;
    out->state = is_loaded      ? MODEL_LOADED
                 : m->is_active ? MODEL_LOADING
                 : sleeps       ? MODEL_SLEEPING
                                : MODEL_UNLOADED;
    out->has_failed = m->has_failed;
    out->memory_bytes = is_loaded ? m->n_bytes : 0;
    out->n_context = m->n_context;
    const double seconds = m->is_active ? m->idle_seconds : expiry(m) - wf_seconds();
    out->expires = is_loaded && seconds < INT32_MAX ? time(NULL) + (int64_t)ceil(seconds) : 0;
    unlock(all);
}

void loader_keep(model_set *all, offered_model *m, double seconds) {
    lock(all);
    m->idle_seconds = seconds < 0 ? INFINITY : seconds;
    m->would_sleep = m->is_sleeping = false;
    if (has_expired(m) && !m->n_viewers) unload_expired(all, m); // the caller may be one
    announce(all);
    unlock(all);
}

void loader_wake(model_set *all) {
    lock(all);
    announce(all);
    unlock(all);
}

void *loader_keeper(void *user) {
    model_set *all = user;
    lock(all);
    while (!all->is_ending) {
        offered_model *next = NULL;
        for (offered_model *m = all->first; m; m = m->next)
            if (is_idle(m) && (!next || expiry(m) < expiry(next))) next = m;
        if (next && has_expired(next))
            unload_expired(all, next);
        else
            wf_wait_for(&all->changed, &all->lock, next ? fmax(expiry(next) - wf_seconds(), 0) : INFINITY);
    }
    unlock(all);
    return NULL;
}

// Each thread owns a contiguous range of a job's items and takes them from the front; when it has none left
// it steals from the backs of the others. A job ends when its items are done, whoever did them, so a thread
// that is asleep or descheduled holds nobody up unless it is inside an item.
#include "base/pool.h"

#include "base/clock.h"
#include "base/float_mode.h"
#include "base/topology.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define OWN_LINE _Alignas(128) // a pair of cache lines, since prefetchers fetch them together

// Long enough to span the serial work between two passes. Waking costs far more than an op.
static const double SPIN_SECONDS = 1e-3;

typedef struct {
    OWN_LINE _Atomic uint64_t range; // the unclaimed items: front in the low half, end in the high half
    wf_pool *pool;
    pthread_t id;
} worker;

// A counter that threads wait on: briefly awake, then asleep.
typedef struct {
    OWN_LINE _Atomic uint64_t value;
    atomic_int n_sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} counter;

struct wf_pool {
    counter jobs_started, items_done;
    wf_job_fn fn; // read only by a thread that holds an item, which keeps the job from ending
    void *context;
    uint64_t items_given;
    size_t n_threads, n_started;
    double spin_seconds;
    atomic_bool stopping;
    worker workers[];
};

static void relax(void) {
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void counter_add(counter *c, uint64_t amount) {
    atomic_fetch_add(&c->value, amount);
    if (atomic_load(&c->n_sleepers) == 0) return;
    pthread_mutex_lock(&c->lock);
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
}

static void counter_await(counter *c, uint64_t target, double spin_seconds) {
    double give_up = 0;
    for (;;) {
        for (int i = 0; i < 128; i++) {
            if (atomic_load_explicit(&c->value, memory_order_acquire) >= target) return;
            relax();
        }
        const double now = wf_seconds();
        if (give_up == 0) give_up = now + spin_seconds;
        if (now >= give_up) break;
        sched_yield(); // the thread that we wait for may want this core
    }
    pthread_mutex_lock(&c->lock);
    atomic_fetch_add(&c->n_sleepers, 1);
    while (atomic_load(&c->value) < target) pthread_cond_wait(&c->changed, &c->lock);
    atomic_fetch_sub(&c->n_sleepers, 1);
    pthread_mutex_unlock(&c->lock);
}

static bool claim(worker *owner, bool from_back, size_t *item) {
    uint64_t range = atomic_load_explicit(&owner->range, memory_order_relaxed);
    for (;;) {
        const uint64_t front = range & UINT32_MAX, end = range >> 32;
        if (front >= end) return false;
        *item = from_back ? end - 1 : front;
        const uint64_t rest = from_back ? range - ((uint64_t)1 << 32) : range + 1;
        if (atomic_compare_exchange_weak(&owner->range, &range, rest)) return true;
    }
}

static void work(wf_pool *pool, size_t thread) {
    for (size_t i = 0; i < pool->n_threads; i++) {
        worker *owner = &pool->workers[(thread + i) % pool->n_threads];
        uint64_t n_done = 0;
        for (size_t item; claim(owner, i != 0, &item); n_done++) pool->fn(pool->context, item, thread);
        if (n_done) counter_add(&pool->items_done, n_done);
    }
}

static void *run_worker(void *argument) {
    const worker *self = argument;
    wf_pool *pool = self->pool;
    wf_float_mode inherited;
    wf_float_mode_enter(&inherited);
    for (uint64_t seen = 0;;) {
        counter_await(&pool->jobs_started, seen + 1, pool->spin_seconds);
        seen = atomic_load(&pool->jobs_started.value);
        if (atomic_load(&pool->stopping)) return NULL;
        work(pool, (size_t)(self - pool->workers));
    }
}

void wf_pool_run(wf_pool *pool, wf_job_fn fn, void *context, size_t n_items) {
    if (n_items <= 1 || pool->n_threads == 1) {
        for (size_t item = 0; item < n_items; item++) fn(context, item, 0);
        return;
    }
    pool->fn = fn;
    pool->context = context;
    pool->items_given += n_items;
    for (size_t t = 0; t < pool->n_threads; t++) {
        const uint64_t front = (uint64_t)n_items * t / pool->n_threads;
        const uint64_t end = (uint64_t)n_items * (t + 1) / pool->n_threads;
        atomic_store_explicit(&pool->workers[t].range, end << 32 | front, memory_order_release);
    }
    counter_add(&pool->jobs_started, 1);
    work(pool, 0);
    counter_await(&pool->items_done, pool->items_given, pool->spin_seconds);
}

weft_status wf_pool_new(wf_pool **out, size_t n_threads, weft_error *err) {
    *out = NULL;
    if (n_threads > WF_MAX_THREADS)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "%zu threads asked for; the most is %d", n_threads,
                       WF_MAX_THREADS);
    if (n_threads == 0) n_threads = wf_default_thread_count();
    const size_t n_bytes = sizeof(wf_pool) + n_threads * sizeof(worker);
    wf_pool *pool = aligned_alloc(_Alignof(wf_pool), n_bytes);
    if (!pool) return wf_fail_memory(err, "starting threads");
    memset(pool, 0, n_bytes);
    pool->jobs_started = (counter){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    pool->items_done = (counter){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    pool->n_threads = n_threads;
    // With more threads than CPUs, a spinning waiter takes its time from a thread that has work.
    pool->spin_seconds = n_threads > wf_usable_cpu_count() ? 0 : SPIN_SECONDS;
    for (size_t t = 1; t < n_threads; t++) {
        worker *w = &pool->workers[t];
        w->pool = pool;
        const int code = pthread_create(&w->id, NULL, run_worker, w);
        if (code != 0) {
            wf_pool_free(pool);
            return wf_fail(err, WEFT_NO_MEMORY, "cannot start thread %zu of %zu: %s", t + 1, n_threads,
                           strerror(code));
        }
        pool->n_started = t;
    }
    *out = pool;
    return WEFT_OK;
}

void wf_pool_free(wf_pool *pool) {
    if (!pool) return;
    atomic_store(&pool->stopping, true);
    counter_add(&pool->jobs_started, 1);
    for (size_t t = 1; t <= pool->n_started; t++) pthread_join(pool->workers[t].id, NULL);
    counter *counters[] = {&pool->jobs_started, &pool->items_done};
    for (int i = 0; i < 2; i++) {
        pthread_mutex_destroy(&counters[i]->lock);
        pthread_cond_destroy(&counters[i]->changed);
    }
    free(pool);
}

size_t wf_pool_threads(const wf_pool *pool) { return pool->n_threads; }

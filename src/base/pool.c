// Each thread owns a contiguous range of a job's items and takes them from the front; when it has none left
// it steals from the backs of the others, on its own node first. A job ends when its items are done, whoever
// did them, so a thread that is asleep or descheduled holds nobody up unless it is inside an item.
// A bit for each range says whether it has items left, so a thief does not have to look at every one.
#include "base/pool.h"

#include "base/clock.h"
#include "base/counter.h"
#include "base/float_mode.h"
#include "base/size.h"
#include "base/throttle.h"
#include "base/topology.h"

#include <stdlib.h>
#include <string.h>

// Many time slices, and long enough that reading each thread's times costs under 1%.
static const double PERIOD_SECONDS = 0.05, PERIOD_SECONDS_PER_THREAD = 0.002;

enum { WORD_HANDS = 16 }; // threads whose bits share a cache line, which each of them writes once in a job

typedef struct {
    WF_OWN_LINE _Atomic uint64_t range; // the unclaimed items: front in the low half, end in the high half
    WF_OWN_LINE _Atomic double spun;    // seconds
    atomic_long system_id;              // 0 until the thread has started
    wf_pool *pool;
    pthread_t id;
} worker;

// The seconds of all threads so far.
typedef struct {
    double clock, working, queued;
    long caller; // 0 if they are not known
} times;

struct wf_pool {
    wf_counter jobs_started, items_done, throttle_changes;
    // Written for each job. Workers read these only while they hold an item, which keeps the job from ending.
    wf_job_fn fn;
    void *context;
    uint64_t items_given;
    struct {
        WF_OWN_LINE atomic_uint bits;
    } stocked[WF_MAX_THREADS / WORD_HANDS];

    WF_OWN_LINE atomic_size_t n_working; // the first so many threads
    atomic_bool stopping;
    size_t n_threads, n_started;
    wf_nodes nodes;
    struct {
        uint16_t node, rank; // among the threads of that node
    } seats[WF_MAX_THREADS];

    // The caller's alone.
    WF_OWN_LINE size_t n_working_on[WF_MAX_NODES];
    wf_throttle throttle;
    bool throttle_is_fixed;
    times period_start;
    pthread_t caller;
    worker workers[];
};

// Working

static bool take_from(wf_pool *pool, size_t owner, bool from_back, size_t *item) {
    _Atomic uint64_t *hand = &pool->workers[owner].range;
    uint64_t range = atomic_load_explicit(hand, memory_order_relaxed), front, end;
    do {
        front = range & UINT32_MAX, end = range >> 32;
        if (front >= end) return false;
    } while (
        !atomic_compare_exchange_weak(hand, &range, from_back ? range - ((uint64_t)1 << 32) : range + 1));
    // This thread now holds an item, so the bit cannot be the next job's.
    if (front + 1 == end)
        atomic_fetch_and(&pool->stocked[owner / WORD_HANDS].bits, ~(1u << owner % WORD_HANDS));
    *item = from_back ? end - 1 : front;
    return true;
}

// A range never fills again, so one round of the thread's own node and one of the others find every item.
bool wf_pool_reserve(wf_pool *pool, size_t thread, size_t *n_passed, size_t *item) {
    if (*n_passed == 0 && take_from(pool, thread, false, item)) return true;
    const size_t n = atomic_load(&pool->n_working), node = pool->seats[thread].node;
    for (*n_passed = wf_max(*n_passed, 1); *n_passed < (pool->nodes.count > 1 ? 2 * n : n);) {
        const size_t owner = (thread + *n_passed) % n, place = owner % WORD_HANDS;
        const unsigned bits = atomic_load(&pool->stocked[owner / WORD_HANDS].bits) >> place;
        const bool is_due = (pool->seats[owner].node != node) == (*n_passed >= n);
        if ((bits & 1) && is_due && take_from(pool, owner, true, item)) return true;
        *n_passed += bits ? 1 : wf_min(WORD_HANDS - place, n - owner);
    }
    return false;
}

static void work(wf_pool *pool, size_t thread) {
    uint64_t n_done = 0;
    for (size_t n_passed = 0, item; wf_pool_reserve(pool, thread, &n_passed, &item); n_done++)
        pool->fn(pool->context, item, thread);
    if (n_done) wf_counter_add(&pool->items_done, n_done);
}

// The caller never yields: a neighbour would get a whole time slice, during which no job starts.
static void await(worker *self, wf_counter *c, uint64_t target) {
    const double spun = wf_counter_await(c, target, self != self->pool->workers);
    if (spun > 0) atomic_store_explicit(&self->spun, self->spun + spun, memory_order_relaxed);
}

static void *run_worker(void *argument) {
    worker *self = argument;
    wf_pool *pool = self->pool;
    const size_t thread = (size_t)(self - pool->workers);
    wf_float_mode inherited;
    wf_float_mode_enter(&inherited);
    wf_nodes_place_thread(&pool->nodes, pool->seats[thread].node);
    self->system_id = wf_os_thread_id();
    for (;;) {
        const uint64_t change = pool->throttle_changes.value, job = pool->jobs_started.value;
        if (pool->stopping) return NULL;
        if (thread < pool->n_working) {
            work(pool, thread);
            await(self, &pool->jobs_started, job + 1);
        } else {
            wf_counter_sleep(&pool->throttle_changes, change + 1);
        }
    }
}

// The throttle

static void set_working(wf_pool *pool, size_t n_working) {
    for (size_t node = 0; node < WF_MAX_NODES; node++) pool->n_working_on[node] = 0;
    for (size_t t = 0; t < n_working; t++) pool->n_working_on[pool->seats[t].node]++;
    pool->n_working = n_working;
    wf_counter_add(&pool->throttle_changes, 1);
}

static times read_times(wf_pool *pool, double now) {
    times sum = {.clock = now, .caller = wf_os_thread_id()};
    pool->workers[0].system_id = sum.caller;
    for (const worker *w = pool->workers; w < pool->workers + pool->throttle.most; w++) {
        wf_thread_times own;
        if (!wf_os_thread_times(&own, "", w->system_id)) return (times){.clock = now};
        sum.working += own.running - w->spun;
        sum.queued += own.queued;
    }
    return sum;
}

// A period goes on when another thread starts the jobs: the times of that one count from here.
static void follow_caller(wf_pool *pool) {
    times *start = &pool->period_start;
    const long caller = wf_os_thread_id();
    wf_thread_times earlier, own;
    pool->caller = pthread_self();
    if (!start->caller || !wf_os_thread_times(&earlier, "", start->caller) ||
        !wf_os_thread_times(&own, "", caller))
        return;
    start->working += own.running - earlier.running;
    start->queued += own.queued - earlier.queued;
    start->caller = caller;
}

static void review_throttle(wf_pool *pool) {
    if (!pthread_equal(pool->caller, pthread_self())) follow_caller(pool);
    const times start = pool->period_start;
    const double now = wf_seconds(), seconds = now - start.clock;
    if (seconds < PERIOD_SECONDS + PERIOD_SECONDS_PER_THREAD * (double)pool->throttle.most) return;
    const times end = pool->period_start = read_times(pool, now);
    if (!end.caller || end.caller != start.caller) return;
    wf_throttle_review(&pool->throttle, (wf_cpu_load){(end.working - start.working) / seconds,
                                                      (end.queued - start.queued) / seconds});
    if (pool->throttle.size != pool->n_working) set_working(pool, pool->throttle.size);
}

// Dealing

static wf_hand cut(size_t first, size_t end, size_t index, size_t n_hands) {
    const uint64_t n = end - first;
    return (wf_hand){first + n * index / n_hands, first + n * (index + 1) / n_hands};
}

wf_hand wf_pool_hand(const wf_pool *pool, const wf_deal *deal, size_t thread) {
    const size_t node = pool->seats[thread].node, n_working = pool->n_working;
    if (thread >= n_working) return (wf_hand){0};
    if (deal->n_nodes != pool->nodes.count || n_working < deal->n_nodes)
        return cut(0, wf_deal_items(deal), thread, n_working);
    return cut(deal->starts[node], deal->starts[node + 1], pool->seats[thread].rank,
               pool->n_working_on[node]);
}

void wf_pool_deal(wf_pool *pool, const wf_deal *deal) {
    const size_t n_working = pool->n_working;
    for (size_t first = 0; first < n_working; first += WORD_HANDS) {
        const size_t n = wf_min(WORD_HANDS, n_working - first);
        uint64_t ranges[WORD_HANDS];
        unsigned bits = 0;
        for (size_t i = 0; i < n; i++) {
            const wf_hand hand = wf_pool_hand(pool, deal, first + i);
            ranges[i] = (uint64_t)hand.end << 32 | hand.first;
            bits |= (unsigned)(hand.first < hand.end) << i;
        }
        // The bits go first: a thread that is still awake may empty a range as soon as it is there.
        atomic_store_explicit(&pool->stocked[first / WORD_HANDS].bits, bits, memory_order_relaxed);
        for (size_t i = 0; i < n; i++)
            if (bits >> i & 1)
                atomic_store_explicit(&pool->workers[first + i].range, ranges[i], memory_order_release);
    }
}

void wf_pool_run_dealt(wf_pool *pool, wf_job_fn fn, void *context, const wf_deal *deal) {
    const size_t n_items = wf_deal_items(deal);
    if (n_items > 1 && !pool->throttle_is_fixed) review_throttle(pool);
    if (n_items <= 1 || pool->n_working == 1) {
        for (size_t item = 0; item < n_items; item++) fn(context, item, 0);
        return;
    }
    pool->fn = fn;
    pool->context = context;
    pool->items_given += n_items;
    wf_pool_deal(pool, deal);
    wf_counter_add(&pool->jobs_started, 1);
    work(pool, 0);
    await(pool->workers, &pool->items_done, pool->items_given);
}

void wf_pool_run(wf_pool *pool, wf_job_fn fn, void *context, size_t n_items) {
    wf_pool_run_dealt(pool, fn, context, &(wf_deal){1, {0, n_items}});
}

// Starting

// Each thread goes to the node with the fewest for its cores, so that a smaller throttle is spread as evenly.
static void seat_threads(wf_pool *pool) {
    const wf_nodes *nodes = &pool->nodes;
    size_t n_seated[WF_MAX_NODES] = {0};
    for (size_t t = 0; t < pool->n_threads; t++) {
        size_t best = 0, best_cores = nodes->core_ends[0];
        for (size_t node = 1; node < nodes->count; node++) {
            const size_t n_cores = nodes->core_ends[node] - nodes->core_ends[node - 1];
            if (n_seated[node] * best_cores >= n_seated[best] * n_cores) continue;
            best = node;
            best_cores = n_cores;
        }
        pool->seats[t].node = (uint16_t)best;
        pool->seats[t].rank = (uint16_t)n_seated[best]++;
    }
}

static weft_status start_workers(wf_pool *pool, weft_error *err) {
    const bool oversubscribes = getenv("WEFT_OVERSUBSCRIBE");
    size_t n = pool->n_threads;
    if (n > 1 && !oversubscribes)
        n = wf_min(wf_min(n, wf_usable_cpu_count()), pool->nodes.count ? pool->nodes.n_cpus : n);
    pool->throttle = wf_unthrottled(n);
    pool->throttle_is_fixed = n == 1 || oversubscribes;
    set_working(pool, n);
    for (size_t t = 1; t < n; t++) {
        const int code = pthread_create(&pool->workers[t].id, NULL, run_worker, &pool->workers[t]);
        if (code != 0)
            return wf_fail(err, WEFT_NO_MEMORY, "cannot start thread %zu of %zu: %s", t + 1, n,
                           strerror(code));
        pool->n_started = t;
    }
    return WEFT_OK;
}

static weft_status new_pool(wf_pool **out, size_t n_threads, const wf_nodes *nodes, weft_error *err) {
    *out = NULL;
    if (n_threads > WF_MAX_THREADS)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "%zu threads asked for; the most is %d", n_threads,
                       WF_MAX_THREADS);
    if (n_threads == 0)
        n_threads =
            wf_min(wf_default_thread_count(), nodes->count ? nodes->core_ends[nodes->count - 1] : SIZE_MAX);
    const size_t n_bytes = sizeof(wf_pool) + n_threads * sizeof(worker);
    wf_pool *pool = aligned_alloc(_Alignof(wf_pool), n_bytes);
    if (!pool) return wf_fail_memory(err, "starting threads");
    memset(pool, 0, n_bytes);
    wf_counter_init(&pool->jobs_started);
    wf_counter_init(&pool->items_done);
    wf_counter_init(&pool->throttle_changes);
    pool->n_threads = n_threads;
    pool->nodes = *nodes;
    pool->caller = pthread_self();
    for (size_t t = 0; t < n_threads; t++) pool->workers[t].pool = pool;
    seat_threads(pool);
    *out = pool;
    return WEFT_OK;
}

weft_status wf_pool_new_on(wf_pool **out, size_t n_threads, const wf_nodes *nodes, weft_error *err) {
    WF_TRY(new_pool(out, n_threads, nodes, err));
    const weft_status status = start_workers(*out, err);
    if (status == WEFT_OK) return WEFT_OK;
    wf_pool_free(*out);
    *out = NULL;
    return status;
}

weft_status wf_pool_new_unstaffed(wf_pool **out, size_t n_threads, weft_error *err) {
    WF_TRY(new_pool(out, n_threads, &(wf_nodes){0}, err));
    (*out)->throttle_is_fixed = true;
    set_working(*out, (*out)->n_threads);
    return WEFT_OK;
}

weft_status wf_pool_new(wf_pool **out, size_t n_threads, weft_error *err) {
    return wf_pool_new_on(out, n_threads, &(wf_nodes){0}, err);
}

void wf_pool_free(wf_pool *pool) {
    if (!pool) return;
    pool->stopping = true;
    wf_counter_add(&pool->jobs_started, 1);
    wf_counter_add(&pool->throttle_changes, 1);
    for (size_t t = 1; t <= pool->n_started; t++) pthread_join(pool->workers[t].id, NULL);
    wf_counter_free(&pool->jobs_started);
    wf_counter_free(&pool->items_done);
    wf_counter_free(&pool->throttle_changes);
    free(pool);
}

size_t wf_pool_threads(const wf_pool *pool) { return pool->n_threads; }
size_t wf_pool_working_threads(const wf_pool *pool) { return pool->n_working; }

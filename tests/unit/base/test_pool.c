#include "unit.h"

#include "base/clock.h"
#include "base/pool.h"
#include "base/random.h"
#include "base/size.h"
#include "base/topology.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_ITEMS = 300 };

// cmocka's assertions belong to the main thread, so jobs only record.
typedef struct {
    size_t n_threads;
    int n_calls[MAX_ITEMS]; // plain, so that a missing fence shows under a thread sanitizer
    atomic_bool busy[WF_MAX_THREADS], misused_thread;
} tally;

static wf_pool *new_pool(size_t n_threads) {
    wf_pool *pool;
    weft_error err;
    assert_ok(wf_pool_new(&pool, n_threads, &err));
    return pool;
}

static size_t more_than_the_cpus(void) { return wf_min(wf_usable_cpu_count() + 7, WF_MAX_THREADS); }

static void count_call(void *context, size_t item, size_t thread) {
    tally *t = context;
    if (thread >= t->n_threads || atomic_exchange(&t->busy[thread], true)) {
        t->misused_thread = true;
        return;
    }
    t->n_calls[item]++;
    for (volatile int i = 0; i < 200; i++) continue; // long enough for others to join in
    t->busy[thread] = false;
}

static void each_item_runs_once_in_every_job(void **state) {
    (void)state;
    const size_t thread_counts[] = {1, 2, 3, more_than_the_cpus(), 35};
    uint64_t seed = 1;
    for (size_t i = 0; i < WF_COUNT(thread_counts); i++) {
        wf_pool *pool = new_pool(thread_counts[i]);
        assert_int_equal(wf_pool_threads(pool), thread_counts[i]);
        for (size_t job = 0; job < 2000; job++) {
            tally t = {.n_threads = thread_counts[i]};
            const size_t n_items = job % 2 ? job / 2 % 12 : wf_random_next(&seed) % MAX_ITEMS;
            wf_pool_run(pool, count_call, &t, n_items);
            assert_false(t.misused_thread);
            for (size_t item = 0; item < MAX_ITEMS; item++) assert_int_equal(t.n_calls[item], item < n_items);
        }
        wf_pool_free(pool);
    }
}

typedef struct {
    atomic_int n_arrived;
    int n_expected;
    atomic_bool gave_up;
} meeting;

static void await_all(meeting *m) {
    for (const double end = wf_seconds() + 20; m->n_arrived < m->n_expected && !m->gave_up; usleep(200))
        if (wf_seconds() > end) m->gave_up = true;
}

static void first_item_awaits_the_rest(void *context, size_t item, size_t thread) {
    (void)thread;
    meeting *m = context;
    m->n_arrived++;
    if (item == 0) await_all(m);
}

static void a_stuck_thread_loses_its_items_to_others(void **state) {
    (void)state;
    wf_pool *pool = new_pool(2);
    meeting m = {.n_expected = 100};
    wf_pool_run(pool, first_item_awaits_the_rest, &m, 100);
    wf_pool_free(pool);
    assert_false(m.gave_up);
}

static void meet_then_workers_linger(void *context, size_t item, size_t thread) {
    (void)item;
    meeting *m = context;
    m->n_arrived++;
    await_all(m);
    if (thread != 0) usleep(300000);
}

static double cpu_seconds(clockid_t clock) {
    struct timespec used;
    clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static void waiters_sleep_and_wake(void **state) {
    (void)state;
    const size_t thread_counts[] = {2, more_than_the_cpus()};
    for (size_t i = 0; i < WF_COUNT(thread_counts); i++) {
        wf_pool *pool = new_pool(thread_counts[i]);
        usleep(100000);
        const double before_idling = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
        usleep(300000);
        assert_true(cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - before_idling < 0.03);

        meeting m = {.n_expected = (int)thread_counts[i]};
        const double before_waiting = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
        wf_pool_run(pool, meet_then_workers_linger, &m, thread_counts[i]);
        assert_true(cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - before_waiting < 0.05);
        assert_false(m.gave_up);
        wf_pool_free(pool);
    }
}

static void the_thread_count_has_a_default_and_a_limit(void **state) {
    (void)state;
    wf_pool *pool = new_pool(0);
    assert_int_equal(wf_pool_threads(pool), wf_default_thread_count());
    wf_pool_free(pool);
    weft_error err;
    assert_fails(wf_pool_new(&pool, WF_MAX_THREADS + 1, &err), WEFT_BAD_ARGUMENT, "1025 threads");
    assert_null(pool);
    wf_pool_free(pool);
}

static int heed_the_cpus(void **state) {
    (void)state;
    return unsetenv("WEFT_OVERSUBSCRIBE");
}

static int oversubscribe(void **state) {
    (void)state;
    return setenv("WEFT_OVERSUBSCRIBE", "1", 1);
}

static void no_more_threads_work_than_there_are_cpus(void **state) {
    (void)state;
    wf_pool *pool = new_pool(more_than_the_cpus());
    assert_int_equal(wf_pool_threads(pool), more_than_the_cpus());
    assert_int_equal(wf_pool_working_threads(pool), wf_usable_cpu_count());
    // Long enough for the throttle to change, if the machine is busy.
    for (const double end = wf_seconds() + 0.6; wf_seconds() < end;) {
        tally t = {.n_threads = wf_usable_cpu_count()};
        wf_pool_run(pool, count_call, &t, MAX_ITEMS);
        assert_false(t.misused_thread);
        for (size_t item = 0; item < MAX_ITEMS; item++) assert_int_equal(t.n_calls[item], 1);
    }
    wf_pool_free(pool);
}

typedef struct {
    meeting start;
    size_t n_taken, taken[8]; // by the caller
    atomic_bool released;
} theft;

// Each worker stays in its first item until the caller has taken all the others.
static void only_the_caller_goes_on(void *context, size_t item, size_t thread) {
    theft *t = context;
    if (thread != 0 || t->n_taken == 0) t->start.n_arrived++;
    await_all(&t->start);
    if (thread == 0 && t->n_taken < WF_COUNT(t->taken)) t->taken[t->n_taken++] = item;
    if (thread == 0 && t->n_taken == 5) t->released = true;
    while (thread != 0 && !t->released && !t->start.gave_up) usleep(200);
}

static void a_thief_tries_its_own_node_first(void **state) {
    (void)state;
    const wf_nodes nodes = {.count = 2, .core_ends = {2, 4}, .n_cpus = 4};
    wf_pool *pool;
    weft_error err;
    assert_ok(wf_pool_new_on(&pool, 4, &nodes, &err));
    theft t = {.start.n_expected = 4};
    wf_pool_run_dealt(pool, only_the_caller_goes_on, &t, &(wf_deal){2, {0, 4, 8}});
    wf_pool_free(pool);
    assert_false(t.start.gave_up);
    assert_memory_equal(t.taken, ((size_t[]){0, 1, 3, 5, 7}), 5 * sizeof(size_t));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_runs_once_in_every_job),
        cmocka_unit_test(a_stuck_thread_loses_its_items_to_others),
        cmocka_unit_test(waiters_sleep_and_wake),
        cmocka_unit_test(the_thread_count_has_a_default_and_a_limit),
        cmocka_unit_test_setup_teardown(no_more_threads_work_than_there_are_cpus, heed_the_cpus,
                                        oversubscribe),
        cmocka_unit_test(a_thief_tries_its_own_node_first),
    };
    return cmocka_run_group_tests(tests, oversubscribe, NULL);
}

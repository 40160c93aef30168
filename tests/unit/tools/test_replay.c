// The simulation of many cores, against cases worked out by hand.
#include "unit.h"

#include "recording.h"
#include "replay.h"

#include <unistd.h>

static const replay_costs COSTS = {.barrier = 100, .barrier_per_thread = 10, .steal = 0.25};

// Twice, since a replay must leave the pool ready for the next.
static void assert_replay(size_t n_threads, const double *items, size_t n_items, double expected) {
    wf_pool *pool;
    weft_error err;
    assert_ok(wf_pool_new_unstaffed(&pool, n_threads, &err));
    for (int i = 0; i < 2; i++) assert_float_equal(replay_job(pool, &COSTS, items, n_items), expected, 1e-3);
    wf_pool_free(pool);
}

static void the_caller_alone_pays_for_no_barrier(void **state) {
    (void)state;
    assert_replay(64, (double[]){7}, 1, 7);
    assert_replay(1, (double[]){1, 2, 3}, 3, 6);
}

// Each thread that has worked ends with a look for more.
static void even_hands_need_no_thief(void **state) {
    (void)state;
    assert_replay(2, (double[]){1, 2, 2, 1}, 4, 3.25 + 120);
}

static void few_items_take_the_time_of_the_longest(void **state) {
    (void)state;
    assert_replay(64, (double[]){3, 5}, 2, 5.25 + 740);
}

// The second thread is free at 3, and has the item of 2 done at 5.25. From the front, the end would be 6.25.
static void a_thief_takes_the_last_item(void **state) {
    (void)state;
    assert_replay(2, (double[]){4, 1, 2, 1, 1, 1}, 6, 5.5 + 120);
}

// One hand is 10 and 9, and all others are 1 and 1. A thief has the 9 done at 11.25.
static void any_hand_is_found(void **state) {
    (void)state;
    enum { N_THREADS = 40, N_ITEMS = 2 * N_THREADS };
    for (size_t slow = 0; slow < N_THREADS; slow++) {
        double items[N_ITEMS];
        for (size_t i = 0; i < N_ITEMS; i++) items[i] = i / 2 != slow ? 1 : i % 2 ? 9 : 10;
        assert_replay(N_THREADS, items, N_ITEMS, 11.5 + 500);
    }
}

static void nap(void *context, size_t item, size_t thread) {
    (void)thread;
    const useconds_t micros = ((const useconds_t *)context)[item];
    if (micros) usleep(micros);
}

static void a_recording_keeps_the_least_of_each_time(void **state) {
    (void)state;
    static const char OP[] = "nap";
    useconds_t naps[2][2] = {{2000, 300000}, {2000, 0}};
    recording r = {.clock = CLOCK_MONOTONIC};
    weft_error err;
    for (size_t run = 0; run < 2; run++) {
        recording_start(&r);
        usleep(3000);
        recording_add(&r, OP, nap, naps[run], 2);
        assert_ok(recording_stop(&r, &err));
    }
    const double *seconds = r.seconds.data;
    assert_int_equal(r.n_jobs, 2);
    assert_true(seconds[0] > 0.0029 && seconds[1] > 0.0019 && seconds[2] < 0.29);
    recording_start(&r);
    recording_add(&r, OP, nap, naps[1], 1);
    assert_fails(recording_stop(&r, &err), WEFT_NO_MEMORY, "different jobs");
    recording_free(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_caller_alone_pays_for_no_barrier),
        cmocka_unit_test(even_hands_need_no_thief),
        cmocka_unit_test(few_items_take_the_time_of_the_longest),
        cmocka_unit_test(a_thief_takes_the_last_item),
        cmocka_unit_test(any_hand_is_found),
        cmocka_unit_test(a_recording_keeps_the_least_of_each_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

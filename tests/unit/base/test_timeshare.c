#include "unit.h"

#include "base/clock.h"
#include "base/timeshare.h"

#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

static wf_timeshare timeshare;
static atomic_int n_working, n_overlaps;
static atomic_bool is_over;

typedef struct {
    wf_tenant tenant;
    unsigned job_us;
    double seconds;
    pthread_t thread;
} worker;

// It sleeps for its work, so that a busy machine matters little.
static void *work(void *user) {
    worker *w = user;
    while (!is_over) {
        wf_work_begin(&w->tenant, INFINITY);
        const double start = wf_seconds();
        n_overlaps += ++n_working > 1;
        usleep(w->job_us);
        n_working--;
        w->seconds += wf_seconds() - start;
        wf_work_end(&w->tenant);
    }
    return NULL;
}

static void short_jobs_get_as_much_time_as_long_ones(void **state) {
    (void)state;
    timeshare = WF_TIMESHARE_INIT;
    worker workers[] = {{{&timeshare, 0}, .job_us = 1000}, {{&timeshare, 0}, .job_us = 60000}};
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    usleep(600000);
    is_over = true;
    for (size_t i = 0; i < 2; i++) pthread_join(workers[i].thread, NULL);
    assert_int_equal(n_overlaps, 0);
    // Job by job it would be a sixtieth, and in fixed turns a sixth.
    assert_true(workers[0].seconds > workers[1].seconds / 4 && workers[1].seconds > workers[0].seconds / 4);
    wf_timeshare_free(&timeshare);
}

static void a_pause_or_overdue_work_ends_a_turn(void **state) {
    (void)state;
    timeshare = WF_TIMESHARE_INIT;
    wf_tenant first = {&timeshare, 0}, second = first;
    const double start = wf_seconds();
    wf_work_begin(&first, 0.02);
    wf_work_begin(&second, INFINITY);
    assert_true(wf_seconds() - start >= 0.02);
    wf_work_end(&first);
    assert_true(isinf(timeshare.held_until));
    wf_work_end(&second);
    wf_work_begin(&first, INFINITY);
    assert_ptr_equal(timeshare.holder, &first);
    wf_timeshare_free(&timeshare);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(short_jobs_get_as_much_time_as_long_ones),
                                       cmocka_unit_test(a_pause_or_overdue_work_ends_a_turn)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

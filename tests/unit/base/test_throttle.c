// The throttle's size, on simulated machines.
#include "unit.h"

#include "base/throttle.h"

typedef struct {
    size_t n_cores, n_neighbours; // each neighbour keeps one core busy
    double stall;                 // the share of the time in which a job waits, if any thread shares a core
} machine;

static wf_cpu_load load_on(machine m, size_t n_threads) {
    const size_t n_free = m.n_cores - m.n_neighbours;
    if (n_threads <= n_free) return (wf_cpu_load){.working = (double)n_threads};
    const double queued = 0.5 * (double)(n_threads - n_free);
    return (wf_cpu_load){((double)n_threads - queued) * (1 - m.stall), queued};
}

// The CPUs' worth of work that it gets.
static double run(wf_throttle *throttle, machine m, int n_periods) {
    double total = 0;
    for (int i = 0; i < n_periods; i++) {
        assert_in_range(throttle->size, 1, m.n_cores);
        const wf_cpu_load load = load_on(m, throttle->size);
        total += load.working;
        wf_throttle_review(throttle, load);
    }
    return total / n_periods;
}

static void a_blip_costs_no_thread(void **state) {
    (void)state;
    wf_throttle throttle = wf_unthrottled(8);
    for (int i = 0; i < 10; i++) {
        run(&throttle, (machine){8, 1, 0.5}, 1);
        assert_true(run(&throttle, (machine){8, 0, 0}, 3) == 8);
    }
}

static void it_makes_room_for_neighbours_and_takes_it_back(void **state) {
    (void)state;
    static const machine MACHINES[] = {{2, 1, 0.5}, {8, 1, 0.5}, {8, 6, 0.9}, {64, 3, 0.9}, {64, 40, 0.9}};
    for (const machine *m = MACHINES; m < MACHINES + 5; m++) {
        wf_throttle throttle = wf_unthrottled(m->n_cores);
        assert_true(run(&throttle, *m, 300) > 0.9 * (double)(m->n_cores - m->n_neighbours));
        run(&throttle, (machine){m->n_cores, 0, 0}, 80);
        assert_int_equal(throttle.size, m->n_cores);
    }
}

static void it_keeps_threads_that_share_a_core_and_still_pay(void **state) {
    (void)state;
    wf_throttle throttle = wf_unthrottled(2);
    assert_true(run(&throttle, (machine){2, 1, 0}, 300) > 0.98 * 1.5);
    throttle = wf_unthrottled(16);
    assert_true(run(&throttle, (machine){16, 16, 0}, 300) > 0.98 * 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blip_costs_no_thread),
        cmocka_unit_test(it_makes_room_for_neighbours_and_takes_it_back),
        cmocka_unit_test(it_keeps_threads_that_share_a_core_and_still_pay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

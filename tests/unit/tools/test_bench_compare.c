// The statistics behind `weft bench --against`. Expected values are SciPy's.
#include "base/random.h"
#include "base/size.h"
#include "unit.h"

#include "cli/commands/bench/compare.h"

#include <math.h>

static void assert_near(double got, double expected) {
    if (!(fabs(got - expected) < 1e-7)) fail_msg("%.9f is not %.9f", got, expected);
}

static void t_quantiles(void **state) {
    (void)state;
    static const double cases[][2] = {{1, 12.706204736}, {2, 4.30265273},    {3, 3.182446305},
                                      {4, 2.776445105},  {9, 2.262157163},   {15, 2.131449546},
                                      {30, 2.042272456}, {999, 1.962341461}, {50000, 1.960011431}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) assert_near(student_t_975((size_t)cases[i][0]), cases[i][1]);
}

static ratio_estimate estimate(const double *ratios, size_t n) {
    moments logs = {0};
    for (size_t i = 0; i < n; i++) moments_add(&logs, log(ratios[i]));
    return estimate_ratio(&logs);
}

static void intervals(void **state) {
    (void)state;
    const ratio_estimate clear = estimate((double[]){1.04, 1.07, 1.02, 1.09, 1.05, 1.03}, 6);
    assert_near(clear.ratio, 1.04973188);
    assert_near(clear.low, 1.02285091);
    assert_near(clear.high, 1.07731928);
    assert_true(clear.measurable);
    const ratio_estimate unclear = estimate((double[]){0.97, 1.06, 1.01, 0.95, 1.08}, 5);
    assert_near(unclear.low, 0.94572143);
    assert_near(unclear.high, 1.0845643);
    assert_false(unclear.measurable);
    assert_false(estimate((double[]){1, 1}, 2).measurable);
}

// A simulated machine: its speed wanders by a half, slices jitter, some stall, and going on is quicker than
// taking over from the other side.
typedef struct {
    uint64_t random;
    double now, slice_seconds[2], stall_seconds;
    size_t last_side, n_slices[2];
} machine;

static weft_status noisy_slice(void *user, size_t side, double *seconds, weft_error *err) {
    (void)err;
    machine *m = user;
    *seconds = m->slice_seconds[side] * (1.25 + 0.25 * sin(m->now)) * (1 + 0.2 * wf_random_unit(&m->random));
    if (wf_random_unit(&m->random) < 0.02) *seconds += *seconds + m->stall_seconds;
    if (side != m->last_side) *seconds *= 1.1;
    m->last_side = side;
    m->n_slices[side]++;
    m->now += *seconds;
    return WEFT_OK;
}

static ratio_estimate compare_on(machine *m, size_t slices_per_run, size_t n_runs) {
    const comparison c = {
        .slice = noisy_slice, .user = m, .slices_per_run = slices_per_run, .n_runs = n_runs};
    ratio_estimate result;
    weft_error err;
    assert_ok(compare_speeds(&result, &c, &err));
    return result;
}

static void tells_a_slowdown_from_noise(void **state) {
    (void)state;
    size_t n_false_alarms = 0, n_found = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        n_false_alarms += compare_on(&(machine){seed, .slice_seconds = {0.02, 0.02}}, 32, 0).measurable;
        n_found += compare_on(&(machine){seed, .slice_seconds = {0.02, 0.021}}, 32, 0).low > 1;
    }
    assert_in_range(n_false_alarms, 1, 20);
    assert_in_range(n_found, 195, 200);
}

static void does_the_runs_asked_for(void **state) {
    (void)state;
    machine m = {.slice_seconds = {1, 1}};
    assert_int_equal(compare_on(&m, 32, 3).n_pairs, 48);
    assert_int_equal(m.n_slices[0], 96);
    assert_int_equal(m.n_slices[1], 96);
    assert_int_equal(compare_on(&m, 1, 1).n_pairs, 2); // the least that gives an interval
    assert_int_equal(compare_on(&m, 100, 0).n_pairs, 50);
    assert_int_equal(compare_on(&(machine){.slice_seconds = {60, 60}}, 1, 0).n_pairs, 16);
}

static void noise_buys_more_pairs_within_a_time_limit(void **state) {
    (void)state;
    machine calm = {.slice_seconds = {0.02, 0.02}}, busy = calm, hopeless = calm;
    busy.stall_seconds = 0.1;
    hopeless.stall_seconds = 10;
    compare_on(&calm, 1, 0);
    assert_in_range(calm.now, 10, 11);
    const ratio_estimate result = compare_on(&busy, 1, 0);
    assert_in_range(busy.now, 20, 119);
    assert_true(result.high / result.ratio < 1.026);
    compare_on(&hopeless, 1, 0);
    assert_in_range(hopeless.now, 120, 160);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(t_quantiles), cmocka_unit_test(intervals),
                                       cmocka_unit_test(tells_a_slowdown_from_noise),
                                       cmocka_unit_test(does_the_runs_asked_for),
                                       cmocka_unit_test(noise_buys_more_pairs_within_a_time_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

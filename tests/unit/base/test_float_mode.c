#include "unit.h"

#include "base/float_mode.h"
#include "base/floats.h"
#include "base/pool.h"

#include <float.h>
#include <stdatomic.h>
#include <unistd.h>

// Does what a host built with fast-math does at start-up. False on a CPU without such a mode.
static bool flush_denormals(void) {
#if defined(__x86_64__)
    const uint32_t flushing = 0x1F80 | 0x8040; // the default, with FTZ and DAZ
    __asm__ volatile("ldmxcsr %0" : : "m"(flushing));
    return true;
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)1 << 24));
    return true;
#else
    return false;
#endif
}

// Volatile, so that the arithmetic happens here and at run time.
static bool keeps_denormals(void) {
    volatile float x = FLT_MIN;
    x = x / 4;
    x = x * 4;
    return wf_float_bits(x) == wf_float_bits(FLT_MIN);
}

static bool rounds_to_nearest(void) {
    volatile float above = 1, below = 1;
    above = above + 0x1p-30f;
    below = below - 0x1p-30f;
    return above == below;
}

static int restore_default(void **state) {
    (void)state;
    return fesetenv(FE_DFL_ENV);
}

static void denormals_are_kept_only_inside(void **state) {
    (void)state;
    if (!flush_denormals()) skip();
    wf_float_mode host;
    wf_float_mode_enter(&host);
    assert_true(keeps_denormals());
    wf_float_mode_leave(&host);
    assert_false(keeps_denormals());
}

static void the_hosts_rounding_and_flags_come_back(void **state) {
    (void)state;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    wf_float_mode host;
    wf_float_mode_enter(&host);
    assert_true(rounds_to_nearest());
    wf_float_mode_leave(&host);
    assert_false(fetestexcept(FE_INEXACT));
    assert_false(rounds_to_nearest());
}

enum { UNSEEN, RIGHT, WRONG };

static void note_workers_mode(void *context, size_t item, size_t thread) {
    (void)item;
    atomic_int *verdict = context;
    if (thread != 0) *verdict = keeps_denormals() && rounds_to_nearest() ? RIGHT : WRONG;
    for (int i = 0; i < 10000 && *verdict == UNSEEN; i++) usleep(1000);
}

static void workers_do_not_inherit_the_hosts_mode(void **state) {
    (void)state;
    flush_denormals();
    fesetround(FE_UPWARD);
    wf_pool *pool;
    weft_error err;
    assert_ok(wf_pool_new(&pool, 2, &err));
    atomic_int verdict = UNSEEN;
    wf_pool_run(pool, note_workers_mode, (void *)&verdict, 2);
    wf_pool_free(pool);
    assert_int_equal(verdict, RIGHT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(denormals_are_kept_only_inside, restore_default),
        cmocka_unit_test_teardown(the_hosts_rounding_and_flags_come_back, restore_default),
        cmocka_unit_test_teardown(workers_do_not_inherit_the_hosts_mode, restore_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

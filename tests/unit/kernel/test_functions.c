// The float functions against libm in double precision, at the bounds that their comments state.
#include "unit.h"

#include "kernel/generic/functions.h"

// As `x`, every 997th float from `low` to `high`, both of them positive, and its negative.
#define FOR_FLOATS(low, high)                                                                                \
    for (uint32_t bits = 2 * wf_float_bits(low);                                                             \
         x = wf_float_from_bits(bits / 2 | bits << 31), bits / 2 <= wf_float_bits(high); bits += 997)

static void exp_is_within_its_bound(void **state) {
    (void)state;
    float x;
    FOR_FLOATS(1e-10f, 88.3f) {
        if (x < -60)
            assert_true(wf_expf(x) == 0);
        else if (!(fabs(wf_expf(x) / exp(x) - 1) < 1.2e-7))
            fail_msg("exp(%.9g) is %.9g", x, wf_expf(x));
    }
}

static void exp_has_exact_ends(void **state) {
    (void)state;
    assert_true(wf_expf(0) == 1);
    assert_true(wf_expf(-INFINITY) == 0);
    assert_true(wf_expf(88.4f) == INFINITY && wf_expf(1e30f) == INFINITY && wf_expf(INFINITY) == INFINITY);
    assert_true(isnan(wf_expf(NAN)));
}

static void tanh_and_erf_are_within_their_bounds(void **state) {
    (void)state;
    float x;
    FOR_FLOATS(1e-10f, 1e30f) {
        if (!(fabs(wf_tanhf(x) - tanh(x)) < 2e-7)) fail_msg("tanh(%.9g) is %.9g", x, wf_tanhf(x));
        if (!(fabs(wf_erff(x) - erf(x)) < 7e-7)) fail_msg("erf(%.9g) is %.9g", x, wf_erff(x));
    }
    assert_true(wf_tanhf(INFINITY) == 1 && wf_tanhf(-INFINITY) == -1 && isnan(wf_tanhf(NAN)));
    assert_true(wf_erff(INFINITY) == 1 && wf_erff(-INFINITY) == -1 && isnan(wf_erff(NAN)));
}

static void softplus_is_within_its_bound(void **state) {
    (void)state;
    float x;
    FOR_FLOATS(1e-10f, 700) {
        if (x < -60)
            assert_true(wf_softplusf(x) == 0);
        else if (!(fabs(wf_softplusf(x) / log1p(exp(x)) - 1) < 4e-7))
            fail_msg("softplus(%.9g) is %.9g", x, wf_softplusf(x));
    }
    assert_true(wf_softplusf(INFINITY) == INFINITY && isnan(wf_softplusf(NAN)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_is_within_its_bound),
        cmocka_unit_test(exp_has_exact_ends),
        cmocka_unit_test(tanh_and_erf_are_within_their_bounds),
        cmocka_unit_test(softplus_is_within_its_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// The bounds that elementary.h states, against libm's long double.
#include "unit.h"

#include "base/elementary.h"
#include "base/random.h"

#include <float.h>
#include <math.h>

enum { N_SAMPLES = 50000 };

// Where long double is only a double, the reference has an error of its own.
static const long double BOUND = 1e-15L + LDBL_EPSILON;

static double between(uint64_t *seed, double low, double high) {
    return low + (high - low) * wf_random_unit(seed);
}

// Of either sign, and spread evenly over the powers of two below `limit`.
static double any_size(uint64_t *seed, double limit) {
    const double scale = exp2(between(seed, -60, 0));
    return between(seed, -limit, limit) * scale;
}

static void assert_within(double got, long double want, long double tolerance, double x) {
    if (!(fabsl(got - want) <= tolerance))
        fail_msg("at %.17g: got %.17g, which is off by %Lg, more than %Lg", x, got, got - want, tolerance);
}

static void exp_keeps_its_bound(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < N_SAMPLES; i++) {
        const double x = i % 2 ? between(&seed, -690, 709) : any_size(&seed, 690);
        assert_within(wf_exp(x), expl(x), BOUND * expl(x), x);
    }
    assert_within(wf_exp(709), expl(709), BOUND * expl(709), 709);
    assert_true(wf_exp(0) == 1);
    assert_true(wf_exp(-700.5) == 0 && wf_exp(-INFINITY) == 0);
    assert_true(wf_exp(709.5) == INFINITY && wf_exp(INFINITY) == INFINITY);
    assert_true(isnan(wf_exp(NAN)));
}

static void assert_log(double x) { assert_within(wf_log(x), logl(x), BOUND * fabsl(logl(x)), x); }

static void log_keeps_its_bound(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < N_SAMPLES; i++) {
        assert_log(exp2(between(&seed, -1022, 1023)));
        assert_log(between(&seed, 0.5, 2));
        assert_log(1 + any_size(&seed, 0.5));
    }
    assert_log(1);
    assert_log(DBL_MIN);
    assert_log(DBL_MAX);
}

static void pow_keeps_its_bound(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int i = 0; i < N_SAMPLES; i++) {
        const double base = i % 2 ? exp2(between(&seed, -30, 30)) : between(&seed, 0.5, 2);
        const double exponent = i % 3 ? between(&seed, -30, 30) : any_size(&seed, 30);
        const long double want = powl(base, exponent);
        assert_within(wf_pow(base, exponent), want, BOUND * (1 + fabsl(exponent * logl(base))) * want, base);
    }
}

static void assert_sin_cos(double x) {
    double sine, cosine;
    wf_sin_cos(x, &sine, &cosine);
    assert_within(sine, sinl(x), BOUND, x);
    assert_within(cosine, cosl(x), BOUND, x);
}

static void sin_and_cos_keep_their_bound(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int i = 0; i < N_SAMPLES; i++) {
        assert_sin_cos(between(&seed, -1e9, 1e9));
        assert_sin_cos(any_size(&seed, 1e9));
        assert_sin_cos(i * WF_PI / 4); // where the argument's reduction cancels, or changes quadrant
    }
    double sine, cosine;
    wf_sin_cos(INFINITY, &sine, &cosine);
    assert_true(isnan(sine) && isnan(cosine));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_keeps_its_bound),
        cmocka_unit_test(log_keeps_its_bound),
        cmocka_unit_test(pow_keeps_its_bound),
        cmocka_unit_test(sin_and_cos_keep_their_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

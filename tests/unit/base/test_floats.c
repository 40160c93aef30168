// Both 16-bit formats against the IEEE 754 definition, in float64.
#include "unit.h"

#include "base/floats.h"

#include <float.h>
#include <math.h>

typedef struct {
    int n_fraction_bits, bias;
    uint16_t infinity;
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
} format;

static format f16 = {10, 15, 0x7C00, wf_f16_to_f32, wf_f32_to_f16};
static format bf16 = {7, 127, 0x7F80, wf_bf16_to_f32, wf_f32_to_bf16};

// Infinity's bits give the power of two after the largest value, which is how rounding treats them.
static double magnitude(const format *f, unsigned bits) {
    const int exponent = (int)(bits >> f->n_fraction_bits);
    const double fraction = ldexp(bits % (1u << f->n_fraction_bits), -f->n_fraction_bits);
    return exponent == 0 ? ldexp(fraction, 1 - f->bias) : ldexp(1 + fraction, exponent - f->bias);
}

static void assert_narrows(const format *f, float x, unsigned bits) {
    assert_int_equal(f->narrow(x), bits);
    assert_int_equal(f->narrow(-x), bits | 0x8000);
}

static void every_value_widens_exactly(void **state) {
    const format *f = *state;
    for (unsigned bits = 0; bits <= 0xFFFF; bits++) {
        const unsigned unsigned_bits = bits & 0x7FFF;
        const float got = f->widen((uint16_t)bits);
        assert_int_equal(signbit(got) != 0, bits >> 15);
        if (unsigned_bits > f->infinity)
            assert_true(isnan(got));
        else
            assert_true(fabsf(got) ==
                        (unsigned_bits == f->infinity ? INFINITY : magnitude(f, unsigned_bits)));
    }
}

static void narrowing_rounds_to_nearest_even(void **state) {
    const format *f = *state;
    for (unsigned bits = 0; bits < f->infinity; bits++) {
        const float exact = (float)magnitude(f, bits);
        const float tie = (float)((magnitude(f, bits) + magnitude(f, bits + 1)) / 2);
        assert_narrows(f, exact, bits);
        assert_narrows(f, nextafterf(exact, INFINITY), bits);
        assert_narrows(f, nextafterf(exact, 0), bits);
        assert_narrows(f, nextafterf(tie, 0), bits);
        assert_narrows(f, tie, bits + bits % 2);
        assert_narrows(f, nextafterf(tie, INFINITY), bits + 1);
    }
    assert_narrows(f, FLT_MAX, f->infinity);
    assert_narrows(f, INFINITY, f->infinity);
}

static void a_nan_stays_a_nan(void **state) {
    const format *f = *state;
    for (int bit = 0; bit < 23; bit++)
        assert_true((f->narrow(wf_float_from_bits(0x7F800000 | 1u << bit)) & 0x7FFF) > f->infinity);
    assert_true((f->narrow(wf_float_from_bits(0xFFFFFFFF)) & 0x7FFF) > f->infinity);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_value_widens_exactly, &f16),
        cmocka_unit_test_prestate(every_value_widens_exactly, &bf16),
        cmocka_unit_test_prestate(narrowing_rounds_to_nearest_even, &f16),
        cmocka_unit_test_prestate(narrowing_rounds_to_nearest_even, &bf16),
        cmocka_unit_test_prestate(a_nan_stays_a_nan, &f16),
        cmocka_unit_test_prestate(a_nan_stays_a_nan, &bf16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

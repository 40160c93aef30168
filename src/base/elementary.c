#include "base/elementary.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

// Constants in parts whose products with a small integer are exact.
static const double LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const double HALF_PI_HIGH = 0x1.921fb4p+0, HALF_PI_MIDDLE = 0x1.4442dp-24;
static const double HALF_PI_LOW = 0x1.8469898cc517p-48;

static double nearest_integer(double x) { return (x + 0x1.8p52) - 0x1.8p52; }

static double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

double wf_exp(double x) {
    if (isnan(x)) return x;
    if (x < -700) return 0;
    if (x > 709) return INFINITY;
    const double n = nearest_integer(x * 1.4426950408889634), r = (x - n * LN2_HIGH) - n * LN2_LOW;
    double series = 1;
    for (int i = 14; i >= 1; i--) series = 1 + series * r / i;
    return series * from_bits((uint64_t)(n + 1023) << 52);
}

double wf_log(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int exponent = (int)(bits >> 52) - 1023;
    double mantissa = from_bits((bits & 0xFFFFFFFFFFFFF) | 0x3FF0000000000000);
    if (mantissa > 1.4142135623730951) {
        mantissa /= 2;
        exponent++;
    }
    const double s = (mantissa - 1) / (mantissa + 1); // log(mantissa) = 2 atanh(s)
    double series = 0;
    for (int i = 23; i >= 1; i -= 2) series = 1.0 / i + series * s * s;
    return exponent * LN2_HIGH + (2 * s * series + exponent * LN2_LOW);
}

double wf_pow(double base, double exponent) { return wf_exp(exponent * wf_log(base)); }

void wf_sin_cos(double x, double *sine, double *cosine) {
    static const double STEPS[][2] = {{1.0 / 272, 1.0 / 240}, {1.0 / 210, 1.0 / 182}, {1.0 / 156, 1.0 / 132},
                                      {1.0 / 110, 1.0 / 90},  {1.0 / 72, 1.0 / 56},   {1.0 / 42, 1.0 / 30},
                                      {1.0 / 20, 1.0 / 12},   {1.0 / 6, 1.0 / 2}};
    if (!(fabs(x) < 1e15)) {
        *sine = *cosine = NAN;
        return;
    }
    const double quarters = nearest_integer(x * (2 / WF_PI));
    const double r = ((x - quarters * HALF_PI_HIGH) - quarters * HALF_PI_MIDDLE) - quarters * HALF_PI_LOW;
    double s = 1, c = 1;
    for (int i = 0; i < 8; i++) { // Taylor series, innermost factor first
        s = 1 - r * r * STEPS[i][0] * s;
        c = 1 - r * r * STEPS[i][1] * c;
    }
    s *= r;
    const double turned[4] = {s, c, -s, -c};
    *sine = turned[(int64_t)quarters & 3];
    *cosine = turned[((int64_t)quarters + 1) & 3];
}

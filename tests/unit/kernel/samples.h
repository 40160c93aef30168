// Random inputs, and the table of generic C, for tests against formulas in double precision.
#pragma once

#include "unit.h"

#include "base/random.h"
#include "kernel/levels.h"

#include <math.h>

#define assert_near(got, want, bound)                                                                        \
    do {                                                                                                     \
        if (!(fabs((double)(got) - (want)) <= (bound)))                                                      \
            fail_msg("%.9g is not %.9g", (double)(got), (double)(want));                                     \
    } while (0)

static inline void fill_uniform(float *x, size_t n, uint64_t seed, double centre, double radius) {
    for (size_t i = 0; i < n; i++) x[i] = (float)(centre + radius * (2 * wf_random_unit(&seed) - 1));
}

static inline wf_kernels generic_kernels(void) {
    wf_kernels k;
    wf_level_fill(&k, wf_level_find("generic"));
    return k;
}

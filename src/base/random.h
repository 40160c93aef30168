// Seeded random numbers (SplitMix64), the same on every machine.
#pragma once

#include <stdint.h>

static inline uint64_t wf_random_next(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

// Uniform in [0, 1).
static inline double wf_random_unit(uint64_t *state) {
    return (double)(wf_random_next(state) >> 11) * 0x1p-53;
}

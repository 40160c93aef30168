// Which of a token's activations stay floats. It is all integer work, so each level compiles this one body.
#pragma once

#include "kernel/arithmetic.h"

enum { WF_OCTAVE = 1 << 23 }; // in a float's bits, which are nearly its logarithm

// Lists the values above the bound, and returns how many there are; or `most` + 1.
static WF_INLINE size_t wf_list_above(const wf_split *s, uint32_t bound, size_t most) {
    size_t n = 0;
    for (size_t g = 0; g < s->n_cols / WF_GROUP; g++) {
        if (s->tops[g] <= bound) continue;
        const float *x = s->x + g * WF_GROUP;
        uint32_t mask = 0;
        for (uint32_t i = 0; i < WF_GROUP; i++)
            mask |= (uint32_t)((int32_t)(wf_float_bits(x[i]) & 0x7FFFFFFF) > (int32_t)bound) << i;
        for (; mask; mask &= mask - 1) {
            if (n == most) return most + 1;
            const size_t i = (size_t)__builtin_ctz(mask);
            s->outliers[n++] = (wf_outlier){.value = x[i], .column = (uint32_t)(g * WF_GROUP + i)};
        }
    }
    return n;
}

// The bound is twice the geometric mean of the groups' largest values.
static WF_INLINE size_t wf_split_outliers(const wf_split *s) {
    const size_t n_groups = s->n_cols / WF_GROUP, most = wf_most_outliers(s->n_cols);
    for (size_t g = 0; g < n_groups; g++) s->tops[g] = wf_amax_bits(s->x + g * WF_GROUP, WF_GROUP);
    uint64_t sum = 0;
    uint32_t n_counted = 0, top = 0;
    for (size_t g = 0; g < n_groups; g++) {
        const bool counts = s->tops[g] >= wf_float_bits(WF_LEAST_AMAX);
        sum += counts ? s->tops[g] : 0;
        n_counted += counts;
        top = s->tops[g] > top ? s->tops[g] : top;
    }
    if (n_counted == 0 || top > wf_float_bits(WF_LARGEST_AMAX)) return 0;
    size_t n;
    uint32_t bound = (uint32_t)(sum / n_counted) + WF_OCTAVE;
    while ((n = wf_list_above(s, bound, most)) > most) bound += WF_OCTAVE / 2;
    if (n > 0 && s->rest != s->x) memcpy(s->rest, s->x, s->n_cols * sizeof *s->x);
    for (size_t i = 0; i < n; i++) s->rest[s->outliers[i].column] = 0;
    return n;
}

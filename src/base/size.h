// Arithmetic on sizes. The checked forms are for numbers that come from a file or a caller.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define WF_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// These return false on overflow.
static inline bool wf_checked_add(size_t *out, size_t a, size_t b) {
    return !__builtin_add_overflow(a, b, out);
}
static inline bool wf_checked_mul(size_t *out, size_t a, size_t b) {
    return !__builtin_mul_overflow(a, b, out);
}

static inline size_t wf_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t wf_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t wf_div_up(size_t a, size_t b) { return a / b + (a % b != 0); }
static inline size_t wf_round_up(size_t a, size_t multiple) { return wf_div_up(a, multiple) * multiple; }

// The files of this folder are kernel bodies written once for all vector widths. A level's file defines
// WF_LEVEL (its name), includes its architecture's primitives, and then includes the bodies that it wants.
//
// The primitives are a type `vf` of LANES floats (4, 8 or 16), N_REGISTERS, and:
//   vf_set, vf_load, vf_store, vf_load_f16, vf_load_bf16, vf_store_f16   at any alignment
//   vf_add, vf_sub, vf_mul, vf_div, vf_fma(a, b, c)
//   vf_max(a, b): a > b ? a : b          vf_min(a, b): a < b ? a : b      exactly so, for NaNs too
//   vf_if_less(a, b, then, otherwise)    vf_swap_pairs                    vf_low_bits_to_exponent: bits << 23
//   vf_sum_lanes, vf_max_lanes: the low half with the high half, until one lane is left
// This file builds on them what the bodies share.
#pragma once

#include "base/size.h"
#include "kernel/arithmetic.h"
#include "kernel/loops.h"

#define WF_JOIN_NOW(a, b) a##_##b
#define WF_JOIN(a, b) WF_JOIN_NOW(a, b)
#define AT_LEVEL(name) WF_JOIN(name, WF_LEVEL)
#define LEVEL_SLOT(name) WF_SLOT(AT_LEVEL(name))

enum { PARTIAL_VECTORS = WF_PARTIALS / LANES };

// Weights that will be needed soon, fetched a step at a time between products. A burst would stall the loop,
// and leave memory idle afterwards.
typedef struct {
    const void *base;
    size_t at, step;
} fetcher;

// For a step of at most a line.
static WF_INLINE void fetch_step(fetcher *f) {
    wf_prefetch(f->base, f->at);
    f->at += f->step;
}

// For a step of whole lines.
static WF_INLINE void fetch_lines(fetcher *f, size_t end) {
    const size_t stop = wf_min(f->at + f->step, end);
    ROLLED for (; f->at < stop; f->at += 64) wf_prefetch(f->base, f->at);
}

// `n` counts what is left of a row, and may be more than LANES. The lanes past it are zero.
static WF_INLINE vf vf_load_up_to(const float *x, size_t n) {
    if (n >= LANES) return vf_load(x);
    float lanes[LANES] = {0};
    memcpy(lanes, x, n * sizeof *x);
    return vf_load(lanes);
}

static WF_INLINE void vf_store_up_to(float *out, vf v, size_t n) {
    if (n >= LANES) {
        vf_store(out, v);
        return;
    }
    float lanes[LANES];
    vf_store(lanes, v);
    memcpy(out, lanes, n * sizeof *out);
}

// The first `n` lanes of `v`, and `filler` in the rest.
static WF_INLINE vf vf_first_of(vf v, size_t n, vf filler) {
    static const float INDICES[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return n >= LANES ? v : vf_if_less(vf_load(INDICES), vf_set((float)(int)n), v, filler);
}

static WF_INLINE vf vf_first(vf v, size_t n, float filler) { return vf_first_of(v, n, vf_set(filler)); }

// Runs the statement for each vector of a row of `n`, with its offset in `i` and its lanes in use in `left`.
// The whole vectors get a loop of their own, in which `left` is a constant.
#define FOR_VECTORS(n, ...)                                                                                  \
    do {                                                                                                     \
        size_t i = 0;                                                                                        \
        for (const size_t left = LANES; i + LANES <= (n); i += LANES) {                                      \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
        const size_t left = (n) % LANES;                                                                     \
        if (left) {                                                                                          \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
    } while (0)

// The same for a reduction: `part` is the vector of partials that this one goes into.
#define FOR_PARTIALS(n, ...)                                                                                 \
    do {                                                                                                     \
        size_t i = 0;                                                                                        \
        while (i + WF_PARTIALS <= (n)) {                                                                     \
            const size_t left = LANES;                                                                       \
            UNROLLED for (int part = 0; part < PARTIAL_VECTORS; part++, i += LANES) { __VA_ARGS__; }         \
        }                                                                                                    \
        UNROLLED for (int part = 0; part < PARTIAL_VECTORS; part++, i += LANES) {                            \
            const size_t left = (n)-i;                                                                       \
            if (i < (n)) {                                                                                   \
                __VA_ARGS__;                                                                                 \
            }                                                                                                \
        }                                                                                                    \
    } while (0)

typedef struct {
    vf v[PARTIAL_VECTORS];
} partials;

static WF_INLINE partials partials_of(float value) {
    partials p;
    UNROLLED for (int i = 0; i < PARTIAL_VECTORS; i++) p.v[i] = vf_set(value);
    return p;
}

static WF_INLINE float partials_sum(partials p) {
    UNROLLED for (int width = PARTIAL_VECTORS / 2; width > 0; width /= 2) {
        UNROLLED for (int i = 0; i < width; i++) p.v[i] = vf_add(p.v[i], p.v[i + width]);
    }
    return vf_sum_lanes(p.v[0]);
}

static WF_INLINE float partials_max(partials p) {
    UNROLLED for (int width = PARTIAL_VECTORS / 2; width > 0; width /= 2) {
        UNROLLED for (int i = 0; i < width; i++) p.v[i] = vf_max(p.v[i], p.v[i + width]);
    }
    return vf_max_lanes(p.v[0]);
}

// One randomised trial of a kernel, for the checker's files.
//
// A trial is a function that draws its shapes and inputs from the case, and calls one slot of the table that
// it is given. It runs twice from the same seed, on generic C and on the level, and all outputs must agree.
#pragma once

#include "kernel/kernels.h"

enum { WF_CASE_OUTPUTS = 4 };

typedef struct {
    uint64_t random;
    size_t index; // among the slot's cases
    bool simple;  // one of the first cases, which have small sizes and tame values
    bool timing;  // use a typical shape and tame values, and repeat the call
    wf_type type; // of the weights, for a product
    char shape[96];

    uint8_t *arena;
    size_t arena_used;
    struct {
        const uint8_t *bytes;
        size_t n_values, value_bytes;
    } outputs[WF_CASE_OUTPUTS];
    size_t n_outputs;

    size_t n_calls;
    double started, best_rate;
} wf_case;

typedef struct {
    const char *name;
    void (*trial)(wf_case *c, const wf_kernels *k);
    const char *(*kernel)(const wf_kernels *k, wf_type type); // its name
    wf_type type;
    const char *unit;
} wf_checked_slot;

// NULL past the last.
const wf_checked_slot *wf_op_slot(size_t index);
const wf_checked_slot *wf_product_slot(size_t index);

// Compares a slot of `k` with that of `generic`, and returns the number of cases. `difference` is left empty,
// or describes the first.
size_t wf_compare_slot(const wf_checked_slot *slot, const wf_kernels *k, const wf_kernels *generic,
                       uint64_t seed, uint8_t *arena, char *difference, size_t difference_size);
// In the slot's unit.
double wf_time_slot(const wf_checked_slot *slot, const wf_kernels *k, uint8_t *arena);
enum { WF_ARENA_BYTES = 32 << 20 };

// In check_attention.c.
void wf_try_attend(wf_case *c, const wf_kernels *k);
void wf_try_fold(wf_case *c, const wf_kernels *k);

// For trials:

size_t wf_case_below(wf_case *c, size_t limit);
// From 1 to `most`: each small size in turn, and then at random. `typical` when timing.
size_t wf_case_size(wf_case *c, size_t most, size_t typical);
// Aligned to 64 bytes, and filled with a pattern that reads as NaN.
void *wf_case_memory(wf_case *c, size_t n_bytes);
// Random floats, at any alignment. Some cases hold zeros, ties, denormals, huge values, infinities or NaNs.
float *wf_case_floats(wf_case *c, size_t n);
float *wf_case_scaled(wf_case *c, size_t n, float factor);
// The same, stored as F32, F16 or BF16.
void *wf_case_values(wf_case *c, wf_type type, size_t n);
// Has `n` values compared after the trial, and the bytes around them too. They come from the calls above.
void *wf_case_expect(wf_case *c, void *values, size_t n, size_t value_bytes);
float *wf_case_output(wf_case *c, size_t n);
// `while (wf_case_repeat(c, work)) call();` calls once, or many times when timing.
bool wf_case_repeat(wf_case *c, double work);
void wf_case_describe(wf_case *c, const char *format, ...) WF_PRINTF(2);

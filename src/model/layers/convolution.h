// A short causal convolution of each channel by itself. Its recurrent state is the last inputs.
#pragma once

#include "model/layers/layers.h"

typedef struct {
    size_t n_channels, n_taps;
    const float *weights; // [tap][channel], the oldest input's first
    size_t state_offset;  // of [n_taps - 1][channel]
    size_t record_offset; // of a row's input, and then its output
} wf_convolution;

static inline float *wf_recorded_input(const wf_convolution *c, const wf_page *record) {
    return (float *)record->memory + c->record_offset;
}

// `taps_key` gives the number of taps.
wf_convolution wf_load_convolution(wf_loader *ld, const char *name, const char *taps_key, size_t n_channels);

// Rows of `x` and of the gates are `stride` apart. Either gate may be NULL, and with `before`, `x` is
// overwritten.
typedef struct {
    float *x;
    const float *before, *after;
    size_t stride;
} wf_convolution_input;

// out = after * convolve(before * x), in rows of n_channels
void wf_convolve(wf_pass *p, float *out, wf_convolution_input in, const wf_convolution *c);

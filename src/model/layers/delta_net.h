// A gated delta-net layer, which stands in place of attention. Each head's recurrent state is a matrix that
// maps keys to values: a token lets it fade, corrects what it holds for the token's key, and queries it.
#pragma once

#include "model/layers/convolution.h"

typedef struct {
    size_t layer;
    size_t n_heads, n_key_heads; // head i has key head i mod n_key_heads
    size_t key_size, value_size;
    // Side by side: queries, keys and values, which are convolved; gates; and for each head a rate and a
    // step.
    const wf_matrix *parts[WF_MAX_PARTS];
    size_t n_parts, input_width;
    wf_convolution convolution;
    const float *step_biases, *log_decays; // for each head; the latter for a step of 1
    const float *ones;                     // enough for a key, a value or a chunk
    wf_norm query_norm, key_norm, output_norm;
    const wf_matrix *output;
    size_t state_offset;  // of [head][WF_PANEL_ROWS of the value][key_size][WF_PANEL_ROWS]
    size_t record_offset; // of the heads' rates, and then their steps
} wf_delta_net;

wf_delta_net wf_load_delta_net(wf_loader *ld);

// x += the layer's output. It may drop rows, as wf_pass_stored says.
void wf_delta_net_add(wf_pass *p, wf_input in, const void *delta_net);

// The feed-forward block: down(f(gate x) * up x), or without a gate, down(f(up x)). Or a mixture of
// such blocks, which experts.h loads.
#pragma once

#include "model/layers/layers.h"

typedef struct {
    const wf_matrix *gate, *up, *down;
    wf_activation activation;
    const struct wf_experts *experts; // if not NULL, in place of the matrices
} wf_feed_forward;

typedef enum {
    WF_NO_GATE,
    WF_OWN_GATE,   // ffn_gate
    WF_GATE_IN_UP, // the first half of ffn_up's rows
} wf_gate_place;

wf_feed_forward wf_load_feed_forward(wf_loader *ld, wf_gate_place gate, wf_activation activation);

void wf_feed(wf_pass *p, float *out, wf_input in, const wf_feed_forward *f); // out = the block's output
void wf_feed_add(wf_pass *p, wf_input in, const wf_feed_forward *f);         // x += the block's output

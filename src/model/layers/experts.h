// A mixture of experts: a router sends each row to a few of many feed-forward blocks, and weighs their
// outputs.
#pragma once

#include "model/layers/feed_forward.h"

// What an architecture knows of its experts, and their file may not say.
typedef struct {
    wf_activation activation;
    bool has_no_gate;     // an expert is down(f(up x))
    bool by_sigmoid;      // scores are sigmoids, and not a softmax over all experts
    bool is_unnormalized; // the chosen scores are the weights, though they do not add up to 1
    bool has_scales;      // each expert has a factor of its own
    bool has_shared;      // all rows go to one more expert, weighed by a sigmoid of its own
    wf_norm router_norm;  // if there is one, the router's input has it in place of the experts' norm
} wf_expert_options;

typedef struct wf_experts {
    wf_expert_options options;
    size_t n_routed, n_used;     // the experts to choose from, and how many a row takes
    size_t n_experts, n_choices; // the same with the shared one, which comes last
    const wf_matrix *routers[2]; // for the routed experts, and the shared one
    const float *router_rows;    // theirs again, as floats and not in panels; NULL if they are quantised
    const float *biases,
        *scales;       // of each routed expert; may be NULL. A bias sways the choice, not the weight
    float scale;       // of all weights
    const float *ones; // for each expert, to take a sigmoid with
    const wf_feed_forward *blocks;
    size_t n_hidden;                  // the most in any block
    size_t input_bytes, hidden_bytes; // room for a slot's prepared input to the up, and to the down
} wf_experts;

// Whether the model's keys count any experts.
bool wf_load_has_experts(wf_loader *ld);
// The layer's experts, as a block for wf_feed and wf_feed_add.
wf_feed_forward wf_load_experts(wf_loader *ld, wf_expert_options options);

// For the feed-forward's own files

// Fills the pass's `routes`.
void wf_route(wf_pass *p, wf_input in, const wf_experts *e);
// out = the weighted sum of the experts' outputs; or with `residual`, out += that. `out` may be the input.
void wf_mix_experts(wf_pass *p, float *out, wf_input in, const wf_experts *e, bool residual);

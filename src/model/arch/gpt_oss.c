// gpt-oss: sinks in attention, a window in every other layer, experts with a clamped SwiGLU, and a bias on
// every product of a layer.
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"
#include "model/layers/experts.h"

enum { WINDOW_PERIOD = 2 };

static void load_blocks(wf_loader *ld, wf_decoder_layer *l) {
    ld->requires_biases = true;
    wf_load_size(ld, "attention.sliding_window", WF_REQUIRED);
    l->attention.window = wf_load_window(ld, WINDOW_PERIOD);
    l->attention.sinks = wf_load_vector(ld, "attn_sinks", l->attention.n_heads);
    l->feed_forward = wf_load_experts(ld, (wf_expert_options){.activation = WF_SILU_CLAMPED});
}

static void load(wf_loader *ld) {
    ld->yarn_is_unrounded = true;
    wf_load_decoder(ld, WF_HALVES, "post_attention_norm", load_blocks);
}

const wf_architecture wf_gpt_oss = {"gpt-oss", load, .forward = wf_decoder_forward};

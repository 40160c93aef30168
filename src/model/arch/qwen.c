// Qwen2 and Qwen3: Llama's layer with RoPE on halves. Qwen2 has biases on Q, K and V; Qwen3 norms each head's
// queries and keys instead, and may have experts.
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"
#include "model/layers/experts.h"

static void load_qwen2_blocks(wf_loader *ld, wf_decoder_layer *l) {
    l->feed_forward = wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

static void load_qwen3_blocks(wf_loader *ld, wf_decoder_layer *l) {
    wf_load_head_norms(ld, &l->attention);
    l->feed_forward = wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

static void load_qwen3moe_blocks(wf_loader *ld, wf_decoder_layer *l) {
    wf_load_head_norms(ld, &l->attention);
    l->feed_forward = wf_load_experts(ld, (wf_expert_options){.activation = WF_SILU});
}

static void load_qwen2(wf_loader *ld) { wf_load_decoder(ld, WF_HALVES, "ffn_norm", load_qwen2_blocks); }
static void load_qwen3(wf_loader *ld) { wf_load_decoder(ld, WF_HALVES, "ffn_norm", load_qwen3_blocks); }
static void load_qwen3moe(wf_loader *ld) { wf_load_decoder(ld, WF_HALVES, "ffn_norm", load_qwen3moe_blocks); }

const wf_architecture wf_qwen2 = {"qwen2", load_qwen2, .forward = wf_decoder_forward};
const wf_architecture wf_qwen3 = {"qwen3", load_qwen3, .forward = wf_decoder_forward};
const wf_architecture wf_qwen3moe = {"qwen3moe", load_qwen3moe, .forward = wf_decoder_forward};

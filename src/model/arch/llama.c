// Llama, and the models that share its layout: RoPE on neighbouring pairs, grouped heads and SwiGLU.
// Mixtral has experts.
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"
#include "model/layers/experts.h"

static void load_llama_blocks(wf_loader *ld, wf_decoder_layer *l) {
    l->feed_forward = wf_load_has_experts(ld)
                          ? wf_load_experts(ld, (wf_expert_options){.activation = WF_SILU})
                          : wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

// Mistral 3 scales its queries up, in steps of the context that it was first trained for.
static void load_mistral3_blocks(wf_loader *ld, wf_decoder_layer *l) {
    load_llama_blocks(ld, l);
    l->attention.growth = wf_load_number(ld, "attention.temperature_scale", 0);
    l->attention.growth_period =
        wf_load_size(ld, "rope.scaling.original_context_length", (int64_t)ld->net->shape.n_context);
}

// SmolLM3 has no positions in every fourth layer, unless its file lists others.
static void load_smollm3_blocks(wf_loader *ld, wf_decoder_layer *l) {
    load_llama_blocks(ld, l);
    if (!wf_load_layer_flag(ld, "attention.rope_pattern", (ld->layer + 1) % 4 != 0)) l->attention.rope = NULL;
}

static void load_llama(wf_loader *ld) { wf_load_decoder(ld, WF_NEIGHBOURS, "ffn_norm", load_llama_blocks); }
static void load_mistral3(wf_loader *ld) {
    wf_load_decoder(ld, WF_NEIGHBOURS, "ffn_norm", load_mistral3_blocks);
}
static void load_smollm3(wf_loader *ld) {
    wf_load_decoder(ld, WF_NEIGHBOURS, "ffn_norm", load_smollm3_blocks);
}

const wf_architecture wf_llama = {"llama", load_llama, .forward = wf_decoder_forward};
const wf_architecture wf_mistral3 = {"mistral3", load_mistral3, .forward = wf_decoder_forward};
const wf_architecture wf_smollm3 = {"smollm3", load_smollm3, .forward = wf_decoder_forward};

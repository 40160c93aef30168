// Phi-3 and Phi-4: Llama's layer with RoPE on halves, and Q, K and V in one matrix, as are the gate and the
// up.
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"

static void load_blocks(wf_loader *ld, wf_decoder_layer *l) {
    l->feed_forward = wf_load_feed_forward(ld, WF_GATE_IN_UP, WF_SILU);
}

static void load(wf_loader *ld) { wf_load_decoder(ld, WF_HALVES, "ffn_norm", load_blocks); }

const wf_architecture wf_phi3 = {"phi3", load, .forward = wf_decoder_forward};

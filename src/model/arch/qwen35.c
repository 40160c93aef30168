// Qwen3.5: most layers have a gated delta net in place of attention, and attention's heads have gates. Beside
// its experts, if it has them, is one that all tokens share.
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"
#include "model/layers/delta_net.h"
#include "model/layers/experts.h"
#include "model/layers/mtp.h"

enum { ATTENTION_PERIOD = 4 };

static void load_layer(wf_loader *ld, wf_decoder_layer *l, const wf_rope *rope) {
    const size_t period = wf_load_size(ld, "full_attention_interval", ATTENTION_PERIOD);
    l->attn_norm = wf_load_rms_norm(ld, "attn_norm");
    if (!ld->net->drafting.target &&
        wf_load_layer_flag(ld, "attention.recurrent_layers", (ld->layer + 1) % period != 0)) {
        wf_delta_net *block = wf_load_memory(ld, 1, sizeof *block);
        if (block) *block = wf_load_delta_net(ld);
        l->recurrent_block = block;
        l->recur_add = wf_delta_net_add;
    } else {
        l->attention = wf_describe_attention(ld, rope);
        l->attention.gated = true;
        wf_load_head_norms(ld, &l->attention);
        wf_load_attention(ld, &l->attention);
    }
    l->ffn_norm = wf_load_rms_norm(ld, "post_attention_norm");
    l->feed_forward =
        wf_load_has_experts(ld)
            ? wf_load_experts(ld, (wf_expert_options){.activation = WF_SILU, .has_shared = true})
            : wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

static void load(wf_loader *ld) {
    wf_shape *s = &ld->net->shape;
    wf_load_transformer(ld);
    const size_t n_guessing = wf_load_mtp_count(ld);
    // In text, the first three sections turn with the position, and the fourth would stand still.
    if (wf_load_item(ld, "rope.dimension_sections", 3) != 0)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "a fourth section of RoPE (rope.dimension_sections) is not supported");
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    ld->net->output_norm = wf_load_rms_norm(ld, "output_norm");
    wf_decoder_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld))
        if (ld->layer + n_guessing < s->n_layers)
            load_layer(ld, &layers[ld->layer], rope);
        else
            wf_load_skip_layer(ld);
    s->n_layers -= n_guessing;
}

static void load_mtp(wf_loader *ld) { wf_load_mtp(ld, WF_HALVES, load_layer); }

const wf_architecture wf_qwen35 = {"qwen35", load, .forward = wf_decoder_forward};
const wf_architecture wf_qwen35moe = {"qwen35moe", load, .forward = wf_decoder_forward};
const wf_architecture wf_qwen35_mtp = {"qwen35", load_mtp, wf_mtp_forward, .store = wf_mtp_store};
const wf_architecture wf_qwen35moe_mtp = {"qwen35moe", load_mtp, wf_mtp_forward, .store = wf_mtp_store};

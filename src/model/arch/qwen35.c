// Qwen3.5: most layers have a gated delta net in place of attention, and attention's heads have gates. Beside
// its experts, if it has them, is one that all tokens share.
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"
#include "model/layers/delta_net.h"
#include "model/layers/experts.h"

typedef struct {
    wf_decoder_layer base;
    bool is_recurrent;
    wf_delta_net delta_net;
} qwen35_layer;

enum { ATTENTION_PERIOD = 4 };

static void load_layer(wf_loader *ld, qwen35_layer *l, const wf_rope *rope) {
    const size_t period = wf_load_size(ld, "full_attention_interval", ATTENTION_PERIOD);
    l->base.attn_norm = wf_load_rms_norm(ld, "attn_norm");
    l->is_recurrent = wf_load_layer_flag(ld, "attention.recurrent_layers", (ld->layer + 1) % period != 0);
    if (l->is_recurrent) {
        l->delta_net = wf_load_delta_net(ld);
    } else {
        l->base.attention = wf_describe_attention(ld, rope);
        l->base.attention.gated = true;
        wf_load_head_norms(ld, &l->base.attention);
        wf_load_attention(ld, &l->base.attention);
    }
    l->base.ffn_norm = wf_load_rms_norm(ld, "post_attention_norm");
    l->base.feed_forward =
        wf_load_has_experts(ld)
            ? wf_load_experts(ld, (wf_expert_options){.activation = WF_SILU, .has_shared = true})
            : wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

// A file may end in layers that guess further tokens. The model's own logits do not use them.
static void load(wf_loader *ld) {
    wf_shape *s = &ld->net->shape;
    wf_load_transformer(ld);
    const size_t n_guessing = wf_load_size(ld, "nextn_predict_layers", 0);
    if (n_guessing >= s->n_layers)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "%zu of %zu layers only predict further tokens (nextn_predict_layers)", n_guessing,
                     s->n_layers);
    // In text, the first three sections turn with the position, and the fourth would stand still.
    if (wf_load_item(ld, "rope.dimension_sections", 3) != 0)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "a fourth section of RoPE (rope.dimension_sections) is not supported");
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    ld->net->output_norm = wf_load_rms_norm(ld, "output_norm");
    qwen35_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld))
        if (ld->layer + n_guessing < s->n_layers)
            load_layer(ld, &layers[ld->layer], rope);
        else
            wf_load_skip_layer(ld);
    s->n_layers -= n_guessing;
}

static void forward(wf_pass *p, const wf_network *net) {
    wf_embed(p);
    wf_rope_tables(p);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const qwen35_layer *l = (const qwen35_layer *)net->layers + i;
        if (l->is_recurrent)
            wf_delta_net_add(p, wf_normed(p, &l->base.attn_norm), &l->delta_net);
        else
            wf_attend_add(p, wf_normed(p, &l->base.attn_norm), &l->base.attention);
        wf_feed_add(p, wf_normed(p, &l->base.ffn_norm), &l->base.feed_forward);
    }
}

const wf_architecture wf_qwen35 = {"qwen35", load, forward};
const wf_architecture wf_qwen35moe = {"qwen35moe", load, forward};

// LFM2: most layers have a gated short convolution in place of attention. LFM2-MoE has experts in all
// layers but the first few.
#include "model/arch/architectures.h"
#include "model/layers/convolution.h"
#include "model/layers/decoder.h"
#include "model/layers/experts.h"

typedef struct {
    wf_decoder_layer base;
    const wf_matrix *in_proj, *out_proj; // NULL in an attention layer
    wf_convolution convolution;
} lfm2_layer;

static void load_layer(wf_loader *ld, lfm2_layer *l, const wf_rope *rope) {
    const size_t width = ld->net->shape.width;
    l->base.attn_norm = wf_load_rms_norm(ld, "attn_norm");
    if (wf_load_layer_flag(ld, "attention.head_count_kv", true)) {
        l->base.attention = wf_describe_attention(ld, rope);
        l->base.attention.window = wf_load_window(ld, 0);
        wf_load_head_norms(ld, &l->base.attention);
        wf_load_attention(ld, &l->base.attention);
    } else {
        l->in_proj = wf_load_matrix(ld, "shortconv.in_proj", 3 * width, width);
        l->convolution = wf_load_convolution(ld, "shortconv.conv", "shortconv.l_cache", width);
        l->out_proj = wf_load_matrix(ld, "shortconv.out_proj", width, width);
        wf_raise(&ld->net->needs.qkv, 3 * width);
        wf_raise(&ld->net->needs.attended, width);
    }
    l->base.ffn_norm = wf_load_rms_norm(ld, "ffn_norm");
    if (wf_load_has_experts(ld) && ld->layer >= wf_load_size(ld, "leading_dense_block_count", 0))
        l->base.feed_forward =
            wf_load_experts(ld, (wf_expert_options){.activation = WF_SILU, .by_sigmoid = true});
    else
        l->base.feed_forward = wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

static void load(wf_loader *ld) {
    wf_load_transformer(ld);
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    ld->net->output_norm = wf_load_rms_norm(ld, "token_embd_norm");
    lfm2_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) load_layer(ld, &layers[ld->layer], rope);
}

// x += out_proj(C * convolve(B * u)), where in_proj gives B, C and u
static void convolve_add(wf_pass *p, const lfm2_layer *l, size_t layer) {
    const size_t width = p->net->shape.width;
    wf_project(p, "conv_input", p->qkv, wf_normed(p, &l->base.attn_norm), l->in_proj);
    const wf_convolution_input in = {
        .before = p->qkv, .after = p->qkv + width, .x = p->qkv + 2 * width, .stride = 3 * width};
    wf_convolve(p, p->attended, in, &l->convolution);
    wf_pass_stored(p, layer, p->attended, width);
    wf_project_add(p, "conv_output", p->x, wf_plain(p, p->attended), l->out_proj);
}

static void forward(wf_pass *p, const wf_network *net) {
    wf_embed(p);
    wf_rope_tables(p);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const lfm2_layer *l = (const lfm2_layer *)net->layers + i;
        if (l->in_proj)
            convolve_add(p, l, i);
        else
            wf_attend_add(p, wf_normed(p, &l->base.attn_norm), &l->base.attention);
        wf_feed_add(p, wf_normed(p, &l->base.ffn_norm), &l->base.feed_forward);
    }
}

const wf_architecture wf_lfm2 = {"lfm2", load, forward};
const wf_architecture wf_lfm2moe = {"lfm2moe", load, forward};

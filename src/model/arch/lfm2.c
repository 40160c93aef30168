// LFM2: most layers have a gated short convolution in place of attention. LFM2-MoE has experts in all
// layers but the first few.
#include "model/arch/architectures.h"
#include "model/layers/convolution.h"
#include "model/layers/decoder.h"
#include "model/layers/experts.h"

typedef struct {
    size_t layer;
    const wf_matrix *in_proj, *out_proj;
    wf_convolution convolution;
} short_convolution;

// x += out_proj(C * convolve(B * u)), where in_proj gives B, C and u
static void convolve_add(wf_pass *p, wf_input in, const void *block) {
    const short_convolution *c = block;
    const size_t width = p->net->shape.width;
    wf_project(p, "conv_input", p->qkv, in, c->in_proj);
    const wf_convolution_input parts = {
        .before = p->qkv, .after = p->qkv + width, .x = p->qkv + 2 * width, .stride = 3 * width};
    wf_convolve(p, p->attended, parts, &c->convolution);
    wf_pass_stored(p, c->layer, p->attended, width);
    wf_project_add(p, "conv_output", p->x, wf_plain(p, p->attended), c->out_proj);
}

static void load_convolution(wf_loader *ld, wf_decoder_layer *l) {
    const size_t width = ld->net->shape.width;
    short_convolution *c = wf_load_memory(ld, 1, sizeof *c);
    if (!c) return;
    c->layer = ld->layer;
    c->in_proj = wf_load_matrix(ld, "shortconv.in_proj", 3 * width, width);
    c->convolution = wf_load_convolution(ld, "shortconv.conv", "shortconv.l_cache", width);
    c->out_proj = wf_load_matrix(ld, "shortconv.out_proj", width, width);
    wf_raise(&ld->net->needs.qkv, 3 * width);
    wf_raise(&ld->net->needs.attended, width);
    *l = (wf_decoder_layer){.recur_add = convolve_add, .recurrent_block = c};
}

static void load_blocks(wf_loader *ld, wf_decoder_layer *l) {
    if (!l->recur_add) wf_load_head_norms(ld, &l->attention);
    l->feed_forward =
        wf_load_has_experts(ld) && ld->layer >= wf_load_size(ld, "leading_dense_block_count", 0)
            ? wf_load_experts(ld, (wf_expert_options){.activation = WF_SILU, .by_sigmoid = true})
            : wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

static void load(wf_loader *ld) {
    wf_load_transformer(ld);
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    ld->net->output_norm = wf_load_rms_norm(ld, "token_embd_norm");
    wf_decoder_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) {
        if (!wf_load_layer_flag(ld, "attention.head_count_kv", true))
            load_convolution(ld, &layers[ld->layer]);
        wf_load_decoder_layer(ld, &layers[ld->layer], rope, "ffn_norm", load_blocks);
    }
}

const wf_architecture wf_lfm2 = {"lfm2", load, .forward = wf_decoder_forward};
const wf_architecture wf_lfm2moe = {"lfm2moe", load, .forward = wf_decoder_forward};

// EAGLE-3, a draft head: one Llama layer, whose attention reads a token's embedding beside a state. The first
// state is a projection of three of the model's layers, and each later one is the head's own output.
#include "model/arch/architectures.h"
#include "model/arch/head_loading.h"
#include "model/layers/decoder.h"

#include <string.h>

typedef struct {
    wf_norm taps_norm, state_norm; // the first may be absent
    const wf_matrix *fc;
    bool norm_before_residual;
    wf_decoder_layer layer; // its attn_norm is for the embedding
} eagle3_head;

static void load_blocks(wf_loader *ld, wf_decoder_layer *l) {
    l->attention.input_width = 2 * ld->net->shape.width;
    l->feed_forward = wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
}

static void load(wf_loader *ld) {
    wf_network *net = ld->net;
    const wf_shape *s = &net->shape;
    wf_load_head_shape(ld);
    if (s->n_layers != 1)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "an EAGLE-3 head has one layer, and this has %zu", s->n_layers);
    wf_load_check_target_width(ld, wf_load_size(ld, "target_hidden_size", WF_REQUIRED), "target_hidden_size");
    const size_t taps_width = wf_load_target_layers(ld);
    wf_load_head_vocabulary(ld);
    net->embedding_scale = 0;
    net->output_norm = wf_load_rms_norm(ld, "output_norm");
    net->needs.states = s->width;
    const wf_rope *rope = wf_load_rope(ld, WF_NEIGHBOURS);
    eagle3_head *h = wf_load_layers(ld, sizeof *h);
    if (!h) return;
    if (wf_load_flag(ld, "norm_before_fc", false))
        h->taps_norm = wf_load_rms_norm_of(ld, "enc.output_norm", taps_width);
    h->fc = wf_load_matrix(ld, "fc", s->width, taps_width);
    h->norm_before_residual = wf_load_flag(ld, "norm_before_residual", false);
    while (wf_load_next_layer(ld)) {
        h->state_norm = wf_load_rms_norm(ld, "attn_norm_2");
        wf_load_decoder_layer(ld, &h->layer, rope, "ffn_norm", load_blocks);
    }
}

static void encode(wf_pass *p, const wf_network *net, float *states) {
    const eagle3_head *h = net->layers;
    const wf_norm *norm = h->taps_norm.kind == WF_NO_NORM ? NULL : &h->taps_norm;
    wf_project(p, "fc", states, (wf_input){p->taps, p->n_rows, norm}, h->fc);
}

static wf_input join(wf_pass *p, const eagle3_head *h) {
    wf_join_states(p, &h->layer.attn_norm, &h->state_norm);
    wf_rope_tables(p);
    return wf_plain(p, p->joined);
}

static void store(wf_pass *p, const wf_network *net) {
    const eagle3_head *h = net->layers;
    wf_attend_store(p, join(p, h), &h->layer.attention);
}

static void forward(wf_pass *p, const wf_network *net) {
    const eagle3_head *h = net->layers;
    const size_t row_bytes = net->shape.width * sizeof(float);
    if (h->norm_before_residual)
        wf_normalize(p, p->x, p->states, &h->state_norm);
    else
        memcpy(p->x, p->states, p->n_rows * row_bytes);
    wf_attend_add(p, join(p, h), &h->layer.attention);
    wf_feed_add(p, wf_normed(p, &h->layer.ffn_norm), &h->layer.feed_forward);
    memcpy(p->states, p->x, p->n_rows * row_bytes);
}

const wf_architecture wf_eagle3 = {"eagle3", load, forward, encode, store};

// GPT-2: learned positions, LayerNorm, GELU, and a bias on every product.
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"

static void load_layer(wf_loader *ld, wf_decoder_layer *l) {
    l->attn_norm = wf_load_layer_norm(ld, "attn_norm");
    l->attention = wf_describe_attention(ld, NULL);
    wf_load_attention(ld, &l->attention);
    l->ffn_norm = wf_load_layer_norm(ld, "ffn_norm");
    l->feed_forward = wf_load_feed_forward(ld, WF_NO_GATE, WF_GELU_TANH);
}

static void load(wf_loader *ld) {
    wf_network *net = ld->net;
    wf_shape *s = &net->shape;
    wf_load_transformer(ld);
    s->n_positions = s->n_context;
    net->position_embd = wf_load_table(ld, "position_embd", s->n_positions, s->width);
    net->output_norm = wf_load_layer_norm(ld, "output_norm");
    wf_decoder_layer *layers = wf_load_layers(ld, sizeof *layers);
    ld->requires_biases = true;
    while (wf_load_next_layer(ld)) load_layer(ld, &layers[ld->layer]);
}

const wf_architecture wf_gpt2 = {"gpt2", load, .forward = wf_decoder_forward};

// GPT-2: learned positions, LayerNorm, GELU, and a bias on every product.
#include "model/layers.h"
#include "model/loader.h"

typedef struct {
    wf_norm attn_norm, ffn_norm;
    const wf_matrix *attn_qkv, *attn_output, *ffn_up, *ffn_down;
} gpt2_layer;

static const wf_matrix *load_with_bias(wf_loader *ld, const char *name, size_t n_rows, size_t n_cols) {
    const wf_matrix *m = wf_load_matrix(ld, name, n_rows, n_cols);
    if (m && !m->bias)
        wf_load_fail(ld, WEFT_BAD_MODEL, "tensor 'blk.%zu.%s.bias' is missing", ld->layer, name);
    return m;
}

static void load_layer(wf_loader *ld, gpt2_layer *l, const wf_shape *s) {
    l->attn_norm = wf_load_layer_norm(ld, "attn_norm");
    l->attn_qkv = load_with_bias(ld, "attn_qkv", wf_qkv_width(s), s->width);
    l->attn_output = load_with_bias(ld, "attn_output", s->width, s->n_heads * s->value_size);
    l->ffn_norm = wf_load_layer_norm(ld, "ffn_norm");
    l->ffn_up = load_with_bias(ld, "ffn_up", s->ffn_width, s->width);
    l->ffn_down = load_with_bias(ld, "ffn_down", s->width, s->ffn_width);
}

static void load(wf_loader *ld, wf_network *net) {
    wf_shape *s = &net->shape;
    wf_load_transformer(ld);
    s->n_positions = s->n_context;
    net->position_embd = wf_load_table(ld, "position_embd", s->n_positions, s->width);
    net->output_norm = wf_load_layer_norm(ld, "output_norm");
    gpt2_layer *layers = wf_load_memory(ld, s->n_layers, sizeof *layers);
    for (ld->layer = 0; layers && ld->layer < s->n_layers; ld->layer++) load_layer(ld, &layers[ld->layer], s);
    net->layers = layers;
}

static void forward(wf_pass *p, const wf_network *net) {
    wf_embed(p);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const gpt2_layer *l = (const gpt2_layer *)net->layers + i;
        wf_project(p, "attn_qkv", p->qkv, wf_normed(p, &l->attn_norm), l->attn_qkv);
        wf_attention(p, i);
        wf_project_add(p, "attn_output", p->x, wf_plain(p, p->attended), l->attn_output);
        wf_project_gelu(p, "ffn_up", p->hidden, wf_normed(p, &l->ffn_norm), l->ffn_up);
        wf_project_add(p, "ffn_down", p->x, wf_plain(p, p->hidden), l->ffn_down);
    }
}

const wf_architecture wf_gpt2 = {"gpt2", load, forward};

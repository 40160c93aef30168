// Llama, and the many models that share its layout: RMSNorm, rotary positions, grouped heads and SwiGLU.
#include "model/layers.h"
#include "model/loader.h"

typedef struct {
    wf_norm attn_norm, ffn_norm;
    const wf_matrix *attn_q, *attn_k, *attn_v, *attn_output;
    const wf_matrix *ffn_gate, *ffn_up, *ffn_down;
} llama_layer;

static void load_layer(wf_loader *ld, llama_layer *l, const wf_shape *s) {
    l->attn_norm = wf_load_rms_norm(ld, "attn_norm");
    l->attn_q = wf_load_matrix(ld, "attn_q", s->n_heads * s->key_size, s->width);
    l->attn_k = wf_load_matrix(ld, "attn_k", s->n_kv_heads * s->key_size, s->width);
    l->attn_v = wf_load_matrix(ld, "attn_v", s->n_kv_heads * s->value_size, s->width);
    l->attn_output = wf_load_matrix(ld, "attn_output", s->width, s->n_heads * s->value_size);
    l->ffn_norm = wf_load_rms_norm(ld, "ffn_norm");
    l->ffn_gate = wf_load_matrix(ld, "ffn_gate", s->ffn_width, s->width);
    l->ffn_up = wf_load_matrix(ld, "ffn_up", s->ffn_width, s->width);
    l->ffn_down = wf_load_matrix(ld, "ffn_down", s->width, s->ffn_width);
}

static void load(wf_loader *ld, wf_network *net) {
    if (wf_load_size(ld, "expert_count", 0) > 0)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "experts (llama.expert_count) are not supported");
    wf_load_transformer(ld);
    wf_load_rope(ld);
    net->output_norm = wf_load_rms_norm(ld, "output_norm");
    llama_layer *layers = wf_load_memory(ld, net->shape.n_layers, sizeof *layers);
    for (ld->layer = 0; layers && ld->layer < net->shape.n_layers; ld->layer++)
        load_layer(ld, &layers[ld->layer], &net->shape);
    net->layers = layers;
}

static void forward(wf_pass *p, const wf_network *net) {
    wf_embed(p);
    wf_rope_tables(p);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const llama_layer *l = (const llama_layer *)net->layers + i;
        wf_project_qkv(p, wf_normed(p, &l->attn_norm), l->attn_q, l->attn_k, l->attn_v);
        wf_attention(p, i);
        wf_project_add(p, "attn_output", p->x, wf_plain(p, p->attended), l->attn_output);
        wf_project_swiglu(p, "ffn_gate_up", p->hidden, wf_normed(p, &l->ffn_norm), l->ffn_gate, l->ffn_up);
        wf_project_add(p, "ffn_down", p->x, wf_plain(p, p->hidden), l->ffn_down);
    }
}

const wf_architecture wf_llama = {"llama", load, forward};

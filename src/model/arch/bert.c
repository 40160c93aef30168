// BERT and its relatives: attention in both directions, and a LayerNorm after each residual add. BERT and
// RoBERTa have learned positions, Nomic's models have RoPE, and Jina's have ALiBi.
#include "base/elementary.h"
#include "format/pooling_keys.h"
#include "model/arch/architectures.h"
#include "model/layers/decoder.h"
#include "model/layers/experts.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    wf_attention attention;
    wf_norm q_norm, k_norm; // over all heads together
    wf_norm attn_output_norm;
    wf_norm attn_norm_2; // Jina's code model adds the layer's input a second time
    wf_feed_forward feed_forward;
    const float *experts_bias; // may be NULL
    wf_norm layer_output_norm;
} bert_layer;

// Loading

static void load_embeddings(wf_loader *ld) {
    wf_network *net = ld->net;
    net->is_encoder = true;
    wf_load_transformer(ld);
    net->shape.n_positions = net->shape.n_context;
    if (wf_load_flag(ld, "attention.causal", false))
        wf_load_fail(ld, WEFT_UNSUPPORTED, "a causal %s (attention.causal) is not supported",
                     net->architecture->name);
    net->token_types = wf_load_table(ld, "token_types", 1, net->shape.width);
    wf_norm *norm = wf_load_memory(ld, 1, sizeof *norm);
    if (norm) *norm = wf_load_layer_norm(ld, "token_embd_norm");
    net->extras = norm;
}

static void load_attention_and_norms(wf_loader *ld, bert_layer *l, const wf_rope *rope) {
    l->attention = wf_describe_attention(ld, rope);
    l->attention.bidirectional = true;
    wf_load_attention(ld, &l->attention);
    l->attn_output_norm = wf_load_layer_norm(ld, "attn_output_norm");
    l->layer_output_norm = wf_load_layer_norm(ld, "layer_output_norm");
}

static void load_bert(wf_loader *ld) {
    wf_network *net = ld->net;
    load_embeddings(ld);
    net->position_embd = wf_load_table(ld, "position_embd", net->shape.n_positions, net->shape.width);
    bert_layer *layers = wf_load_layers(ld, sizeof *layers);
    ld->requires_biases = true;
    while (wf_load_next_layer(ld)) {
        load_attention_and_norms(ld, &layers[ld->layer], NULL);
        layers[ld->layer].feed_forward = wf_load_feed_forward(ld, WF_NO_GATE, WF_GELU_ERF);
    }
}

static void load_nomic(wf_loader *ld) {
    load_embeddings(ld);
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    bert_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) {
        load_attention_and_norms(ld, &layers[ld->layer], rope);
        layers[ld->layer].feed_forward = wf_load_feed_forward(ld, WF_OWN_GATE, WF_SILU);
    }
}

static const float *load_experts_bias(wf_loader *ld) {
    const wf_metadata *m = wf_source_metadata(ld->source);
    char key[96];
    snprintf(key, sizeof key, "%s." WF_EXPERTS_BIAS_KEY "%zu", ld->net->architecture->name, ld->layer);
    if (ld->status != WEFT_OK || !wf_metadata_has(m, key)) return NULL;
    const float *bias = NULL;
    size_t n = 0;
    ld->status = wf_metadata_floats(m, key, &bias, &n, ld->err);
    if (n != ld->net->shape.width)
        wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' has %zu values, expected %zu", key, n,
                     ld->net->shape.width);
    return bias;
}

static void load_nomic_moe(wf_loader *ld) {
    load_embeddings(ld);
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    const size_t period = wf_load_size(ld, "moe_every_n_layers", WF_REQUIRED);
    bert_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) {
        bert_layer *l = &layers[ld->layer];
        load_attention_and_norms(ld, l, rope);
        if (ld->layer % period != 1) {
            l->feed_forward = wf_load_feed_forward(ld, WF_NO_GATE, WF_GELU_ERF);
            continue;
        }
        l->feed_forward = wf_load_experts(
            ld, (wf_expert_options){.activation = WF_GELU_ERF, .has_no_gate = true, .is_unnormalized = true});
        l->experts_bias = load_experts_bias(ld);
    }
}

// A geometric series over the largest power of two of heads. The others fall between its first terms.
static const float *load_slopes(wf_loader *ld) {
    const double largest_bias = wf_load_number(ld, "attention.max_alibi_bias", 8);
    if (wf_load_is_array(ld, "attention.head_count"))
        wf_load_fail(ld, WEFT_UNSUPPORTED, "ALiBi needs one number of heads (attention.head_count)");
    const size_t n_heads = wf_load_size(ld, "attention.head_count", WF_REQUIRED);
    size_t n_series = 1;
    while (2 * n_series <= n_heads) n_series *= 2;
    float *slopes = wf_load_memory(ld, n_heads, sizeof *slopes);
    for (size_t h = 0; slopes && h < n_heads; h++) {
        const double step = h < n_series ? (double)(h + 1) : (double)(h - n_series) + 0.5;
        slopes[h] = (float)wf_pow(2, -largest_bias * step / (double)n_series);
    }
    return slopes;
}

static void load_jina_code_norms(wf_loader *ld, bert_layer *l) {
    const wf_attention *a = &l->attention;
    const size_t width = ld->net->shape.width;
    if (wf_load_has(ld, "attn_q_norm") || wf_load_has(ld, "attn_k_norm")) {
        l->q_norm = wf_load_layer_norm(ld, "attn_q_norm");
        l->k_norm = wf_load_layer_norm(ld, "attn_k_norm");
        if (a->n_heads * a->key_size != width || a->n_kv_heads != a->n_heads)
            wf_load_fail(ld, WEFT_BAD_MODEL, "'attn_q_norm' needs queries and keys as wide as the model");
    }
    if (!wf_load_has(ld, "attn_norm_2")) return;
    l->attn_norm_2 = wf_load_layer_norm(ld, "attn_norm_2");
    wf_raise(&ld->net->needs.branch, width);
}

static void load_jina(wf_loader *ld) {
    load_embeddings(ld);
    const float *slopes = load_slopes(ld);
    bert_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) {
        bert_layer *l = &layers[ld->layer];
        load_attention_and_norms(ld, l, NULL);
        l->attention.slopes = slopes;
        load_jina_code_norms(ld, l);
        const bool is_fused = !wf_load_has(ld, "ffn_gate");
        const wf_feed_forward f =
            wf_load_feed_forward(ld, is_fused ? WF_GATE_IN_UP : WF_OWN_GATE, WF_GELU_ERF);
        l->feed_forward = f;
        if (!is_fused || !l->attn_norm_2.gain) continue;
        // The code model's matrix has its gate second, and llama.cpp's converter leaves it so.
        l->feed_forward.gate = f.up;
        l->feed_forward.up = f.gate;
    }
}

// Running

typedef struct {
    const wf_pass *pass;
    const bert_layer *layer;
} norming;

static void norm_queries_and_keys(void *context, size_t row, size_t thread) {
    (void)thread;
    const norming *job = context;
    const wf_pass *p = job->pass;
    const size_t width = p->net->shape.width;
    float *queries = p->qkv + row * job->layer->attention.qkv_width, *keys = queries + width;
    wf_norm_row(p->ops, queries, queries, &job->layer->q_norm, width);
    wf_norm_row(p->ops, keys, keys, &job->layer->k_norm, width);
}

static void attend(wf_pass *p, const bert_layer *l) {
    const wf_attention *a = &l->attention;
    wf_project_parts(p, "attn_qkv", p->qkv, wf_plain(p, p->x), a->parts, a->n_parts);
    if (l->q_norm.gain)
        wf_pass_run(p, norm_queries_and_keys, &(norming){p, l}, p->n_rows,
                    &(wf_profile_entry){.op = "qk_norm", .kernel = wf_norm_kernel(p->ops, &l->q_norm)});
    wf_attend_projected(p, a);
    wf_pass_stored(p, a->layer, p->attended, a->n_heads * a->value_size);
}

static void add_attended(wf_pass *p, const bert_layer *l) {
    const bool adds_twice = l->attn_norm_2.gain != NULL;
    float *sum = adds_twice ? p->branch : p->x;
    if (adds_twice) memcpy(sum, p->x, p->n_rows * p->net->shape.width * sizeof *sum);
    wf_project_add(p, "attn_output", sum, wf_plain(p, p->attended), l->attention.output);
    if (adds_twice) wf_normalize_add(p, p->x, sum, &l->attn_output_norm);
    wf_normalize(p, p->x, p->x, adds_twice ? &l->attn_norm_2 : &l->attn_output_norm);
}

static void forward(wf_pass *p, const wf_network *net) {
    wf_embed(p);
    wf_normalize(p, p->x, p->x, net->extras);
    wf_rope_tables(p);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const bert_layer *l = (const bert_layer *)net->layers + i;
        attend(p, l);
        add_attended(p, l);
        wf_feed_add(p, wf_plain(p, p->x), &l->feed_forward);
        for (size_t r = 0; l->experts_bias && r < p->n_rows; r++)
            wf_add_row(p->ops, p->x + r * net->shape.width, l->experts_bias, net->shape.width);
        wf_normalize(p, p->x, p->x, &l->layer_output_norm);
    }
}

const wf_architecture wf_bert = {"bert", load_bert, .forward = forward};
const wf_architecture wf_nomic_bert = {"nomic-bert", load_nomic, .forward = forward};
const wf_architecture wf_nomic_bert_moe = {"nomic-bert-moe", load_nomic_moe, .forward = forward};
const wf_architecture wf_jina_bert_v2 = {"jina-bert-v2", load_jina, .forward = forward};

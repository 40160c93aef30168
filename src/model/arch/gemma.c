// Gemma 3 and 4: a norm before and after each block, GeGLU, and a window in most layers. Gemma 4 adds norms
// on the values, layers that share the keys of earlier ones, and an input of its own for each layer. It may
// have experts beside the feed-forward. Its assistant is a draft head of the same layers.
#include "model/arch/architectures.h"
#include "model/draft_head.h"
#include "model/layers/decoder.h"
#include "model/layers/experts.h"
#include "model/layers/layer_inputs.h"

#include <math.h>

typedef struct {
    wf_feed_forward block; // its `experts` are NULL if the layer has none
    wf_norm norm, post_norm, post_dense_norm;
} gemma_experts;

typedef struct {
    wf_norm attn_norm, post_attention_norm, ffn_norm, post_ffw_norm;
    wf_attention attention;
    wf_feed_forward feed_forward;
    gemma_experts mixture;
    wf_layer_input input;
    const float *output_scale; // may be NULL
} gemma_layer;

enum { WINDOW_PERIOD = 6, GEMMA3_27B_LAYERS = 62 };

static void load_ends(wf_loader *ld) {
    wf_network *net = ld->net;
    wf_load_transformer(ld);
    net->embedding_scale = sqrtf((float)net->shape.width);
    net->logit_cap = (float)wf_load_number(ld, "final_logit_softcapping", 0);
    net->output_norm = wf_load_rms_norm(ld, "output_norm");
    net->needs.branch = net->shape.width;
}

// Once the attention is described.
static void load_blocks(wf_loader *ld, gemma_layer *l) {
    l->attn_norm = wf_load_rms_norm(ld, "attn_norm");
    wf_load_head_norms(ld, &l->attention);
    wf_load_attention(ld, &l->attention);
    l->post_attention_norm = wf_load_rms_norm(ld, "post_attention_norm");
    l->ffn_norm = wf_load_rms_norm(ld, "ffn_norm");
    l->feed_forward = wf_load_feed_forward(ld, WF_OWN_GATE, WF_GELU_TANH);
    l->post_ffw_norm = wf_load_rms_norm(ld, "post_ffw_norm");
}

static void load_gemma3(wf_loader *ld) {
    const wf_shape *s = &ld->net->shape;
    load_ends(ld);
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    const wf_rope *window_rope = wf_load_window_rope(ld, WF_HALVES, rope->n_dims);
    gemma_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) {
        wf_attention *a = &layers[ld->layer].attention;
        const size_t window = wf_load_window(ld, WINDOW_PERIOD);
        *a = wf_describe_attention(ld, window ? window_rope : rope);
        a->window = window;
        // The 27B has a scale of its own, which its published files do not state.
        if (a->scale == 0 && s->n_layers == GEMMA3_27B_LAYERS)
            a->scale = sqrtf((float)a->n_heads / (float)s->width);
        load_blocks(ld, &layers[ld->layer]);
    }
}

// The last layer of the same kind that has keys of its own.
static const wf_attention *find_lender(wf_loader *ld, const gemma_layer *layers, size_t window) {
    for (size_t i = ld->layer; i-- > 0;)
        if (!layers[i].attention.borrowed && layers[i].attention.window == window)
            return &layers[i].attention;
    wf_load_fail(ld, WEFT_BAD_MODEL,
                 "layer %zu has no earlier one to share keys with (attention.shared_kv_layers)", ld->layer);
    return NULL;
}

// An assistant's layers all read the model's keys and values.
static const wf_attention *find_models_lender(wf_loader *ld, const wf_attention *a) {
    const wf_network *target = ld->net->drafting.target;
    const gemma_layer *layers = target->layers;
    for (size_t i = target->shape.n_layers; i-- > 0;) {
        const wf_attention *b = &layers[i].attention;
        if (!b->borrowed && b->window == a->window && b->n_kv_heads == a->n_kv_heads &&
            b->key_size == a->key_size)
            return b;
    }
    wf_load_fail(
        ld, WEFT_UNSUPPORTED,
        "this draft head is for another model: its layer %zu reads %zu key heads of %zu with a window "
        "of %zu, which no layer of the model has",
        ld->layer, a->n_kv_heads, a->key_size, a->window);
    return NULL;
}

static void describe_gemma4_attention(wf_loader *ld, gemma_layer *layers, const wf_rope *rope,
                                      const wf_rope *window_rope) {
    wf_attention *a = &layers[ld->layer].attention;
    const size_t window = wf_load_window(ld, WINDOW_PERIOD);
    *a = wf_describe_attention(ld, window ? window_rope : rope);
    a->window = window;
    if (a->scale == 0) a->scale = 1;
    if (window) {
        a->key_size = wf_load_size(ld, "attention.key_length_swa", WF_REQUIRED);
        a->value_size = wf_load_size(ld, "attention.value_length_swa", WF_REQUIRED);
    }
    if (ld->layer + wf_load_size(ld, "attention.shared_kv_layers", 0) >= ld->net->shape.n_layers ||
        a->is_in_head) {
        a->borrowed = a->is_in_head ? find_models_lender(ld, a) : find_lender(ld, layers, window);
        wf_load_skip(ld, "attn_k");
        wf_load_skip(ld, "attn_v");
        wf_load_skip(ld, "attn_k_norm");
    }
    a->keys_as_values =
        a->key_size == a->value_size && wf_load_has(ld, "attn_k") && !wf_load_has(ld, "attn_v");
    a->v_norm = wf_load_rms_norm_of(ld, NULL, a->value_size);
}

static gemma_experts load_gemma4_experts(wf_loader *ld) {
    const size_t width = ld->net->shape.width;
    wf_expert_options options = {.activation = WF_GELU_TANH, .router_norm = wf_load_rms_norm_of(ld, NULL, 1)};
    const float *scale = wf_load_floats(ld, "ffn_gate_inp", "scale", 1, width);
    float *gain = wf_load_memory(ld, width, sizeof *gain);
    for (size_t i = 0; gain && i < width; i++) gain[i] = scale[i] / sqrtf((float)width);
    options.router_norm.gain = gain;
    options.has_scales = true;
    gemma_experts e = {.block = wf_load_experts(ld, options)};
    e.norm = wf_load_rms_norm(ld, "pre_ffw_norm_2");
    e.post_dense_norm = wf_load_rms_norm(ld, "post_ffw_norm_1");
    e.post_norm = wf_load_rms_norm(ld, "post_ffw_norm_2");
    wf_raise(&ld->net->needs.attended, width);
    return e;
}

static void load_gemma4_layers(wf_loader *ld, const wf_layer_inputs *inputs) {
    const wf_rope *rope = wf_load_rope(ld, WF_HALVES);
    const wf_rope *window_rope =
        wf_load_window_rope(ld, WF_HALVES, wf_load_size(ld, "attention.key_length_swa", WF_REQUIRED));
    gemma_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) {
        gemma_layer *l = &layers[ld->layer];
        describe_gemma4_attention(ld, layers, rope, window_rope);
        load_blocks(ld, l);
        if (wf_load_has_experts(ld)) l->mixture = load_gemma4_experts(ld);
        if (inputs) l->input = wf_load_layer_input(ld, inputs);
        if (wf_load_has(ld, "layer_output_scale"))
            l->output_scale = wf_load_vector(ld, "layer_output_scale", 1);
    }
}

static void load_gemma4(wf_loader *ld) {
    load_ends(ld);
    load_gemma4_layers(ld, ld->net->extras = wf_load_layer_inputs(ld));
}

// branch = norm(branch) + norm(experts(norm(x)))
static void add_experts(wf_pass *p, const gemma_experts *e) {
    wf_normalize(p, p->branch, p->branch, &e->post_dense_norm);
    wf_feed(p, p->attended, wf_normed(p, &e->norm), &e->block);
    wf_normalize_add(p, p->branch, p->attended, &e->post_norm);
}

static void run_layers(wf_pass *p, const wf_network *net, const wf_layer_inputs *inputs) {
    wf_rope_tables(p);
    if (inputs) wf_embed_layer_inputs(p, inputs);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const gemma_layer *l = (const gemma_layer *)net->layers + i;
        wf_tap(p, i);
        wf_attend(p, wf_normed(p, &l->attn_norm), &l->attention);
        wf_project(p, "attn_output", p->branch, wf_plain(p, p->attended), l->attention.output);
        wf_normalize_add(p, p->x, p->branch, &l->post_attention_norm);
        wf_feed(p, p->branch, wf_normed(p, &l->ffn_norm), &l->feed_forward);
        if (l->mixture.block.experts) add_experts(p, &l->mixture);
        wf_normalize_add(p, p->x, p->branch, &l->post_ffw_norm);
        if (inputs) wf_add_layer_input(p, &l->input);
        if (l->output_scale) wf_scale_rows(p, p->x, *l->output_scale);
    }
}

static void forward(wf_pass *p, const wf_network *net) {
    wf_embed(p);
    run_layers(p, net, net->extras);
}

const wf_architecture wf_gemma3 = {"gemma3", load_gemma3, .forward = forward};
const wf_architecture wf_gemma4 = {"gemma4", load_gemma4, .forward = forward};

// The assistant is narrower than the model, and projects from and to the model's width.
typedef struct {
    const wf_matrix *pre, *post;
} assistant_ends;

static void load_assistant(wf_loader *ld) {
    wf_network *net = ld->net;
    const wf_network *target = net->drafting.target;
    if (target->architecture != &wf_gemma4)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "this draft head is for another model: it needs gemma4, not %s",
                     target->architecture->name);
    wf_load_head_shape(ld);
    const size_t width = net->shape.width, outer = wf_load_size(ld, "embedding_length_out", WF_REQUIRED);
    wf_load_check_target_width(ld, outer, "embedding_length_out");
    wf_load_size(ld, "nextn_predict_layers", 0); // repeats block_count
    wf_load_tap(ld, WF_TAP_OUTPUT);
    // It reads the model's embedding, and its own is only its output matrix.
    net->output = wf_load_matrix(ld, "token_embd", target->shape.n_vocab, width);
    net->output_norm = wf_load_rms_norm(ld, "output_norm");
    net->logit_cap = (float)wf_load_number(ld, "final_logit_softcapping", 0);
    net->needs.branch = width;
    // Some files have an index of the output's rows, which the engine's own choice of tokens makes needless.
    const wf_tensor *ordering = wf_source_find(ld->source, "masked_embd_ordering");
    if (ordering) wf_load_floats(ld, ordering->name, NULL, 1, ordering->n_cols);
    wf_load_skip(ld, "masked_embd_centroids");
    assistant_ends *ends = wf_load_memory(ld, 1, sizeof *ends);
    if (!ends) return;
    net->extras = ends;
    ends->pre = wf_load_matrix(ld, "nextn.pre_projection", width, 2 * outer);
    ends->post = wf_load_matrix(ld, "nextn.post_projection", outer, width);
    load_gemma4_layers(ld, NULL);
}

static void forward_assistant(wf_pass *p, const wf_network *net) {
    const assistant_ends *ends = net->extras;
    wf_join_states(p, NULL, NULL);
    wf_project(p, "pre_projection", p->x, wf_plain(p, p->joined), ends->pre);
    run_layers(p, net, NULL);
    wf_project(p, "post_projection", p->states, wf_normed(p, &net->output_norm), ends->post);
}

const wf_architecture wf_gemma4_assistant = {"gemma4-assistant", load_assistant,
                                             .forward = forward_assistant};

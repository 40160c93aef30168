// The folders of Nomic's BERT, dense or with experts. Its settings have GPT-2's names as Nomic publishes
// them, and BERT's as transformers saves them.
#include "base/size.h"
#include "format/hf/arch/encoder.h"
#include "format/pooling_keys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *either(const wf_hf_reader *r, const char *published, const char *saved) {
    return wf_config_get(r->config, published) ? published : saved;
}

// Beyond the positions that it was trained for, the model's own code rescales RoPE for each text.
static void read_context(wf_hf_reader *r) {
    const uint32_t n_trained = wf_hf_get_count(r, r->config, "max_trained_positions", 2048);
    const uint32_t n_stated =
        wf_hf_get_count(r, r->config, either(r, "n_positions", "max_position_embeddings"), 2048);
    r->n_context = wf_config_get(r->config, "n_positions") ? (uint32_t)wf_min(n_stated, n_trained) : n_stated;
    if (strcmp(wf_hf_rope_kind(wf_hf_rope_settings(r)), "dynamic") == 0) // transformers rescales from here on
        r->n_context =
            (uint32_t)wf_min(r->n_context, wf_hf_get_count(r, r->config, "max_position_embeddings", 2048));
    wf_hf_put_count(r, "context_length", r->n_context);
}

static void read_rope_base(wf_hf_reader *r) {
    static const wf_config_limit UNSCALED[] = {
        {"rope_type", {"\"default\"", "\"dynamic\""}}, {"type", {"\"default\"", "\"dynamic\""}}, {0}};
    const json_t *settings = wf_hf_rope_settings(r);
    wf_hf_check(r, settings, UNSCALED);
    const double base = wf_hf_get_number(r, r->config, either(r, "rotary_emb_base", "rope_theta"), 1000);
    wf_hf_put_number(r, "rope.freq_base", wf_hf_get_number(r, settings, "rope_theta", base));
}

static void read_shared(wf_hf_reader *r, const wf_config_limit *own_limits) {
    wf_hf_check(r, r->config, own_limits);
    wf_hf_copy_layer_count(r, either(r, "n_layer", "num_hidden_layers"));
    read_context(r);
    wf_hf_copy_count(r, "embedding_length", either(r, "n_embd", "hidden_size"), 0);
    wf_hf_copy_count(r, "feed_forward_length", either(r, "n_inner", "intermediate_size"), 0);
    wf_hf_copy_count(r, "attention.head_count", either(r, "n_head", "num_attention_heads"), 0);
    if (wf_config_get(r->config, "head_dim"))
        wf_hf_put_count(r, "attention.value_length",
                        wf_hf_copy_count(r, "attention.key_length", "head_dim", 0));
    wf_hf_put_number(
        r, "attention.layer_norm_epsilon",
        wf_hf_get_number(r, r->config, either(r, "layer_norm_epsilon", "layer_norm_eps"), 1e-12));
    read_rope_base(r);
    wf_hf_mark_encoder(r);
}

static void read_dense(wf_hf_reader *r) {
    static const wf_config_limit LIMITS[] = {
        {"activation_function", {"\"swiglu\""}}, {"hidden_act", {"\"silu\"", "\"swish\""}}, {0}};
    read_shared(r, LIMITS);
}

static void read_sparse(wf_hf_reader *r) {
    static const wf_config_limit LIMITS[] = {{"activation_function", {"\"gelu\""}},
                                             {"moe_normalize_expert_weights", {"false"}},
                                             {"expert_choice_router", {"false"}},
                                             {"num_shared_experts", {"0"}},
                                             {"ffn_div", {"1"}},
                                             {0}};
    read_shared(r, LIMITS);
    wf_hf_read_experts(r, "moe_top_k", NULL);
    const uint32_t period = wf_hf_copy_count(r, "moe_every_n_layers", "moe_every_n_layers", 0);
    for (size_t i = 0; i < r->n_layers; i++) r->traits[i] = i % period == 1 ? WF_HF_SPARSE : 0;
}

// Both of the experts' tensors hold a row for each expert and hidden value.
static weft_status show_experts(wf_hf_reader *r, const char *stored, const char *shown, bool transposed) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    const size_t n_hidden = wf_hf_get_count(r, r->config, either(r, "n_inner", "intermediate_size"), 0);
    WF_TRY(wf_hf_check_shape(r, &t->view, 2, (size_t[4]){0, r->n_experts * n_hidden}));
    const size_t width = t->view.n_cols;
    const wf_tensor view = {
        .type = t->view.type,
        .n_dims = 3,
        .dims = {transposed ? n_hidden : width, transposed ? width : n_hidden, r->n_experts}};
    wf_piece *pieces = NULL;
    WF_TRY(wf_hf_show(&pieces, r, shown, view, r->n_experts));
    for (size_t i = 0; i < r->n_experts; i++) {
        pieces[i] = wf_piece_of(t, i * n_hidden, n_hidden);
        if (transposed) pieces[i] = wf_piece_transposed(pieces[i], view.type, width);
    }
    return WEFT_OK;
}

static weft_status up_experts(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, false);
}
static weft_status down_experts(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, true);
}

// `shown` is the layer's prefix.
static weft_status bias_as_key(wf_hf_reader *r, const char *stored, const char *shown) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    WF_TRY(wf_hf_check_shape(r, &t->view, 1, (size_t[4]){0}));
    float *values = calloc(t->view.n_cols, sizeof *values);
    if (!values) return wf_fail_memory(r->err, "reading a vector");
    wf_decode(values, t->data, t->view.type, t->view.n_cols);
    char key[WF_NAME_BYTES];
    snprintf(key, sizeof key, "%s." WF_EXPERTS_BIAS_KEY "%lu", r->architecture->name,
             strtoul(shown + strlen("blk."), NULL, 10));
    const weft_status status =
        wf_metadata_set_floats(r->source->metadata, key, values, t->view.n_cols, r->err);
    free(values);
    return status;
}

static const wf_hf_module modules[] = {
    {.stored = "embeddings.token_type_embeddings", .shown = "token_types"},
    {"emb_ln", "token_embd_norm", .has_bias = true},
    {"", "", wf_hf_pooled_classifier, .is_bare = true},
    {0},
};

static const wf_hf_module attention_and_norms[] = {
    {"attn.Wqkv", "attn_qkv", .bias_setting = "qkv_proj_bias"},
    {"attn.out_proj", "attn_output", .bias_setting = "qkv_proj_bias"},
    {"norm1", "attn_output_norm", .has_bias = true},
    {"norm2", "layer_output_norm", .has_bias = true},
    {0},
};

static const wf_hf_module dense_feed_forward[] = {
    {"mlp.fc11", "ffn_up", .bias_setting = "mlp_fc1_bias"},
    {"mlp.fc12", "ffn_gate", .bias_setting = "mlp_fc1_bias"},
    {"mlp.fc2", "ffn_down", .bias_setting = "mlp_fc2_bias"},
    {0},
};

static const wf_hf_module sparse_feed_forward[] = {
    {"mlp.fc1", "ffn_up", .bias_setting = "mlp_fc1_bias", .unless = WF_HF_SPARSE},
    {"mlp.fc2", "ffn_down", .bias_setting = "mlp_fc2_bias", .unless = WF_HF_SPARSE},
    {"mlp.router.layer", "ffn_gate_inp", .only = WF_HF_SPARSE},
    {"mlp.experts.mlp.w1", "ffn_up_exps.weight", up_experts, .is_bare = true, .only = WF_HF_SPARSE},
    {"mlp.experts.mlp.w2", "ffn_down_exps.weight", down_experts, .is_bare = true, .only = WF_HF_SPARSE},
    {"mlp.experts.bias", "", bias_as_key, .is_bare = true, .only = WF_HF_SPARSE},
    {0},
};

static const wf_config_limit limits[] = {
    {"causal", {"false"}},
    {"prenorm", {"false"}},
    {"parallel_block", {"false"}},
    {"use_rms_norm", {"false"}},
    {"rotary_emb_fraction", {"1.0", "1"}},
    {"rotary_emb_interleaved", {"false"}},
    {"rotary_emb_scale_base", {"null"}},
    {"rotary_head_dim", {"false"}},
    {"scale_attn_weights", {"true"}},
    {"scale_attn_by_inverse_layer_idx", {"false"}},
    {0},
};

#define NOMIC_NAMES                                                                                          \
    .prefix = "nomic_bert.", .layer_prefix = "encoder.layers.", .embedding = "embeddings.word_embeddings",   \
    .ignored = wf_hf_encoder_ignored, .modules = modules, .limits = limits

static const wf_hf_architecture sparse = {
    .name = "nomic-bert-moe",
    NOMIC_NAMES,
    .layer_modules = {attention_and_norms, sparse_feed_forward},
    .read_config = read_sparse,
};

static const wf_hf_architecture *dense_or_sparse(const json_t *config) {
    return json_integer_value(json_object_get(config, "moe_every_n_layers")) ? &sparse : &wf_hf_nomic_bert;
}

const wf_hf_architecture wf_hf_nomic_bert = {
    .name = "nomic-bert",
    NOMIC_NAMES,
    .layer_modules = {attention_and_norms, dense_feed_forward},
    .read_config = read_dense,
    .refine = dense_or_sparse,
};

// LFM2's folders, dense and with experts. GGUF marks a convolution's layer by giving it no key heads.
#include "base/size.h"
#include "format/hf/folder.h"

enum { SIGMOID_GATING = 2 };

// GGUF's name for the last norm is that of a norm after the embedding.
static const wf_hf_module modules[] = {{.stored = "embedding_norm", .shown = "token_embd_norm"}, {0}};

static const wf_hf_module layer_modules[] = {
    {.stored = "operator_norm", .shown = "attn_norm"},
    {"conv.in_proj", "shortconv.in_proj", .only = WF_HF_RECURRENT},
    {"conv.conv", "shortconv.conv", wf_hf_filters, .only = WF_HF_RECURRENT},
    {"conv.out_proj", "shortconv.out_proj", .only = WF_HF_RECURRENT},
    {"self_attn.q_proj", "attn_q", .unless = WF_HF_RECURRENT},
    {"self_attn.k_proj", "attn_k", .unless = WF_HF_RECURRENT},
    {"self_attn.v_proj", "attn_v", .unless = WF_HF_RECURRENT},
    {"self_attn.q_layernorm", "attn_q_norm", .unless = WF_HF_RECURRENT},
    {"self_attn.k_layernorm", "attn_k_norm", .unless = WF_HF_RECURRENT},
    {"self_attn.out_proj", "attn_output", .unless = WF_HF_RECURRENT},
    {.stored = "ffn_norm", .shown = "ffn_norm"},
    {"feed_forward.w1", "ffn_gate", .unless = WF_HF_SPARSE},
    {"feed_forward.w3", "ffn_up", .unless = WF_HF_SPARSE},
    {"feed_forward.w2", "ffn_down", .unless = WF_HF_SPARSE},
    {0},
};

static weft_status bias_if_used(wf_hf_reader *r, const char *stored, const char *shown) {
    return wf_hf_get_flag(r, r->config, "use_expert_bias") ? wf_hf_as_stored(r, stored, shown) : r->status;
}

static const wf_hf_module experts[] = {
    {"feed_forward.gate", "ffn_gate_inp", .only = WF_HF_SPARSE},
    {"feed_forward.expert_bias", "exp_probs_b.bias", bias_if_used, .is_bare = true, .only = WF_HF_SPARSE},
    {"feed_forward.experts.*.w1", "ffn_gate_exps", wf_hf_gate_experts, .only = WF_HF_SPARSE},
    {"feed_forward.experts.*.w3", "ffn_up_exps", wf_hf_up_experts, .only = WF_HF_SPARSE},
    {"feed_forward.experts.*.w2", "ffn_down_exps", wf_hf_down_experts, .only = WF_HF_SPARSE},
    {0},
};

static const wf_config_default defaults[] = {
    {"max_position_embeddings", "128000"},
    {"num_key_value_heads", "8"},
    {"norm_eps", "1e-5"},
    {"rope_theta", "1e6"},
    {"tie_word_embeddings", "true"},
    {"block_auto_adjust_ff_dim", "true"},
    {"block_ffn_dim_multiplier", "1.0"},
    {"num_dense_layers", "2"},
    {"use_expert_bias", "true"},
    {"norm_topk_prob", "true"},
    {0},
};

static const wf_config_limit limits[] = {{"conv_bias", {"false"}}, {0}};

// Older folders list the layers that attend.
static void read_layer_types(wf_hf_reader *r) {
    const json_t *attending = wf_config_get(r->config, "full_attn_idxs");
    if (wf_hf_read_layer_types(r, "conv", WF_HF_RECURRENT, 1) || !attending) return;
    wf_hf_mark_layers(r, WF_HF_RECURRENT);
    bool is_sound = json_is_array(attending);
    for (size_t i = 0; is_sound && i < json_array_size(attending); i++) {
        const json_t *layer = json_array_get(attending, i);
        is_sound = json_is_integer(layer) && (size_t)json_integer_value(layer) < r->n_layers;
        if (is_sound) r->traits[json_integer_value(layer)] &= ~WF_HF_RECURRENT;
    }
    if (!is_sound) wf_hf_fail(r, WEFT_BAD_MODEL, "'full_attn_idxs' is not a list of the model's layers");
}

static void read_shared(wf_hf_reader *r) {
    wf_hf_read_sizes(r, "norm_eps");
    wf_hf_read_rope(r, wf_hf_rope_settings(r), false);
    wf_hf_copy_count(r, "shortconv.l_cache", "conv_L_cache", 3);
    read_layer_types(r);
    const uint32_t n_kv_heads = wf_hf_get_count(r, r->config, "num_key_value_heads", 0);
    int32_t counts[WF_MAX_LAYERS] = {0};
    for (size_t i = 0; i < r->n_layers; i++)
        counts[i] = r->traits[i] & WF_HF_RECURRENT ? 0 : (int32_t)n_kv_heads;
    wf_hf_put_counts(r, "attention.head_count_kv", counts, r->n_layers);
    if (wf_config_get(r->config,
                      "tie_embedding")) // the older name; the key is there, so this allocates nothing
        json_object_set(r->config, "tie_word_embeddings",
                        json_boolean(wf_hf_get_flag(r, r->config, "tie_embedding")));
}

static uint32_t feed_forward_width(wf_hf_reader *r) {
    const char *setting = wf_config_get(r->config, "block_ff_dim") ? "block_ff_dim" : "intermediate_size";
    const uint32_t given = wf_hf_get_count(r, r->config, setting, 0), two_thirds = 2 * given / 3;
    if (!wf_hf_get_flag(r, r->config, "block_auto_adjust_ff_dim")) return given;
    if (!wf_config_get(r->config, "block_ffn_dim_multiplier")) return two_thirds;
    const double scaled = two_thirds * wf_hf_get_number(r, r->config, "block_ffn_dim_multiplier", 0);
    if (scaled > INT32_MAX) wf_hf_fail(r, WEFT_BAD_MODEL, "'block_ffn_dim_multiplier' is impossibly large");
    const uint32_t multiple = wf_hf_get_count(r, r->config, "block_multiple_of", 256);
    return r->status == WEFT_OK ? (uint32_t)wf_round_up((size_t)scaled, multiple) : 1;
}

static void read_dense(wf_hf_reader *r) {
    read_shared(r);
    wf_hf_put_count(r, "feed_forward_length", feed_forward_width(r));
}

static void read_sparse(wf_hf_reader *r) {
    read_shared(r);
    wf_hf_copy_count(r, "feed_forward_length", "intermediate_size", 0);
    wf_hf_read_experts(r, "num_experts_per_tok", "moe_intermediate_size");
    const uint32_t n_dense = wf_hf_get_count_or_zero(r, "num_dense_layers");
    for (size_t i = n_dense; i < r->n_layers; i++) r->traits[i] |= WF_HF_SPARSE;
    wf_hf_put_count(r, "leading_dense_block_count", n_dense);
    wf_hf_put_count(r, "expert_gating_func", SIGMOID_GATING);
    wf_hf_put_flag(r, "expert_weights_norm", wf_hf_get_flag(r, r->config, "norm_topk_prob"));
    wf_hf_put_number(r, "expert_weights_scale", wf_hf_get_number(r, r->config, "routed_scaling_factor", 1));
}

#define LFM2_LIKE                                                                                            \
    WF_HF_DECODER_NAMES, .modules = modules, .layer_modules = {layer_modules, experts},                      \
                         .defaults = defaults, .limits = limits

const wf_hf_architecture wf_hf_lfm2 = {.name = "lfm2", LFM2_LIKE, .read_config = read_dense};
const wf_hf_architecture wf_hf_lfm2_moe = {.name = "lfm2moe", LFM2_LIKE, .read_config = read_sparse};

// The folders of Qwen2, Qwen2.5 and Qwen3, dense and with experts.
#include "format/hf/folder.h"

static bool has_window(wf_hf_reader *r) {
    return wf_hf_get_flag(r, r->config, "use_sliding_window") && wf_config_get(r->config, "sliding_window");
}

// Despite its name, `max_window_layers` is the first layer with a window.
static void read_dense(wf_hf_reader *r) {
    wf_hf_read_decoder(r);
    if (!wf_hf_read_layer_types(r, "sliding_attention", WF_HF_SLIDING, 1) && has_window(r))
        for (size_t i = wf_hf_get_count_or_zero(r, "max_window_layers"); i < r->n_layers; i++)
            r->traits[i] |= WF_HF_SLIDING;
    wf_hf_put_window(r, false);
}

static const wf_hf_module qwen2_attention[] = {
    {"self_attn.q_proj", "attn_q", .has_bias = true},
    {"self_attn.k_proj", "attn_k", .has_bias = true},
    {"self_attn.v_proj", "attn_v", .has_bias = true},
    {.stored = "self_attn.o_proj", .shown = "attn_output"},
    {0},
};

// Qwen2's are those after the first.
static const wf_config_default qwen3_defaults[] = {
    {"head_dim", "128"},
    {"max_position_embeddings", "32768"},
    {"sliding_window", "4096"},
    {"max_window_layers", "28"},
    {0},
};

const wf_hf_architecture wf_hf_qwen2 = {
    .name = "qwen2",
    WF_HF_DECODER_NAMES,
    .modules = wf_hf_final_norm,
    .layer_modules = {wf_hf_layer_norms, qwen2_attention, wf_hf_feed_forward},
    .defaults = qwen3_defaults + 1,
    .limits = wf_hf_silu_only,
    .read_config = read_dense,
};

const wf_hf_architecture wf_hf_qwen3 = {
    .name = "qwen3",
    WF_HF_DECODER_NAMES,
    .modules = wf_hf_final_norm,
    .layer_modules = {wf_hf_layer_norms, wf_hf_attention, wf_hf_head_norms, wf_hf_feed_forward},
    .defaults = qwen3_defaults,
    .limits = wf_hf_silu_only,
    .read_config = read_dense,
};

static void read_sparse(wf_hf_reader *r) {
    static const wf_config_limit NO_DENSE_LAYERS[] = {
        {"mlp_only_layers", {"[]"}}, {"decoder_sparse_step", {"1"}}, {0}};
    wf_hf_check(r, r->config, NO_DENSE_LAYERS);
    wf_hf_read_decoder(r);
    wf_hf_read_experts(r, "num_experts_per_tok", "moe_intermediate_size");
    wf_hf_put_flag(r, "expert_weights_norm", wf_hf_get_flag(r, r->config, "norm_topk_prob"));
    if (has_window(r)) wf_hf_mark_layers(r, WF_HF_SLIDING);
    wf_hf_put_window(r, false);
}

const wf_hf_architecture wf_hf_qwen3_moe = {
    .name = "qwen3moe",
    WF_HF_DECODER_NAMES,
    .modules = wf_hf_final_norm,
    .layer_modules = {wf_hf_layer_norms, wf_hf_attention, wf_hf_head_norms, wf_hf_experts},
    .defaults = qwen3_defaults + 1,
    .limits = wf_hf_silu_only,
    .read_config = read_sparse,
};

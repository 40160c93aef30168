// GPT-2's folders. Its Conv1D modules store their matrices transposed.
#include "format/hf.h"

static const wf_hf_module modules[] = {
    {.stored = "wpe", .shown = "position_embd"},
    {"ln_f", "output_norm", .has_bias = true},
    {0},
};

static const wf_hf_module layer_modules[] = {
    {"ln_1", "attn_norm", .has_bias = true},
    {"attn.c_attn", "attn_qkv", WF_ROWS_TRANSPOSED, .has_bias = true},
    {"attn.c_proj", "attn_output", WF_ROWS_TRANSPOSED, .has_bias = true},
    {"ln_2", "ffn_norm", .has_bias = true},
    {"mlp.c_fc", "ffn_up", WF_ROWS_TRANSPOSED, .has_bias = true},
    {"mlp.c_proj", "ffn_down", WF_ROWS_TRANSPOSED, .has_bias = true},
    {0},
};

static const char *const ignored[] = {".attn.bias", ".attn.masked_bias", NULL};

static const wf_config_limit limits[] = {
    {"activation_function", {"\"gelu_new\"", "\"gelu_pytorch_tanh\"", "\"gelu_fast\""}}, // one formula
    {"scale_attn_weights", {"true"}},
    {"scale_attn_by_inverse_layer_idx", {"false"}},
    {0},
};

static weft_status read_config(wf_source *source, wf_hf_sizes *sizes, const json_t *config, weft_error *err) {
    wf_metadata *m = source->metadata;
    uint32_t n_context = 1024, width = 0, n_heads = 0;
    WF_TRY(wf_hf_copy_count(m, "gpt2.block_count", &sizes->n_layers, config, "n_layer", err));
    WF_TRY(wf_hf_copy_count(m, "gpt2.context_length", &n_context, config, "n_positions", err));
    WF_TRY(wf_hf_copy_count(m, "gpt2.embedding_length", &width, config, "n_embd", err));
    uint32_t n_hidden = 4 * width;
    WF_TRY(wf_hf_copy_count(m, "gpt2.feed_forward_length", &n_hidden, config, "n_inner", err));
    WF_TRY(wf_hf_copy_count(m, "gpt2.attention.head_count", &n_heads, config, "n_head", err));
    double epsilon = 1e-5;
    WF_TRY(wf_config_positive(&epsilon, config, "layer_norm_epsilon", err));
    return wf_metadata_set_float(m, "gpt2.attention.layer_norm_epsilon", (float)epsilon, err);
}

const wf_hf_architecture wf_hf_gpt2 = {
    .name = "gpt2",
    .prefix = "transformer.",
    .layer_prefix = "h.",
    .embedding = "wte",
    .tied_by_default = true,
    .modules = modules,
    .layer_modules = layer_modules,
    .ignored = ignored,
    .limits = limits,
    .read_config = read_config,
};

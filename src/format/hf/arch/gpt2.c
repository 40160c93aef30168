// GPT-2's folders. Its Conv1D modules store their matrices transposed.
#include "format/hf/folder.h"

static const wf_hf_module modules[] = {
    {.stored = "wpe", .shown = "position_embd"},
    {"ln_f", "output_norm", .has_bias = true},
    {0},
};

static const wf_hf_module layer_modules[] = {
    {"ln_1", "attn_norm", .has_bias = true},
    {"attn.c_attn", "attn_qkv", wf_hf_transposed, .has_bias = true},
    {"attn.c_proj", "attn_output", wf_hf_transposed, .has_bias = true},
    {"ln_2", "ffn_norm", .has_bias = true},
    {"mlp.c_fc", "ffn_up", wf_hf_transposed, .has_bias = true},
    {"mlp.c_proj", "ffn_down", wf_hf_transposed, .has_bias = true},
    {0},
};

static const char *const ignored[] = {".attn.bias", ".attn.masked_bias", NULL};

static const wf_config_limit limits[] = {
    {"activation_function", {"\"gelu_new\"", "\"gelu_pytorch_tanh\"", "\"gelu_fast\""}}, // one formula
    {"scale_attn_weights", {"true"}},
    {"scale_attn_by_inverse_layer_idx", {"false"}},
    {0},
};

static const wf_config_default defaults[] = {{"tie_word_embeddings", "true"}, {0}};

static void read_config(wf_hf_reader *r) {
    wf_hf_copy_layer_count(r, "n_layer");
    wf_hf_copy_count(r, "context_length", "n_positions", 1024);
    const uint32_t width = wf_hf_copy_count(r, "embedding_length", "n_embd", 0);
    wf_hf_copy_count(r, "feed_forward_length", "n_inner", 4 * width);
    wf_hf_copy_count(r, "attention.head_count", "n_head", 0);
    wf_hf_put_number(r, "attention.layer_norm_epsilon",
                     wf_hf_get_number(r, r->config, "layer_norm_epsilon", 1e-5));
}

const wf_hf_architecture wf_hf_gpt2 = {
    .name = "gpt2",
    .prefix = "transformer.",
    .layer_prefix = "h.",
    .embedding = "wte",
    .modules = modules,
    .layer_modules = {layer_modules},
    .ignored = ignored,
    .defaults = defaults,
    .limits = limits,
    .read_config = read_config,
};

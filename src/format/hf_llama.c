// Llama's folders. Their RoPE pairs value i of a head with value i + half, where GGUF's pairs neighbours.
#include "format/hf.h"

static const wf_hf_module modules[] = {{.stored = "norm", .shown = "output_norm"}, {0}};

static const wf_hf_module layer_modules[] = {
    {.stored = "input_layernorm", .shown = "attn_norm"},
    {"self_attn.q_proj", "attn_q", WF_ROWS_HEAD_HALVES, .bias_setting = "attention_bias"},
    {"self_attn.k_proj", "attn_k", WF_ROWS_HEAD_HALVES, .bias_setting = "attention_bias"},
    {"self_attn.v_proj", "attn_v", .bias_setting = "attention_bias"},
    {"self_attn.o_proj", "attn_output", .bias_setting = "attention_bias"},
    {.stored = "post_attention_layernorm", .shown = "ffn_norm"},
    {"mlp.gate_proj", "ffn_gate", .bias_setting = "mlp_bias"},
    {"mlp.up_proj", "ffn_up", .bias_setting = "mlp_bias"},
    {"mlp.down_proj", "ffn_down", .bias_setting = "mlp_bias"},
    {0},
};

static const char *const ignored[] = {".rotary_emb.inv_freq", NULL};

static const wf_config_limit limits[] = {
    {"hidden_act", {"\"silu\"", "\"swish\""}},
    {"partial_rotary_factor", {"1.0", "1"}},
    {0},
};

static weft_status read_config(wf_source *source, wf_hf_sizes *sizes, const json_t *config, weft_error *err) {
    wf_metadata *m = source->metadata;
    uint32_t n_context = 2048, n_vocab = 0, width = 0, n_hidden = 0, n_heads = 0;
    WF_TRY(wf_hf_copy_count(m, "llama.block_count", &sizes->n_layers, config, "num_hidden_layers", err));
    WF_TRY(wf_hf_copy_count(m, "llama.context_length", &n_context, config, "max_position_embeddings", err));
    WF_TRY(wf_hf_copy_count(m, "llama.vocab_size", &n_vocab, config, "vocab_size", err));
    WF_TRY(wf_hf_copy_count(m, "llama.embedding_length", &width, config, "hidden_size", err));
    WF_TRY(wf_hf_copy_count(m, "llama.feed_forward_length", &n_hidden, config, "intermediate_size", err));
    WF_TRY(wf_hf_copy_count(m, "llama.attention.head_count", &n_heads, config, "num_attention_heads", err));
    uint32_t n_kv_heads = n_heads;
    WF_TRY(wf_hf_copy_count(m, "llama.attention.head_count_kv", &n_kv_heads, config, "num_key_value_heads",
                            err));
    sizes->head_size = width / n_heads;
    WF_TRY(wf_hf_copy_count(m, "llama.attention.key_length", &sizes->head_size, config, "head_dim", err));
    WF_TRY(wf_metadata_set_u32(m, "llama.attention.value_length", sizes->head_size, err));
    double epsilon = 1e-6;
    WF_TRY(wf_config_positive(&epsilon, config, "rms_norm_eps", err));
    WF_TRY(wf_metadata_set_float(m, "llama.attention.layer_norm_rms_epsilon", (float)epsilon, err));
    return wf_hf_read_rope(source, "llama", sizes->head_size, config, err);
}

const wf_hf_architecture wf_hf_llama = {
    .name = "llama",
    .prefix = "model.",
    .layer_prefix = "layers.",
    .embedding = "embed_tokens",
    .modules = modules,
    .layer_modules = layer_modules,
    .ignored = ignored,
    .limits = limits,
    .read_config = read_config,
};

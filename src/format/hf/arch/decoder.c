// The modules and settings that most decoders have from Llama.
#include "format/hf/folder.h"

#include <inttypes.h>
#include <string.h>

const char *const wf_hf_rope_buffers[] = {".rotary_emb.inv_freq", NULL};

const wf_config_limit wf_hf_silu_only[] = {{"hidden_act", {"\"silu\"", "\"swish\""}}, {0}};

const wf_hf_module wf_hf_final_norm[] = {{"norm", "output_norm", .transform = wf_hf_norm}, {0}};

const wf_hf_module wf_hf_layer_norms[] = {
    {.stored = "input_layernorm", .shown = "attn_norm"},
    {.stored = "post_attention_layernorm", .shown = "ffn_norm"},
    {0},
};

#define NO_KEYS (WF_HF_RECURRENT | WF_HF_SHARED_KV)

const wf_hf_module wf_hf_attention[] = {
    {"self_attn.q_proj", "attn_q", wf_hf_rotated, .bias_setting = "attention_bias",
     .unless = WF_HF_RECURRENT},
    {"self_attn.k_proj", "attn_k", wf_hf_rotated, .bias_setting = "attention_bias", .unless = NO_KEYS},
    {"self_attn.v_proj", "attn_v", .bias_setting = "attention_bias",
     .unless = NO_KEYS | WF_HF_KEYS_AS_VALUES},
    {"self_attn.o_proj", "attn_output", .bias_setting = "attention_bias", .unless = WF_HF_RECURRENT},
    {0},
};

const wf_hf_module wf_hf_head_norms[] = {
    {"self_attn.q_norm", "attn_q_norm", wf_hf_norm, .unless = WF_HF_RECURRENT},
    {"self_attn.k_norm", "attn_k_norm", wf_hf_norm, .unless = NO_KEYS},
    {0},
};

const wf_hf_module wf_hf_feed_forward[] = {
    {"mlp.gate_proj", "ffn_gate", .bias_setting = "mlp_bias"},
    {"mlp.up_proj", "ffn_up", .bias_setting = "mlp_bias"},
    {"mlp.down_proj", "ffn_down", .bias_setting = "mlp_bias"},
    {0},
};

const wf_hf_module wf_hf_experts[] = {
    {.stored = "mlp.gate", .shown = "ffn_gate_inp"},
    {"mlp.experts.*.gate_proj", "ffn_gate_exps", .transform = wf_hf_gate_experts},
    {"mlp.experts.*.up_proj", "ffn_up_exps", .transform = wf_hf_up_experts},
    {"mlp.experts.*.down_proj", "ffn_down_exps", .transform = wf_hf_down_experts},
    {0},
};

void wf_hf_read_sizes(wf_hf_reader *r, const char *epsilon_setting) {
    wf_hf_copy_layer_count(r, "num_hidden_layers");
    r->n_context = wf_hf_copy_count(r, "context_length", "max_position_embeddings", 0);
    wf_hf_copy_count(r, "vocab_size", "vocab_size", 0);
    const uint32_t width = wf_hf_copy_count(r, "embedding_length", "hidden_size", 0);
    const uint32_t n_heads = wf_hf_copy_count(r, "attention.head_count", "num_attention_heads", 0);
    wf_hf_copy_count(r, "attention.head_count_kv", "num_key_value_heads", n_heads);
    r->head_size = wf_hf_copy_count(r, "attention.key_length", "head_dim", width / n_heads);
    wf_hf_put_count(r, "attention.value_length", r->head_size);
    wf_hf_put_number(r, "attention.layer_norm_rms_epsilon",
                     wf_hf_get_number(r, r->config, epsilon_setting, 1e-6));
}

void wf_hf_read_decoder(wf_hf_reader *r) {
    wf_hf_read_sizes(r, "rms_norm_eps");
    wf_hf_copy_count(r, "feed_forward_length", "intermediate_size", 0);
    wf_hf_read_rope(r, wf_hf_rope_settings(r), false);
}

void wf_hf_mark_layers(wf_hf_reader *r, unsigned trait) {
    for (size_t i = 0; i < r->n_layers; i++) r->traits[i] |= trait;
}

bool wf_hf_read_layer_types(wf_hf_reader *r, const char *kind, unsigned trait, uint32_t period) {
    const json_t *types = wf_hf_get_array(r, r->config, "layer_types", r->n_layers);
    for (size_t i = 0; i < r->n_layers; i++) {
        const char *type = json_string_value(json_array_get(types, i));
        if (types ? type && strcmp(type, kind) == 0 : (i + 1) % period != 0)
            r->traits[i] |= trait;
        else if (types && (!type || strcmp(type, "full_attention") != 0))
            wf_hf_fail(r, WEFT_UNSUPPORTED,
                       "'layer_types' has \"%s\" for layer %zu, expected \"%s\" or \"full_attention\"",
                       type ? type : "", i, kind);
    }
    return types != NULL;
}

void wf_hf_put_trait(wf_hf_reader *r, const char *key, unsigned trait) {
    bool flags[WF_MAX_LAYERS] = {0};
    for (size_t i = 0; i < r->n_layers; i++) flags[i] = r->traits[i] & trait;
    wf_hf_put_layer_flags(r, key, flags);
}

void wf_hf_put_window(wf_hf_reader *r, bool always) {
    bool is_used = false;
    for (size_t i = 0; i < r->n_layers; i++) is_used = is_used || (r->traits[i] & WF_HF_SLIDING);
    if (!is_used && !always) return;
    wf_hf_copy_count(r, "attention.sliding_window", "sliding_window", 0);
    wf_hf_put_trait(r, "attention.sliding_window_pattern", WF_HF_SLIDING);
}

void wf_hf_read_experts(wf_hf_reader *r, const char *used_setting, const char *width_setting) {
    const char *setting = wf_config_get(r->config, "num_local_experts") ? "num_local_experts" : "num_experts";
    r->n_experts = wf_hf_copy_count(r, "expert_count", setting, 0);
    if (r->n_experts > WF_MAX_EXPERTS)
        wf_hf_fail(r, WEFT_UNSUPPORTED, "'%s' is %" PRIu32 ", and the most is %d", setting, r->n_experts,
                   WF_MAX_EXPERTS);
    const uint32_t n_used = wf_hf_copy_count(r, "expert_used_count", used_setting, 0);
    if (n_used > r->n_experts)
        wf_hf_fail(r, WEFT_BAD_MODEL, "'%s' is %" PRIu32 ", but '%s' is only %" PRIu32, used_setting, n_used,
                   setting, r->n_experts);
    if (width_setting) wf_hf_copy_count(r, "expert_feed_forward_length", width_setting, 0);
}

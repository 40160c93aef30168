// The text models of Gemma 3 and Gemma 4. Their windowed layers have a RoPE of their own, never scaled.
#include "format/hf/folder.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const wf_hf_module layer_norms[] = {
    {"input_layernorm", "attn_norm", .transform = wf_hf_norm},
    {"post_attention_layernorm", "post_attention_norm", .transform = wf_hf_norm},
    {"pre_feedforward_layernorm", "ffn_norm", .transform = wf_hf_norm},
    {"post_feedforward_layernorm", "post_ffw_norm", .transform = wf_hf_norm},
    {0},
};

static const wf_config_limit limits[] = {
    {"hidden_activation", {"\"gelu_pytorch_tanh\"", "\"gelu_new\"", "\"gelu_fast\""}}, // one formula
    {"attn_logit_softcapping", {NULL}},
    {0},
};

// The published multimodal folders leave out even the sizes that have their default.
#define SHARED_DEFAULTS                                                                                      \
    {"hidden_size", "2304"}, {"intermediate_size", "9216"}, {"num_attention_heads", "8"},                    \
        {"num_key_value_heads", "4"}, {"head_dim", "256"}, {"rope_theta", "1e6"}, {                          \
        "tie_word_embeddings", "true"                                                                        \
    }

static void read_shared(wf_hf_reader *r, uint32_t period) {
    wf_hf_read_sizes(r, "rms_norm_eps");
    wf_hf_copy_count(r, "feed_forward_length", "intermediate_size", 0);
    wf_hf_read_layer_types(r, "sliding_attention", WF_HF_SLIDING, period);
    if (wf_config_get(r->config, "final_logit_softcapping"))
        wf_hf_put_number(r, "final_logit_softcapping",
                         wf_hf_get_number(r, r->config, "final_logit_softcapping", 0));
}

// transformers 5 has settings for each kind of layer; 4 has `rope_scaling` for the full ones.
static void read_ropes(wf_hf_reader *r) {
    static const wf_config_limit PLAIN[] = {{"rope_type", {"\"default\""}},
                                            {"type", {"\"default\""}},
                                            {"partial_rotary_factor", {"1", "1.0"}},
                                            {0}};
    const json_t *both = wf_hf_get_object(r, r->config, "rope_parameters");
    const json_t *sliding = wf_hf_get_object(r, both, "sliding_attention");
    json_t *full = wf_hf_get_object(r, both, "full_attention"),
           *old = wf_hf_get_object(r, r->config, "rope_scaling");
    wf_hf_check(r, both, PLAIN);
    wf_hf_check(r, sliding, PLAIN);
    if (full && old && json_object_update(full, old) != 0) wf_hf_fail(r, WEFT_NO_MEMORY, "out of memory");
    wf_hf_read_rope(r, full ? full : old, false);
    const double old_base = wf_hf_get_number(r, r->config, "rope_local_base_freq", 10000);
    wf_hf_put_number(r, "rope.freq_base_swa", wf_hf_get_number(r, sliding, "rope_theta", old_base));
}

// Gemma 3

static void read_gemma3(wf_hf_reader *r) {
    read_shared(r, wf_hf_get_count(r, r->config, "sliding_window_pattern", 6));
    read_ropes(r);
    wf_hf_put_window(r, false);
    wf_hf_put_number(r, "attention.scale",
                     1 / sqrt(wf_hf_get_number(r, r->config, "query_pre_attn_scalar", 256)));
}

static const wf_config_default gemma3_defaults[] = {
    SHARED_DEFAULTS,
    {"vocab_size", "262208"},
    {"num_hidden_layers", "26"},
    {"max_position_embeddings", "131072"},
    {"sliding_window", "4096"},
    {0},
};

const wf_hf_architecture wf_hf_gemma3 = {
    .name = "gemma3",
    WF_HF_DECODER_NAMES,
    .modules = wf_hf_final_norm,
    .layer_modules = {layer_norms, wf_hf_attention, wf_hf_head_norms, wf_hf_feed_forward},
    .defaults = gemma3_defaults,
    .limits = limits,
    .norms_add_one = true,
    .read_config = read_gemma3,
};

// Gemma 4

static const wf_hf_module gemma4_modules[] = {
    {.stored = "norm", .shown = "output_norm"},
    {"embed_tokens_per_layer", "per_layer_token_embd", .only = WF_HF_OWN_EMBEDDING},
    {"per_layer_model_projection", "per_layer_model_proj", .only = WF_HF_OWN_EMBEDDING},
    {"per_layer_projection_norm", "per_layer_proj_norm", .only = WF_HF_OWN_EMBEDDING},
    {0},
};

static const wf_hf_module gemma4_layer_modules[] = {
    {"layer_scalar", "layer_output_scale.weight", .is_bare = true},
    {"per_layer_input_gate", "inp_gate", .only = WF_HF_OWN_EMBEDDING},
    {"per_layer_projection", "proj", .only = WF_HF_OWN_EMBEDDING},
    {"post_per_layer_input_norm", "post_norm", .only = WF_HF_OWN_EMBEDDING},
    {"router.proj", "ffn_gate_inp", .only = WF_HF_ADDED_EXPERTS},
    {"router.scale", "ffn_gate_inp.scale", .is_bare = true, .only = WF_HF_ADDED_EXPERTS},
    {"router.per_expert_scale", "ffn_down_exps.scale", .is_bare = true, .only = WF_HF_ADDED_EXPERTS},
    {"experts.gate_up_proj", "ffn_gate_up_exps.weight", .is_bare = true, .only = WF_HF_ADDED_EXPERTS},
    {"experts.down_proj", "ffn_down_exps.weight", .is_bare = true, .only = WF_HF_ADDED_EXPERTS},
    {"pre_feedforward_layernorm_2", "pre_ffw_norm_2", .only = WF_HF_ADDED_EXPERTS},
    {"post_feedforward_layernorm_1", "post_ffw_norm_1", .only = WF_HF_ADDED_EXPERTS},
    {"post_feedforward_layernorm_2", "post_ffw_norm_2", .only = WF_HF_ADDED_EXPERTS},
    // The published folders and files have these, though nothing reads them.
    {"self_attn.k_proj", "attn_k", .is_optional = true, .only = WF_HF_SHARED_KV},
    {"self_attn.v_proj", "attn_v", .is_optional = true, .only = WF_HF_SHARED_KV},
    {"self_attn.k_norm", "attn_k_norm", .is_optional = true, .only = WF_HF_SHARED_KV},
    {0},
};

typedef struct {
    int32_t sizes[WF_MAX_LAYERS], n_kv_heads[WF_MAX_LAYERS];
} layer_heads;

// `per_layer_config` maps a layer's number to the settings in which it differs.
static void override_heads(wf_hf_reader *r, layer_heads *heads, json_t *by_layer) {
    const char *number = NULL, *setting = NULL;
    json_t *overrides = NULL, *value = NULL;
    json_object_foreach(by_layer, number, overrides) {
        char *end = NULL;
        const size_t layer = strtoul(number, &end, 10);
        if (end == number || *end || layer >= r->n_layers || !json_is_object(overrides)) {
            wf_hf_fail(r, WEFT_BAD_MODEL, "'per_layer_config' has a bad entry for layer '%s'", number);
            return;
        }
        json_object_foreach(overrides, setting, value) {
            if (strcmp(setting, "head_dim") == 0)
                heads->sizes[layer] = (int32_t)wf_hf_get_count(r, overrides, setting, 0);
            else if (strcmp(setting, "num_key_value_heads") == 0)
                heads->n_kv_heads[layer] = (int32_t)wf_hf_get_count(r, overrides, setting, 0);
            else
                wf_hf_fail(r, WEFT_UNSUPPORTED, "'%s' in 'per_layer_config' is not supported", setting);
        }
    }
}

// Full layers have heads of another size, which `r->head_size` becomes, and maybe fewer of them.
static void read_heads(wf_hf_reader *r) {
    const bool keys_are_values = wf_hf_get_flag(r, r->config, "attention_k_eq_v");
    json_t *by_layer = wf_hf_get_object(r, r->config, "per_layer_config");
    r->reads_per_layer_config = true;
    const uint32_t size = r->head_size, n = wf_hf_get_count(r, r->config, "num_key_value_heads", 0);
    const uint32_t full_size = by_layer ? size : wf_hf_get_count(r, r->config, "global_head_dim", 512);
    const uint32_t n_full =
        by_layer || !keys_are_values ? n : wf_hf_get_count(r, r->config, "num_global_key_value_heads", n);
    layer_heads heads = {0};
    for (size_t i = 0; i < r->n_layers; i++) {
        const bool slides = r->traits[i] & WF_HF_SLIDING;
        heads.sizes[i] = (int32_t)(slides ? size : full_size);
        heads.n_kv_heads[i] = (int32_t)(slides ? n : n_full);
        if (keys_are_values && !slides) r->traits[i] |= WF_HF_KEYS_AS_VALUES;
    }
    override_heads(r, &heads, by_layer);
    r->head_size = (uint32_t)heads.sizes[r->n_layers - 1];
    bool counts_vary = false;
    for (size_t i = 0; i < r->n_layers; i++) {
        counts_vary = counts_vary || (uint32_t)heads.n_kv_heads[i] != n;
        if ((uint32_t)heads.sizes[i] != (r->traits[i] & WF_HF_SLIDING ? size : r->head_size))
            wf_hf_fail(r, WEFT_UNSUPPORTED, "'per_layer_config' gives layer %zu a 'head_dim' of its own", i);
    }
    if (counts_vary) wf_hf_put_counts(r, "attention.head_count_kv", heads.n_kv_heads, r->n_layers);
    wf_hf_put_count(r, "attention.key_length", r->head_size);
    wf_hf_put_count(r, "attention.value_length", r->head_size);
    wf_hf_put_count(r, "attention.key_length_swa", size);
    wf_hf_put_count(r, "attention.value_length_swa", size);
    wf_hf_put_count(r, "rope.dimension_count_swa", size);
}

// The last layers share keys and values, and may have a feed-forward twice as wide instead.
static void read_sharing(wf_hf_reader *r) {
    const uint32_t n_shared = wf_hf_get_count_or_zero(r, "num_kv_shared_layers");
    if (n_shared >= r->n_layers)
        wf_hf_fail(r, WEFT_UNSUPPORTED,
                   "'num_kv_shared_layers' is %" PRIu32 ", which leaves no layer with keys", n_shared);
    wf_hf_put_count(r, "attention.shared_kv_layers", n_shared);
    const uint32_t width = wf_hf_get_count(r, r->config, "intermediate_size", 0);
    int32_t widths[WF_MAX_LAYERS] = {0};
    for (size_t i = 0; i < r->n_layers; i++) {
        const bool is_shared = i + n_shared >= r->n_layers;
        if (is_shared) r->traits[i] |= WF_HF_SHARED_KV;
        widths[i] = (int32_t)(is_shared ? 2 * width : width);
    }
    if (wf_hf_get_flag(r, r->config, "use_double_wide_mlp"))
        wf_hf_put_counts(r, "feed_forward_length", widths, r->n_layers);
}

static void read_gemma4(wf_hf_reader *r) {
    read_shared(r, 6);
    r->traits[r->n_layers - 1] &= ~WF_HF_SLIDING; // as transformers does, whatever `layer_types` says
    wf_hf_put_window(r, true);
    read_heads(r);
    read_ropes(r);
    read_sharing(r);
    const uint32_t own_width = wf_hf_get_count_or_zero(r, "hidden_size_per_layer_input");
    wf_hf_put_count(r, "embedding_length_per_layer_input", own_width);
    if (own_width) wf_hf_mark_layers(r, WF_HF_OWN_EMBEDDING);
    if (!wf_hf_get_flag(r, r->config, "enable_moe_block")) return;
    wf_hf_mark_layers(r, WF_HF_ADDED_EXPERTS);
    const bool has_old_name = !wf_config_get(r->config, "moe_intermediate_size") &&
                              wf_config_get(r->config, "expert_intermediate_size");
    wf_hf_read_experts(r, "top_k_experts",
                       has_old_name ? "expert_intermediate_size" : "moe_intermediate_size");
}

#define GEMMA4_DEFAULTS                                                                                      \
    SHARED_DEFAULTS, {"vocab_size", "262144"}, {"num_hidden_layers", "30"}, {                                \
        "rope_parameters",                                                                                   \
            "{\"full_attention\": {\"rope_type\": \"proportional\", \"partial_rotary_factor\": 0.25}}"       \
    }

static const wf_config_default gemma4_defaults[] = {
    GEMMA4_DEFAULTS,
    {"max_position_embeddings", "131072"},
    {"sliding_window", "512"},
    {"hidden_size_per_layer_input", "256"},
    {0},
};

static const wf_config_default unified_defaults[] = {
    GEMMA4_DEFAULTS,
    {"max_position_embeddings", "262144"},
    {"sliding_window", "1024"},
    {0},
};

#define GEMMA4_LIKE                                                                                          \
    .name = "gemma4", WF_HF_DECODER_NAMES, .modules = gemma4_modules, .limits = limits,                      \
    .layer_modules = {layer_norms, wf_hf_attention, wf_hf_head_norms, wf_hf_feed_forward,                    \
                      gemma4_layer_modules},                                                                 \
    .read_config = read_gemma4

const wf_hf_architecture wf_hf_gemma4 = {GEMMA4_LIKE, .defaults = gemma4_defaults};
const wf_hf_architecture wf_hf_gemma4_unified = {GEMMA4_LIKE, .defaults = unified_defaults};

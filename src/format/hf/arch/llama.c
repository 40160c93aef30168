// Llama's folders, and those of the families whose GGUF files also pair neighbours in RoPE: Mistral, Mixtral
// and SmolLM3.
#include "format/hf/folder.h"

#include <string.h>

#define LLAMA_LIKE                                                                                           \
    WF_HF_DECODER_NAMES, .modules = wf_hf_final_norm, .limits = wf_hf_silu_only, .pairs_neighbours = true
#define DENSE_LAYERS .layer_modules = {wf_hf_layer_norms, wf_hf_attention, wf_hf_feed_forward}

const wf_hf_architecture wf_hf_llama = {
    .name = "llama",
    LLAMA_LIKE,
    DENSE_LAYERS,
    .defaults = (const wf_config_default[]){{"max_position_embeddings", "2048"}, {0}},
    .read_config = wf_hf_read_decoder,
};

// Mistral

// Every layer has the window, unless there are `layer_types`, as in Ministral.
static void read_mistral(wf_hf_reader *r) {
    wf_hf_read_decoder(r);
    if (!wf_hf_read_layer_types(r, "sliding_attention", WF_HF_SLIDING, 1) &&
        wf_config_get(r->config, "sliding_window"))
        wf_hf_mark_layers(r, WF_HF_SLIDING);
    wf_hf_put_window(r, false);
}

static const wf_config_default mistral_defaults[] = {
    {"max_position_embeddings", "131072"},
    {"num_key_value_heads", "8"},
    {"sliding_window", "4096"},
    {0},
};

const wf_hf_architecture wf_hf_mistral = {
    .name = "llama",
    LLAMA_LIKE,
    DENSE_LAYERS,
    .defaults = mistral_defaults,
    .read_config = read_mistral,
};

// The same model has another name when it comes with a vision encoder.
const wf_hf_architecture wf_hf_mistral3 = {
    .name = "mistral3",
    LLAMA_LIKE,
    DENSE_LAYERS,
    .defaults = mistral_defaults,
    .read_config = read_mistral,
};

// Its queries grow with the position, in steps of the original context.
static void read_ministral3(wf_hf_reader *r) {
    read_mistral(r);
    const json_t *rope = wf_hf_rope_settings(r);
    if (strcmp(wf_hf_rope_kind(rope), "yarn") != 0)
        wf_hf_fail(r, WEFT_UNSUPPORTED, "'rope_type' is \"%s\", but Ministral 3 needs \"yarn\"",
                   wf_hf_rope_kind(rope));
    if (json_number_value(json_object_get(rope, "mscale_all_dim")) != 0)
        wf_hf_put_number(r, "rope.scaling.yarn_log_multiplier",
                         wf_hf_get_number(r, rope, "mscale_all_dim", 0));
    const json_t *growth = json_object_get(rope, "llama_4_scaling_beta");
    if (!json_is_number(growth) || json_number_value(growth) != 0)
        wf_hf_put_number(r, "attention.temperature_scale",
                         wf_hf_get_number(r, rope, "llama_4_scaling_beta", 0));
}

const wf_hf_architecture wf_hf_ministral3 = {
    .name = "mistral3",
    LLAMA_LIKE,
    DENSE_LAYERS,
    .defaults = (const wf_config_default[]){{"max_position_embeddings", "262144"},
                                            {"num_key_value_heads", "8"},
                                            {"head_dim", "128"},
                                            {"rms_norm_eps", "1e-5"},
                                            {0}},
    .read_config = read_ministral3,
};

// Mixtral

static const wf_hf_module mixtral_experts[] = {
    {.stored = "block_sparse_moe.gate", .shown = "ffn_gate_inp"},
    {"block_sparse_moe.experts.*.w1", "ffn_gate_exps", .transform = wf_hf_gate_experts},
    {"block_sparse_moe.experts.*.w3", "ffn_up_exps", .transform = wf_hf_up_experts},
    {"block_sparse_moe.experts.*.w2", "ffn_down_exps", .transform = wf_hf_down_experts},
    {0},
};

static const char *const mixtral_synonyms[][2] = {{".block_sparse_moe.", ".mlp."}, {0}};

static const wf_config_default mixtral_defaults[] = {
    {"max_position_embeddings", "131072"},
    {"num_key_value_heads", "8"},
    {"num_experts_per_tok", "2"},
    {"rms_norm_eps", "1e-5"},
    {"rope_theta", "1e6"},
    {0},
};

static void read_mixtral(wf_hf_reader *r) {
    read_mistral(r);
    wf_hf_read_experts(r, "num_experts_per_tok", NULL);
}

const wf_hf_architecture wf_hf_mixtral = {
    .name = "llama",
    LLAMA_LIKE,
    .layer_modules = {wf_hf_layer_norms, wf_hf_attention, mixtral_experts},
    .synonyms = mixtral_synonyms,
    .defaults = mixtral_defaults,
    .read_config = read_mixtral,
};

// SmolLM3

// Despite its name, `no_rope_layers` has 1 for a layer with RoPE. The others are the ones that get a window.
static void read_smollm3(wf_hf_reader *r) {
    wf_hf_read_decoder(r);
    const json_t *listed = wf_hf_get_array(r, r->config, "no_rope_layers", r->n_layers);
    const uint32_t period = wf_hf_get_count(r, r->config, "no_rope_layer_interval", 4);
    const bool implies_windows = !wf_hf_read_layer_types(r, "sliding_attention", WF_HF_SLIDING, 1) &&
                                 wf_hf_get_flag(r, r->config, "use_sliding_window") &&
                                 wf_config_get(r->config, "sliding_window");
    bool has_rope[WF_MAX_LAYERS] = {0};
    for (size_t i = 0; i < r->n_layers; i++) {
        const json_t *flag = json_array_get(listed, i);
        if (listed && !json_is_integer(flag))
            wf_hf_fail(r, WEFT_BAD_MODEL, "'no_rope_layers' is not a list of 0 and 1");
        has_rope[i] = listed ? json_integer_value(flag) != 0 : (i + 1) % period != 0;
        if (implies_windows && !has_rope[i]) r->traits[i] |= WF_HF_SLIDING;
    }
    wf_hf_put_layer_flags(r, "attention.rope_pattern", has_rope);
    wf_hf_put_window(r, false);
}

static const wf_config_default smollm3_defaults[] = {
    {"max_position_embeddings", "32768"},
    {"num_key_value_heads", "4"},
    {"rope_theta", "2e6"},
    {"tie_word_embeddings", "true"},
    {0},
};

const wf_hf_architecture wf_hf_smollm3 = {
    .name = "smollm3",
    LLAMA_LIKE,
    DENSE_LAYERS,
    .defaults = smollm3_defaults,
    .read_config = read_smollm3,
};

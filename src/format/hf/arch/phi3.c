// The folders of Phi-3 and Phi-4. Their fused projections stay fused.
#include "format/hf/folder.h"

#include <string.h>

static const wf_hf_module projections[] = {
    {.stored = "self_attn.qkv_proj", .shown = "attn_qkv"},
    {.stored = "self_attn.o_proj", .shown = "attn_output"},
    {.stored = "mlp.gate_up_proj", .shown = "ffn_up"},
    {.stored = "mlp.down_proj", .shown = "ffn_down"},
    {0},
};

static const wf_config_default defaults[] = {
    {"max_position_embeddings", "4096"},
    {"original_max_position_embeddings", "4096"},
    {"rms_norm_eps", "1e-5"},
    {0},
};

static void read_config(wf_hf_reader *r) {
    wf_hf_read_sizes(r, "rms_norm_eps");
    wf_hf_copy_count(r, "feed_forward_length", "intermediate_size", 0);
    wf_hf_copy_count(r, "rope.scaling.original_context_length", "original_max_position_embeddings",
                     r->n_context);
    json_t *rope = wf_hf_rope_settings(r);
    const char *kind = wf_hf_rope_kind(rope); // the first releases had two other names for LongRoPE
    if ((strcmp(kind, "su") == 0 || strcmp(kind, "yarn") == 0) &&
        json_object_set_new(rope, "rope_type", json_string("longrope")) != 0)
        wf_hf_fail(r, WEFT_NO_MEMORY, "out of memory");
    wf_hf_read_rope(r, rope, true);
    wf_hf_put_count(r, "attention.sliding_window", 0);
    if (wf_config_get(r->config, "sliding_window")) wf_hf_mark_layers(r, WF_HF_SLIDING);
    wf_hf_put_window(r, false);
}

const wf_hf_architecture wf_hf_phi3 = {
    .name = "phi3",
    WF_HF_DECODER_NAMES,
    .modules = wf_hf_final_norm,
    .layer_modules = {wf_hf_layer_norms, projections},
    .defaults = defaults,
    .limits = wf_hf_silu_only,
    .read_config = read_config,
};

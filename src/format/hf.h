// Hugging Face folders under GGUF's keys and tensor names. Each architecture is a wf_hf_architecture.
#pragma once

#include "format/catalog.h"
#include "format/hf_config.h"

// A module's `.weight`, and its `.bias` if it has one.
typedef struct {
    const char *stored, *shown; // without the suffix; a layer's are also without its prefix and number
    wf_row_order order;         // transposing leaves a bias alone
    bool has_bias;
    const char *bias_setting; // or: the flag in config.json that gives it a bias
} wf_hf_module;

typedef struct {
    uint32_t n_layers, head_size;
} wf_hf_sizes;

// The lists end with a zeroed element.
typedef struct {
    const char *name;         // both config.json's `model_type` and `general.architecture`
    const char *prefix;       // before all stored names but the output's; a bare model has none
    const char *layer_prefix; // before a layer's number
    const char *embedding;
    bool tied_by_default;
    const wf_hf_module *modules, *layer_modules;
    const char *const *ignored; // endings of the names of buffers, which are not weights
    const wf_config_limit *limits;
    // Sets the architecture's keys, and adds the tensors that follow from the settings alone.
    weft_status (*read_config)(wf_source *source, wf_hf_sizes *sizes, const json_t *config, weft_error *err);
} wf_hf_architecture;

extern const wf_hf_architecture wf_hf_gpt2, wf_hf_llama;

weft_status wf_hf_read(wf_source *source, const char *folder, weft_error *err);

// Copies a count from config.json to a key. `*value` is as for wf_config_count.
weft_status wf_hf_copy_count(wf_metadata *m, const char *key, uint32_t *value, const json_t *config,
                             const char *setting, weft_error *err);
// Sets the `ARCHITECTURE.rope.*` keys, and adds rope_freqs.weight where the scaling needs it.
weft_status wf_hf_read_rope(wf_source *source, const char *architecture, uint32_t head_size,
                            const json_t *config, weft_error *err);

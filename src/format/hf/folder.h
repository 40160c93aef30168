// Hugging Face folders under the keys and tensor names that llama.cpp's converter gives them. Each
// architecture is a wf_hf_architecture: a function that sets the keys, and tables of its modules.
#pragma once

#include "format/catalog.h"
#include "format/hf/config.h"

// Ways in which a layer differs from Llama's.
enum {
    WF_HF_SLIDING = 1,         // it attends within a window
    WF_HF_RECURRENT = 2,       // it has a convolution or a delta net in place of attention
    WF_HF_SPARSE = 4,          // experts in place of the feed-forward
    WF_HF_ADDED_EXPERTS = 8,   // experts beside it
    WF_HF_SHARED_KV = 16,      // it reads an earlier layer's keys and values
    WF_HF_KEYS_AS_VALUES = 32, // one projection gives both
    WF_HF_OWN_EMBEDDING = 64,  // it has an embedding of the token for itself
};

typedef struct wf_hf_architecture wf_hf_architecture;

// A folder that is being read.
typedef struct {
    wf_source *source;
    const char *folder;
    const wf_hf_architecture *architecture;
    const json_t *root; // the whole of config.json
    json_t *config;     // the text model's, with the defaults filled in

    // read_config sets the first, and those of the others that its modules need.
    uint32_t n_layers, n_context, head_size, n_experts;
    uint8_t traits[WF_MAX_LAYERS];
    bool is_encoder, reads_per_layer_config;
    bool needs_no_output; // the model gives no logits, so the folder may lack an output matrix

    wf_source *listing; // the tensors under their stored names
    bool *used;         // for each of them
    weft_status status; // the first failure among the settings
    weft_error *err;
} wf_hf_reader;

// Adds the tensor `shown`, from the one named `stored`.
typedef weft_status wf_hf_transform(wf_hf_reader *r, const char *stored, const char *shown);

// A module's `.weight`, and its `.bias` if it has one.
typedef struct {
    const char *stored, *shown; // without the suffix; a layer's are also without its prefix and number
    wf_hf_transform *transform; // NULL: as stored
    bool has_bias;
    const char *bias_setting; // or: the flag in config.json that gives it a bias
    bool is_bare;             // one tensor, whose names take no suffix
    bool is_optional;
    unsigned only, unless; // traits that the layer must have, and must lack. Outside the layers, the first's
} wf_hf_module;

// The lists end with a zeroed element, and may be NULL.
struct wf_hf_architecture {
    const char *name;         // `general.architecture`
    const char *prefix;       // before all stored names but the output's; a bare model has none
    const char *layer_prefix; // before a layer's number
    const char *embedding;
    const wf_hf_module *modules, *layer_modules[6];
    const wf_hf_module *mtp_modules;  // under "mtp.", beside its layer; NULL if weft runs no such head
    const char *const *ignored;       // endings of the names to pass over; beginnings, if they end in a dot
    const char *const (*synonyms)[2]; // a part of a stored name, and what some folders have in its place
    const wf_config_default *defaults;
    const wf_config_limit *limits;
    const char *quantization; // the `quant_method` that its transforms read, if any
    bool pairs_neighbours;    // GGUF's RoPE pairs neighbours, where the folder's pairs a head's halves
    bool norms_add_one;       // the folder stores a norm's gains less 1
    // Sets the architecture's keys, and adds the tensors that follow from the settings alone.
    void (*read_config)(wf_hf_reader *r);
    // Chooses among the architectures that share a `model_type`. May be NULL.
    const wf_hf_architecture *(*refine)(const json_t *config);
};

// These fail on what would change the output, and is not read. The second comes after read_config.
weft_status wf_hf_refuse_files(const char *folder, weft_error *err);
weft_status wf_hf_refuse_settings(const wf_hf_reader *r);

extern const wf_hf_architecture wf_hf_gemma3, wf_hf_gemma4, wf_hf_gemma4_unified, wf_hf_gpt2, wf_hf_gpt_oss,
    wf_hf_lfm2, wf_hf_lfm2_moe, wf_hf_llama, wf_hf_ministral3, wf_hf_mistral, wf_hf_mistral3, wf_hf_mixtral,
    wf_hf_phi3, wf_hf_qwen2, wf_hf_qwen3, wf_hf_qwen3_moe, wf_hf_qwen35, wf_hf_qwen35_moe, wf_hf_smollm3;

weft_status wf_hf_read(wf_source *source, const char *folder, weft_error *err);

// Settings and keys (hf_keys.c). The first failure stays in `r->status`; after it, setters do nothing and
// counts and numbers are 1. A fallback of 0 makes a setting required. Keys lack the architecture's name.

void wf_hf_fail(wf_hf_reader *r, weft_status status, const char *format, ...) WF_PRINTF(3);
uint32_t wf_hf_get_count(wf_hf_reader *r, const json_t *object, const char *setting, uint32_t fallback);
// For a setting of `r->config` that may be 0, as it is when absent.
uint32_t wf_hf_get_count_or_zero(wf_hf_reader *r, const char *setting);
double wf_hf_get_number(wf_hf_reader *r, const json_t *object, const char *setting, double fallback);
// False if absent.
bool wf_hf_get_flag(wf_hf_reader *r, const json_t *object, const char *setting);
// NULL if absent.
json_t *wf_hf_get_object(wf_hf_reader *r, const json_t *object, const char *setting);
const json_t *wf_hf_get_array(wf_hf_reader *r, const json_t *object, const char *setting, size_t length);
void wf_hf_check(wf_hf_reader *r, const json_t *object, const wf_config_limit *limits);

void wf_hf_put_count(wf_hf_reader *r, const char *key, uint32_t value);
void wf_hf_put_number(wf_hf_reader *r, const char *key, double value);
void wf_hf_put_flag(wf_hf_reader *r, const char *key, bool value);
void wf_hf_put_text(wf_hf_reader *r, const char *key, const char *value);
void wf_hf_put_counts(wf_hf_reader *r, const char *key, const int32_t *values, size_t n);
void wf_hf_put_layer_flags(wf_hf_reader *r, const char *key, const bool *values);
void wf_hf_put_vector(wf_hf_reader *r, const char *tensor, const float *values, size_t n);

// Gets a count from `r->config`, puts it, and returns it.
uint32_t wf_hf_copy_count(wf_hf_reader *r, const char *key, const char *setting, uint32_t fallback);
// Sets `block_count` and `r->n_layers`.
void wf_hf_copy_layer_count(wf_hf_reader *r, const char *setting);

// RoPE (hf_rope.c)

// `rope_scaling` or `rope_parameters`; NULL if there is neither.
json_t *wf_hf_rope_settings(wf_hf_reader *r);
// "default" if they name none.
const char *wf_hf_rope_kind(const json_t *settings);
// Sets the `rope.*` keys for heads of `r->head_size`, and adds the tensors that the scaling needs.
void wf_hf_read_rope(wf_hf_reader *r, const json_t *settings, bool may_be_partial);

// generation_config.json's defaults, as `general.sampling.*` (hf_sampling.c).
weft_status wf_hf_read_sampling(wf_metadata *m, const char *folder, weft_error *err);

// Tensors (hf_tensors.c)

// Lists the folder's tensors, and shows those of the architecture's tables. `*n_vocab` is the embedding's
// rows.
weft_status wf_hf_show_tensors(wf_hf_reader *r, size_t *n_vocab);
// Finds a stored tensor under any of its prefixes and synonyms, and marks it as used. NULL if absent.
const wf_stored_tensor *wf_hf_find(wf_hf_reader *r, const char *stored);
// The same, for a tensor of floats that must be there.
weft_status wf_hf_take(const wf_stored_tensor **out, wf_hf_reader *r, const char *stored);
weft_status wf_hf_missing(const wf_hf_reader *r, const char *stored);
// Fails unless the tensor has `n_dims` dimensions and these sizes, innermost first. 0 stands for any size.
weft_status wf_hf_check_shape(const wf_hf_reader *r, const wf_tensor *t, size_t n_dims, const size_t dims[4]);
// Fails unless the tensor has the type of the `first` that it is shown with.
weft_status wf_hf_check_type(const wf_hf_reader *r, const wf_tensor *t, const wf_tensor *first);
// Adds a tensor with the type and dimensions of `view`. The caller fills its pieces.
weft_status wf_hf_show(wf_piece **pieces, wf_hf_reader *r, const char *shown, wf_tensor view,
                       size_t n_pieces);

// Transforms (hf_transforms.c and hf_experts.c)

wf_hf_transform wf_hf_as_stored;
wf_hf_transform wf_hf_transposed; // it leaves a bias alone
wf_hf_transform wf_hf_rotated;    // queries and keys; see `pairs_neighbours`
wf_hf_transform wf_hf_norm;       // see `norms_add_one`
wf_hf_transform wf_hf_filters;    // a convolution with one filter for each channel, as a matrix
// A `*` in the stored name is an expert's number. A folder may have transformers 5's `gate_up_proj` and
// `down_proj` there instead, each with all the experts.
wf_hf_transform wf_hf_gate_experts, wf_hf_up_experts, wf_hf_down_experts;

// Takes a convolution with one filter for each channel. `*view` has a row for each.
weft_status wf_hf_take_filters(const wf_stored_tensor **out, wf_tensor *view, wf_hf_reader *r,
                               const char *stored);
// Adds, in F32, `map` of each value of a vector, regrouped.
weft_status wf_hf_show_mapped(wf_hf_reader *r, const wf_stored_tensor *t, const char *shown,
                              wf_regrouping order, float (*map)(float));

// What the Llama-like decoders share (hf_decoder.c)

#define WF_HF_DECODER_NAMES                                                                                  \
    .prefix = "model.", .layer_prefix = "layers.", .embedding = "embed_tokens", .ignored = wf_hf_rope_buffers

extern const char *const wf_hf_rope_buffers[];
extern const wf_config_limit wf_hf_silu_only[];
extern const wf_hf_module wf_hf_final_norm[], wf_hf_layer_norms[], wf_hf_attention[], wf_hf_head_norms[],
    wf_hf_feed_forward[], wf_hf_experts[];

// The sizes, and the norms' epsilon from the setting named. It leaves RoPE and the feed-forward's width.
void wf_hf_read_sizes(wf_hf_reader *r, const char *epsilon_setting);
// Those too.
void wf_hf_read_decoder(wf_hf_reader *r);
// Gives `trait` to every layer.
void wf_hf_mark_layers(wf_hf_reader *r, unsigned trait);
// Gives `trait` to the layers that `layer_types` calls `kind`. Without that setting, it returns false, and
// gives it to all but each `period`th layer, or to none if `period` is 1.
bool wf_hf_read_layer_types(wf_hf_reader *r, const char *kind, unsigned trait, uint32_t period);
// An array that says which layers have `trait`.
void wf_hf_put_trait(wf_hf_reader *r, const char *key, unsigned trait);
// The window and which layers use it, if any does or if the architecture's files `always` have them.
void wf_hf_put_window(wf_hf_reader *r, bool always);
// The counts of experts and of those that a token uses; and their width, if it has a setting of its own.
void wf_hf_read_experts(wf_hf_reader *r, const char *used_setting, const char *width_setting);

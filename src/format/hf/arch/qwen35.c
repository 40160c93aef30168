// The text models of Qwen3.5, dense and with experts. In a delta-net layer, several value heads share a key
// head. The folder keeps those together; in GGUF, value head i has key head i mod the number of key heads.
#include "base/elementary.h"
#include "format/hf/folder.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    size_t n_key_heads, key_size, n_value_heads, value_size;
} delta_net;

static delta_net get_delta_net(wf_hf_reader *r) {
    delta_net d;
    d.n_key_heads = wf_hf_get_count(r, r->config, "linear_num_key_heads", 16);
    d.key_size = wf_hf_get_count(r, r->config, "linear_key_head_dim", 128);
    d.n_value_heads = wf_hf_get_count(r, r->config, "linear_num_value_heads", 32);
    d.value_size = wf_hf_get_count(r, r->config, "linear_value_head_dim", 128);
    return d;
}

// The rows or columns of a tensor: `n_before` that stay as they are, then some for each value head.
typedef struct {
    size_t n_before, n_all;
    wf_regrouping order;
} layout;

typedef enum { ONE_EACH, VALUES, QUERIES_KEYS_VALUES } contents;

static layout layout_of(wf_hf_reader *r, contents c) {
    const delta_net d = get_delta_net(r);
    const size_t n_before = c == QUERIES_KEYS_VALUES ? 2 * d.n_key_heads * d.key_size : 0;
    const size_t n_each = c == ONE_EACH ? 1 : d.value_size;
    return (layout){n_before,
                    n_before + d.n_value_heads * n_each,
                    {d.n_key_heads, d.n_value_heads / d.n_key_heads, n_each}};
}

static void fill_pieces(wf_piece pieces[2], const wf_stored_tensor *t, layout l) {
    pieces[0] = wf_piece_of(t, 0, l.n_before);
    pieces[1] = wf_piece_of(t, l.n_before, l.n_all - l.n_before);
    pieces[1].rows = l.order;
}

// A second matrix's rows follow if `next` names one: the same module but for the end of its name.
static weft_status show_rows(wf_hf_reader *r, const char *stored, const char *shown, contents c,
                             const char *next, contents next_contents) {
    const wf_stored_tensor *t = NULL, *second = NULL;
    const layout l = layout_of(r, c), second_layout = layout_of(r, next_contents);
    WF_TRY(wf_hf_take(&t, r, stored));
    WF_TRY(wf_hf_check_shape(r, &t->view, 2, (size_t[4]){0, l.n_all}));
    wf_tensor view = t->view;
    if (next) {
        char name[WF_NAME_BYTES];
        snprintf(name, sizeof name, "%.*s_%s.weight", (int)(strrchr(stored, '_') - stored), stored, next);
        WF_TRY(wf_hf_take(&second, r, name));
        WF_TRY(wf_hf_check_shape(r, &second->view, 2, (size_t[4]){view.n_cols, second_layout.n_all}));
        WF_TRY(wf_hf_check_type(r, &second->view, &view));
        view.dims[1] += second_layout.n_all;
    }
    wf_piece *pieces = NULL;
    WF_TRY(wf_hf_show(&pieces, r, shown, view, second ? 4 : 2));
    fill_pieces(pieces, t, l);
    if (second) fill_pieces(pieces + 2, second, second_layout);
    return WEFT_OK;
}

static weft_status inputs(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_rows(r, stored, shown, QUERIES_KEYS_VALUES, NULL, VALUES);
}
static weft_status gate(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_rows(r, stored, shown, VALUES, NULL, VALUES);
}
static weft_status rates(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_rows(r, stored, shown, ONE_EACH, NULL, ONE_EACH);
}
static weft_status inputs_and_gate(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_rows(r, stored, shown, QUERIES_KEYS_VALUES, "z", VALUES);
}
static weft_status both_rates(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_rows(r, stored, shown, ONE_EACH, "a", ONE_EACH);
}

static weft_status filters(wf_hf_reader *r, const char *stored, const char *shown) {
    const layout l = layout_of(r, QUERIES_KEYS_VALUES);
    const wf_stored_tensor *t = NULL;
    wf_tensor view;
    WF_TRY(wf_hf_take_filters(&t, &view, r, stored));
    WF_TRY(wf_hf_check_shape(r, &t->view, 3, (size_t[4]){0, 1, l.n_all}));
    wf_piece *pieces = NULL;
    WF_TRY(wf_hf_show(&pieces, r, shown, view, 2));
    fill_pieces(pieces, t, l);
    return WEFT_OK;
}

static weft_status show_columns(wf_hf_reader *r, const char *stored, const char *shown, contents c) {
    const layout l = layout_of(r, c);
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    WF_TRY(wf_hf_check_shape(r, &t->view, c == ONE_EACH ? 1 : 2, (size_t[4]){l.n_all}));
    wf_piece *piece = NULL;
    WF_TRY(wf_hf_show(&piece, r, shown, t->view, 1));
    *piece = wf_piece_of(t, 0, t->view.n_rows);
    piece->columns = l.order;
    return WEFT_OK;
}

static weft_status output(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_columns(r, stored, shown, VALUES);
}
static weft_status step_bias(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_columns(r, stored, shown, ONE_EACH);
}

static float minus_exp(float value) { return isnan(value) ? value : (float)-wf_exp(value); }

static weft_status decay(wf_hf_reader *r, const char *stored, const char *shown) {
    const layout l = layout_of(r, ONE_EACH);
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    WF_TRY(wf_hf_check_shape(r, &t->view, 1, (size_t[4]){l.n_all}));
    return wf_hf_show_mapped(r, t, shown, l.order, minus_exp);
}

static const wf_hf_module layer_modules[] = {
    {"input_layernorm", "attn_norm", .transform = wf_hf_norm},
    {"post_attention_layernorm", "post_attention_norm", .transform = wf_hf_norm},
    {"linear_attn.conv1d", "ssm_conv1d", filters, .only = WF_HF_RECURRENT},
    {"linear_attn.A_log", "ssm_a", decay, .is_bare = true, .only = WF_HF_RECURRENT},
    {"linear_attn.dt_bias", "ssm_dt.bias", step_bias, .is_bare = true, .only = WF_HF_RECURRENT},
    {"linear_attn.norm", "ssm_norm", .only = WF_HF_RECURRENT}, // the one norm whose gains are whole
    {"linear_attn.out_proj", "ssm_out", output, .only = WF_HF_RECURRENT},
    {0},
};

// The converter joins the projections of one input in dense models only.
static const wf_hf_module dense_modules[] = {
    {"linear_attn.in_proj_qkv", "attn_qkv_gate", inputs_and_gate, .only = WF_HF_RECURRENT},
    {"linear_attn.in_proj_b", "ssm_beta_alpha", both_rates, .only = WF_HF_RECURRENT},
    {0},
};

static const wf_hf_module sparse_modules[] = {
    {"linear_attn.in_proj_qkv", "attn_qkv", inputs, .only = WF_HF_RECURRENT},
    {"linear_attn.in_proj_z", "attn_gate", gate, .only = WF_HF_RECURRENT},
    {"linear_attn.in_proj_b", "ssm_beta", rates, .only = WF_HF_RECURRENT},
    {"linear_attn.in_proj_a", "ssm_alpha", rates, .only = WF_HF_RECURRENT},
    {.stored = "mlp.shared_expert_gate", .shown = "ffn_gate_inp_shexp"},
    {.stored = "mlp.shared_expert.gate_proj", .shown = "ffn_gate_shexp"},
    {.stored = "mlp.shared_expert.up_proj", .shown = "ffn_up_shexp"},
    {.stored = "mlp.shared_expert.down_proj", .shown = "ffn_down_shexp"},
    {0},
};

static const wf_hf_module mtp_modules[] = {
    {.stored = "fc", .shown = "eh_proj"},
    {"pre_fc_norm_embedding", "enorm", .transform = wf_hf_norm},
    {"pre_fc_norm_hidden", "hnorm", .transform = wf_hf_norm},
    {"norm", "shared_head_norm", .transform = wf_hf_norm},
    {0},
};

static const wf_config_default defaults[] = {
    {"max_position_embeddings", "32768"},
    {"head_dim", "256"},
    {"partial_rotary_factor", "0.25"},
    {0},
};

// Which pairs turn with an image's rows and columns. In text, all have one position.
static void read_sections(wf_hf_reader *r, const json_t *rope) {
    int32_t sections[4] = {11, 11, 10, 0};
    const json_t *listed = wf_hf_get_array(r, rope, "mrope_section", 3);
    for (size_t i = 0; listed && i < 3; i++)
        sections[i] = (int32_t)json_integer_value(json_array_get(listed, i));
    wf_hf_put_counts(r, "rope.dimension_sections", sections, 4);
}

static void read_shared(wf_hf_reader *r) {
    static const wf_config_limit GATES[] = {{"attn_output_gate", {"true"}},
                                            {"output_gate_type", {"\"silu\"", "\"swish\""}},
                                            {"mlp_only_layers", {"[]"}},
                                            {0}};
    wf_hf_check(r, r->config, GATES);
    wf_hf_read_sizes(r, "rms_norm_eps");
    wf_hf_read_rope(r, wf_hf_rope_settings(r), true);
    read_sections(r, wf_hf_rope_settings(r));
    const uint32_t period = wf_hf_copy_count(r, "full_attention_interval", "full_attention_interval", 4);
    wf_hf_read_layer_types(r, "linear_attention", WF_HF_RECURRENT, period);
    wf_hf_put_trait(r, "attention.recurrent_layers", WF_HF_RECURRENT);

    const delta_net d = get_delta_net(r);
    if (d.n_value_heads % d.n_key_heads != 0)
        wf_hf_fail(r, WEFT_BAD_MODEL, "'linear_num_value_heads' is not a multiple of 'linear_num_key_heads'");
    if (d.n_value_heads * d.value_size > INT32_MAX)
        wf_hf_fail(r, WEFT_BAD_MODEL, "'linear_value_head_dim' is impossibly large");
    wf_hf_copy_count(r, "ssm.conv_kernel", "linear_conv_kernel_dim", 4);
    wf_hf_put_count(r, "ssm.state_size", (uint32_t)d.key_size);
    wf_hf_put_count(r, "ssm.group_count", (uint32_t)d.n_key_heads);
    wf_hf_put_count(r, "ssm.time_step_rank", (uint32_t)d.n_value_heads);
    wf_hf_put_count(r, "ssm.inner_size", (uint32_t)(d.n_value_heads * d.value_size));
}

static void read_dense(wf_hf_reader *r) {
    read_shared(r);
    wf_hf_copy_count(r, "feed_forward_length", "intermediate_size", 0);
}

static void read_sparse(wf_hf_reader *r) {
    read_shared(r);
    wf_hf_read_experts(r, "num_experts_per_tok", "moe_intermediate_size");
    wf_hf_copy_count(r, "expert_shared_feed_forward_length", "shared_expert_intermediate_size", 0);
}

#define QWEN35_LIKE                                                                                          \
    WF_HF_DECODER_NAMES, .modules = wf_hf_final_norm, .defaults = defaults, .limits = wf_hf_silu_only,       \
                         .mtp_modules = mtp_modules, .norms_add_one = true

const wf_hf_architecture wf_hf_qwen35 = {
    .name = "qwen35",
    QWEN35_LIKE,
    .layer_modules = {layer_modules, dense_modules, wf_hf_attention, wf_hf_head_norms, wf_hf_feed_forward},
    .read_config = read_dense,
};

const wf_hf_architecture wf_hf_qwen35_moe = {
    .name = "qwen35moe",
    QWEN35_LIKE,
    .layer_modules = {layer_modules, sparse_modules, wf_hf_attention, wf_hf_head_norms, wf_hf_experts},
    .read_config = read_sparse,
};

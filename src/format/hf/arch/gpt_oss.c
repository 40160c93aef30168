// gpt-oss's folders. The outputs of its experts' gate and up projections alternate. As published, the experts
// are MXFP4, with codes and scales apart; as floats, their matrices are transposed.
#include "format/hf/folder.h"

#include <stdio.h>

enum { MXFP4_FILE_TYPE = 38 };

typedef enum { EVEN, ODD, ALL } outputs;

static weft_status show_rows(wf_piece **pieces, wf_hf_reader *r, const char *shown, wf_tensor view,
                             outputs which) {
    if (which != ALL && view.dims[1] % 2 != 0)
        return wf_fail(r->err, WEFT_BAD_MODEL, "tensor '%s' has an odd number of outputs", view.name);
    view.n_dims = 3;
    view.dims[1] /= which == ALL ? 1 : 2;
    view.dims[2] = r->n_experts;
    return wf_hf_show(pieces, r, shown, view, r->n_experts);
}

static wf_piece pick(wf_piece piece, outputs which) {
    return which == ALL ? piece : wf_piece_alternate(piece, which);
}

static weft_status show_floats(wf_hf_reader *r, const char *stored, const char *shown, outputs which) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    WF_TRY(wf_hf_check_shape(r, &t->view, 3, (size_t[4]){0, 0, r->n_experts}));
    const size_t n_outputs = t->view.dims[0], n_inputs = t->view.dims[1];
    wf_piece *pieces = NULL;
    WF_TRY(show_rows(&pieces, r, shown,
                     (wf_tensor){t->view.name, t->view.type, .dims = {n_inputs, n_outputs}}, which));
    for (size_t i = 0; i < r->n_experts; i++)
        pieces[i] =
            pick(wf_piece_transposed(wf_piece_of(t, i * n_inputs, n_inputs), t->view.type, n_outputs), which);
    return WEFT_OK;
}

static weft_status take_bytes(const wf_stored_tensor **out, wf_hf_reader *r, const char *stored) {
    *out = wf_hf_find(r, stored);
    if (!*out) return wf_hf_missing(r, stored);
    if ((*out)->holds_bytes) return WEFT_OK;
    return wf_fail(r->err, WEFT_BAD_MODEL, "tensor '%s' is %s, expected U8", (*out)->view.name,
                   wf_type_name((*out)->view.type));
}

static weft_status show_experts(wf_hf_reader *r, const char *stored, const char *shown, outputs which) {
    char codes_name[WF_NAME_BYTES], scales_name[WF_NAME_BYTES];
    snprintf(codes_name, sizeof codes_name, "%s_blocks", stored);
    snprintf(scales_name, sizeof scales_name, "%s_scales", stored);
    if (!wf_hf_find(r, codes_name) && !wf_hf_find(r, scales_name))
        return show_floats(r, stored, shown, which);
    const wf_stored_tensor *codes = NULL, *scales = NULL;
    WF_TRY(take_bytes(&codes, r, codes_name));
    WF_TRY(take_bytes(&scales, r, scales_name));
    WF_TRY(wf_hf_check_shape(r, &codes->view, 4, (size_t[4]){16, 0, 0, r->n_experts}));
    const size_t n_blocks = codes->view.dims[1], n_rows = codes->view.dims[2];
    WF_TRY(wf_hf_check_shape(r, &scales->view, 3, (size_t[4]){n_blocks, n_rows, r->n_experts}));
    wf_piece *pieces = NULL;
    WF_TRY(show_rows(&pieces, r, shown,
                     (wf_tensor){codes->view.name, WF_MXFP4, .dims = {32 * n_blocks, n_rows}}, which));
    for (size_t i = 0; i < r->n_experts; i++) {
        wf_piece piece = wf_piece_of(codes, i * n_rows * n_blocks, n_rows * n_blocks);
        piece.n_rows = n_rows;
        piece.values.row_step *= n_blocks;
        piece.scales = wf_piece_of(scales, i * n_rows, n_rows).values;
        pieces[i] = pick(piece, which);
    }
    return wf_metadata_set_u32(r->source->metadata, "general.file_type", MXFP4_FILE_TYPE, r->err);
}

static weft_status show_biases(wf_hf_reader *r, const char *stored, const char *shown, outputs which) {
    const wf_stored_tensor *t = NULL;
    WF_TRY(wf_hf_take(&t, r, stored));
    wf_tensor view = t->view;
    view.dims[0] /= 2;
    WF_TRY(wf_hf_check_shape(r, &t->view, 2, (size_t[4]){2 * view.dims[0], r->n_experts}));
    wf_piece *piece = NULL;
    WF_TRY(wf_hf_show(&piece, r, shown, view, 1));
    const size_t value_bytes = wf_type_bytes(view.type, 1);
    *piece = wf_piece_of(t, 0, r->n_experts);
    piece->value_step = 2 * value_bytes;
    piece->values.data += which * value_bytes;
    piece->values.n_bytes -= which * value_bytes;
    return WEFT_OK;
}

static weft_status gate(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, EVEN);
}
static weft_status up(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, ODD);
}
static weft_status down(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_experts(r, stored, shown, ALL);
}
static weft_status gate_bias(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_biases(r, stored, shown, EVEN);
}
static weft_status up_bias(wf_hf_reader *r, const char *stored, const char *shown) {
    return show_biases(r, stored, shown, ODD);
}

static const wf_hf_module layer_modules[] = {
    {.stored = "input_layernorm", .shown = "attn_norm"},
    {"self_attn.sinks", "attn_sinks.weight", .is_bare = true},
    {.stored = "post_attention_layernorm", .shown = "post_attention_norm"},
    {"mlp.router", "ffn_gate_inp", .has_bias = true},
    {"mlp.experts.gate_up_proj", "ffn_gate_exps.weight", gate, .is_bare = true},
    {"mlp.experts.gate_up_proj_bias", "ffn_gate_exps.bias", gate_bias, .is_bare = true},
    {"mlp.experts.gate_up_proj", "ffn_up_exps.weight", up, .is_bare = true},
    {"mlp.experts.gate_up_proj_bias", "ffn_up_exps.bias", up_bias, .is_bare = true},
    {"mlp.experts.down_proj", "ffn_down_exps.weight", down, .is_bare = true},
    {"mlp.experts.down_proj_bias", "ffn_down_exps.bias", .is_bare = true},
    {0},
};

static const wf_config_default defaults[] = {
    {"max_position_embeddings", "131072"},
    {"num_key_value_heads", "8"},
    {"head_dim", "64"},
    {"num_experts_per_tok", "4"},
    {"sliding_window", "128"},
    {"attention_bias", "true"},
    {"rms_norm_eps", "1e-5"},
    {"rope_theta", "150000"},
    {"rope_parameters", "{\"rope_type\": \"yarn\", \"factor\": 32, \"truncate\": false, "
                        "\"original_max_position_embeddings\": 4096}"},
    {0},
};

static const wf_config_limit limits[] = {{"swiglu_limit", {"7", "7.0"}}, {"swiglu_alpha", {"1.702"}}, {0}};

static void read_config(wf_hf_reader *r) {
    wf_hf_read_decoder(r);
    wf_hf_read_experts(r, "num_experts_per_tok", "intermediate_size");
    wf_hf_read_layer_types(r, "sliding_attention", WF_HF_SLIDING, 2);
    wf_hf_put_window(r, true);
}

const wf_hf_architecture wf_hf_gpt_oss = {
    .name = "gpt-oss",
    WF_HF_DECODER_NAMES,
    .modules = wf_hf_final_norm,
    .layer_modules = {wf_hf_attention, layer_modules},
    .defaults = defaults,
    .limits = limits,
    .quantization = "mxfp4",
    .read_config = read_config,
};

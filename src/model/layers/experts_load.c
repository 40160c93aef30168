// The settings and weights of a layer's experts.
#include "model/layers/experts.h"
#include "model/layers/tiles.h"
#include "model/loading/loader.h"

enum { INPUT_ALIGNMENT = 64 };

// The values of expert_gating_func.
enum { UNSTATED, SOFTMAX, SIGMOID, SOFTMAX_OF_CHOSEN };

bool wf_load_has_experts(wf_loader *ld) { return wf_load_size(ld, "expert_count", 0) > 0; }

static void load_router(wf_loader *ld, wf_experts *e) {
    wf_expert_options *o = &e->options;
    e->n_routed = wf_load_size(ld, "expert_count", WF_REQUIRED);
    e->n_used = wf_load_layer_size(ld, "expert_used_count", WF_REQUIRED);
    if (e->n_used > e->n_routed)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "a token cannot use %zu (expert_used_count) of %zu experts (expert_count)", e->n_used,
                     e->n_routed);
    e->n_experts = e->n_routed + o->has_shared;
    e->n_choices = e->n_used + o->has_shared;
    const size_t function = wf_load_size(ld, "expert_gating_func", UNSTATED);
    if (function > SOFTMAX_OF_CHOSEN)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "the router's function %zu (expert_gating_func) is not supported",
                     function);
    if (function != UNSTATED) o->by_sigmoid = function == SIGMOID;
    o->is_unnormalized =
        !wf_load_flag(ld, "expert_weights_norm", !o->is_unnormalized) && function != SOFTMAX_OF_CHOSEN;
    e->scale = (float)wf_load_number(ld, "expert_weights_scale", 0);
    if (e->scale == 0) e->scale = 1;
    e->routers[0] = wf_load_matrix(ld, "ffn_gate_inp", e->n_routed, ld->net->shape.width);
    e->ones = wf_load_constant(ld, 1, e->n_routed);
    if (wf_load_has_bias(ld, "exp_probs_b"))
        e->biases = wf_load_floats(ld, "exp_probs_b", "bias", 1, e->n_routed);
    if (o->has_scales) e->scales = wf_load_floats(ld, "ffn_down_exps", "scale", 1, e->n_routed);
}

// A tensor with `n_each` matrices for each expert.
static const wf_matrix *load_stack(wf_loader *ld, const wf_experts *e, const char *name, size_t n_each,
                                   size_t n_rows, size_t n_cols) {
    const wf_matrix *m = wf_load_matrices(ld, name, e->n_routed * n_each, n_rows, n_cols);
    if (m && m->tensor->dims[1] != n_each * n_rows)
        wf_load_fail(ld, WEFT_BAD_MODEL, "tensor '%s' has %zu rows for each expert, expected %zu",
                     m->tensor->name, m->tensor->dims[1], n_each * n_rows);
    return m;
}

// Mixtral's files give the experts' size as that of the feed-forward.
static size_t load_hidden_size(wf_loader *ld) {
    const size_t dense = wf_load_layer_size(ld, "feed_forward_length", 0);
    return wf_load_layer_size(ld, "expert_feed_forward_length", dense ? (int64_t)dense : WF_REQUIRED);
}

static wf_feed_forward *load_routed(wf_loader *ld, wf_experts *e) {
    const size_t width = ld->net->shape.width, n_hidden = load_hidden_size(ld);
    const bool is_fused = !e->options.has_no_gate && wf_load_has(ld, "ffn_gate_up_exps");
    const size_t n_each = is_fused ? 2 : 1;
    const wf_matrix *gates =
        e->options.has_no_gate
            ? NULL
            : load_stack(ld, e, is_fused ? "ffn_gate_up_exps" : "ffn_gate_exps", n_each, n_hidden, width);
    const wf_matrix *ups = is_fused ? gates : load_stack(ld, e, "ffn_up_exps", 1, n_hidden, width);
    const wf_matrix *downs = load_stack(ld, e, "ffn_down_exps", 1, width, n_hidden);
    wf_feed_forward *blocks = wf_load_memory(ld, e->n_experts, sizeof *blocks);
    for (size_t i = 0; blocks && i < e->n_routed; i++)
        blocks[i] = (wf_feed_forward){
            .gate = gates ? gates + i * n_each : NULL, .up = ups + i * n_each + is_fused, .down = downs + i};
    e->n_hidden = n_hidden;
    return blocks;
}

static void load_shared(wf_loader *ld, wf_experts *e, wf_feed_forward *block) {
    const size_t width = ld->net->shape.width,
                 n_hidden = wf_load_layer_size(ld, "expert_shared_feed_forward_length", WF_REQUIRED);
    e->routers[1] = wf_load_matrix(ld, "ffn_gate_inp_shexp", 1, width);
    block->gate = wf_load_matrix(ld, "ffn_gate_shexp", n_hidden, width);
    block->up = wf_load_matrix(ld, "ffn_up_shexp", n_hidden, width);
    block->down = wf_load_matrix(ld, "ffn_down_shexp", width, n_hidden);
    wf_raise(&e->n_hidden, n_hidden);
}

// A panel is one thread's work, and a router has only a few. Ranks share those instead.
static void copy_router_rows(wf_loader *ld, wf_experts *e) {
    const size_t width = ld->net->shape.width, n_routers = 1 + e->options.has_shared;
    if (ld->net->team || wf_rounds_input(e->routers[0]) || wf_rounds_input(e->routers[n_routers - 1])) return;
    float *rows = wf_load_memory(ld, e->n_experts + 1, width * sizeof *rows); // the last is scratch
    if (!rows) return;
    float *scratch = rows + e->n_experts * width;
    for (size_t i = 0; i < e->n_routed; i++) wf_matrix_row(rows + i * width, e->routers[0], i, scratch);
    if (e->options.has_shared) wf_matrix_row(rows + e->n_routed * width, e->routers[1], 0, scratch);
    e->router_rows = rows;
}

static size_t slot_bytes(const wf_matrix *m) {
    return m ? wf_round_up(wf_token_bytes(m), INPUT_ALIGNMENT) : 0;
}

static void reserve_buffers(wf_needs *needs, wf_experts *e) {
    for (const wf_feed_forward *b = e->blocks; b < e->blocks + e->n_experts; b++) {
        wf_raise(&e->input_bytes, wf_max(slot_bytes(b->gate), slot_bytes(b->up)));
        wf_raise(&e->hidden_bytes, slot_bytes(b->down));
    }
    wf_raise(&needs->n_experts, e->n_experts);
    wf_raise(&needs->n_choices, e->n_choices);
    wf_raise(&needs->hidden, e->n_choices * e->n_hidden);
    wf_raise(&needs->input_bytes, e->n_choices * wf_max(e->input_bytes, e->hidden_bytes));
}

wf_feed_forward wf_load_experts(wf_loader *ld, wf_expert_options options) {
    wf_experts *e = wf_load_memory(ld, 1, sizeof *e);
    if (!e) return (wf_feed_forward){0};
    e->options = options;
    load_router(ld, e);
    wf_feed_forward *blocks = load_routed(ld, e);
    e->blocks = blocks;
    if (blocks && options.has_shared) load_shared(ld, e, &blocks[e->n_routed]);
    if (ld->status == WEFT_OK) copy_router_rows(ld, e);
    if (ld->status == WEFT_OK) reserve_buffers(&ld->net->needs, e);
    return (wf_feed_forward){.experts = e};
}

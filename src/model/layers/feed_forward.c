#include "model/layers/feed_forward.h"

#include "model/layers/experts.h"
#include "model/loading/loader.h"

wf_feed_forward wf_load_feed_forward(wf_loader *ld, wf_gate_place gate, wf_activation activation) {
    const size_t width = ld->net->shape.width,
                 n_hidden = wf_load_layer_size(ld, "feed_forward_length", WF_REQUIRED);
    wf_feed_forward f = {.activation = activation};
    if (gate == WF_GATE_IN_UP) {
        const wf_matrix *halves = wf_load_matrices(ld, "ffn_up", 2, n_hidden, width);
        f.gate = halves;
        f.up = halves ? halves + 1 : NULL;
    } else {
        if (gate == WF_OWN_GATE) f.gate = wf_load_matrix(ld, "ffn_gate", n_hidden, width);
        f.up = wf_load_matrix(ld, "ffn_up", n_hidden, width);
    }
    f.down = wf_load_matrix(ld, "ffn_down", width, n_hidden);
    wf_raise(&ld->net->needs.hidden, n_hidden);
    return f;
}

static wf_input activate(wf_pass *p, wf_input in, const wf_feed_forward *f) {
    wf_project_gated(p, f->gate ? "ffn_gate_up" : "ffn_up", p->hidden, in, f->gate, f->up, f->activation);
    return wf_plain(p, p->hidden);
}

void wf_feed(wf_pass *p, float *out, wf_input in, const wf_feed_forward *f) {
    if (f->experts)
        wf_mix_experts(p, out, in, f->experts, false);
    else
        wf_project(p, "ffn_down", out, activate(p, in, f), f->down);
}

void wf_feed_add(wf_pass *p, wf_input in, const wf_feed_forward *f) {
    if (f->experts)
        wf_mix_experts(p, p->x, in, f->experts, true);
    else
        wf_project_add(p, "ffn_down", p->x, activate(p, in, f), f->down);
}

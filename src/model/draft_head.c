#include "model/draft_head.h"

#include <string.h>

void wf_load_head_shape(wf_loader *ld) {
    wf_shape *s = &ld->net->shape;
    s->n_layers = wf_load_size(ld, "block_count", WF_REQUIRED);
    s->width = wf_load_size(ld, "embedding_length", WF_REQUIRED);
    s->n_context = wf_load_size(ld, "context_length", (int64_t)ld->net->drafting.target->shape.n_context);
}

void wf_load_check_target_width(wf_loader *ld, size_t width, const char *what) {
    const size_t wanted = ld->net->drafting.target->shape.width;
    if (width != wanted)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "this draft head is for another model: its %s is %zu, but the model's width is %zu",
                     what, width, wanted);
}

void wf_load_tap(wf_loader *ld, size_t layer) {
    wf_drafting *d = &ld->net->drafting;
    if (layer != WF_TAP_OUTPUT && layer > d->target->shape.n_layers)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "this draft head is for another model: it reads layer %zu, but the model has %zu", layer,
                     d->target->shape.n_layers);
    if (d->n_taps == WF_MAX_TAPS)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "a draft head can read at most %d layers", WF_MAX_TAPS);
    if (ld->status != WEFT_OK) return;
    d->taps[d->n_taps++] = layer;
    d->taps_late |= layer > d->target->needs.last_storing_layer;
}

void wf_load_head_end(wf_loader *ld) {
    wf_network *net = ld->net;
    wf_drafting *d = &net->drafting;
    const size_t n_vocab = d->target->shape.n_vocab;
    if (ld->status != WEFT_OK) return;
    if (net->output == d->target->output) wf_load_check_target_width(ld, net->shape.width, "width");
    net->shape.n_vocab = net->output->n_rows;
    for (size_t i = 0; d->scored && i < net->shape.n_vocab; i++)
        if (d->scored[i] < 0 || (size_t)d->scored[i] >= n_vocab)
            wf_load_fail(ld, WEFT_BAD_MODEL, "the draft head scores token %d, outside the vocabulary of %zu",
                         (int)d->scored[i], n_vocab);
    if (d->block_size && (d->mask_token < 0 || (size_t)d->mask_token >= net->token_embd->n_rows))
        wf_load_fail(ld, WEFT_BAD_MODEL, "the mask token %d is outside the vocabulary of %zu",
                     (int)d->mask_token, net->token_embd->n_rows);
    if (net->token_embd->n_rows < n_vocab)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "the draft head embeds %zu tokens, but the model has %zu",
                     net->token_embd->n_rows, n_vocab);
    net->needs.taps = d->n_taps * d->target->shape.width;
    if (!net->architecture->encode) net->needs.states = net->needs.taps;
    net->needs.joined = net->token_embd->tensor->n_cols + net->needs.states;
}

typedef struct {
    const wf_pass *pass;
    const wf_norm *embedding_norm, *state_norm;
} joining;

static void put_normed(const wf_pass *p, float *out, const float *x, const wf_norm *norm, size_t n) {
    if (wf_norm_row(p->ops, out, x, norm, n) != out) memcpy(out, x, n * sizeof *x);
}

static void join_row(void *context, size_t r, size_t thread) {
    const joining *job = context;
    const wf_pass *p = job->pass;
    const wf_needs *needs = &p->net->needs;
    const size_t width = needs->joined - needs->states;
    float *out = p->joined + r * needs->joined;
    wf_embed_row(out, p, &p->rows[r], thread);
    put_normed(p, out, out, job->embedding_norm, width);
    put_normed(p, out + width, p->states + r * needs->states, job->state_norm, needs->states);
}

void wf_join_states(wf_pass *p, const wf_norm *embedding_norm, const wf_norm *state_norm) {
    const double bytes = (double)(2 * p->n_rows * p->net->needs.joined * sizeof(float));
    wf_pass_run(p, join_row, &(joining){p, embedding_norm, state_norm}, p->n_rows,
                &(wf_profile_entry){.op = "join_states", .kernel = p->ops->rms_norm.name, .bytes = bytes});
}

void wf_tap(wf_pass *p, size_t layer) {
    const size_t width = p->net->shape.width;
    const wf_norm *norm = layer == WF_TAP_OUTPUT ? &p->net->output_norm : NULL;
    for (size_t i = 0; p->tapped_by && i < p->tapped_by->n_taps; i++)
        for (size_t r = 0; p->tapped_by->taps[i] == layer && r < p->n_rows; r++)
            if (p->rows[r].taps) put_normed(p, p->rows[r].taps + i * width, p->x + r * width, norm, width);
}

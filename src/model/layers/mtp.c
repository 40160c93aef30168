#include "model/layers/mtp.h"

#include "model/draft_head.h"

typedef struct {
    wf_norm enorm, hnorm;
    const wf_matrix *eh_proj;
    wf_decoder_layer layer;
} mtp_head;

size_t wf_load_mtp_count(wf_loader *ld) {
    const size_t n = wf_load_size(ld, "nextn_predict_layers", 0), n_layers = ld->net->shape.n_layers;
    if (n >= n_layers)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "%zu of %zu layers only predict further tokens (nextn_predict_layers)", n, n_layers);
    return ld->status == WEFT_OK ? n : 0;
}

void wf_load_mtp(wf_loader *ld, wf_pairing pairing,
                 void (*load_layer)(wf_loader *ld, wf_decoder_layer *l, const wf_rope *rope)) {
    wf_network *net = ld->net;
    const wf_shape *s = &net->shape;
    wf_load_head_shape(ld);
    wf_load_check_target_width(ld, s->width, "embedding_length");
    const size_t first = s->n_layers - wf_load_mtp_count(ld);
    if (first == s->n_layers) wf_load_fail(ld, WEFT_BAD_MODEL, "it has no MTP layer (nextn_predict_layers)");
    wf_load_tap(ld, WF_TAP_OUTPUT);
    // A side file repeats these.
    wf_load_skip(ld, "token_embd");
    wf_load_skip(ld, "output");
    wf_load_skip(ld, "output_norm");
    const wf_rope *rope = wf_load_rope(ld, pairing);
    mtp_head *h = wf_load_memory(ld, 1, sizeof *h);
    if (!h) return;
    net->layers = h;
    ld->layer = first;
    h->enorm = wf_load_rms_norm(ld, "nextn.enorm");
    h->hnorm = wf_load_rms_norm(ld, "nextn.hnorm");
    h->eh_proj = wf_load_matrix(ld, "nextn.eh_proj", s->width, 2 * s->width);
    load_layer(ld, &h->layer, rope);
    net->output_norm = wf_load_has(ld, "nextn.shared_head_norm")
                           ? wf_load_rms_norm(ld, "nextn.shared_head_norm")
                           : net->drafting.target->output_norm;
    if (wf_load_has(ld, "nextn.embed_tokens"))
        net->token_embd = wf_load_table(ld, "nextn.embed_tokens", 1, s->width);
    if (wf_load_has(ld, "nextn.shared_head_head"))
        net->output = wf_load_matrix(ld, "nextn.shared_head_head", net->output->n_rows, s->width);
    while (wf_load_next_layer(ld)) wf_load_skip_layer(ld);
}

static void project_input(wf_pass *p, const mtp_head *h) {
    wf_join_states(p, &h->enorm, &h->hnorm);
    wf_project(p, "eh_proj", p->x, wf_plain(p, p->joined), h->eh_proj);
    wf_rope_tables(p);
}

void wf_mtp_store(wf_pass *p, const wf_network *net) {
    const mtp_head *h = net->layers;
    project_input(p, h);
    wf_attend_store(p, wf_normed(p, &h->layer.attn_norm), &h->layer.attention);
}

void wf_mtp_forward(wf_pass *p, const wf_network *net) {
    const mtp_head *h = net->layers;
    project_input(p, h);
    wf_attend_add(p, wf_normed(p, &h->layer.attn_norm), &h->layer.attention);
    wf_feed_add(p, wf_normed(p, &h->layer.ffn_norm), &h->layer.feed_forward);
    wf_normalize(p, p->states, p->x, &net->output_norm);
}

#include "model/layers/decoder.h"

#include "model/draft_head.h"

void wf_load_decoder_layer(wf_loader *ld, wf_decoder_layer *l, const wf_rope *rope, const char *ffn_norm,
                           wf_decoder_blocks_fn *load_blocks) {
    l->attn_norm = wf_load_rms_norm(ld, "attn_norm");
    if (!l->recur_add) {
        l->attention = wf_describe_attention(ld, rope);
        l->attention.window = wf_load_window(ld, 0);
    }
    load_blocks(ld, l);
    if (!l->recur_add) wf_load_attention(ld, &l->attention);
    l->ffn_norm = wf_load_rms_norm(ld, ffn_norm);
}

void wf_load_decoder(wf_loader *ld, wf_pairing pairing, const char *ffn_norm,
                     wf_decoder_blocks_fn *load_blocks) {
    wf_load_transformer(ld);
    const wf_rope *rope = wf_load_rope(ld, pairing);
    ld->net->output_norm = wf_load_rms_norm(ld, "output_norm");
    wf_decoder_layer *layers = wf_load_layers(ld, sizeof *layers);
    while (wf_load_next_layer(ld)) wf_load_decoder_layer(ld, &layers[ld->layer], rope, ffn_norm, load_blocks);
}

void wf_decoder_forward(wf_pass *p, const wf_network *net) {
    wf_embed(p);
    wf_rope_tables(p);
    for (size_t i = 0; i < net->shape.n_layers; i++) {
        const wf_decoder_layer *l = (const wf_decoder_layer *)net->layers + i;
        wf_tap(p, i);
        if (l->recur_add)
            l->recur_add(p, wf_normed(p, &l->attn_norm), l->recurrent_block);
        else
            wf_attend_add(p, wf_normed(p, &l->attn_norm), &l->attention);
        wf_feed_add(p, wf_normed(p, &l->ffn_norm), &l->feed_forward);
    }
}

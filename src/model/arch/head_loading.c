#include "model/arch/head_loading.h"

#include <stdio.h>

size_t wf_load_target_layers(wf_loader *ld) {
    char key[64];
    snprintf(key, sizeof key, "%s.target_layers", ld->net->architecture->name);
    const int32_t *layers = NULL;
    size_t n = 0;
    if (ld->status == WEFT_OK)
        ld->status = wf_metadata_ints(wf_source_metadata(ld->source), key, &layers, &n, ld->err);
    if (n == 0) wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' lists no layer", key);
    for (size_t i = 0; i < n && ld->status == WEFT_OK; i++) {
        if (layers[i] < 0) wf_load_fail(ld, WEFT_BAD_MODEL, "key '%s' lists layer %d", key, (int)layers[i]);
        wf_load_tap(ld, (size_t)layers[i]);
    }
    return ld->net->drafting.n_taps * ld->net->drafting.target->shape.width;
}

static const weft_token *load_scored_tokens(wf_loader *ld, size_t n) {
    const float *ids = wf_load_floats(ld, "d2t", NULL, 1, n); // exact, for any real vocabulary
    weft_token *tokens = wf_load_memory(ld, n, sizeof *tokens);
    for (size_t i = 0; tokens && i < n; i++)
        tokens[i] = ids[i] >= 0 && ids[i] < 0x1p31F ? (weft_token)ids[i] : -1;
    return tokens;
}

void wf_load_head_vocabulary(wf_loader *ld) {
    wf_network *net = ld->net;
    if (wf_load_has(ld, "token_embd"))
        net->token_embd = wf_load_table(ld, "token_embd", 1, net->shape.width);
    else
        wf_load_check_target_width(ld, net->shape.width, "embedding_length");
    const wf_tensor *d2t = wf_source_find(ld->source, "d2t"),
                    *output = wf_source_find(ld->source, "output.weight");
    if (d2t) net->drafting.scored = load_scored_tokens(ld, d2t->n_cols);
    if (d2t || output)
        net->output = wf_load_matrix(ld, "output", d2t ? d2t->n_cols : output->n_rows, net->shape.width);
}

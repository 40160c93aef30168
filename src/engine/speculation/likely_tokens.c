#include "engine/internal.h"

#include <stdlib.h>
#include <string.h>

// Chosen on code and on four languages, under the tokenizers of Qwen3.5 and Gemma 4.
enum {
    FREQUENT_PANELS = 32768 / WF_PANEL_ROWS,
    REGION_PANELS = 2048 / WF_PANEL_ROWS,
    CONTEXT_TOKENS = 4096,
    LATEST_TOKENS = 512,
    LEAST_NEW = 3, // panels of a region among the latest tokens
};

weft_status wf_likely_tokens_init(wf_likely_tokens *l, const wf_network *head, weft_error *err) {
    l->head = head;
    l->panels = calloc(head->output->n_panels, sizeof *l->panels);
    l->is_in_context = calloc(head->output->n_panels, sizeof *l->is_in_context);
    l->n_new = calloc(wf_div_up(head->output->n_panels, REGION_PANELS), sizeof *l->n_new);
    return l->panels && l->is_in_context && l->n_new ? WEFT_OK : wf_fail_memory(err, "making an engine");
}

void wf_likely_tokens_free(wf_likely_tokens *l) {
    free(l->panels);
    free(l->is_in_context);
    free(l->n_new);
}

static void read_context(wf_likely_tokens *l, const weft_sequence *s) {
    for (size_t i = s->n_tokens - wf_min(s->n_tokens, CONTEXT_TOKENS); i < s->n_tokens; i++) {
        const size_t panel = (size_t)s->tokens[i] / WF_PANEL_ROWS; // an embedding's is past the last
        if (panel >= l->chosen.n_panels || l->is_in_context[panel]) continue;
        l->is_in_context[panel] = true;
        l->n_new[panel / REGION_PANELS] += i + LATEST_TOKENS >= s->n_tokens;
    }
}

const wf_matrix *wf_choose_likely_tokens(wf_likely_tokens *l, weft_sequence *const *sequences,
                                         size_t n_sequences) {
    const wf_matrix *whole = l->head->output;
    l->chosen = *whole;
    if (whole->n_panels < 2 * (size_t)FREQUENT_PANELS || whole->bias || l->head->drafting.scored)
        return &l->chosen;
    memset(l->is_in_context, 0, whole->n_panels * sizeof *l->is_in_context);
    memset(l->n_new, 0, wf_div_up(whole->n_panels, REGION_PANELS) * sizeof *l->n_new);
    for (size_t i = 0; i < n_sequences; i++) read_context(l, sequences[i]);
    size_t n = 0;
    for (size_t panel = 0; panel < whole->n_panels; panel++)
        if (panel < FREQUENT_PANELS || l->is_in_context[panel] ||
            l->n_new[panel / REGION_PANELS] >= LEAST_NEW)
            l->panels[n++] = (uint32_t)panel;
    l->chosen.whole = whole;
    l->chosen.panels = l->panels;
    l->chosen.n_panels = n;
    const size_t n_last = wf_min(WF_PANEL_ROWS, whole->n_rows - (size_t)l->panels[n - 1] * WF_PANEL_ROWS);
    l->chosen.n_rows = (n - 1) * WF_PANEL_ROWS + n_last;
    return &l->chosen;
}

const float *wf_spread_logits(float *out, const wf_likely_tokens *l, const float *logits) {
    const wf_drafting *d = &l->head->drafting;
    const size_t n_vocab = d->target->shape.n_vocab;
    for (size_t i = 0; i < l->chosen.n_rows; i++) {
        const size_t token = d->scored ? (size_t)d->scored[i]
                             : l->chosen.whole
                                 ? (size_t)l->panels[i / WF_PANEL_ROWS] * WF_PANEL_ROWS + i % WF_PANEL_ROWS
                                 : i;
        if (token < n_vocab) out[token] = logits[i];
    }
    return out;
}

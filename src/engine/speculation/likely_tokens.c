#include "engine/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    FREQUENT_PANELS = 32768 / WF_PANEL_ROWS,
    CONTEXT_TOKENS = 4096,
    // Of the latest tokens. With a quarter unscored, the lost drafts cost as much as the whole matrix.
    LATEST_TOKENS = 64,
    MOST_MISSES = LATEST_TOKENS / 4,
};

weft_status wf_likely_tokens_init(wf_likely_tokens *l, const wf_network *head, weft_error *err) {
    l->head = head;
    l->panels = calloc(head->output->n_panels, sizeof *l->panels);
    l->marks = calloc(head->output->n_panels, sizeof *l->marks);
    return l->panels && l->marks ? WEFT_OK : wf_fail_memory(err, "making an engine");
}

void wf_likely_tokens_free(wf_likely_tokens *l) {
    free(l->panels);
    free(l->marks);
}

// Returns how many of the latest tokens would not have been scored in their turn.
static size_t mark_context(wf_likely_tokens *l, const weft_sequence *s, uint8_t mark) {
    size_t n_misses = 0;
    for (size_t i = s->n_tokens - wf_min(s->n_tokens, CONTEXT_TOKENS); i < s->n_tokens; i++) {
        const size_t panel = (size_t)s->tokens[i] / WF_PANEL_ROWS; // an embedding's is past the last
        if (panel < FREQUENT_PANELS || panel >= l->chosen.n_panels) continue;
        n_misses += l->marks[panel] != mark && i + LATEST_TOKENS >= s->n_tokens;
        l->marks[panel] = mark;
    }
    return n_misses;
}

const wf_matrix *wf_choose_likely_tokens(wf_likely_tokens *l, weft_sequence *const *sequences,
                                         size_t n_sequences) {
    const wf_matrix *whole = l->head->output;
    l->chosen = *whole;
    if (whole->n_panels < 2 * (size_t)FREQUENT_PANELS || whole->bias || l->head->drafting.scored)
        return &l->chosen;
    memset(l->marks, 0, whole->n_panels);
    for (size_t i = 0; i < n_sequences; i++)
        if (mark_context(l, sequences[i], (uint8_t)(i + 1)) > MOST_MISSES) return &l->chosen;
    size_t n = 0;
    for (size_t panel = 0; panel < whole->n_panels; panel++)
        if (panel < FREQUENT_PANELS || l->marks[panel]) l->panels[n++] = (uint32_t)panel;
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

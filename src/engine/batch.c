// What goes into a batch, and where its logits go.
#include "base/float_mode.h"
#include "base/floats.h"
#include "engine/checkpoints.h"

#include <string.h>

static bool is_watched(const wf_row *row) {
    const weft_sequence *s = row->owner;
    return s->watcher && row->position >= s->watched_from && !row->is_replay;
}

// Adds pending rows until the pass has `max_rows`.
static weft_status add_rows(wf_pass *p, weft_sequence *s, size_t max_rows, weft_error *err) {
    const size_t first = s->n_evaluated, end = wf_min(s->n_tokens, first + max_rows - p->n_rows);
    if (first == end) return WEFT_OK;
    WF_TRY(wf_advance(s, end, err));
    for (size_t position = first; position < end; position++) {
        wf_row *row = &p->rows[p->n_rows++];
        *row = (wf_row){.spans = s->spans,
                        .state = s->state ? (float *)s->state->memory : NULL,
                        .position = position,
                        .token = s->tokens[position],
                        .is_replay = position < s->n_stored,
                        .owner = s};
        row->wants_logits = position + 1 == s->n_tokens || is_watched(row);
    }
    s->n_stored = wf_max(s->n_stored, end);
    return WEFT_OK;
}

// Sequences that are generating go first, so that a long prompt does not hold them up.
static weft_status fill_batch(weft_engine *e, size_t max_prompt_rows, weft_error *err) {
    wf_pass *p = &e->pass;
    p->n_rows = 0;
    for (weft_sequence *s = e->sequences; s; s = s->next)
        if (weft_sequence_pending(s) == 1) WF_TRY(add_rows(p, s, p->max_rows, err));
    const size_t max_rows = p->n_rows + wf_min(max_prompt_rows, p->max_rows - p->n_rows);
    for (weft_sequence *s = e->sequences; s; s = s->next) WF_TRY(add_rows(p, s, max_rows, err));
    return WEFT_OK;
}

static void deliver(const wf_row *row, const float *logits, size_t n_vocab) {
    weft_sequence *s = row->owner;
    if (s->not_finite_position == WF_NOWHERE && !wf_all_finite(logits, n_vocab))
        s->not_finite_position = row->position;
    if (s->not_finite_position != WF_NOWHERE) return;
    if (is_watched(row)) s->watcher(s->watcher_user, row->position, logits);
    if (row->position + 1 == s->n_tokens) {
        memcpy(s->logits, logits, n_vocab * sizeof *logits);
        s->logits_position = row->position;
    }
}

weft_status wf_engine_run_batch(weft_engine *e, size_t max_prompt_rows, weft_error *err) {
    wf_pass *p = &e->pass;
    const size_t n_vocab = p->net->shape.n_vocab;
    const weft_status status =
        fill_batch(e, max_prompt_rows, err); // after a failure, the rows before it still run
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    p->pool = p->n_rows > 1 ? e->batch_pool : e->pool;
    if (p->n_rows > 0) wf_pass_forward(p);
    for (size_t first = 0; first < p->n_rows; first += p->max_logit_rows) {
        const size_t n = wf_min(p->max_logit_rows, p->n_rows - first);
        wf_pass_logits(p, first, n);
        for (size_t i = 0; i < n; i++) deliver(&p->rows[first + i], p->logits + i * n_vocab, n_vocab);
    }
    wf_float_mode_leave(&mode);
    wf_forget(e);
    return status;
}

weft_status wf_fail_not_finite(const weft_sequence *s, weft_error *err) {
    return wf_fail(err, WEFT_NOT_FINITE,
                   "the logits at position %zu are NaN or infinite; the model's weights are probably damaged",
                   s->not_finite_position);
}

weft_status wf_engine_step_within(weft_engine *e, size_t max_prompt_rows, weft_error *err) {
    WF_TRY(wf_engine_run_batch(e, max_prompt_rows, err));
    for (size_t r = 0; r < e->pass.n_rows; r++) { // those that got logits
        const weft_sequence *s = e->pass.rows[r].owner;
        if (s->not_finite_position != WF_NOWHERE) return wf_fail_not_finite(s, err);
    }
    return WEFT_OK;
}

weft_status weft_engine_step(weft_engine *e, weft_error *err) {
    return wf_engine_step_within(e, SIZE_MAX, err);
}

// No pass has draft rows yet.
void wf_settle(weft_sequence *s) { (void)s; }
wf_draft_counts wf_sequence_drafts(const weft_sequence *s) { return s->draft_counts; }

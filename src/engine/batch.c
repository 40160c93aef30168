// What goes into a batch, and where its logits go.
#include "base/clock.h"
#include "base/float_mode.h"
#include "engine/checkpoints.h"
#include "engine/inspect.h"
#include "engine/leader.h"
#include "model/logits.h"

static bool is_watched(const weft_sequence *s, size_t position, bool is_replay) {
    return s->watcher && position >= s->watched_from && position >= s->n_repeated && !is_replay;
}

// Adds pending rows until the pass has `max_rows`.
static weft_status add_rows(wf_pass *p, weft_sequence *s, size_t max_rows, weft_error *err) {
    const size_t first = s->n_evaluated, end = wf_min(s->n_tokens, first + max_rows - p->n_rows);
    if (first == end) return WEFT_OK;
    WF_TRY(wf_advance(s, end, err));
    for (size_t position = first; position < end; position++) {
        wf_row *row = &p->rows[p->n_rows++];
        *row = (wf_row){.spans = s->spans,
                        .state = s->state,
                        .replayed = position == first ? s->records : (wf_records){0},
                        .position = position,
                        .token = s->tokens[position],
                        .is_replay = position < s->n_stored,
                        .owner = s};
        row->wants_logits = position + 1 == s->n_tokens || is_watched(s, position, row->is_replay);
    }
    s->n_stored = wf_max(s->n_stored, end);
    return WEFT_OK;
}

// How many sequences the batch has if it is a few that are generating, and else 0. Drafts only pay in such a
// one: a prompt's rows already use all the arithmetic there is.
static size_t find_generating(weft_sequence **found, const weft_engine *e, size_t max_prompt_rows) {
    size_t n = 0;
    for (weft_sequence *s = e->sequences; s; s = s->next) {
        const size_t n_pending = weft_sequence_pending(s);
        if (n_pending > 1 && max_prompt_rows > 0) return 0;
        if (n_pending != 1) continue;
        if (n == wf_min(e->pass.max_rows, WF_COSTED_ROWS)) return 0;
        found[n++] = s;
    }
    return n;
}

static weft_status add_generating(weft_engine *e, weft_sequence *const *sequences, size_t n_sequences,
                                  weft_error *err) {
    if (e->n_sources) wf_propose(e, sequences, n_sequences);
    for (size_t i = 0; i < n_sequences; i++) {
        weft_sequence *s = sequences[i];
        WF_TRY(add_rows(&e->pass, s, e->pass.max_rows, err));
        const weft_token *guess = s->proposal.tokens, *end = guess + s->proposal.n_chosen;
        while (guess < end && wf_add_draft(s, *guess)) guess++;
    }
    return WEFT_OK;
}

static weft_status add_prompt(weft_engine *e, weft_sequence *s, size_t max_rows, weft_error *err) {
    if (weft_sequence_pending(s) == 0 || e->pass.n_rows >= max_rows) return WEFT_OK;
    WF_TRY(add_rows(&e->pass, s, max_rows, err));
    if (e->drafter) wf_shadow_follow(s, s->n_evaluated);
    return WEFT_OK;
}

// Of equals, the oldest. NULL if nothing is pending.
static weft_sequence *least_pending(const weft_engine *e) {
    weft_sequence *least = NULL;
    for (weft_sequence *s = e->sequences; s; s = s->next)
        if (weft_sequence_pending(s) && (!least || weft_sequence_pending(s) < weft_sequence_pending(least)))
            least = s;
    return least;
}

// The shortest go first, which makes the mean wait least. The oldest keeps a quarter, so that it ends too.
static weft_status add_prompts(weft_engine *e, size_t max_rows, weft_error *err) {
    weft_sequence *oldest = e->sequences;
    while (oldest && weft_sequence_pending(oldest) == 0) oldest = oldest->next;
    if (!oldest) return WEFT_OK;
    const size_t n_kept = wf_div_up(max_rows - e->pass.n_rows, 4);
    for (weft_sequence *s; (s = least_pending(e));) {
        const size_t end = max_rows - (s == oldest ? 0 : wf_min(n_kept, weft_sequence_pending(oldest)));
        if (e->pass.n_rows >= end) break;
        WF_TRY(add_prompt(e, s, end, err));
    }
    return add_prompt(e, oldest, max_rows, err);
}

// Sequences that are generating go first, so that a long prompt does not hold them up.
static weft_status add_mixed(weft_engine *e, size_t max_prompt_rows, weft_error *err) {
    wf_pass *p = &e->pass;
    for (weft_sequence *s = e->sequences; s; s = s->next)
        if (weft_sequence_pending(s) == 1) WF_TRY(add_rows(p, s, p->max_rows, err));
    const size_t n_single = p->n_rows;
    WF_TRY(add_prompts(e, n_single + wf_min(max_prompt_rows, p->max_rows - n_single), err));
    // The draft model reads a prompt at the same pace, so that no one step is long.
    if (e->drafter && p->n_rows > n_single) (void)wf_engine_run_batch(e->drafter, max_prompt_rows, NULL);
    return WEFT_OK;
}

void wf_deliver(weft_sequence *s, size_t position, bool is_replay, const float *logits) {
    if (is_watched(s, position, is_replay)) s->watcher(s->watcher_user, position, logits);
    if (position + 1 < s->n_tokens) return;
    wf_copy_logits(&s->engine->pass, s->logits, logits, s->engine->sampler.n_vocab);
    s->logits_position = position;
}

static void receive(const wf_row *row, const float *logits, size_t n_vocab) {
    weft_sequence *s = row->owner;
    if (row->position >= s->n_tokens) {
        wf_copy_logits(&s->engine->pass, wf_draft_logits(s, row->position), logits, n_vocab);
        return;
    }
    if (s->not_finite_position == WF_NOWHERE && !wf_logits_are_finite(&s->engine->pass, logits, n_vocab))
        s->not_finite_position = row->position;
    if (s->not_finite_position == WF_NOWHERE) wf_deliver(s, row->position, row->is_replay, logits);
}

// A clock that stands still during other engines' turns.
static double working_seconds(const wf_pass *p) { return wf_seconds() - (p->tenant ? p->tenant->waited : 0); }

void wf_run_rows(weft_engine *e, size_t n_generating) {
    wf_pass *p = &e->pass;
    if (p->n_rows == 0) return;
    const size_t n_vocab = p->net->shape.n_vocab;
    const double start = working_seconds(p);
    p->pool = n_generating == 1 || p->n_rows == 1 ? e->pool : e->batch_pool;
    wf_lead_pass(p, WF_THEN_LOGITS);
    if (e->head.net) wf_head_tap_rows(e);
    wf_pass_forward(p);
    for (weft_sequence *s = e->sequences; s; s = s->next)
        if (s->n_evaluated > s->records_end) wf_records_release(&s->records); // the pass took them in
    if (e->head.net) wf_head_store_rows(e);
    for (size_t first = 0, n; first < p->n_rows; first += n) {
        n = wf_pass_logits(p, first);
        if (wf_model_check(e->model, NULL) != WEFT_OK) continue;
        for (size_t i = 0; i < n; i++) receive(&p->rows[first + i], p->logits + i * n_vocab, n_vocab);
    }
    if (n_generating > 0) wf_learn_pass_cost(&e->costs, p->n_rows, working_seconds(p) - start);
}

weft_status wf_engine_run_batch(weft_engine *e, size_t max_prompt_rows, weft_error *err) {
    WF_TRY(wf_model_check(e->model, err));
    weft_sequence *generating[WF_COSTED_ROWS];
    const size_t n_generating = find_generating(generating, e, max_prompt_rows);
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    wf_affinity *affinity = wf_nodes_enter(&e->model->net.nodes);
    e->pass.n_rows = 0;
    const weft_status status =
        n_generating ? add_generating(e, generating, n_generating, err) : add_mixed(e, max_prompt_rows, err);
    wf_run_rows(e, n_generating); // after a failure, the rows before it still run
    wf_nodes_leave(&e->model->net.nodes, affinity);
    wf_float_mode_leave(&mode);
    wf_forget(e);
    if (wf_model_check(e->model, err) == WEFT_OK) return status;
    for (weft_sequence *s = e->sequences; s; s = s->next) wf_discard_drafts(s); // their drafts got no logits
    return WEFT_IO;
}

weft_status wf_fail_not_finite(const weft_sequence *s, weft_error *err) {
    return wf_fail(err, WEFT_NOT_FINITE,
                   "the logits at position %zu are NaN or infinite; the model's weights are probably damaged",
                   s->not_finite_position);
}

size_t wf_prompt_rows(const weft_engine *e) {
    enum { SLICE_ROWS = 128 }; // while others generate: enough for the matrix kernels' full rate
    for (const weft_sequence *s = e->sequences; s; s = s->next)
        if (weft_sequence_pending(s) == 1) return wf_min(SLICE_ROWS, e->n_batch);
    return e->n_batch;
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

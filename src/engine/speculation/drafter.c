#include "engine/checkpoints.h"

#include <string.h>

enum {
    MOST_PADDING = 128, // sizes of one family pad their vocabularies differently
    CATCH_UP_ROWS = 256,
};

weft_status wf_check_draft_model(const weft_model *draft, const weft_model *model, weft_error *err) {
    if (!draft->net.output || !model->net.output)
        return wf_fail(err, WEFT_UNSUPPORTED, "the %s does not predict text, so nothing can be drafted",
                       model->net.output ? "draft model" : "model");
    if (draft->net.drafting.target && draft->net.drafting.target != &model->net)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the draft head was opened with another model as `draft_for`");
    const size_t n_draft = weft_model_vocab_size(draft), n_own = weft_model_vocab_size(model);
    const size_t n_common = wf_min(n_draft, n_own);
    if (wf_max(n_draft, n_own) - n_common > MOST_PADDING)
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "the draft model needs the model's vocabulary, but it has %zu tokens, not %zu",
                       n_draft, n_own);
    for (weft_token token = 0; (size_t)token < n_common; token++) {
        if (weft_token_is_control(draft, token) || weft_token_is_control(model, token)) continue;
        size_t n_got, n_wanted;
        const char *got = weft_token_text(draft, token, &n_got),
                   *wanted = weft_token_text(model, token, &n_wanted);
        if (n_got != n_wanted || memcmp(got, wanted, n_got) != 0)
            return wf_fail(
                err, WEFT_UNSUPPORTED,
                "the draft model needs the model's vocabulary, but its token %d is '%.*s', not '%.*s'",
                (int)token, (int)wf_min(n_got, 64), got, (int)wf_min(n_wanted, 64), wanted);
    }
    return WEFT_OK;
}

// Shadows

static weft_status append_missing(weft_sequence *s, size_t n_tokens) {
    weft_sequence *shadow = s->shadow;
    while (shadow->drafts.count > 0 && shadow->n_tokens < n_tokens) // singly, to keep its true guesses
        WF_TRY(weft_sequence_append(shadow, s->tokens + shadow->n_tokens, 1, NULL));
    const size_t first = wf_min(shadow->n_tokens, n_tokens);
    return weft_sequence_append(shadow, s->tokens + first, n_tokens - first, NULL);
}

bool wf_shadow_follow(weft_sequence *s, size_t n_tokens) {
    weft_engine *e = s->engine;
    if (n_tokens > e->drafter->n_context) return false;
    if (!s->shadow && weft_sequence_new(&s->shadow, e->drafter, NULL) != WEFT_OK) return false;
    weft_status status = append_missing(s, n_tokens);
    // Shadows share fewer pages than their sequences do if they were behind at a fork. The idle ones give
    // way.
    for (weft_sequence *other = e->sequences; other && status == WEFT_CONTEXT_FULL; other = other->next) {
        if (other == s || !other->shadow || weft_sequence_pending(other) > 0) continue;
        weft_sequence_truncate(other->shadow, 0);
        status = append_missing(s, n_tokens);
    }
    return status == WEFT_OK;
}

// Guessing

static bool add_guess(weft_sequence *s) {
    weft_engine *e = s->engine;
    const size_t n_draft = e->drafter->sampler.n_vocab, n_own = e->sampler.n_vocab;
    const float *logits = wf_logits_ahead(s->shadow);
    if (!logits) return false;
    if (n_draft < n_own) {
        logits = memcpy(e->guess_logits, logits, n_draft * sizeof *logits);
        for (size_t i = n_draft; i < n_own; i++) e->guess_logits[i] = WF_UNSCORED;
    }
    return wf_add_guess(s, logits, logits, n_own);
}

// Each of a shadow's drafts holds a recurrent state, which can be large.
static bool has_memory_for_draft(const weft_sequence *shadow, size_t n_sequences) {
    const weft_engine *e = shadow->engine;
    return n_sequences * shadow->drafts.count * e->cache.states.page_bytes <
           2 * wf_default_checkpoint_bytes(e);
}

// Leaves those that go on, whose shadows have a row in the drafter's pass.
static size_t guess_once(weft_sequence **sequences, size_t n_sequences, const wf_prices *p) {
    size_t n_left = 0;
    for (size_t i = 0; i < n_sequences; i++) {
        weft_sequence *s = sequences[i];
        if (!add_guess(s) || !wf_next_guess_pays(s, p) || !has_memory_for_draft(s->shadow, n_sequences))
            continue;
        const weft_token token = s->guesses.tokens[s->guesses.count - 1];
        if ((size_t)token >= s->shadow->engine->sampler.n_vocab || !wf_add_draft(s->shadow, token)) continue;
        sequences[i] = sequences[n_left];
        sequences[n_left++] = s;
    }
    return n_left;
}

static void propose(const wf_draft_batch *batch) {
    weft_engine *drafter = batch->engine->drafter;
    weft_sequence **sequences = batch->sequences;
    const wf_prices p = wf_prices_of(batch, &drafter->costs);
    size_t n_asking = 0;
    for (size_t i = 0; i < batch->n_sequences; i++) {
        weft_sequence *s = sequences[i];
        if (!wf_start_guessing(s, &p) || !wf_shadow_follow(s, s->n_tokens)) continue;
        wf_discard_drafts(s->shadow);
        sequences[n_asking++] = s;
    }
    // One batch, so that a shadow which is far behind holds nobody up. It has no logits yet.
    if (n_asking == 0 || wf_engine_run_batch(drafter, CATCH_UP_ROWS, NULL) != WEFT_OK) return;
    for (size_t n_left = n_asking; n_left > 0;) {
        drafter->pass.n_rows = 0;
        n_left = guess_once(sequences, n_left, &p);
        wf_run_rows(drafter, n_left);
    }
    for (size_t i = 0; i < n_asking; i++) wf_offer_guesses(sequences[i]);
}

const wf_draft_source wf_draft_model_source = {propose, true};

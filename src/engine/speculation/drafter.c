#include "engine/internal.h"

#include <string.h>

enum {
    MOST_PADDING = 128, // sizes of one family pad their vocabularies differently
    FIRST_REST = 2,
    LONGEST_REST = 128,
    CATCH_UP_ROWS = 256,
    SAMPLE_ROWS = 4, // over which the cost of a further row is averaged
};

static const float RULED_OUT = -1e9f;

weft_status wf_check_draft_model(const weft_model *draft, const weft_model *model, weft_error *err) {
    if (!draft->net.output || !model->net.output)
        return wf_fail(err, WEFT_UNSUPPORTED, "the %s does not predict text, so nothing can be drafted",
                       model->net.output ? "draft model" : "model");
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

void wf_shadow_fork(wf_shadow *copy, const wf_shadow *shadow, size_t n_tokens) {
    *copy = *shadow;
    if (shadow->sequence) (void)weft_sequence_fork(&copy->sequence, shadow->sequence, NULL); // or leaves none
    wf_shadow_truncate(copy, n_tokens);
}

void wf_shadow_truncate(wf_shadow *shadow, size_t n_tokens) {
    shadow->n_guesses = 0;
    if (shadow->sequence) weft_sequence_truncate(shadow->sequence, n_tokens);
}

void wf_shadow_note_sampling(wf_shadow *shadow, const weft_sampling *sampling) {
    shadow->sampling = *sampling;
    shadow->sampling.n_biases = shadow->sampling.n_dry_breakers = shadow->sampling.dry_last_n = 0;
}

static weft_status append_missing(weft_sequence *s, size_t n_tokens) {
    weft_sequence *shadow = s->shadow.sequence;
    while (shadow->drafts.count > 0 && shadow->n_tokens < n_tokens) // singly, to keep its true guesses
        WF_TRY(weft_sequence_append(shadow, s->tokens + shadow->n_tokens, 1, NULL));
    const size_t first = wf_min(shadow->n_tokens, n_tokens);
    return weft_sequence_append(shadow, s->tokens + first, n_tokens - first, NULL);
}

bool wf_shadow_follow(weft_sequence *s, size_t n_tokens) {
    weft_engine *e = s->engine;
    if (n_tokens > e->drafter->n_context) return false;
    if (!s->shadow.sequence && weft_sequence_new(&s->shadow.sequence, e->drafter, NULL) != WEFT_OK)
        return false;
    weft_status status = append_missing(s, n_tokens);
    // Shadows share fewer pages than their sequences do if they were behind at a fork. The idle ones give
    // way.
    for (weft_sequence *other = e->sequences; other && status == WEFT_CONTEXT_FULL; other = other->next) {
        if (other == s || weft_sequence_pending(other) > 0) continue;
        wf_shadow_truncate(&other->shadow, 0);
        status = append_missing(s, n_tokens);
    }
    return status == WEFT_OK;
}

// Guessing

// Every guess counts, whether or not it got a row.
static void score_guesses(weft_sequence *s) {
    wf_shadow *shadow = &s->shadow;
    bool hit = true;
    for (size_t i = 0; hit && i < shadow->n_guesses && shadow->first_position + i < s->n_tokens; i++) {
        hit = shadow->guesses[i] == s->tokens[shadow->first_position + i];
        wf_record_guess(&shadow->record, shadow->chances[i], hit);
    }
    shadow->first_position = s->n_tokens;
    shadow->n_guesses = 0;
}

// For each sequence of a batch, in one-row passes of the model.
typedef struct {
    double pass, guess; // without drafts, and of each guess with its row
    size_t max_guesses;
} prices;

static prices prices_of(const weft_engine *e, size_t n_guessing, size_t n_rows, size_t max_guesses) {
    const wf_pass_costs *own = &e->costs, *draft = &e->drafter->costs;
    const size_t n_more = wf_min(SAMPLE_ROWS, WF_COSTED_ROWS - n_rows);
    const double pass = wf_pass_cost(own, n_rows),
                 row = (wf_pass_cost(own, n_rows + n_more) - pass) / (double)n_more;
    const double smallness = own->one_row_seconds > 0 ? draft->one_row_seconds / own->one_row_seconds : 0;
    return (prices){pass / (double)n_rows,
                    row + smallness * wf_pass_cost(draft, n_guessing) / (double)n_guessing, max_guesses};
}

static bool can_add(const weft_sequence *s, const prices *p) {
    return s->shadow.n_guesses < wf_min(p->max_guesses, wf_draft_capacity(s));
}

static bool next_guess_pays(const wf_shadow *shadow, const prices *p) {
    double chance = 1, n_tokens = 1;
    for (size_t i = 0; i < shadow->n_guesses; i++) {
        chance *= shadow->chances[i];
        n_tokens += chance;
    }
    const double cost = p->pass + (double)shadow->n_guesses * p->guess;
    return chance * wf_hit_rate(&shadow->record) / p->guess > n_tokens / cost;
}

// Only a guess shows whether the text has become easier, so one is made after each rest.
static bool is_worth_asking(wf_shadow *shadow, const prices *p) {
    const bool pays = next_guess_pays(shadow, p);
    if (!pays && shadow->n_rested++ < shadow->n_rests) return false;
    shadow->n_rested = 0;
    shadow->n_rests = pays ? 0 : wf_min(wf_max(2 * shadow->n_rests, FIRST_REST), LONGEST_REST);
    return true;
}

static const float *in_own_vocabulary(weft_engine *e, const float *logits) {
    const size_t n_draft = e->drafter->sampler.n_vocab, n_own = e->sampler.n_vocab;
    if (n_draft >= n_own) return logits;
    float *padded = memcpy(e->padded_logits, logits, n_draft * sizeof *logits);
    for (size_t i = n_draft; i < n_own; i++) padded[i] = RULED_OUT;
    return padded;
}

// Picks as the sequence would, with the same random number: where the two models agree, so do their samples.
static bool add_guess(weft_sequence *s) {
    weft_engine *e = s->engine;
    wf_shadow *shadow = &s->shadow;
    const size_t position = s->n_tokens + shadow->n_guesses;
    const float *logits = wf_logits_ahead(shadow->sequence);
    if (!logits) return false;
    logits = in_own_vocabulary(e, logits);
    for (size_t i = 0; i < shadow->n_guesses; i++) s->tokens[s->n_tokens + i] = shadow->guesses[i];
    weft_token token;
    const weft_status status = wf_pick(s, position, &logits, &shadow->sampling, &token, NULL);
    wf_constraint_truncate(&s->constraint, s->n_tokens);
    if (status != WEFT_OK || (size_t)token >= e->drafter->sampler.n_vocab ||
        weft_token_is_end(e->model, token))
        return false;
    const double belief = wf_exp(logits[token] - wf_engine_log_sum_exp(e, logits));
    shadow->chances[shadow->n_guesses] = (float)wf_chance_of(&shadow->record, 4 * belief - 1);
    shadow->guesses[shadow->n_guesses++] = token;
    return true;
}

// Leaves those that go on, whose shadows have a row in the drafter's pass.
static size_t guess_once(weft_sequence **sequences, size_t n_sequences, const prices *p) {
    size_t n_left = 0;
    for (size_t i = 0; i < n_sequences; i++) {
        weft_sequence *s = sequences[i];
        const wf_shadow *shadow = &s->shadow;
        if (!add_guess(s) || !can_add(s, p) || !next_guess_pays(shadow, p)) continue;
        if (!wf_add_draft(shadow->sequence, shadow->guesses[shadow->n_guesses - 1])) continue;
        sequences[i] = sequences[n_left];
        sequences[n_left++] = s;
    }
    return n_left;
}

static void propose_guesses(weft_sequence *s) {
    const wf_shadow *shadow = &s->shadow;
    if (shadow->n_guesses == 0) return;
    s->proposal.n_guesses = shadow->n_guesses;
    float chance = 1;
    for (size_t i = 0; i < shadow->n_guesses; i++) {
        s->tokens[s->n_tokens + i] = shadow->guesses[i];
        s->proposal.chances[i] = chance *= shadow->chances[i];
    }
}

void wf_ask_drafter(weft_engine *e, weft_sequence **sequences, size_t n_sequences, size_t n_rows,
                    size_t max) {
    if (n_sequences == 0) return;
    const prices p = prices_of(e, n_sequences, n_rows, max);
    size_t n_asking = 0;
    for (size_t i = 0; i < n_sequences; i++) {
        weft_sequence *s = sequences[i];
        score_guesses(s);
        if (!can_add(s, &p) || !is_worth_asking(&s->shadow, &p) || !wf_shadow_follow(s, s->n_tokens))
            continue;
        wf_discard_drafts(s->shadow.sequence);
        sequences[n_asking++] = s;
    }
    // One batch, so that a shadow which is far behind holds nobody up. It has no logits yet.
    if (n_asking == 0 || wf_engine_run_batch(e->drafter, CATCH_UP_ROWS, NULL) != WEFT_OK) return;
    for (size_t n_left = n_asking; n_left > 0;) {
        e->drafter->pass.n_rows = 0;
        n_left = guess_once(sequences, n_left, &p);
        wf_run_rows(e->drafter, n_left);
    }
    for (size_t i = 0; i < n_asking; i++) propose_guesses(sequences[i]);
}

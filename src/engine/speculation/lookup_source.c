#include "engine/internal.h"
#include "text/grammar/matcher.h"

static void look_up(weft_sequence *s, size_t max) {
    if (!wf_lookup_read(&s->lookup, s->tokens, s->n_tokens, s->prompt_end)) return;
    float chances[WF_MAX_DRAFT];
    size_t n_guesses = wf_lookup_guess(&s->lookup, s->tokens, chances, max);
    const wf_constraint *c = &s->constraint;
    if (c->matcher && n_guesses && s->n_tokens >= c->first_position)
        n_guesses = wf_matcher_count_fitting(c->matcher, s->tokens + c->first_position,
                                             s->n_tokens - c->first_position, n_guesses);
    wf_offer(s, s->tokens + s->n_tokens, chances, n_guesses);
}

static void propose(const wf_draft_batch *batch) {
    for (size_t i = 0; i < batch->n_sequences; i++)
        look_up(batch->sequences[i], wf_guess_limit(batch, batch->sequences[i]));
}

const wf_draft_source wf_lookup_source = {propose, false};

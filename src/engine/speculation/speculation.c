#include "engine/internal.h"

#include <string.h>

// A draft must promise this much speed, since its chances and its cost are only estimates.
static const double LEAST_GAIN = 1.05;
// No costly source is asked once a proposal promises this many tokens.
static const double GOOD_PROMISE = 2.5;

size_t wf_guess_limit(const wf_draft_batch *batch, const weft_sequence *s) {
    const size_t n_wanted = s->draft_end - wf_min(s->draft_end, s->n_tokens);
    return wf_min(wf_min(batch->max_guesses, n_wanted), wf_draft_capacity(s));
}

static double promise(const float *chances, size_t n_guesses) {
    double n_tokens = 0;
    for (size_t i = 0; i < n_guesses; i++) n_tokens += chances[i];
    return n_tokens;
}

void wf_offer(weft_sequence *s, const weft_token *tokens, const float *chances, size_t n_guesses) {
    wf_proposal *p = &s->proposal;
    size_t n = 0, n_same = 0;
    while (n < n_guesses && !weft_token_is_end(s->engine->model, tokens[n])) n++; // nobody asks what follows
    for (; n_same < wf_min(n, p->n_guesses) && p->tokens[n_same] == tokens[n_same]; n_same++)
        if (chances[n_same] > p->chances[n_same]) p->chances[n_same] = chances[n_same];
    if (promise(chances + n_same, n - n_same) <= promise(p->chances + n_same, p->n_guesses - n_same)) return;
    memcpy(p->tokens + n_same, tokens + n_same, (n - n_same) * sizeof *tokens);
    memcpy(p->chances + n_same, chances + n_same, (n - n_same) * sizeof *chances);
    p->n_guesses = n;
}

static double next_chance(const wf_proposal *p) {
    return p->n_chosen < p->n_guesses ? p->chances[p->n_chosen] : 0;
}

// Takes guesses, likeliest first, up to the number that gives the batch the most tokens a second.
static void choose(const weft_engine *e, weft_sequence *const *sequences, size_t n_sequences, size_t max) {
    wf_proposal *taken[WF_COSTED_ROWS];
    size_t n_taken = 0, n_best = 0;
    double n_tokens = (double)n_sequences,
           best = LEAST_GAIN * n_tokens / wf_pass_cost(&e->costs, n_sequences);
    while (n_taken < max) {
        wf_proposal *likeliest = &sequences[0]->proposal;
        for (size_t i = 1; i < n_sequences; i++)
            if (next_chance(&sequences[i]->proposal) > next_chance(likeliest))
                likeliest = &sequences[i]->proposal;
        if (next_chance(likeliest) == 0) break;
        n_tokens += next_chance(likeliest);
        likeliest->n_chosen++;
        taken[n_taken++] = likeliest;
        const double speed = n_tokens / wf_pass_cost(&e->costs, n_sequences + n_taken);
        if (speed <= best && !e->fixed_draft) continue;
        best = speed;
        n_best = n_taken;
    }
    while (n_taken > n_best) taken[--n_taken]->n_chosen--;
}

void wf_propose(weft_engine *e, weft_sequence *const *sequences, size_t n_sequences) {
    const size_t max = wf_min(e->pass.max_rows, WF_COSTED_ROWS) - n_sequences;
    for (size_t i = 0; i < n_sequences; i++)
        sequences[i]->proposal.n_guesses = sequences[i]->proposal.n_chosen = 0;
    for (size_t k = 0; k < e->n_sources && max > 0; k++) {
        weft_sequence *asked[WF_COSTED_ROWS];
        wf_draft_batch batch = {e, asked, 0, n_sequences, wf_min(max, e->max_draft)};
        for (size_t i = 0; i < n_sequences; i++) {
            const wf_proposal *p = &sequences[i]->proposal;
            if (!e->sources[k]->is_costly || promise(p->chances, p->n_guesses) < GOOD_PROMISE)
                asked[batch.n_sequences++] = sequences[i];
        }
        if (batch.n_sequences > 0) e->sources[k]->propose(&batch);
    }
    choose(e, sequences, n_sequences, max);
}

#include "engine/checkpoints.h"

// A draft must promise this much speed, since its chances and its cost are only estimates.
static const double LEAST_GAIN = 1.05;
// Looking up is free, so a draft model is not asked when that is this sure.
static const double SURE_LOOKUP = 0.75;

// Each draft holds a recurrent state, which can be large.
static size_t max_drafts(const weft_engine *e, size_t n_sequences) {
    const size_t n_rows = wf_min(e->pass.max_rows, WF_COSTED_ROWS), state_bytes = e->cache.states.page_bytes;
    const size_t n_free = n_rows - wf_min(n_sequences, n_rows);
    return state_bytes ? wf_min(n_free, 2 * (wf_default_checkpoint_bytes(e) / state_bytes)) : n_free;
}

static void look_up(weft_sequence *s, size_t max) {
    wf_proposal *p = &s->proposal;
    if (!wf_lookup_read(&s->lookup, s->tokens, s->n_tokens, s->prompt_end)) return;
    const size_t n = wf_lookup_guess(&s->lookup, s->tokens, p->chances, wf_min(max, wf_draft_capacity(s)));
    // Nobody asks what follows the end.
    while (p->n_guesses < n && !weft_token_is_end(s->engine->model, s->tokens[s->n_tokens + p->n_guesses]))
        p->n_guesses++;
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
        if (speed <= best) continue;
        best = speed;
        n_best = n_taken;
    }
    while (n_taken > n_best) taken[--n_taken]->n_chosen--;
}

void wf_propose(weft_engine *e, weft_sequence *const *sequences, size_t n_sequences) {
    const size_t max = max_drafts(e, n_sequences), max_each = wf_min(max, e->max_draft);
    weft_sequence *unsure[WF_COSTED_ROWS];
    size_t n_unsure = 0;
    for (size_t i = 0; i < n_sequences; i++) {
        weft_sequence *s = sequences[i];
        s->proposal.n_guesses = s->proposal.n_chosen = 0;
        if (e->looks_up) look_up(s, max_each);
        if (next_chance(&s->proposal) < SURE_LOOKUP) unsure[n_unsure++] = s;
    }
    if (e->drafter && max_each > 0) wf_ask_drafter(e, unsure, n_unsure, n_sequences, max_each);
    choose(e, sequences, n_sequences, max);
}

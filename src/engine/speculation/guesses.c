#include "engine/internal.h"

#include <string.h>

enum {
    FIRST_REST = 2,
    LONGEST_REST = 128,
    SAMPLE_ROWS = 4, // over which the cost of a further row is averaged
};

void wf_note_sampling(wf_guesses *g, const weft_sampling *sampling) {
    g->sampling = *sampling;
    g->sampling.n_biases = g->sampling.n_dry_breakers = g->sampling.dry_last_n = 0;
}

wf_prices wf_prices_of(const wf_draft_batch *b, const wf_pass_costs *costs) {
    const wf_pass_costs *own = &b->engine->costs;
    const size_t n_more = wf_min(SAMPLE_ROWS, WF_COSTED_ROWS - b->n_rows);
    const double pass = wf_pass_cost(own, b->n_rows);
    const double smallness = own->one_row_seconds > 0 ? costs->one_row_seconds / own->one_row_seconds : 0;
    return (wf_prices){b, pass / (double)b->n_rows,
                       (wf_pass_cost(own, b->n_rows + n_more) - pass) / (double)n_more,
                       smallness * wf_pass_cost(costs, b->n_sequences) / (double)b->n_sequences};
}

// Every guess counts, whether or not it got a row. The first few count most, so that a network which is no
// good is soon found out.
static void score_guesses(weft_sequence *s) {
    wf_guesses *g = &s->guesses;
    bool hit = true;
    for (size_t i = 0; hit && i < g->count && g->first_position + i < s->n_tokens; i++) {
        hit = g->tokens[i] == s->tokens[g->first_position + i];
        s->engine->n_misses = hit ? 0 : s->engine->n_misses + 1;
        if (hit) g->n_rests /= 2;
        const double weight = 1.0 / (double)wf_min(4 + g->n_scored++, 16);
        g->record.hit_rate += weight * (hit - wf_hit_rate(&g->record));
        g->record.shift += 4 * weight * (hit - (double)g->chances[i]);
    }
    g->first_position = s->n_tokens;
    g->count = 0;
}

bool wf_next_guess_pays(const weft_sequence *s, const wf_prices *p) {
    const wf_guesses *g = &s->guesses;
    if (g->count >= wf_guess_limit(p->batch, s)) return false;
    if (s->engine->fixed_draft) return true;
    double chance = 1, n_tokens = 1;
    for (size_t i = 0; i < g->count; i++) {
        chance *= g->chances[i];
        n_tokens += chance;
    }
    const double each = p->row + p->guess, cost = p->pass + (double)g->count * each;
    return chance * wf_hit_rate(&g->record) * cost > n_tokens * each;
}

// Only a guess shows whether the text has become easier, so one is made after each rest.
bool wf_start_guessing(weft_sequence *s, const wf_prices *p) {
    wf_guesses *g = &s->guesses;
    score_guesses(s);
    if (wf_guess_limit(p->batch, s) == 0) return false;
    const bool pays = wf_next_guess_pays(s, p);
    if (!pays && g->n_rested++ < g->n_rests) return false;
    g->n_rested = 0;
    g->is_probing = !pays;
    g->n_rests = pays ? 0 : wf_min(wf_max(2 * g->n_rests, FIRST_REST), LONGEST_REST);
    return true;
}

static double probability(weft_engine *e, float logit, const float *logits, size_t n) {
    const wf_softmax_totals totals =
        e->pass.ops->softmax.run(e->sampler.probabilities, logits, wf_min(n, e->sampler.n_vocab), 1);
    return wf_exp(logit - totals.max) / totals.sum;
}

// Picks as the sequence would, with the same noise: where the two networks agree, so do their samples.
bool wf_add_guess(weft_sequence *s, const float *logits, const float *scored, size_t n_scored) {
    const float *left = logits; // by the grammar and the penalties
    wf_guesses *g = &s->guesses;
    memcpy(s->tokens + s->n_tokens, g->tokens, g->count * sizeof *g->tokens);
    weft_token token;
    const weft_status status = wf_pick(s, s->n_tokens + g->count, &left, &g->sampling, &token, NULL);
    wf_constraint_truncate(&s->constraint, s->n_tokens);
    if (status != WEFT_OK || weft_token_is_end(s->engine->model, token)) return false;
    const double belief = s->constraint.matcher ? probability(s->engine, left[token], left, SIZE_MAX)
                                                : probability(s->engine, logits[token], scored, n_scored);
    g->chances[g->count] = (float)wf_chance_of(&g->record, 4 * belief - 1);
    g->tokens[g->count++] = token;
    return true;
}

void wf_offer_guesses(weft_sequence *s) {
    const wf_guesses *g = &s->guesses;
    float chances[WF_MAX_DRAFT], chance = 1;
    for (size_t i = 0; i < g->count; i++) chances[i] = chance *= g->chances[i];
    if (!g->is_probing) wf_offer(s, g->tokens, chances, g->count);
}

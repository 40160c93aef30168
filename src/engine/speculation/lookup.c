#include "engine/speculation/lookup.h"

#include "base/size.h"

#include <stdlib.h>

enum {
    CHAIN_STEPS = 8,
    MAX_MATCHES = WF_LOOKUP_ORDERS * CHAIN_STEPS + 1,
    LONGEST_MATCH = 32,
    LEAST_CAPACITY = 256,
};

static const size_t ORDERS[WF_LOOKUP_ORDERS] = {1, 3, 8};
static const double LEAST_CHANCE = 0.03; // no row is cheap enough for less

// The index

static uint32_t *head_of(const wf_lookup *l, size_t order, const weft_token *tokens, size_t position) {
    uint64_t hash = 0;
    for (size_t i = position - wf_min(position, ORDERS[order]); i < position; i++)
        hash = (hash + (uint32_t)tokens[i] + 1) * 0x9E3779B97F4A7C15;
    return &l->heads[order][(hash >> 32) & (l->capacity - 1)];
}

static void index_next(wf_lookup *l, const weft_token *tokens) {
    for (size_t order = 0; order < WF_LOOKUP_ORDERS; order++) {
        uint32_t *head = head_of(l, order, tokens, l->n_indexed);
        l->earlier[order][l->n_indexed] = *head;
        *head = (uint32_t)l->n_indexed;
    }
    l->n_indexed++;
}

void wf_lookup_truncate(wf_lookup *l, const weft_token *tokens, size_t n_tokens) {
    for (; l->n_indexed > n_tokens; l->n_indexed--)
        for (size_t order = 0; order < WF_LOOKUP_ORDERS; order++)
            *head_of(l, order, tokens, l->n_indexed - 1) = l->earlier[order][l->n_indexed - 1];
}

void wf_lookup_free(wf_lookup *l) { free(l->heads[0]); }

static bool grow(wf_lookup *l, const weft_token *tokens, size_t n_tokens) {
    if (n_tokens <= l->capacity) return true;
    size_t capacity = LEAST_CAPACITY;
    while (capacity < n_tokens) capacity *= 2;
    uint32_t *memory = n_tokens <= INT32_MAX ? calloc(capacity, sizeof *memory * 2 * WF_LOOKUP_ORDERS) : NULL;
    if (!memory) return false;
    wf_lookup_free(l);
    for (size_t order = 0; order < WF_LOOKUP_ORDERS; order++) {
        l->heads[order] = memory + 2 * order * capacity;
        l->earlier[order] = l->heads[order] + capacity;
    }
    l->capacity = capacity;
    const size_t n_indexed = l->n_indexed;
    for (l->n_indexed = 0; l->n_indexed < n_indexed;) index_next(l, tokens);
    return true;
}

// Guessing

// Earlier positions whose preceding tokens end as the text does.
typedef struct {
    size_t count;
    size_t positions[MAX_MATCHES], lengths[MAX_MATCHES];
} match_list;

static void add_match(match_list *m, const weft_token *tokens, size_t n_tokens, size_t position) {
    if (position >= n_tokens || tokens[position] < 0) return; // an embedding cannot be guessed
    for (size_t i = 0; i < m->count; i++)
        if (m->positions[i] == position) return;
    size_t length = 0;
    while (length < wf_min(position, LONGEST_MATCH) &&
           tokens[position - 1 - length] == tokens[n_tokens - 1 - length])
        length++;
    if (length == 0) return;
    m->positions[m->count] = position;
    m->lengths[m->count++] = length;
}

// Where a copy has got to comes first: among many repeats, the chains may not reach it.
static void find_matches(match_list *m, const wf_lookup *l, const weft_token *tokens, size_t n_tokens) {
    m->count = 0;
    add_match(m, tokens, n_tokens, l->source);
    for (size_t order = 0; order < WF_LOOKUP_ORDERS; order++) {
        size_t position = *head_of(l, order, tokens, n_tokens);
        for (size_t step = 0; position > 0 && step < CHAIN_STEPS;
             step++, position = l->earlier[order][position])
            add_match(m, tokens, n_tokens, position);
    }
}

typedef struct {
    size_t position, length; // of the longest match that the token follows
    size_t n_matches, votes;
} candidate;

static candidate count_votes(const match_list *m, const weft_token *tokens, weft_token token) {
    candidate c = {0};
    for (size_t i = 0; i < m->count; i++) {
        if (tokens[m->positions[i]] != token) continue;
        c.n_matches++;
        c.votes += m->lengths[i] * m->lengths[i];
        if (m->lengths[i] <= c.length) continue;
        c.position = m->positions[i];
        c.length = m->lengths[i];
    }
    return c;
}

typedef struct {
    weft_token token; // -1 for none
    double chance;
} guess;

// The weights of the odds are a logistic regression on replies of SmolLM2.
static guess guess_next(wf_lookup *l, const weft_token *tokens, size_t n_tokens) {
    match_list m;
    find_matches(&m, l, tokens, n_tokens);
    if (m.count == 0) return (guess){-1, 0};
    candidate best = {0};
    size_t n_votes = 0;
    for (size_t i = 0; i < m.count; i++) {
        const candidate c = count_votes(&m, tokens, tokens[m.positions[i]]);
        if (c.votes > best.votes) best = c;
        n_votes += m.lengths[i] * m.lengths[i];
    }
    l->source = best.position + 1;
    const double log_odds = -3.6 + 0.7 * wf_log((double)best.length) + 0.4 * wf_log((double)best.n_matches) +
                            2.6 * (double)best.votes / (double)n_votes + 1.9 * wf_hit_rate(&l->record);
    return (guess){tokens[best.position], wf_chance_of(&l->record, log_odds)};
}

bool wf_lookup_read(wf_lookup *l, const weft_token *tokens, size_t n_tokens, size_t first_generated) {
    if (!grow(l, tokens, n_tokens)) return false;
    while (l->n_indexed < n_tokens) {
        if (l->n_indexed >= first_generated) {
            const guess g = guess_next(l, tokens, l->n_indexed);
            wf_record_guess(&l->record, g.chance, g.token >= 0 && g.token == tokens[l->n_indexed]);
        }
        index_next(l, tokens);
    }
    return true;
}

size_t wf_lookup_guess(const wf_lookup *l, weft_token *tokens, float *chances, size_t max) {
    wf_lookup supposed = *l; // as it would be if the guesses so far were right
    double chance = 1;
    for (size_t i = 0; i < max; i++) {
        const guess g = guess_next(&supposed, tokens, l->n_indexed + i);
        chance *= g.chance;
        if (chance < LEAST_CHANCE) return i;
        tokens[l->n_indexed + i] = g.token;
        chances[i] = (float)chance;
        wf_record_guess(&supposed.record, g.chance, true);
    }
    return max;
}

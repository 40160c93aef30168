// What the sources that run a network share, of which an engine has at most one: when to guess, how far, and
// how a guess is picked.
#pragma once

#include "engine/speculation/pass_costs.h"
#include "engine/speculation/source.h"
#include "engine/speculation/track_record.h"

// A sequence's. It starts zeroed.
typedef struct {
    weft_sampling sampling; // of the last pick, without the lists, which were only borrowed
    wf_track_record record;
    size_t n_scored;
    size_t n_rested, n_rests; // steps since the last guess, and until one is made that does not seem to pay
    bool is_probing;          // the last guess is such a one, and gets no row

    // The last guesses, until they are scored.
    size_t first_position, count;
    weft_token tokens[WF_MAX_DRAFT];
    float chances[WF_MAX_DRAFT]; // of each, given those before it
} wf_guesses;

#define WF_UNSCORED (-1e9f) // the logit of a token that the network does not score

void wf_note_sampling(wf_guesses *g, const weft_sampling *sampling);

// For each sequence of a batch, in one-row passes of the model.
typedef struct {
    const wf_draft_batch *batch;
    double pass, row, guess; // the pass without drafts; a draft's row in it; a pass of the network
} wf_prices;

// `costs` are those of the network's passes.
wf_prices wf_prices_of(const wf_draft_batch *batch, const wf_pass_costs *costs);
// Scores the sequence's last guesses and forgets them. Returns whether to make a first one now.
bool wf_start_guessing(weft_sequence *s, const wf_prices *p);
// Picks the next guess from finite logits over the model's vocabulary. `scored` has those of them that the
// network computed. False if there is no guess.
bool wf_add_guess(weft_sequence *s, const float *logits, const float *scored, size_t n_scored);
bool wf_next_guess_pays(const weft_sequence *s, const wf_prices *p);
void wf_offer_guesses(weft_sequence *s);

// Decides what each generating sequence drafts in a batch. Nothing here can fail or change a result: where
// memory or room is lacking, there are fewer drafts.
#pragma once

#include "engine/speculation/drafts.h"

// Guesses at what follows a sequence's tokens. They stand after those, in the same array.
typedef struct {
    size_t n_guesses;
    size_t n_chosen;             // the first of them, which are worth a row
    float chances[WF_MAX_DRAFT]; // of each, that it and all before it are right
} wf_proposal;

// For a batch of these sequences alone, each with one token pending: fills their proposals.
void wf_propose(weft_engine *e, weft_sequence *const *sequences, size_t n_sequences);

// Decides what each generating sequence drafts in a batch. Nothing here can fail or change a result: where
// memory or room is lacking, there are fewer drafts.
#pragma once

#include "engine/speculation/source.h"

// For a batch of these sequences alone, each with one token pending: fills their proposals.
void wf_propose(weft_engine *e, weft_sequence *const *sequences, size_t n_sequences);

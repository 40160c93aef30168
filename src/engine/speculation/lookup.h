// Guesses a sequence's next token from what followed its last ones before. A guess takes the same time in a
// context of any length.
#pragma once

#include "engine/speculation/track_record.h"
#include "weft.h"

enum { WF_LOOKUP_ORDERS = 3 };

// Starts zeroed. For each order of n-gram, a hash table of chains through the positions that follow one,
// latest first. Position 0 follows nothing, and ends a chain.
typedef struct {
    uint32_t *heads[WF_LOOKUP_ORDERS], *earlier[WF_LOOKUP_ORDERS];
    size_t n_indexed, capacity; // positions; the second is a power of two
    size_t source;              // of the last guess, plus one
    wf_track_record record;
} wf_lookup;

void wf_lookup_free(wf_lookup *l);
// Call it while `tokens` still has those that go.
void wf_lookup_truncate(wf_lookup *l, const weft_token *tokens, size_t n_tokens);
// Indexes the tokens that are new. From `first_generated` on it guesses each one first, so it learns its
// chances whether or not anything is drafted. False if there is no memory.
bool wf_lookup_read(wf_lookup *l, const weft_token *tokens, size_t n_tokens, size_t first_generated);
// Writes up to `max` guesses after the tokens that it has read, and for each the chance that it and all
// before it are right. Returns how many.
size_t wf_lookup_guess(const wf_lookup *l, weft_token *tokens, float *chances, size_t max);

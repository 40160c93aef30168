// Guesses from a draft model. It runs in an engine of its own, on the same threads, where each sequence has a
// shadow with a prefix of its tokens. The guesses are the shadow's own drafts, so it keeps those that come
// true.
#pragma once

#include "engine/speculation/drafts.h"
#include "engine/speculation/track_record.h"

// Starts zeroed.
typedef struct {
    weft_sequence *sequence; // NULL until it is needed
    weft_sampling sampling;  // of the last pick, without the lists, which were only borrowed
    wf_track_record record;
    size_t n_rested, n_rests; // steps since the last guess, and until one is made that does not seem to pay

    // The last guesses, until they are scored.
    size_t first_position, n_guesses;
    weft_token guesses[WF_MAX_DRAFT];
    float chances[WF_MAX_DRAFT]; // of each, given those before it
} wf_shadow;

weft_status wf_check_draft_model(const weft_model *draft, const weft_model *model, weft_error *err);

void wf_shadow_fork(wf_shadow *copy, const wf_shadow *shadow, size_t n_tokens);
void wf_shadow_truncate(wf_shadow *shadow, size_t n_tokens);
void wf_shadow_note_sampling(wf_shadow *shadow, const weft_sampling *sampling);
// Appends what the shadow lacks of the sequence's first `n_tokens`. False if the draft model cannot take
// them.
bool wf_shadow_follow(weft_sequence *s, size_t n_tokens);

// Lets the draft model make up to `max` guesses for each of these sequences, for as long as that promises to
// pay in a batch of `n_rows`. They replace its proposal. The array is overwritten.
void wf_ask_drafter(weft_engine *e, weft_sequence **sequences, size_t n_sequences, size_t n_rows, size_t max);

// Sources of drafts. Before a batch of generating sequences, the engine asks each of its sources in turn,
// cheapest first, and then gives rows to the guesses that pay. A source cannot fail or change a result.
#pragma once

#include "engine/speculation/drafts.h"

// The best guesses so far at what follows a sequence's tokens.
typedef struct {
    size_t n_guesses;
    size_t n_chosen; // the first of them, which are worth a row
    weft_token tokens[WF_MAX_DRAFT];
    float chances[WF_MAX_DRAFT]; // of each, that it and all before it are right
} wf_proposal;

typedef struct {
    weft_engine *engine;
    weft_sequence **sequences; // each has one token pending. The source may overwrite the array
    size_t n_sequences;
    size_t n_rows;      // of the batch without drafts, which may have more sequences than these
    size_t max_guesses; // for each; see wf_guess_limit
} wf_draft_batch;

typedef struct {
    // Calls wf_offer for the sequences that it has guesses for. It may use the first wf_guess_limit places
    // after a sequence's tokens as scratch memory.
    void (*propose)(const wf_draft_batch *batch);
    bool is_costly; // it is not asked about a sequence whose proposal is good already
} wf_draft_source;

enum { WF_MAX_SOURCES = 4 };

extern const wf_draft_source wf_grammar_source, wf_lookup_source, wf_draft_model_source, wf_head_source;

size_t wf_guess_limit(const wf_draft_batch *batch, const weft_sequence *s);
// `chances` are as a proposal's. Guesses that agree with the sequence's proposal strengthen or extend it.
// Others replace it if they promise more tokens.
void wf_offer(weft_sequence *s, const weft_token *tokens, const float *chances, size_t n_guesses);

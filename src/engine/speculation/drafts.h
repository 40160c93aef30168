// Rows that are evaluated ahead of a sequence, for tokens that it may get next. Their logits and recurrent
// states wait here until the token is appended, or another one is.
//
// Drafts stay within the span of the sequence's last token. So they take no page of the context, and their
// keys and values need no undoing: nothing reads the slots past a sequence's end.
#pragma once

#include "engine/inspect.h"
#include "model/pass.h"

enum { WF_MAX_DRAFT = WF_CHUNK - 1 };

typedef struct {
    weft_token token;
    wf_page *logits;
    wf_page *record, *state; // for recurrent layers: see wf_records; and the state after it. Both may be NULL
} wf_draft;

// Starts zeroed. A sequence that has drafts has nothing pending.
typedef struct {
    wf_draft slots[WF_CHUNK]; // by position in the span
    size_t count;
    wf_draft_counts counts;
} wf_drafts;

// How many drafts the span and the context have room for, after the sequence's last token.
size_t wf_draft_capacity(const weft_sequence *s);
// Adds a row for one more draft to the engine's pass. The row before it has been evaluated, or is the pass's
// last. False if there is no room or memory for it, which changes nothing.
bool wf_add_draft(weft_sequence *s, weft_token token);
// Where the logits of such a row are kept, and after them a draft head's state.
float *wf_draft_logits(const weft_sequence *s, size_t position);
// The logits after the sequence's drafts, or without any, after its tokens. NULL if it has no finite ones.
const float *wf_logits_ahead(const weft_sequence *s);

// After an append: takes a single token as evaluated if it is the next draft. All else settles the sequence,
// so that how much of a prompt is pending does not depend on the clock.
void wf_accept_draft(weft_sequence *s);

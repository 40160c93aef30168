// How a sequence goes back, in a model that forgets. A window's pages go once it has passed them, and a
// recurrent state holds only the present. So a sequence keeps checkpoints at the ends of spans, within the
// engine's budget, and replays from the nearest.
#pragma once

#include "engine/internal.h"

// The budget of an engine whose options give none.
size_t wf_default_checkpoint_bytes(const weft_engine *e);

// Advances `n_evaluated` to `end`, and gives the sequence the pages that those rows write, checkpoints
// included. On failure it is where it was.
weft_status wf_advance(weft_sequence *s, size_t end, weft_error *err);
// Advances `n_evaluated` over a draft that has come true, and takes its pages of the recurrent layers.
void wf_advance_over_draft(weft_sequence *s, wf_draft *draft);
// After a pass: releases the window's pages that neither a sequence's end nor a checkpoint needs.
void wf_forget(weft_engine *e);
// The first span whose window page the token at `position` reads.
size_t wf_first_window_span(const weft_sequence *s, size_t position);
// The last position, up to `limit`, that the sequence can go on from.
size_t wf_resume_position(const weft_sequence *s, size_t limit);
// Lowers `n_evaluated` to that.
void wf_rewind(weft_sequence *s, size_t limit);

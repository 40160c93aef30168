// Draft heads: small networks that guess a model's next tokens from its hidden states. A head is a wf_network
// with `drafting` filled in, and runs in a pass of its own. Its architecture has up to three steps:
//
//   encode   after a pass of the model, makes a state of each position's taps
//   store    keeps keys and values for those positions, in the sequence's pages after the model's own
//   forward  guesses: takes rows from their tokens and `states` to `x`, before the output norm
//
// Most heads guess a token a pass. Their row at a position has that position's token and the state of the one
// before, in `store` as in `forward`, and `forward` leaves in `states` those for the next guess.
//
// A head with a block guesses it in one pass, from the last token and mask tokens after it, and without
// states. In its `store`, a row has the state of its own position.
#pragma once

#include "model/layers/layers.h"
#include "model/loading/loader.h"

// Loading. The loader's network starts with its target's token embedding, embedding scale and output matrix.

// The shape from the keys that all transformers have.
void wf_load_head_shape(wf_loader *ld);
// Fails unless a width that the file states or implies is the target's. `what` names it.
void wf_load_check_target_width(wf_loader *ld, size_t width, const char *what);
// Appends a tap: the target's residual stream before that layer, or after the last for the count of layers;
// or WF_TAP_OUTPUT.
void wf_load_tap(wf_loader *ld, size_t layer);
// After the architecture has loaded: checks the head against its target, and sizes its buffers.
void wf_load_head_end(wf_loader *ld);

// Steps

// joined = the row's embedding and its state side by side, each after its norm. A norm may be NULL.
void wf_join_states(wf_pass *p, const wf_norm *embedding_norm, const wf_norm *state_norm);

// For the target's architecture: copies `x` to the taps of that layer, in the rows that have taps.
void wf_tap(wf_pass *p, size_t layer);

// Holds a sequence's picks to a grammar, and to a budget for reasoning.
#pragma once

#include "engine/sampling/reasoning_budget.h"

// Both start zeroed. An engine makes its part when the first of its sequences is constrained.
typedef struct {
    struct wf_token_index *index;
    float *logits;
} wf_masking;

typedef struct {
    struct wf_matcher *matcher; // NULL if there is no grammar
    bool has_early_calls;       // its grammar has calls inside the reasoning
    wf_budget budget;
    size_t first_position;
} wf_constraint;

void wf_masking_free(wf_masking *masking);
void wf_constraint_free(wf_constraint *c);
weft_status wf_constraint_fork(wf_constraint *copy, const wf_constraint *c, weft_error *err);
void wf_constraint_truncate(wf_constraint *c, size_t n_tokens);

// If a constraint holds for the token after the sequence's first `n_tokens`, `*logits` moves to a copy in the
// engine, in which the tokens that it forbids are ruled out.
weft_status wf_apply_constraint(weft_sequence *s, size_t n_tokens, const float **logits, weft_error *err);

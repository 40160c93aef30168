// Guesses from a draft model. It runs in an engine of its own, on the same threads, where each sequence has a
// shadow with a prefix of its tokens. The guesses are the shadow's own drafts, so it keeps those that come
// true.
#pragma once

#include "weft.h"

weft_status wf_check_draft_model(const weft_model *draft, const weft_model *model, weft_error *err);
// Appends what the shadow lacks of the sequence's first `n_tokens`. False if the draft model cannot take
// them.
bool wf_shadow_follow(weft_sequence *s, size_t n_tokens);

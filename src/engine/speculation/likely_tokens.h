// The output matrix is most of a draft head's cost, so a head scores only some panels of it: the first, since
// tokenizers number tokens roughly by frequency, and those that hold the context's tokens. A language's
// tokens lie together, so it also scores each region of the vocabulary in which new panels keep turning up.
#pragma once

#include "model/pass.h"

typedef struct {
    const wf_network *head;
    wf_matrix chosen; // a view of its output matrix
    uint32_t *panels;
    bool *is_in_context; // for each panel
    uint32_t *n_new;     // for each region
} wf_likely_tokens;

// `l` starts zeroed; free it after a failure too.
weft_status wf_likely_tokens_init(wf_likely_tokens *l, const wf_network *head, weft_error *err);
void wf_likely_tokens_free(wf_likely_tokens *l);
// The matrix to multiply for these sequences.
const wf_matrix *wf_choose_likely_tokens(wf_likely_tokens *l, weft_sequence *const *sequences,
                                         size_t n_sequences);
// Puts that matrix's logits at their tokens' ids in `out`, and returns it.
const float *wf_spread_logits(float *out, const wf_likely_tokens *l, const float *logits);

// What a grammar cannot do alone: keep the items of a set apart, and the names in an object that its schema
// does not give. This takes from a mask the tokens that end a repeat, or that leave no way to avoid one.
#pragma once

#include "text/grammar/masks.h"
#include "text/grammar/outline.h"

typedef struct {
    wf_masks *masks;
    wf_outline_store store;
    wf_outline outline; // of the text so far
    size_t n_tries_left;
    uint64_t *commas, *quoted_commas; // the tokens that have a comma, and those with a quote before it
    uint64_t *mask;
} wf_distinct;

void wf_distinct_init(wf_distinct *d, wf_masks *masks);
// Adds a token to the text, which has led to `state`. To start another text, zero `outline`.
void wf_distinct_add(wf_distinct *d, wf_state state, weft_token token);
// What is left of `mask`, which is that of `state`. It lasts until the next call.
const uint64_t *wf_distinct_mask(wf_distinct *d, wf_state state, const uint64_t *mask);

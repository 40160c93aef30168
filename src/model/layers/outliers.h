// The activations of a projection that stay floats. They are found for each row, and then sorted for each
// block of tokens. A slot is a row's place in the input: its number, or an expert's slot.
#pragma once

#include "model/pass.h"

typedef struct {
    const wf_outlier *items;
    size_t count;
} wf_outlier_list;

// Finds a slot's outliers, and returns the row without them: `x`, or the thread's scratch row.
const float *wf_split_row(const wf_pass *p, size_t slot, const float *x, size_t n_cols, size_t thread);

// The tokens of one block of input.
typedef struct {
    size_t first_slot, n_tokens, n_cols;
    const uint32_t *found_at; // for each token, the slot under which its row was split; NULL for its own
} wf_token_block;

void wf_sort_outliers(const wf_pass *p, wf_token_block block, size_t thread);
// Once they are sorted.
wf_outlier_list wf_outliers_of(const wf_pass *p, size_t first_slot);

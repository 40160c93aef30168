// Completes on every rank a result of which each has computed a part. In one process these do nothing.
#pragma once

#include "model/pass.h"

// Some columns of some rows.
typedef struct {
    float *first;
    size_t n_rows, stride, n_columns;
} wf_patch;

// The part of a result's `index`th piece that `rank` computes.
typedef wf_patch (*wf_patch_fn)(const void *context, size_t index, size_t rank);

// The result must be no larger than one of the pass's buffers. Logits go to the leader only.
void wf_gather(wf_pass *p, wf_patch_fn patch, const void *context, size_t n_pieces, bool leader_only);

// A rank's part of `whole`, whose columns are shared out in units.
wf_patch wf_rank_patch(const wf_pass *p, wf_patch whole, size_t unit, size_t rank);
void wf_gather_columns(wf_pass *p, wf_patch whole, size_t unit);

// For results that start from a table: the rank that holds the token's row does all of the pass's row.
bool wf_looks_up(const wf_pass *p, const wf_matrix *table, weft_token token);
void wf_gather_looked_up(wf_pass *p, const wf_matrix *table, float *rows);

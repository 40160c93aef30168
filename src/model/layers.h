// The steps that architectures are written in. Each works on all rows of the pass; threads, tiles and
// instruction sets stay below this line. `op` names a step in the profile.
#pragma once

#include "model/pass.h"

// x = the embedding of the row's token, plus that of its position if the model has them.
void wf_embed(wf_pass *p);
// Computes the angles of the rows' positions, for wf_attention.
void wf_rope_tables(wf_pass *p);

// What a projection multiplies. The norm, if there is one, runs fused with the rounding of activations.
typedef struct {
    const float *values;
    size_t n_rows;
    const wf_norm *norm;
} wf_input;

static inline wf_input wf_plain(const wf_pass *p, const float *values) {
    return (wf_input){values, p->n_rows, NULL};
}
static inline wf_input wf_normed(const wf_pass *p, const wf_norm *norm) {
    return (wf_input){p->x, p->n_rows, norm};
}

// Each product includes its matrix's bias.
void wf_project(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *w);      // out = W in
void wf_project_add(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *w);  // out += W in
void wf_project_gelu(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *w); // gelu(W in)
// out = silu(G in) * (U in)
void wf_project_swiglu(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *gate,
                       const wf_matrix *up);
// qkv = Q in, K in and V in, side by side
void wf_project_qkv(wf_pass *p, wf_input in, const wf_matrix *q, const wf_matrix *k, const wf_matrix *v);

// Turns the queries and keys of `qkv` by RoPE if the model has it, stores the keys and values in the cache,
// and writes causal attention to `attended`. After the last layer's store, nothing reads a row that wants no
// logits, so there it drops those rows from the pass.
void wf_attention(wf_pass *p, size_t layer);

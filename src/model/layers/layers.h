// The steps that architectures are written in. Each works on all rows of the pass; threads, tiles and
// instruction sets stay below this line. `op` names a step in the profile.
#pragma once

#include "model/pass.h"

// x = the embedding of the row's token, or the one that it was given, plus those of its type and position if
// the model has them.
void wf_embed(wf_pass *p);
// The first of those for one row, within a job.
void wf_embed_row(float *x, const wf_pass *p, const wf_row *row, size_t thread);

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

typedef enum { WF_SILU, WF_SILU_CLAMPED, WF_GELU_TANH, WF_GELU_ERF } wf_activation;

// Each product includes its matrix's bias.
void wf_project(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *w);     // out = W in
void wf_project_add(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *w); // out += W in
// out = each W in, side by side
void wf_project_parts(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *const *w,
                      size_t n_parts);
// out = f(G in) * (U in). With a GELU, `gate` may be NULL, for f(U in).
void wf_project_gated(wf_pass *p, const char *op, float *out, wf_input in, const wf_matrix *gate,
                      const wf_matrix *up, wf_activation f);

// These work on rows as wide as the model. `out` may be the input.
void wf_normalize(wf_pass *p, float *out, const float *in, const wf_norm *norm);     // out = norm(in)
void wf_normalize_add(wf_pass *p, float *out, const float *in, const wf_norm *norm); // out += norm(in)
void wf_scale_rows(wf_pass *p, float *rows, float factor);

// For one row, within a job. Without a norm it does nothing, and returns `x`; else `out`.
const float *wf_norm_row(const wf_vector_ops *ops, float *out, const float *x, const wf_norm *norm, size_t n);
const char *wf_norm_kernel(const wf_vector_ops *ops, const wf_norm *norm);
// out += x
static inline void wf_add_row(const wf_vector_ops *ops, float *out, const float *x, size_t n) {
    ops->store_rows.run(&(wf_rows){.out = out, .x = x, .n_tokens = 1, .n = n, .residual = true});
}

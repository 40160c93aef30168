// llama-perplexity's file of a base model's log-probabilities. Little-endian:
//
//   "_logits_"  i32 n_context  i32 n_vocab  i32 n_chunks  i32 tokens[n_chunks * n_context]
//   for each scored position: f32 step  f32 floor  u16 levels[n_vocab, rounded up to even]
//
// A token's log-probability is floor + step * level.
#pragma once

#include "format/output.h"

#define WF_KL_SIGNATURE "_logits_"

// The tokens that are scored: consecutive chunks, of which the second half of each counts.
typedef struct {
    size_t n_context, n_chunks;
    weft_token *tokens; // from malloc
} wf_chunks;

// The logits from this position of a chunk on are scored, but for the last, which have no token to predict.
static inline size_t wf_first_scored(size_t n_context) { return n_context / 2; }
static inline size_t wf_scored_per_chunk(size_t n_context) {
    return n_context - 1 - wf_first_scored(n_context);
}

enum { WF_PERPLEXITY_MIN_CONTEXT = 3 }; // the least that scores a token

typedef struct {
    float step, floor;
    uint16_t levels[];
} wf_kl_row;

// A row for that vocabulary; NULL if out of memory. Release it with free.
wf_kl_row *wf_kl_row_new(size_t n_vocab);

void wf_kl_write_header(wf_output *out, const wf_chunks *chunks, size_t n_vocab);
// `row` is scratch.
void wf_kl_write_row(wf_output *out, wf_kl_row *row, const float *logits, double log_sum_exp, size_t n_vocab);

// Checks the file's size and tokens against a model with `n_vocab` tokens, and leaves `in` at the first row.
// Messages leave naming the file to the caller, here and below.
weft_status wf_kl_read_header(wf_chunks *out, FILE *in, size_t n_vocab, weft_error *err);
weft_status wf_kl_read_row(wf_kl_row *out, FILE *in, size_t n_vocab, weft_error *err);

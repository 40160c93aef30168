// Follows one generated text through a grammar. What it allows is a function of the grammar and the tokens;
// all that it stores is a cache. It and its forks belong to one thread at a time.
#pragma once

#include "text/grammar/grammar.h"
#include "text/grammar/token_index.h"

typedef struct wf_matcher wf_matcher;

// The grammar and the index must outlive it. `chat_prompt` is as in weft_constraint_options.
weft_status wf_matcher_new(wf_matcher **out, const weft_grammar *grammar, const wf_token_index *index,
                           const char *chat_prompt, weft_error *err);
weft_status wf_matcher_fork(wf_matcher **out, const wf_matcher *m, weft_error *err);
void wf_matcher_free(wf_matcher *m);

// Tells it that the tokens from `n_tokens` on may change.
void wf_matcher_truncate(wf_matcher *m, size_t n_tokens);
// The tokens that may follow these, at least one. The mask lasts until the next call, on a fork too.
weft_status wf_matcher_mask(wf_matcher *m, const weft_token *tokens, size_t n_tokens, const uint64_t **mask,
                            weft_error *err);

// These two look ahead for drafts, and stop early at any trouble.

// Goes on after the tokens a byte at a time. `choose` picks one of those that may follow, or stops with -1.
void wf_matcher_walk(wf_matcher *m, const weft_token *tokens, size_t n_tokens,
                     int (*choose)(void *user, const uint8_t *bytes, size_t n_bytes), void *user);
// How many of the `n_more` tokens that stand after the first `n_tokens` may follow those.
size_t wf_matcher_count_fitting(wf_matcher *m, const weft_token *tokens, size_t n_tokens, size_t n_more);

// Copies logits, with -INFINITY for the tokens that the mask lacks.
void wf_mask_logits(float *out, const float *logits, const uint64_t *mask, size_t n_vocab);

// Text to tokens and back, from a model's `tokenizer.*` keys. A tokenizer is immutable, and any thread may
// use it.
#pragma once

#include "format/metadata.h"

typedef struct wf_tokenizer wf_tokenizer;

// The tokenizer may point into `metadata`, which must outlive it.
weft_status wf_tokenizer_new(wf_tokenizer **out, const wf_metadata *metadata, weft_error *err);
void wf_tokenizer_free(wf_tokenizer *t);

size_t wf_tokenizer_size(const wf_tokenizer *t);
// These keep the contracts of their namesakes in weft.h. Results come from malloc.
weft_status wf_tokenize(const wf_tokenizer *t, const char *text, size_t n_bytes, unsigned flags,
                        weft_token **tokens, size_t *n_tokens, weft_error *err);
weft_status wf_detokenize(const wf_tokenizer *t, const weft_token *tokens, size_t n_tokens, unsigned flags,
                          char **text, size_t *n_bytes, weft_error *err);
const char *wf_token_text(const wf_tokenizer *t, weft_token token, size_t *n_bytes);
bool wf_token_is_control(const wf_tokenizer *t, weft_token token);
bool wf_token_is_end(const wf_tokenizer *t, weft_token token);
weft_token wf_token_bos(const wf_tokenizer *t);
weft_token wf_token_eos(const wf_tokenizer *t);
// Whether WEFT_ADD_SPECIAL puts a BOS first.
bool wf_tokenizer_adds_bos(const wf_tokenizer *t);

// wf_tokenize for a text of mixed origin. `is_plain` has a flag for each byte, or is NULL. A control token's
// spelling stays text if it touches a flagged byte; all else is tokenized as one string.
// A text of more than `max_tokens` is WEFT_CONTEXT_FULL as soon as that is certain.
weft_status wf_tokenize_within(const wf_tokenizer *t, const char *text, const bool *is_plain, size_t n_bytes,
                               unsigned flags, size_t max_tokens, weft_token **tokens, size_t *n_tokens,
                               weft_error *err);
// Such a limit for a context. It leaves room to tell by how much an ordinary prompt is too long.
static inline size_t wf_counting_limit(size_t n_context) { return 2 * n_context + (1 << 16); }

// A cross-encoder's input is `first`, text A, `between`, text B, `last`, with both texts tokenized without
// WEFT_ADD_SPECIAL. BERT has [CLS] A [SEP] B [SEP], and XLM-RoBERTa <s> A </s> </s> B </s>.
typedef struct {
    weft_token first, last; // or -1. WEFT_ADD_SPECIAL puts the same two around a single text
    weft_token between[2];
    size_t n_between;
    int32_t second_type; // the token type of B and `last`. All before them have type 0
} wf_pair_layout;

wf_pair_layout wf_tokenizer_pair_layout(const wf_tokenizer *t);

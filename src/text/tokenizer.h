// Text to tokens and back, from a model's `tokenizer.*` keys. A tokenizer is immutable, and any thread may
// use it.
#pragma once

#include "format/metadata.h"

typedef struct wf_tokenizer wf_tokenizer;

// The tokenizer may point into `metadata`, which must outlive it.
weft_status wf_tokenizer_new(wf_tokenizer **out, const wf_metadata *metadata, weft_error *err);
void wf_tokenizer_free(wf_tokenizer *t);

size_t wf_tokenizer_size(const wf_tokenizer *t);
// These keep the contracts of their namesakes in weft.h. `*tokens` comes from malloc.
weft_status wf_tokenize(const wf_tokenizer *t, const char *text, size_t n_bytes, unsigned flags,
                        weft_token **tokens, size_t *n_tokens, weft_error *err);
const char *wf_token_text(const wf_tokenizer *t, weft_token token, size_t *n_bytes);
bool wf_token_is_control(const wf_tokenizer *t, weft_token token);
bool wf_token_is_end(const wf_tokenizer *t, weft_token token);
weft_token wf_token_bos(const wf_tokenizer *t);
// Whether WEFT_ADD_SPECIAL puts a BOS first.
bool wf_tokenizer_adds_bos(const wf_tokenizer *t);

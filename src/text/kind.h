// A kind of tokenizer: one file that defines a wf_tokenizer_kind, and one row in tokenizer.c.
#pragma once

#include "text/merge.h"
#include "text/vocab.h"

// The result and the scratch memory of one wf_tokenize call.
typedef struct {
    wf_buffer tokens;
    size_t n_tokens;
    wf_buffer spelling, key;
    wf_merger merger;
} wf_encoding;

static inline weft_status wf_emit(wf_encoding *e, weft_token token, weft_error *err) {
    weft_token *tokens = wf_buffer_reserve(&e->tokens, e->n_tokens + 1, sizeof token);
    if (!tokens) return wf_fail_memory(err, "tokenizing");
    tokens[e->n_tokens++] = token;
    return WEFT_OK;
}

typedef struct {
    const char *name; // in `tokenizer.ggml.model`
    wf_roles usual_roles;
    size_t state_bytes;
    // Fills the zeroed `state`, and says whether a BOS is added where the file is silent.
    weft_status (*load)(void *state, bool *adds_bos, const wf_vocab *v, const wf_metadata *m,
                        weft_error *err);
    // Frees what a whole or failed load left in `state`. May be NULL.
    void (*clear)(void *state);
    // Emits the tokens of a text that is not empty, and that starts the input or follows a special token.
    weft_status (*encode)(const void *state, wf_encoding *e, wf_string text, weft_error *err);
    // Writes the bytes that an ordinary token stands for, and returns their number, at most the spelling's.
    size_t (*decode)(const void *state, char *out, wf_string spelling);
} wf_tokenizer_kind;

extern const wf_tokenizer_kind wf_byte_bpe, wf_sentencepiece;

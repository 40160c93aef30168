// A kind of tokenizer: one file that defines a wf_tokenizer_kind, and one row in tokenizer.c.
#pragma once

#include "text/tokenizer/merge.h"
#include "text/tokenizer/unicode.h"
#include "text/tokenizer/vocab.h"

// The result and the scratch memory of one wf_tokenize call.
typedef struct {
    const void *state; // the kind's
    wf_buffer tokens;
    size_t n_tokens, max_tokens;
    bool is_at_start; // the text in hand starts the input
    bool is_normal;   // it is a part of one that the kind's `normalize` has been through
    wf_normalizer normalizer;
    wf_builder rewritten, normal, word;
    wf_buffer matches[2], spelling, lattice;
    wf_merger merger;
} wf_encoding;

// Fails if `n_more` tokens would pass the limit.
static inline weft_status wf_check_count(const wf_encoding *e, size_t n_more, weft_error *err) {
    if (n_more <= e->max_tokens - e->n_tokens) return WEFT_OK;
    return wf_fail(err, WEFT_CONTEXT_FULL, "the text has more than %zu tokens", e->max_tokens);
}

// Fails if a long word has too many tokens, before the work of finding them.
static inline weft_status wf_check_word(const wf_encoding *e, const wf_vocab *v, wf_string spelling,
                                        weft_error *err) {
    if (spelling.n_bytes <= e->max_tokens - e->n_tokens) return WEFT_OK;
    return wf_check_count(e, (size_t)wf_vocab_fewest_tokens(v, spelling), err);
}

static inline weft_status wf_emit(wf_encoding *e, weft_token token, weft_error *err) {
    WF_TRY(wf_check_count(e, 1, err));
    weft_token *tokens = wf_buffer_reserve(&e->tokens, e->n_tokens + 1, sizeof token);
    if (!tokens) return wf_fail_memory(err, "tokenizing");
    tokens[e->n_tokens++] = token;
    return WEFT_OK;
}

// Where a kind puts spaces that the text did not have.
typedef enum {
    WF_NO_SPACES,
    WF_SPACE_AT_START,
    WF_SPACE_AFTER_SPECIALS, // and at the start
    WF_SPACE_BEFORE_WORDS,   // punctuation and special tokens are words
} wf_added_spaces;

// What a kind asks of the code around it. Starts zeroed.
typedef struct {
    bool adds_bos, adds_eos; // where the file is silent
    bool insists;            // on those two, whatever the file says
    bool mask_takes_spaces;  // those before it
    unsigned normal_form;    // steps for wf_normalize_text, besides those that the file asks for
    wf_added_spaces spaces;
    bool normalizes_space_in; // its `normalize` puts a space first, before an added token's spelling too
    bool has_pair_types;      // the second text of a pair has the token type 1
} wf_habits;

typedef struct {
    const char *name; // in `tokenizer.ggml.model`
    wf_roles usual_roles;
    size_t state_bytes;
    // Fills the zeroed `state`.
    weft_status (*load)(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m, weft_error *err);
    // Frees what a whole or failed load left in `state`.
    void (*clear)(void *state);
    // What the kind's own normaliser makes of a text, for added tokens to be matched in it. Without any of
    // those, `encode` does the same along its way. May be NULL.
    weft_status (*normalize)(const void *state, wf_encoding *e, wf_string *text, weft_error *err);
    // Emits the tokens of a text that is not empty, and that starts the input or follows a special token.
    weft_status (*encode)(const void *state, wf_encoding *e, wf_string text, weft_error *err);
    // Writes the bytes that an ordinary token stands for, and returns their number, at most the spelling's.
    // NULL if they are the spelling.
    size_t (*decode)(const void *state, char *out, wf_string spelling);
} wf_tokenizer_kind;

extern const wf_tokenizer_kind wf_byte_bpe, wf_character_bpe, wf_gemma_bpe, wf_plamo2, wf_rwkv,
    wf_sentencepiece, wf_unigram, wf_wordpiece;

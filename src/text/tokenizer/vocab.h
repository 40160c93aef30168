// What every kind of tokenizer has: spellings, types, and the tokens that have a role.
#pragma once

#include "format/pretokenizers.h"
#include "format/tokens.h"
#include "text/tokenizer/infill.h"
#include "text/tokenizer/string_index.h"
#include "text/tokenizer/trie.h"

enum { WF_NO_TOKEN = -1 };

typedef struct {
    weft_token bos, eos, unknown; // or WF_NO_TOKEN
} wf_roles;

typedef struct {
    size_t n_tokens, spelling_bytes;
    const wf_string *spellings; // as the file has them
    uint8_t *types;             // of wf_token_type
    bool *is_end;
    bool *is_only_added;    // it is cut out of a text, but never a piece of a word
    float byte_shares[256]; // the least part of a token that a byte of a spelling is
    wf_string_index index;
    wf_roles roles;
    weft_token separator, infill[WF_N_INFILL_ROLES], byte_tokens[256]; // or WF_NO_TOKEN
} wf_vocab;

// `v` starts zeroed, and is cleared by the caller even on failure. `usual` serves where the file names none.
weft_status wf_vocab_load(wf_vocab *v, const wf_metadata *m, wf_roles usual, weft_error *err);
void wf_vocab_clear(wf_vocab *v);

// Markup is left out of text, and its spelling in a text is parsed only on request.
static inline bool wf_vocab_is_markup(const wf_vocab *v, weft_token token) {
    return v->types[token] == WF_TOKEN_CONTROL || v->types[token] == WF_TOKEN_UNKNOWN;
}

// A special token is spelled as the text that it stands for, and is cut out before the rest is encoded.
static inline bool wf_vocab_is_special(const wf_vocab *v, weft_token token) {
    return wf_vocab_is_markup(v, token) || v->types[token] == WF_TOKEN_USER_DEFINED;
}

// Whether a token's spelling is a piece of text.
static inline bool wf_vocab_is_text(const wf_vocab *v, weft_token token) {
    return !wf_vocab_is_markup(v, token) && !v->is_only_added[token] && v->types[token] != WF_TOKEN_UNUSED &&
           v->types[token] != WF_TOKEN_BYTE;
}

// The token of that spelling, unless it is only an added one, or markup, which ordinary text must never
// become.
static inline weft_token wf_vocab_find_text(const wf_vocab *v, const char *bytes, size_t n_bytes) {
    const weft_token token = wf_string_index_find(&v->index, bytes, n_bytes);
    return token != WF_NO_TOKEN && (wf_vocab_is_markup(v, token) || v->is_only_added[token]) ? WF_NO_TOKEN
                                                                                             : token;
}

// A lower bound on the number of tokens that spell a text, if none stands for more than a character that it
// does not spell.
double wf_vocab_fewest_tokens(const wf_vocab *v, wf_string spelling);

// Indexes the spellings of the tokens that `is_wanted` picks. A position in `trie` is a token.
weft_status wf_vocab_build_trie(wf_trie *trie, const wf_vocab *v,
                                bool (*is_wanted)(const wf_vocab *, weft_token), weft_error *err);

// One for each token, and none of them NaN.
weft_status wf_vocab_read_scores(const float **scores, const wf_vocab *v, const wf_metadata *m,
                                 weft_error *err);
// Leaves `*token` as it is if the key is absent.
weft_status wf_vocab_read_id(weft_token *token, const wf_vocab *v, const wf_metadata *m, const char *key,
                             weft_error *err);
// An absent key is an empty list.
weft_status wf_vocab_read_ids(const int32_t **ids, size_t *n_ids, const wf_vocab *v, const wf_metadata *m,
                              const char *key, weft_error *err);
// These two leave the value as it is if the key is absent.
weft_status wf_read_optional_flag(bool *flag, const wf_metadata *m, const char *key, weft_error *err);
// `names` ends with NULL.
weft_status wf_read_optional_choice(size_t *index, const char *const *names, const wf_metadata *m,
                                    const char *key, weft_error *err);
// The rules of a kind of BPE.
weft_status wf_read_pretokenizer(const wf_pretokenizer **rules, const wf_metadata *m, weft_error *err);

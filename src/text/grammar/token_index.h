// A vocabulary, arranged for finding all the tokens that a grammar allows next. It is immutable.
#pragma once

#include "text/tokenizer/tokenizer.h"

// Most tokens are a few plain characters, which most strings allow alike. They are kept by their length, and
// need no search there.
enum { WF_MAX_PLAIN_CHARS = 16 };

// The length of a plain character that starts with `lead`, or 0. 0xE2 leads the line separators, which a
// pattern's dot refuses.
static inline unsigned wf_plain_length(unsigned lead) {
    if (lead < 0x80) return lead >= ' ' && lead != '"' && lead != '\\';
    return lead < 0xC2 || lead == 0xE2 || lead > 0xF4 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
}

// A trie's nodes lie in the order of a depth-first walk.
typedef struct {
    uint32_t byte : 8, depth : 24; // the first byte has depth 0
    uint32_t token;                // the one that ends here, or else the vocabulary's size
    uint32_t end;                  // of its descendants
} wf_token_trie_node;

typedef struct {
    wf_token_trie_node *nodes;
    size_t n_nodes;
} wf_token_trie;

// A mask has a bit for each token, and one to spare.
typedef struct wf_token_index {
    const wf_tokenizer *tokenizer;
    size_t n_mask_words, max_token_bytes;
    wf_token_trie plain, others;
    uint64_t *plain_masks; // for each length from 0, the plain tokens that are no longer
    uint64_t *end_mask;
} wf_token_index;

weft_status wf_token_index_new(wf_token_index **out, const wf_tokenizer *tokenizer, weft_error *err);
void wf_token_index_free(wf_token_index *index);

// The bytes by which a grammar may match a token. Markup and the tokens that end a text have none.
const char *wf_matchable_bytes(const wf_tokenizer *tokenizer, weft_token token, size_t *n_bytes);

static inline bool wf_mask_has(const uint64_t *mask, size_t token) {
    return mask[token / 64] >> token % 64 & 1;
}
static inline void wf_mask_add(uint64_t *mask, size_t token) {
    mask[token / 64] |= UINT64_C(1) << token % 64;
}

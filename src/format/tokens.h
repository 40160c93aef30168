// How GGUF stores a vocabulary.
#pragma once

#include "format/metadata.h"

#include <string.h>

#define WF_TOKENIZER_KEY(name) "tokenizer.ggml." name
#define WF_SEPARATOR_KEY WF_TOKENIZER_KEY("seperator_token_id") // sic
#define WF_CHARSMAP_KEY WF_TOKENIZER_KEY("precompiled_charsmap")
#define WF_NFC_KEY WF_TOKENIZER_KEY("normalizer.nfc")
#define WF_LOWERCASE_KEY WF_TOKENIZER_KEY("normalizer.lowercase")
#define WF_STRIP_ACCENTS_KEY WF_TOKENIZER_KEY("normalizer.strip_accents")
#define WF_PREPEND_SCHEME_KEY WF_TOKENIZER_KEY("metaspace.prepend_scheme")

// Our own keys, for what a tokenizer.json can say and GGUF's keys cannot: docs/reference/tokenizers.md.
#define WF_END_TOKENS_KEY "tokenizer.weft.end_token_ids"
#define WF_LSTRIP_TOKENS_KEY "tokenizer.weft.lstrip_token_ids"
#define WF_RSTRIP_TOKENS_KEY "tokenizer.weft.rstrip_token_ids"
#define WF_SINGLE_WORD_TOKENS_KEY "tokenizer.weft.single_word_token_ids"
#define WF_NORMALIZED_TOKENS_KEY "tokenizer.weft.normalized_token_ids"
#define WF_ONLY_ADDED_TOKENS_KEY "tokenizer.weft.only_added_token_ids"
#define WF_ALSO_ADDED_TOKENS_KEY "tokenizer.weft.also_added_token_ids"
#define WF_ALSO_ADDED_SPELLINGS_KEY "tokenizer.weft.also_added_spellings"
#define WF_LEFTMOST_KEY "tokenizer.weft.leftmost_added_token"
#define WF_SPACE_RUN_KEY "tokenizer.weft.space_run"
#define WF_IGNORE_MERGES_KEY "tokenizer.weft.ignore_merges"
#define WF_EXACT_MERGES_KEY "tokenizer.weft.merges"
#define WF_WORD_LIMIT_KEY "tokenizer.weft.max_word_characters"
#define WF_SPLIT_IDEOGRAPHS_KEY "tokenizer.weft.split_ideographs"
#define WF_BY_GRAPHEME_KEY "tokenizer.weft.charsmap_by_grapheme"
#define WF_SPACE_RULE_KEY "tokenizer.weft.spaces"
#define WF_PAIR_TYPES_KEY "tokenizer.weft.pair_types"

enum { WF_USUAL_WORD_LIMIT = 100 };

// What Unigram does with spaces.
typedef enum {
    WF_KEEP_SPACES,
    WF_JOIN_SPACES,       // a run becomes one
    WF_STRIP_LAST_SPACES, // the same, and white space at the end goes
    WF_TRIM_SPACES,       // a run becomes one, and those at both ends go
    WF_SPLIT_AT_SPACES,   // the same, for any white space
} wf_space_rule;
#define WF_SPACE_RULE_NAMES "keep", "join", "strip", "trim", "split"

// SentencePiece's spelling of a space.
#define WF_SPACE_MARK "\u2581"
enum { WF_SPACE_MARK_BYTES = sizeof WF_SPACE_MARK - 1 };

// The values of `tokenizer.ggml.token_type`.
typedef enum {
    WF_TOKEN_UNDEFINED = 0,
    WF_TOKEN_NORMAL = 1,
    WF_TOKEN_UNKNOWN = 2,
    WF_TOKEN_CONTROL = 3,
    WF_TOKEN_USER_DEFINED = 4,
    WF_TOKEN_UNUSED = 5,
    WF_TOKEN_BYTE = 6,
} wf_token_type;

static inline bool wf_space_mark_at(wf_string s, size_t at) {
    return s.n_bytes - at >= WF_SPACE_MARK_BYTES &&
           memcmp(s.bytes + at, WF_SPACE_MARK, WF_SPACE_MARK_BYTES) == 0;
}

static inline int wf_hex_digit(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

// The byte that a spelling such as <0x0A> stands for, or -1.
static inline int wf_byte_of_token(wf_string s) {
    if (s.n_bytes != 6 || memcmp(s.bytes, "<0x", 3) != 0 || s.bytes[5] != '>') return -1;
    const int high = wf_hex_digit(s.bytes[3]), low = wf_hex_digit(s.bytes[4]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

// How GGUF stores a vocabulary.
#pragma once

#include "format/metadata.h"

#include <string.h>

#define WF_TOKENIZER_KEY(name) "tokenizer.ggml." name
// Our own key, for a model with more ending tokens than the eos, eot and eom keys hold.
#define WF_END_TOKENS_KEY "tokenizer.weft.end_token_ids"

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
static inline int wf_spelled_byte(wf_string s) {
    if (s.n_bytes != 6 || memcmp(s.bytes, "<0x", 3) != 0 || s.bytes[5] != '>') return -1;
    const int high = wf_hex_digit(s.bytes[3]), low = wf_hex_digit(s.bytes[4]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

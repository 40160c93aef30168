// SentencePiece's conventions, which other kinds share: a mark for a space, and tokens such as <0x0A>.
#pragma once

#include "text/tokenizer/kind.h"

// Emits the bytes of text that is no token or, if the vocabulary lacks one of them, the unknown token.
weft_status wf_emit_bytes(wf_encoding *e, const wf_vocab *v, wf_string text, weft_error *err);
// A kind's `decode`, for marks and byte tokens.
size_t wf_decode_piece(const void *state, char *out, wf_string spelling);

// When a mark is put before a text.
typedef struct {
    wf_added_spaces where;
    bool is_shared; // a space that the text starts with will do, as in the `tokenizers` package's Metaspace
} wf_prefix;

// `*prefix` comes in as the kind's default.
weft_status wf_prefix_read(wf_prefix *prefix, const wf_metadata *m, weft_error *err);
bool wf_prefix_is_due(wf_prefix prefix, const wf_encoding *e, wf_string text);

// Where a marked text can be cut without changing its tokens: before a mark, unless some token has the byte
// before it and then a mark. Zeroed, it cuts before every mark.
typedef struct {
    bool joins_mark[256];
} wf_word_cuts;

void wf_word_cuts_find(wf_word_cuts *cuts, const wf_vocab *v);
// The length of the first word of a text that is not empty.
size_t wf_word_length(const wf_word_cuts *cuts, wf_string text);

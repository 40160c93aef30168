// A small tokenizer of each kind, and a byte-level one for each set of patterns. All have a token for each
// byte, but for WordPiece and BPE over characters.
#pragma once

#include "text/tokenizer/tokenizer.h"

#define TOY_CONTROL "<|c|>"
#define TOY_ADDED "<add>" // user-defined

typedef struct {
    const char *name; // of the kind, or of a byte-level one's pre-tokenizer
    bool is_byte_level;
    wf_metadata *metadata;
    wf_tokenizer *tokenizer;
    bool keeps_text; // but for the two below
    bool marks_spaces, drops_byte_order_mark;
} toy_tokenizer;

// They last as long as the process.
const toy_tokenizer *toy_tokenizers(size_t *n);
// Whether decoding the text's tokens, with the flags that made them, must give the text.
bool toy_keeps(const toy_tokenizer *toy, wf_string text);

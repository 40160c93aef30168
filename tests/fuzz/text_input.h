// What the targets for templates, grammars and calls share: a small vocabulary, and inputs in two parts.
#pragma once

#include "fuzz.h"

#include "text/grammar/token_index.h"

// The first 256 tokens are the bytes. Then come the end token, markup, and longer pieces of text.
enum { END_TOKEN = 256 };

typedef struct {
    wf_metadata *metadata;
    wf_tokenizer *tokenizer;
    wf_token_index *index;
} vocabulary;

const vocabulary *small_vocabulary(void);

// The text before an input's first zero byte, and that after it or NULL. Each has memory of its exact size.
typedef struct {
    char *first, *second;
} two_texts;

two_texts split_input(const uint8_t *data, size_t size);
void free_texts(two_texts texts);

// A failure that bad input may cause, with a message in UTF-8.
void require_refusal(weft_status status, const weft_error *err);

// Cuts text into words, by a pre-tokenizer's patterns.
#pragma once

#include "format/metadata.h"
#include "format/pretokenizers.h"

typedef struct wf_splitter wf_splitter;
typedef weft_status (*wf_word_fn)(void *context, wf_string word, weft_error *err);

weft_status wf_splitter_new(wf_splitter **out, const wf_pretokenizer *rules, weft_error *err);
void wf_splitter_free(wf_splitter *s);
// Hands `fn` words that are not empty, and that together are the text. A byte that is not UTF-8 is a word.
weft_status wf_split(const wf_splitter *s, wf_string text, wf_word_fn fn, void *context, weft_error *err);

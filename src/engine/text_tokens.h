// The tokens of a text to embed, or of a pair to score, cut to fit the context.
#pragma once

#include "engine/internal.h"

// Starts zeroed. Its owner frees `tokens`, after a failure too.
typedef struct {
    weft_token *tokens;
    size_t n_tokens;
    size_t n_whole; // before any cut
    size_t n_first; // the tokens of type 0; the rest have type 1
} wf_text_tokens;

typedef struct {
    const weft_model *model;
    size_t limit;
    bool truncate; // a longer text is otherwise WEFT_CONTEXT_FULL
} wf_text_rules;

weft_status wf_tokens_of_text(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *text,
                              weft_error *err);
weft_status wf_tokens_of_pair(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *query,
                              const weft_input *document, weft_error *err);

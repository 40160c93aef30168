// Ends a reply's reasoning once it has had its tokens.
#pragma once

#include "text/tokenizer/tokenizer.h"

// Zeroed, it sets no limit. It owns nothing, so it may be copied.
typedef struct {
    bool is_set;
    size_t max_tokens;
    unsigned first_place; // wf_reasoning's, after the prompt
    size_t answers_from;  // a cache: a reply of this many tokens has left its reasoning. SIZE_MAX if unknown
} wf_budget;

wf_budget wf_budget_of(size_t max_tokens, const char *chat_prompt);
// Tells it that the reply's tokens from `n_tokens` on may change.
void wf_budget_truncate(wf_budget *b, size_t n_tokens);
// The token that must follow a reply's tokens, or -1 if any may.
weft_status wf_budget_next(weft_token *forced, wf_budget *b, const wf_tokenizer *tokenizer,
                           const weft_token *tokens, size_t n_tokens, weft_error *err);

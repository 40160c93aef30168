// The tokens of a text to embed, or of a pair to score, cut to fit the context.
#pragma once

#include "weft.h"

// Starts zeroed. Its owner frees `tokens`, after a failure too.
typedef struct {
    weft_token *tokens;
    size_t n_tokens;
    size_t n_whole; // before any cut; a lower bound if it is above wf_counting_limit
    size_t n_first; // the tokens of type 0; the rest have type 1
} wf_text_tokens;

typedef struct {
    const weft_model *model;
    size_t limit;
    bool truncate;                  // a longer text is otherwise WEFT_CONTEXT_FULL
    bool cuts_start;                // and not the end
    size_t max_query, max_document; // a pair's texts are first cut to these; 0 is no limit
} wf_text_rules;

// Of a text that is too long.
typedef enum { WF_KEEP_ALL, WF_KEEP_START, WF_KEEP_END } wf_kept_part;

static inline wf_kept_part wf_part_to_keep(const wf_text_rules *rules, bool may_cut) {
    return !may_cut ? WF_KEEP_ALL : rules->cuts_start ? WF_KEEP_END : WF_KEEP_START;
}

// Tokenizes the bytes, but stops soon after `enough` tokens. It then gives those from the part that is kept,
// or WEFT_CONTEXT_FULL under WF_KEEP_ALL. The tokens next to the cut may differ from the whole text's.
weft_status wf_tokenize_kept(const weft_model *model, const weft_input *text, unsigned flags,
                             wf_kept_part kept, size_t enough, weft_token **tokens, size_t *n_tokens,
                             weft_error *err);

weft_status wf_tokens_of_text(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *text,
                              weft_error *err);
weft_status wf_tokens_of_pair(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *query,
                              const weft_input *document, weft_error *err);

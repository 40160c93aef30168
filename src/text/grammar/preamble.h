// What may come before a grammar's text in a chat: the model's reasoning, which is free.
#pragma once

#include "text/grammar/graph.h"
#include "text/tokenizer.h"

enum { WF_N_PREAMBLES = 4 };

// Rules for a whole generation.
typedef struct {
    wf_node plain;                  // the grammar alone
    wf_node reply;                  // reasoning may come first
    wf_node opened[WF_N_PREAMBLES]; // the prompt has begun it
} wf_starts;

wf_starts wf_add_preambles(wf_graph *graph, const wf_tokenizer *tokenizer, wf_node root);
// The rule for what follows `chat_prompt`, which is NULL outside a chat.
wf_node wf_start_after(const wf_starts *starts, const char *chat_prompt);

// The one token that a text stands for, or -1.
weft_token wf_only_token(wf_job *job, const wf_tokenizer *tokenizer, const char *text, size_t n_bytes);

// What may come before a grammar's text in a chat: the model's reasoning, which is free.
#pragma once

#include "text/grammar/markup.h"

enum { WF_N_PREAMBLES = 7 };

// Rules for a whole generation.
typedef struct {
    wf_node plain;                  // the grammar alone
    wf_node reply;                  // reasoning may come first
    wf_node opened[WF_N_PREAMBLES]; // the prompt has begun it
    wf_node answering;              // the prompt has the header of gpt-oss's answer
    bool has_early_calls;
} wf_starts;

typedef struct {
    wf_node text;
    bool is_free;        // `text` can start with anything
    wf_node addressed;   // gpt-oss's call, which stands in place of the answer's header; or WF_FAIL
    wf_node early_calls; // a rule for calls inside the reasoning, after which the reply may end; or WF_FAIL
} wf_reply;

wf_starts wf_add_preambles(wf_graph *graph, const wf_tokenizer *tokenizer, wf_reply reply);
// The rule for what follows `chat_prompt`, which is NULL outside a chat.
wf_node wf_start_after(const wf_starts *starts, const char *chat_prompt);

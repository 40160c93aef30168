// Markers that a vocabulary may have as tokens.
#pragma once

#include "text/grammar/graph.h"
#include "text/tokenizer/tokenizer.h"

// The one token that a text stands for, or -1.
weft_token wf_only_token(wf_job *job, const wf_tokenizer *tokenizer, const char *text, size_t n_bytes);
// That token alone. It fails if there is none.
wf_node wf_whole_token(wf_graph *graph, const wf_tokenizer *t, const char *text, size_t n_bytes,
                       wf_node next);
// The text, in which each part in <> or [] may be spelled or be a token.
wf_node wf_markup(wf_graph *graph, const wf_tokenizer *t, const char *text, size_t n_bytes, wf_node next);

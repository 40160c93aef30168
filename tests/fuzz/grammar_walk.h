// Walks through a grammar over the small vocabulary, and requires its masks and states to agree.
#pragma once

#include "text_input.h"

#include "text/grammar/grammar.h"

enum { MAX_WALK_TOKENS = 400, MAX_TOKEN_BYTES = 20 };

typedef struct {
    bool skips_masks; // set by the caller, since they take most of the time
    weft_token tokens[MAX_WALK_TOKENS];
    size_t n_tokens;
    char text[MAX_WALK_TOKENS * MAX_TOKEN_BYTES]; // with the spellings of markup, but not of the end
    size_t n_bytes;
    bool is_complete; // it has taken an end token
} walk;

// With far fewer steps than a user has, so that no input takes long. The caller clears `g->memory`.
weft_status compile_briefly(weft_grammar *g, wf_grammar_syntax syntax, const char *source, weft_error *err);

// Follows `script` where the grammar lets it, takes some other token where not, and then tries to end.
// Returns false if the grammar takes too many steps.
bool take_walk(walk *w, const weft_grammar *g, const char *chat_prompt, const char *script);
// Requires a matcher and its fork to allow what the walk took, also after a truncation.
void replay_walk(const walk *w, const weft_grammar *g, const char *chat_prompt);

void require_json(const char *text, size_t n_bytes);

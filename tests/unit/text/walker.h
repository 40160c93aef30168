// Tries tokens under a grammar, and takes random walks through it, for the probes.
#pragma once

#include "text/grammar/matcher.h"

#include <jansson.h>

enum { MAX_TOKENS = 3000 };

typedef struct {
    weft_model *model;
    const wf_tokenizer *tokenizer;
    wf_token_index *index;
    wf_matcher *matcher; // the probe sets it for each request
    weft_token by_byte[256];
    weft_token closers[64]; // those that a walk picks in order to end
    size_t n_closers;
    uint64_t seed;
    weft_token tokens[MAX_TOKENS];
    weft_error err;
} walker;

// Answers each line of JSON on stdin, with the vocabulary of the model that the command line names. `serve`
// fills in the answer, which gets an `error` if it fails.
int run_probe(int argc, char **argv, weft_status (*serve)(walker *w, const json_t *request, json_t *answer));

weft_status accepts(walker *w, const weft_token *tokens, size_t n_tokens, bool *accepted);
// Fills `w->tokens`, without an end token. A walk that does not end gives MAX_TOKENS.
weft_status walk(walker *w, size_t *n_tokens);

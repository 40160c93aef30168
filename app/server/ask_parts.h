// What the files behind ask.h share.
#pragma once

#include "server/ask.h"
#include "server/fields.h"

bool ask_read_sampling(ask *a, const service *s, field body);
// Turns off the steps that the list leaves out. It follows all other fields of sampling.
bool read_samplers(weft_sampling *o, field samplers);
bool ask_read_form(ask *a, const service *s, field body);
// A regular expression that the whole text must match.
bool compile_pattern(weft_grammar **out, const weft_model *model, const char *pattern, field origin);
// A grammar ends by an end token, which ignore_eos rules out.
bool ask_check_ending(const ask *a, call *c);

// Starts zeroed. Its owner frees `room.data`.
typedef struct {
    wf_buffer room;
    size_t n_tokens;
} token_list;

bool add_tokens(token_list *list, const weft_token *tokens, size_t n_tokens, api_error *f);
// By wf_tokenize_kept, within a limit far above the context. A error names `origin`.
bool add_text_tokens(token_list *list, const service *s, weft_input text, unsigned flags, wf_kept_part kept,
                     field origin);

// An id from the vocabulary.
bool read_token(field f, const weft_model *model, weft_token *out);
// A string or an array of them, as an array from malloc. An absent field changes nothing.
bool read_strings(field f, const char ***out, size_t *n_strings);
// A negative number is SIZE_MAX.
bool read_limit(field f, size_t *out);

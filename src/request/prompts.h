// Plain prompts in a request's JSON: a text, an array of tokens and texts, or an array of several of those.
#pragma once

#include "engine/embedding/text_tokens.h"
#include "format/json/fields.h"
#include "text/buffer.h"

enum { WF_MAX_REPLIES = 128, WF_MAX_MESSAGES = 32768, WF_MAX_TOOLS = 1024 }; // of one request

#define WF_MAX_TOKENS_NAMES                                                                                  \
    NAMES("max_completion_tokens", "max_tokens", "n_predict", "max_new_tokens", "max_output_tokens",         \
          "num_predict")

// The prompts' tokens, end to end. It starts zeroed but for the first four. Free it after a failure too.
typedef struct {
    const weft_model *model;
    size_t n_context;  // tokenizing stops far above it
    wf_kept_part kept; // of a text that goes on from there
    bool is_bare;      // no special tokens are added to texts

    bool has_unknown_token; // and reading failed for that
    wf_buffer tokens, ends;
    size_t n_tokens, n_prompts;
} wf_prompts;

// These add to the open prompt, which wf_end_prompt closes. An error names `origin`.
bool wf_add_tokens(wf_prompts *p, const weft_token *tokens, size_t n_tokens, wf_field origin);
bool wf_add_text(wf_prompts *p, weft_input text, unsigned flags, wf_field origin);
bool wf_end_prompt(wf_prompts *p, wf_field origin);

// Adds one whole prompt.
bool wf_add_prompt(wf_prompts *p, weft_input prompt, wf_field origin);
// Adds all those of a field. It heeds `add_special_tokens` in the body.
bool wf_read_prompts(wf_prompts *p, wf_field prompts, wf_field body);
// Whether `prompts` is an array of several.
bool wf_has_several_prompts(const json_t *prompts);
weft_input wf_prompt_at(const wf_prompts *p, size_t index);
void wf_prompts_free(wf_prompts *p);

// An id from the vocabulary.
bool wf_read_token(wf_field f, const weft_model *model, weft_token *out);
// The error for a prompt that does not fit. The second yields false.
void wf_field_fail_context(wf_field_error *e, const char *field, size_t n_prompt, size_t n_context);
#define fail_context(...) (wf_field_fail_context(__VA_ARGS__), false)

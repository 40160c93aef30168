// A model's chat templates, from a conversation to a prompt. These keep the contracts of weft.h.
#pragma once

#include "text/tokenizer/tokenizer.h"

// `tokenizer` must outlive the template.
weft_status wf_template_new(weft_template **out, const wf_metadata *metadata, const wf_tokenizer *tokenizer,
                            const char *source, weft_error *err);
// Whether it renders, but never shows a message. Any text is such a template.
bool wf_template_is_mute(const weft_template *t);
// Its Jinja text, which lasts as long as it does.
const char *wf_template_source(const weft_template *t);
// What stands in a tool's result for a part of this type, which is not text.
const char *wf_media_note(const char *type);

// Both arrays come from malloc.
typedef struct {
    char *text;
    size_t n_bytes;
    weft_token *tokens;
    size_t n_tokens;
} wf_prompt;

// More than `max_tokens` give WEFT_CONTEXT_FULL, as in wf_tokenize_within. With 0, there is only the text.
// If the reply `has_calls_read`, a syntax of the template's own that no reader knows gives way to the plain
// one.
weft_status wf_template_render(const weft_template *t, const weft_conversation *conversation,
                               bool has_calls_read, size_t max_tokens, wf_prompt *out, weft_error *err);
// Hands over the parts that a caller of weft.h wants, and frees the others.
void wf_prompt_give(wf_prompt prompt, char **text, size_t *n_bytes, weft_token **tokens, size_t *n_tokens);

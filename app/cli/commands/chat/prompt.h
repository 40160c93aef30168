// From a chat's messages to its prompt.
#pragma once

#include "cli/commands/chat/history.h"
#include "cli/options/settings.h"

// Starts zeroed. Close it after a failure too.
typedef struct {
    weft_template *template;
    json_t *variables;
    int64_t time; // the template's clock stands still, or a date in the prompt would spoil the cache
} chat_prompter;

// This comes first, so that a faulty flag costs no download.
weft_status prompter_read_flags(chat_prompter *p, const settings *s, weft_error *err);
weft_status prompter_open(chat_prompter *p, const weft_model *model, const settings *s, weft_error *err);
void prompter_close(chat_prompter *p);

// Fails if the template refuses the history. `text` and `tokens` are as in weft_template_render.
weft_status chat_render(const chat_prompter *p, const chat_history *h, char **text, weft_token **tokens,
                        size_t *n_tokens, weft_error *err);

// The one inner request, to which every API translates its own. Its language is the body of an OpenAI chat
// completion, with llama-server's further fields.
#pragma once

#include "server/job.h"
#include "server/routes.h"

enum { MAX_MESSAGES = 32768, MAX_TOOLS = 1024 };

typedef struct {
    weft_token *tokens;
    size_t n_tokens;
    char *text; // the template's, in a chat; otherwise NULL
    size_t n_bytes;
} ask_prompt;

// Starts zeroed. Free it after a failure too.
typedef struct {
    ask_prompt *prompts;
    size_t n_prompts;
    size_t n_choices; // for each prompt
    task_plan plan;   // all but its prompt
    const char *const *stops;
    size_t n_stops;
    reasoning_format reasoning_format;
    struct tool_use *tools; // NULL unless the model may call tools

    wf_kept_part kept;      // for ask_read_prompts, whose caller then makes the cut
    bool is_bare;           // the request wants no special tokens added to its texts
    bool has_unknown_token; // and ask_read_prompts failed for that

    // What `plan` points to.
    json_t *fields;
    weft_grammar *grammar;
    weft_logit_bias *biases;
    const char **own_stops, **breakers;
} ask;

// The members that ask_read_options and ask_read_chat know, for notice_unknown.
extern const char *const ASK_OPTION_FIELDS[], *const ASK_CHAT_FIELDS[];

// Each of these fails with `c->error`, and may keep a reference to its JSON.

// Reads how to generate, over the service's defaults: sampling, stops, max_tokens, n, logprobs, and
// the reply's form.
bool ask_read_options(ask *a, call *c, json_t *fields);
// Renders the messages, with their tools and the template's variables, as the one prompt. It follows
// ask_read_options, and adds the grammar that holds tool calls to their schemas.
bool ask_read_chat(ask *a, call *c, json_t *fields);
// Only that rendering, for routes that generate nothing. Release `out`'s arrays with weft_free.
bool ask_render_chat(ask_prompt *out, call *c, json_t *fields);
// Plain prompts: a text, an array of tokens and texts, or an array of several of those.
bool ask_read_prompts(ask *a, call *c, json_t *prompts, const char *name);
// Whether `prompts` is such an array of several.
bool ask_has_several(const json_t *prompts);
// Takes over `tokens`, which come from malloc.
bool ask_add_prompt(ask *a, call *c, weft_token *tokens, size_t n_tokens);
void ask_free(ask *a);

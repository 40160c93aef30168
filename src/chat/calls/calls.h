// Tool calls: the grammar of a reply that may hold them, in the syntax that a model was trained on.
#pragma once

#include "text/tokenizer/tokenizer.h"

typedef struct wf_call_syntax wf_call_syntax;

// The syntax that a template writes, or else the plain one.
const wf_call_syntax *wf_template_call_syntax(const weft_template *t);
// Whether a model that is shown tools can still be kept from calling them.
bool wf_calls_can_be_barred(const wf_call_syntax *syntax, const wf_tokenizer *tokenizer);
// The characters that a tool's name must not have, besides control characters.
#define WF_NOT_IN_TOOL_NAMES "\"\\<>[](){}"

typedef struct {
    const char *name;
    const struct json_t *parameters; // a JSON Schema, or NULL for none
    bool is_strict;                  // otherwise a keyword that cannot be enforced is passed over
} wf_tool;

typedef struct {
    const wf_call_syntax *syntax;
    const wf_tool *tools; // those that may be called; there may be none
    size_t n_tools;
    bool needs_call, is_parallel;
    const weft_grammar *answer; // for a reply without calls; NULL is free text
    // Told of each keyword that is passed over. May be NULL.
    void (*on_relaxed)(void *user, const wf_tool *tool, const char *reason);
    void *user;
} wf_call_rules;

// It is immutable, and keeps nothing of the rules that it was made from.
typedef struct wf_calls wf_calls;

// After a failure, `*faulty` is the tool whose schema caused it, or NULL.
weft_status wf_calls_new(wf_calls **out, const wf_tokenizer *tokenizer, const wf_call_rules *rules,
                         const wf_tool **faulty, weft_error *err);
void wf_calls_free(wf_calls *calls);
const weft_grammar *wf_calls_grammar(const wf_calls *calls);

// A call is its whole name, and then pieces of whole characters that join to a JSON object.
typedef enum { WF_CALL_NAME, WF_CALL_ARGUMENTS } wf_call_piece;
// The text has no zero byte after it. The function must not call the stream.
typedef void (*wf_call_fn)(void *user, wf_call_piece piece, const char *text, size_t n_bytes);

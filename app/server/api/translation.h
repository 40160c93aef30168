// Builds the inner request from that of another API. An error that the inner request finds names the field
// that the client sent.
#pragma once

#include "server/api/reply.h"
#include "server/routes.h"

// Every function fails with the call's error.
typedef struct {
    call *call;
    json_t *fields, *messages, *tools;
    json_t *origins; // the client's path for each inner one

    // The last message, while it may grow.
    const char *role;
    wf_held_text text, reasoning;
    json_t *calls;

    reply *reply;
} translation;

// The body's members pass as they are, but for `own`, so llama-server's further fields work in every API.
// `messages_field` is the client's name for the conversation. Free `t` after a failure too.
bool translation_start(translation *t, call *c, const char *const *own, const char *messages_field);
void translation_free(translation *t);

// Takes over `value`. NULL stands for a failed allocation.
bool translate_value(translation *t, const char *name, json_t *value, wf_field origin);
// Passes a field under another name, if it is there.
bool translate_field(translation *t, const char *name, wf_field origin);
// `format` has a `schema`.
bool translate_schema(translation *t, wf_field format);

// An assistant's messages join the one before them, since other APIs split a turn. `role` must be static.
bool begin_message(translation *t, const char *role);
// These five add a line to the message that was begun; `text` must be there.
bool add_text(translation *t, wf_field text);
bool add_text_bytes(translation *t, const char *text, size_t n_bytes);
// Chat templates have no mark for a tool that failed, so its result opens with a word.
bool add_error_mark(translation *t);
// "LABEL: text", if the text is there.
bool add_labelled(translation *t, const char *label, wf_field text);
// A value as JSON, for a result that has no text of its own.
bool add_json(translation *t, wf_field value);
// For a part that is not text. The model gets a short note in its place, unless it is in the last message and
// no tool's result: to refuse any other would refuse every later turn of that conversation.
bool add_media(translation *t, wf_field part, const char *type, bool is_last);
// These two begin an assistant's message. `arguments` is an object or its text, and is taken over.
bool add_reasoning(translation *t, const char *text, size_t n_bytes);
bool add_call(translation *t, wf_field id, const char *name, json_t *arguments);
// Begins the message that holds the result of a call.
bool begin_result(translation *t, wf_field id);

// In APIs whose history adds, replaces and removes tools, a set of them is a JSON object with an entry for
// each name. Takes over `entry`, an object with whatever its API wants to keep. It replaces an earlier one of
// that name.
bool tool_set_put(json_t *set, const char *name, json_t *entry, wf_field tool);
// An entry may be NULL, for a name that was never defined.
bool tool_set_switch(json_t *entry, bool is_on, wf_field_error *f);
// The entry's tool; absent while it is switched off.
wf_field tool_set_tool(json_t *entry, wf_field_error *f);

// Takes the description and strictness from `tool`.
bool add_tool(translation *t, const char *name, wf_field tool, wf_field parameters);
// For a tool that the API's own servers would run.
void skip_hosted_tool(const translation *t, const char *type);
bool require_tool(translation *t, const char *name, wf_field origin);

// Either starts `t->reply`, or only counts the prompt's tokens.
bool translation_run(translation *t);
bool translation_count(translation *t, size_t *n_tokens);
// Starts `t->reply` from a plain prompt, in place of messages.
bool translation_run_prompt(translation *t, const weft_input *prompt);

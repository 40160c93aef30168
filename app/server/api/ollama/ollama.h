// Ollama's API. Every function that can fail does so with the call's error.
#pragma once

#include "server/api/json_build.h"
#include "server/api/translation.h"
#include "server/models/models.h"

// The model of a request

typedef struct {
    const char *name; // as the client sent it
    double started, load_seconds;
    bool is_unloaded;
} ollama_model;

// The body's `model`, or its older `name`. Ollama's own client sends both, one of them empty.
wf_field ollama_model_field(call *c);
// Also takes hf.co/owner/repo[:quant] for a download that is offered.
bool ollama_find(model_status *out, call *c, const char *name);
// Takes the body's model and heeds `keep_alive`. If that is 0 and the request `is_empty`, it unloads instead.
bool ollama_take(ollama_model *out, call *c, bool is_empty);
// The members that say how long it all took.
json_t *ollama_durations(const ollama_model *m);
json_t *ollama_nanoseconds(double seconds);
// Seconds since 1970, in RFC 3339's form.
json_t *ollama_time(double seconds);
// 64 hexadecimal digits that stand for `text` and `number`. Clients only compare and show them.
json_t *ollama_digest(const char *prefix, const char *text, uint64_t number);

// Requests

// Starts a translation with all but the conversation. Free `t` after a failure too.
bool ollama_translate_options(translation *t, call *c, const char *messages_field);
bool ollama_translate_messages(translation *t, wf_field messages);
// Runs the conversation, without its oldest turns if they do not fit and the body says `truncate`.
bool ollama_run_chat(translation *t);

// Replies

typedef struct {
    translation request;
    ollama_model model;
    bool is_chat, streams;
    json_t *turns; // for /api/generate, the conversation that its `context` will hold; may be NULL
} ollama_reply;

// Answers a request that only loads or unloads its model.
bool ollama_answer_empty(const ollama_reply *r, call *c);
// Once `request` runs.
bool ollama_answer(ollama_reply *r);

// /api/generate's `context`: a conversation as numbers, and back. `*turns` is a new array.
json_t *ollama_pack_context(json_t *turns);
bool ollama_unpack_context(json_t **turns, wf_field context);

// Routes

bool ollama_chat(call *c);
bool ollama_generate(call *c);
bool ollama_embed(call *c);
bool ollama_embeddings(call *c);
bool ollama_tags(call *c);
bool ollama_ps(call *c);
bool ollama_show(call *c);
bool ollama_pull(call *c);

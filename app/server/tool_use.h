// A request's tools: what the prompt shows of them, the grammar that holds calls to their schemas, and the
// calls in a reply.
#pragma once

#include "server/routes.h"

typedef struct tool_use tool_use;

// Reads `tools`, `tool_choice` and `parallel_tool_calls`. Call it before the template renders `fields`, from
// which it may take the tools away. `*out` is NULL if there are none. Free it after a failure too.
// Earlier calls and their results need nothing here: the service's template adapts them as it renders.
bool tool_use_read(tool_use **out, call *c, json_t *fields);
// `*grammar` is that of the answer, or NULL for free text. It becomes one that also has the calls, and lasts
// as long as `t`.
bool tool_use_constrain(tool_use *t, call *c, const weft_grammar **grammar);
// Takes the calls out of the answer of a new stream, which must have a `chat_prompt`, and hands them to `fn`.
// It follows tool_use_constrain, and `t` must outlive the stream.
bool tool_use_watch(const tool_use *t, call *c, weft_stream *stream, wf_call_fn fn, void *user);
// Accepts NULL.
void tool_use_free(tool_use *t);

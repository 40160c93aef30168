// OpenAI's Responses API.
#pragma once

#include "server/api/translation.h"

// Opens the `encrypted_content` that weft writes, which is the reasoning's plain text.
#define REASONING_TAG "weft:"

// Starts zeroed.
typedef struct {
    translation inner;
    json_t *items; // the whole conversation, with what was stored filled in
    // A tool_set, by the names that the model knows. Each entry has the client's `name` and `namespace`, and
    // the tool's `type`.
    json_t *tools;
    bool is_at_end; // no later item is a user's message
    bool streams, stores, truncates, shows_progress, includes_reasoning, includes_logprobs;
} response_request;

// Free the request after a failure too.
bool response_request_read(response_request *r, call *c);
// As translation_run and translation_count, after dropping the oldest messages if the request allows that and
// needs it.
bool response_request_run(response_request *r);
bool response_request_count(response_request *r, size_t *n_tokens);
void response_request_free(response_request *r);

// The parts of a request, in their order.
bool response_format_read(translation *t, wf_field text);
bool response_tools_read(response_request *r, wf_field tools);
bool response_items_read(response_request *r, wf_field body);
// For items: more tools, which may replace earlier ones, and the `tools` of a configuration_update.
bool response_tools_add(response_request *r, wf_field tools);
bool response_tools_update(response_request *r, wf_field update);
// Gives the model the tools that are left.
bool response_tools_offer(response_request *r);
bool response_tool_choice_read(response_request *r, wf_field wanted);
// The model's name for the tool with the `name` and `namespace` of `object`.
enum { TOOL_NAME_SIZE = 260 };
bool response_tool_name(char out[TOOL_NAME_SIZE], wf_field object, const char *space);

// Stored responses belong to the call's key.

// Keeps a finished response, its items, the conversation that ends with them, and the `trace` of its events.
void response_keep(call *c, json_t *conversation, json_t *response, const char *trace);
// These two claim the memory of what they give.
bool response_recall_conversation(call *c, wf_field id, json_t **out);
bool response_recall_item(call *c, wf_field id, json_t **out);
// Handlers, for the id in the call's tail.
bool response_get(call *c);
bool response_delete(call *c);
// A page of the first `n_input` items, as /input_items lists them. Those without an id get ITEM_PREFIX, the
// rest of their response's id, and their place.
#define RESPONSE_PREFIX "resp_"
#define ITEM_PREFIX "item_"
bool response_list_input(call *c, json_t *conversation, size_t n_input, const char *id, wf_field query);

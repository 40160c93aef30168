// OpenAI's Responses API.
#pragma once

#include "translation.h"

// Opens the `encrypted_content` that weft writes, which is the reasoning's plain text.
#define REASONING_TAG "weft:"

// Starts zeroed.
typedef struct {
    translation inner;
    json_t *items; // the whole conversation, with what was stored filled in
    // For each name that the model knows a tool by: the client's `name` and `namespace`, and its `type`.
    json_t *tools;
    bool streams, stores, shows_progress, includes_reasoning, includes_logprobs;
} response_request;

// Free the request after a failure too.
bool response_request_read(response_request *r, call *c);
void response_request_free(response_request *r);

bool response_tools_read(response_request *r, field tools);
// It follows all tools.
bool response_tool_choice_read(response_request *r, field wanted);
// The model's name for the tool with the `name` and `namespace` of `object`.
enum { TOOL_NAME_SIZE = 260 };
bool response_tool_name(char out[TOOL_NAME_SIZE], field object, const char *space);

// Keeps a finished response, its items, and the conversation that ends with them.
void response_keep(const service *s, json_t *conversation, json_t *response);
// These two claim the memory of what they give.
bool response_recall_conversation(call *c, field id, json_t **out);
bool response_recall_item(call *c, field id, json_t **out);
// Handlers, for the id in the call's tail.
bool response_get(call *c);
bool response_delete(call *c);

// Anthropic's Messages API.
#pragma once

#include "server/api/translation.h"

// Starts `t`, and fills it from the call's body.
bool anthropic_translate(translation *t, call *c);

// Its parts. `tools` is a tool_set, which the messages may change.
bool anthropic_define_tools(translation *t, json_t *tools, wf_field given);
bool anthropic_read_messages(translation *t, json_t *tools, wf_field messages);
bool anthropic_define_tool(translation *t, json_t *tools, wf_field tool);
// Gives the model the tools that are left.
bool anthropic_offer_tools(translation *t, json_t *tools);

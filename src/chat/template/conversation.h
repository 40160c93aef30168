// A request, checked and brought to one form, whichever of the OpenAI API's forms it came in.
#pragma once

#include "chat/template/messages.h"

typedef struct {
    // Dicts with no null field, but for the `content` of a message that calls tools. Text is one string, and
    // a call's arguments are parsed if they are JSON. All that a client wrote is marked, but for known roles.
    wj_list *messages;
    wj_dict *variables; // all the others that the request gives the template
    bool has_tools, continues;
    bool has_calls_read; // so the model must write them in its dialect's `call_syntax`
    wj_list *put_off;    // see chat_tags.h
} wf_conversation;

// Templates know the switch for reasoning by these names.
#define WF_REASONING_SWITCHES "enable_thinking", "thinking"

// Moves the objects of a variable into the opening system message, as lines of JSON between two texts.
void wf_write_out(wj_run *r, wf_conversation *c, const char *variable, const char *start, const char *end);
// Fails with the name of the field at fault.
wf_conversation wf_conversation_read(wj_run *r, const weft_conversation *given);

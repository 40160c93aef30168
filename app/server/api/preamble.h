// A model of Ollama's store may have a system text and messages that open each of its chats, in every API.
#pragma once

#include "server/routes.h"

typedef struct {
    size_t first, n_added; // among the inner request's messages
} preamble;

// Gives `fields` a new array of messages, if need be. A request's own system text replaces the model's. False
// if memory runs out.
bool preamble_add(preamble *out, json_t *fields, const service *s);
// Gives a message that the error names its index among the client's own.
void preamble_restore_index(preamble p, wf_field_error *e);

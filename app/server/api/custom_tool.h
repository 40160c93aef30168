// OpenAI's custom tools, which take free text. The model knows each as a function of one string.
#pragma once

#include "server/routes.h"

// That function's members, but for its name. `grammar` is absent, or has the `syntax` and `definition` that
// the text must follow.
bool custom_tool_function(json_t **out, const service *s, wf_field description, wf_field grammar);
// The function's arguments. NULL if memory has run out.
json_t *custom_tool_arguments(json_t *input);
// The text within arguments that may be unfinished, from `*offset` on. That starts at 0, and is moved past
// what is given. NULL if memory has run out.
json_t *custom_tool_input(const char *bytes, size_t n_bytes, size_t *offset);

// Rewrites a chat completion's custom tools, and the choices and calls of them, as functions. `*names` gets a
// member for each of the tools; release it after a failure too.
bool translate_custom_tools(json_t **names, const service *s, wf_field body);

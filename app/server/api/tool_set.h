// The tools that a conversation ends with, in APIs whose history adds, replaces and removes them. The set is
// a JSON object with an entry for each name.
#pragma once

#include "server/routes.h"

// Takes over `entry`, an object with whatever its API wants to keep. It replaces an earlier one of that name.
bool tool_set_put(json_t *set, const char *name, json_t *entry, wf_field tool);
// An entry may be NULL, for a name that was never defined.
bool tool_set_switch(json_t *entry, bool is_on, wf_field_error *f);
// The entry's tool; absent while it is switched off.
wf_field tool_set_tool(json_t *entry, wf_field_error *f);

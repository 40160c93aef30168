// JSON values that the commands and the server build alike.
#pragma once

#include "format/json/json.h"

// The switch for reasoning among a template's variables, under each name that templates know it by. Setting
// it fails only for lack of memory.
bool wf_has_reasoning_switch(const json_t *variables);
bool wf_set_reasoning_switch(json_t *variables, bool is_on);

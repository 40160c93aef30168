#include "tools/json_values.h"

static const char *const SWITCHES[] = {"enable_thinking", "thinking"};

bool wf_has_reasoning_switch(const json_t *variables) {
    return json_object_get(variables, SWITCHES[0]) || json_object_get(variables, SWITCHES[1]);
}

bool wf_set_reasoning_switch(json_t *variables, bool is_on) {
    return json_object_set_new(variables, SWITCHES[0], json_boolean(is_on)) == 0 &&
           json_object_set_new(variables, SWITCHES[1], json_boolean(is_on)) == 0;
}

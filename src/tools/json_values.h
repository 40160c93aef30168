// JSON values that the commands and the server build alike.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

// A string of any bytes: those that are not UTF-8 become U+FFFD.
json_t *wf_json_bytes(const char *bytes, size_t n_bytes);
static inline json_t *wf_json_text(const char *text) { return wf_json_bytes(text, strlen(text)); }

// The switch for reasoning among a template's variables, under each name that templates know it by. Setting
// it fails only for lack of memory.
bool wf_has_reasoning_switch(const json_t *variables);
bool wf_set_reasoning_switch(json_t *variables, bool is_on);

// The parts of a conversation's messages, for the steps that rewrite them.
#pragma once

#include "text/jinja/value.h"

typedef enum {
    WF_ROLE_SYSTEM,
    WF_ROLE_DEVELOPER,
    WF_ROLE_USER,
    WF_ROLE_ASSISTANT,
    WF_ROLE_TOOL,
    WF_ROLE_OTHER,
    WF_N_ROLES
} wf_role;

// These two take NULL for a message with nothing in it.
wf_role wf_role_of(wj_run *r, const wj_dict *message);
wj_list *wf_calls_of(wj_run *r, const wj_dict *message);
// The part of a tool, or of a call, that has its name.
wj_value wf_function_of(wj_run *r, wj_value call);
// NULL if there is none.
wj_dict *wf_last_message(const wj_list *messages);

// JSON text, marked: nothing of a client's may become a control token.
wj_string *wf_as_json(wj_run *r, wj_value v);
// A field as text: empty if it is null or absent, and JSON if it is no string.
wj_string *wf_text_in(wj_run *r, const wj_dict *owner, const char *field);
void wf_set_text(wj_run *r, wj_dict *owner, const char *field, wj_string *text);
// With `gap` between them, unless one is empty.
wj_string *wf_joined(wj_run *r, wj_string *first, const char *gap, wj_string *second);
// Whether `name` is one of `words`, each of which stands between spaces.
bool wf_is_listed(wj_run *r, wj_value name, const char *words);

wj_dict *wf_new_message(wj_run *r, const char *role, wj_string *content);
// A shallow copy, without the fields among `words`.
wj_dict *wf_without(wj_run *r, const wj_dict *owner, const char *words);
wj_list *wf_list_of(wj_run *r, wj_value item);
wj_list *wf_with_first(wj_run *r, wj_dict *message, const wj_list *messages);

// Templates differ in the form of messages that they take. A dialect is a template with what it needs, which
// is found by trying it.
#pragma once

#include "text/conversation.h"
#include "text/jinja/syntax.h"

typedef enum {
    WF_ROLE_SYSTEM,
    WF_ROLE_DEVELOPER,
    WF_ROLE_USER,
    WF_ROLE_ASSISTANT,
    WF_ROLE_OTHER,
    WF_N_ROLES
} wf_role;

typedef struct {
    const wj_string *source;
    const wj_template *template;
    const wj_dict *special_tokens; // bos_token and its like

    bool needs_parts[WF_N_ROLES];
    bool needs_arguments_as_text;
    bool takes_null_content;
    bool takes_developer, takes_any_role;
    bool lacks_system; // it refuses or drops even an opening system message
    bool joins_system; // then that goes into the first user's turn; set only on request
    // For the system and developer roles: whether such a message may follow the first, and come between
    // turns.
    bool takes_second[2], takes_late[2];

    const struct wf_call_syntax *call_syntax;
    bool shows_calls; // otherwise they must be written into the content
    bool needs_tools; // it fails without a list of them
} wf_dialect;

// The prompt. This changes the conversation's messages.
wj_string *wf_dialect_render(wj_run *r, const wf_dialect *d, const wf_conversation *c);
// Whether the template's source has `role` in quotes.
bool wf_dialect_names(wj_run *r, const wf_dialect *d, const wj_string *role);
// Fills in the needs of `d`, which has only its source, template and tokens.
void wf_dialect_probe(wj_run *r, wf_dialect *d);

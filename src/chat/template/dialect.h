// Templates differ in the form of messages that they take. A dialect is a template with what it needs, which
// is found by trying it.
#pragma once

#include "chat/template/conversation.h"
#include "text/jinja/syntax.h"

// The orders of messages that a template shows whole, and after which it opens the assistant's turn. With
// none of them, it gets the plainest order that there is.
typedef struct {
    bool system;            // an opening system message
    bool system_throughout; // that too if the last message is not the user's
    // For the system and developer roles: such a message after the first, and between turns.
    bool second[2], late[2];
    bool last_system[2]; // after a user's turn, and after an answer
    // Without tools, and with them.
    bool first_answer[2], no_user[2];
    bool two_users, two_answers, last_answer;
    bool two_calls;                        // in one message
    bool text_and_call, text_and_old_call; // the latter has been followed by an answer
    bool call_alone, result_alone, user_after_result;
} wf_orders;

typedef struct {
    const wj_string *source;
    const wj_template *template;
    const wj_dict *special_tokens; // bos_token and its like

    bool is_mute; // it renders, but shows no message
    bool needs_parts[WF_N_ROLES];
    bool needs_namespaces; // it assigns to the fields of messages, which Jinja allows only for those
    bool needs_tools;      // it fails without a list of them
    bool needs_functions;  // it fails without the variables `functions` and `datetime`
    bool needs_arguments_as_text, takes_any_arguments;
    bool takes_null_content, needs_null_content; // beside calls
    bool takes_developer, takes_any_role;
    wf_orders takes;

    const struct wf_call_syntax *call_syntax;
    bool shows_tools, shows_calls, shows_results; // otherwise they must be written into the content
    bool shows_documents;
    bool shows_any_schema; // it prints them as they come
} wf_dialect;

// Renders the messages as they are, in the form that the template takes.
wj_string *wf_dialect_render(wj_run *r, const wf_dialect *d, const wf_conversation *c);
// The same, or NULL if the template fails. `r->error` then says why.
wj_string *wf_dialect_try(wj_run *r, const wf_dialect *d, const wf_conversation *c);
// Whether the template's source has `role` in quotes.
bool wf_dialect_names(wj_run *r, const wf_dialect *d, const wj_string *role);
// Fills in the needs of `d`, which has only its source, template and tokens.
void wf_dialect_probe(wj_run *r, wf_dialect *d);

#include "text/chat_dialect.h"

// Shows where the final message ends in the prompt, and by its space whether the template trims it.
#define END_TAG "CONTINUE_FINAL_MESSAGE_TAG"

static wf_role role_of(wj_run *r, const wj_dict *message) {
    static const char *const NAMES[] = {"system", "developer", "user", "assistant"};
    const wj_value name = wj_field(r, message, "role");
    wf_role role = WF_ROLE_SYSTEM;
    while (role < WF_ROLE_OTHER && !wj_is_word(name, NAMES[role])) role++;
    return role;
}

static wj_string *content_of(wj_run *r, const wj_dict *message) {
    const wj_value content = wj_field(r, message, "content");
    return content.type == WJ_STRING ? content.string : wj_literal(r, "");
}

// Adds the text of `second` to that of `first`, after a blank line.
static void merge(wj_run *r, wj_dict *first, const wj_dict *second) {
    wj_string *start = wj_concatenate(r, content_of(r, first), wj_literal(r, "\n\n"));
    wj_set_field(r, first, "content", wj_of_string(wj_concatenate(r, start, content_of(r, second))));
}

// An instruction that the template would refuse or drop joins the opening one, or else a user's turn.
static wj_list *place_instructions(wj_run *r, const wf_dialect *d, const wj_list *messages) {
    wj_list *placed = wj_list_new(r);
    bool is_opening = !d->joins_system, joins_next_user = false;
    for (size_t i = 0; i < messages->n; i++) {
        wj_dict *message = wj_at(messages, i).dict, *previous = i ? wj_at(placed, placed->n - 1).dict : NULL;
        if (role_of(r, message) == WF_ROLE_DEVELOPER && !d->takes_developer)
            wj_set_field(r, message, "role", wj_word(r, "system"));
        const wf_role role = role_of(r, message);
        is_opening &= role <= WF_ROLE_DEVELOPER;
        const bool is_misplaced =
            role <= WF_ROLE_DEVELOPER &&
            (d->joins_system || (previous && !(is_opening ? d->takes_second : d->takes_late)[role]));
        if (is_misplaced ? is_opening || role_of(r, previous) == WF_ROLE_USER
                         : joins_next_user && role == WF_ROLE_USER) {
            merge(r, previous, message);
        } else {
            if (is_misplaced) wj_set_field(r, message, "role", wj_word(r, "user"));
            wj_push(r, placed, wj_of_dict(message));
        }
        joins_next_user = is_misplaced && !is_opening;
    }
    return placed;
}

static wj_value as_parts(wj_run *r, wj_value text) {
    wj_dict *part = wj_dict_new(r);
    wj_set_field(r, part, "type", wj_word(r, "text"));
    wj_set_field(r, part, "text", text);
    wj_list *parts = wj_list_new(r);
    wj_push(r, parts, wj_of_dict(part));
    return wj_of_list(WJ_LIST, parts);
}

static void adapt(wj_run *r, const wf_dialect *d, wj_dict *message) {
    wj_value content = wj_field(r, message, "content");
    if (content.type == WJ_NONE && !d->takes_null_content) content = wj_word(r, "");
    if (content.type == WJ_STRING && d->needs_parts[role_of(r, message)]) content = as_parts(r, content);
    wj_set_field(r, message, "content", content);
    const wj_value calls = wj_field(r, message, "tool_calls");
    for (size_t i = 0; d->needs_arguments_as_text && calls.type == WJ_LIST && i < calls.list->n; i++) {
        wj_dict *function = wf_function_of(r, wj_at(calls.list, i)).dict;
        const wj_value arguments = wj_field(r, function, "arguments");
        if (arguments.type == WJ_STRING) continue;
        wj_set_field(r, function, "arguments",
                     wj_of_string(wj_marked(r, wj_to_json(r, arguments, (wj_json_style){0}))));
    }
}

static wj_string *cut_at_tag(wj_run *r, wj_string *prompt) {
    const size_t at = wj_find_last(r, prompt, wj_literal(r, END_TAG), prompt->n_bytes);
    if (at == WJ_NOWHERE)
        wj_fail(r, "the final message cannot be continued, because the template leaves it out");
    wj_string *start = wj_substring(r, prompt, 0, at);
    return wj_has_at(r, prompt, at, wj_literal(r, END_TAG " ")) ? start : wj_strip(r, start, NULL, WJ_RIGHT);
}

bool wf_dialect_names(wj_run *r, const wf_dialect *d, const wj_string *role) {
    for (const char *quote = "'\""; *quote; quote++) {
        wj_builder quoted = {0};
        wj_add_char(r, &quoted, *quote, false);
        wj_add(r, &quoted, role);
        wj_add_char(r, &quoted, *quote, false);
        if (wj_find(r, d->source, wj_built(r, &quoted), 0) != WJ_NOWHERE) return true;
    }
    return false;
}

// Many templates pass over a role that they do not know, so a mistyped one would lose its message.
static void check_roles(wj_run *r, const wf_dialect *d, const wj_list *messages) {
    for (size_t i = 0; i < messages->n && !d->takes_any_role; i++) {
        const wj_dict *message = wj_at(messages, i).dict;
        const wj_string *role = wj_field(r, message, "role").string;
        if (role_of(r, message) == WF_ROLE_OTHER && !wj_spells(role, "tool") && !wf_dialect_names(r, d, role))
            wj_fail(r, "'messages[%zu].role' is '%.*s', which it does not know", i, WJ_SHOW(role));
    }
}

wj_string *wf_dialect_render(wj_run *r, const wf_dialect *d, const wf_conversation *c) {
    if (c->continues) {
        wj_dict *last = wj_at(c->messages, c->messages->n - 1).dict;
        wj_set_field(r, last, "content",
                     wj_of_string(wj_concatenate(r, content_of(r, last), wj_literal(r, END_TAG " "))));
    }
    wj_list *messages = place_instructions(r, d, c->messages);
    for (size_t i = 0; i < messages->n; i++) adapt(r, d, wj_at(messages, i).dict);
    wj_dict *variables = wj_dict_new(r);
    wj_dict_update(r, variables, d->special_tokens);
    wj_dict_update(r, variables, c->variables);
    wj_set_field(r, variables, "messages", wj_of_list(WJ_LIST, messages));
    wj_string *prompt = wj_render(r, d->template, variables);
    check_roles(r, d, c->messages);
    return c->continues ? cut_at_tag(r, prompt) : prompt;
}

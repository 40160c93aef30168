#include "chat/template/dialect.h"

static wj_value as_parts(wj_run *r, wj_value text) {
    wj_dict *part = wj_dict_new(r);
    wj_set_field(r, part, "type", wj_word(r, "text"));
    wj_set_field(r, part, "text", text);
    return wj_of_list(WJ_LIST, wf_list_of(r, wj_of_dict(part)));
}

static wj_value adapted(wj_run *r, const wf_dialect *d, wj_dict *message) {
    const wj_list *calls = wf_calls_of(r, message);
    wj_value content = wj_field(r, message, "content");
    if (content.type == WJ_NONE && !d->takes_null_content) content = wj_word(r, "");
    if (calls->n && d->needs_null_content && !wj_is_true(content)) content = wj_none();
    if (content.type == WJ_STRING && d->needs_parts[wf_role_of(r, message)]) content = as_parts(r, content);
    wj_set_field(r, message, "content", content);
    for (size_t i = 0; d->needs_arguments_as_text && i < calls->n; i++) {
        wj_dict *function = wf_function_of(r, wj_at(calls, i)).dict;
        wf_set_text(r, function, "arguments", wf_text_in(r, function, "arguments"));
    }
    return (wj_value){.type = d->needs_namespaces ? WJ_NAMESPACE : WJ_DICT, .dict = message};
}

static void add_functions(wj_run *r, wj_dict *variables, wj_value tools) {
    wf_set_text(r, variables, "functions", wj_is_true(tools) ? wf_as_json(r, tools) : wj_literal(r, "[]"));
    char date[32];
    const size_t n_bytes = strftime(date, sizeof date, "%b %d %Y", &r->now);
    wf_set_text(r, variables, "datetime", wj_string_new(r, wj_duplicate(r, date, n_bytes), n_bytes));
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

wj_string *wf_dialect_render(wj_run *r, const wf_dialect *d, const wf_conversation *c) {
    wj_list *messages = wj_list_new(r);
    for (size_t i = 0; i < c->messages->n; i++)
        wj_push(r, messages, adapted(r, d, wj_at(c->messages, i).dict));
    wj_dict *variables = wj_dict_new(r);
    wj_dict_update(r, variables, d->special_tokens);
    if (d->needs_functions) add_functions(r, variables, wj_field(r, c->variables, "tools"));
    wj_dict_update(r, variables, c->variables);
    if (d->needs_tools && !c->has_tools)
        wj_set_field(r, variables, "tools", wj_of_list(WJ_LIST, wj_list_new(r)));
    wj_set_field(r, variables, "messages", wj_of_list(WJ_LIST, messages));
    return wj_render(r, d->template, variables);
}

typedef struct {
    const wf_dialect *d;
    const wf_conversation *c;
    wj_string *prompt;
} trial;

static void run_trial(wj_run *r, void *context) {
    trial *t = context;
    t->prompt = wf_dialect_render(r, t->d, t->c);
}

wj_string *wf_dialect_try(wj_run *r, const wf_dialect *d, const wf_conversation *c) {
    trial t = {d, c, NULL};
    if (wj_try(r, run_trial, &t) == WEFT_NO_MEMORY) wj_fail_memory(r);
    return t.prompt;
}

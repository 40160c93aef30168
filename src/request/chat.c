// From a request's messages to its prompt. The template takes care of roles and content parts.
#include "chat/template/conversation.h"
#include "request/request.h"

#include <stdatomic.h>
#include <stdio.h>

static bool find_template(const weft_template **out, weft_request *r) {
    weft_model *m = (weft_model *)r->model;
    if ((*out = r->given.chat_template) || (*out = m->chat_template)) return true;
    weft_template *made, *first = NULL;
    weft_error err;
    if (weft_template_new(&made, m, NULL, &err) != WEFT_OK) return fail_error(&r->error, NULL, &err);
    m->free_template = weft_template_free;
    if (!atomic_compare_exchange_strong(&m->chat_template, &first, made)) weft_template_free(made);
    *out = m->chat_template;
    return true;
}

// The default variables, but for a switch that the request turns, and then the request's own.
static bool set_variables(json_t *variables, weft_request *r) {
    const wf_field body = wf_request_body(r), effort = wf_field_member(body, "reasoning_effort");
    const wf_field usual = wf_field_member(wf_field_root(r->defaults, &r->error), "chat_template_kwargs");
    const wf_field own = wf_field_member(body, "chat_template_kwargs");
    TRY(wf_expect_object(usual) && wf_expect_object(own));
    if (usual.json && json_object_update(variables, usual.json) != 0) return fail_memory(&r->error);
    if (effort.json) json_object_del(variables, "reasoning_effort");
    if (wf_field_is(effort, "none") || wf_field_member(body, "enable_thinking").json)
        for (const char *const *name = NAMES(WF_REASONING_SWITCHES); *name; name++)
            json_object_del(variables, *name);
    return !own.json || json_object_update(variables, own.json) == 0 || fail_memory(&r->error);
}

static bool fill_conversation(json_t *conversation, weft_request *r, const weft_template *t,
                              bool only_shown) {
    TRY(wf_read_tools(r, t, json_object_get(conversation, "tools"), only_shown));
    for (const char *const *name =
             NAMES("messages", "system", "documents", "functions", "add_generation_prompt",
                   "continue_final_message", "reasoning_effort", "enable_thinking");
         *name; name++) {
        json_t *value = json_object_get(r->fields, *name);
        if (value && json_object_set(conversation, *name, value) != 0) return fail_memory(&r->error);
    }
    if (json_array_size(json_object_get(conversation, "tools")) == 0 &&
        !wf_field_member(wf_request_body(r), "tools").json)
        json_object_del(conversation, "tools");
    return set_variables(json_object_get(conversation, "chat_template_kwargs"), r);
}

// A template's complaint about one field starts with its path in quotes.
static bool fail_rendering(wf_field_error *e, const weft_error *err) {
    const char *end = err->message[0] == '\'' ? strstr(err->message + 1, "' ") : NULL;
    if (!end || err->status != WEFT_BAD_ARGUMENT) return fail_error(e, "messages", err);
    char path[sizeof e->field];
    snprintf(path, sizeof path, "%.*s", (int)(end - err->message - 1), err->message + 1);
    return refuse(e, path, "%s", end + 2);
}

bool wf_render_chat(wf_prompt *out, weft_request *r, size_t max_tokens, bool only_shown) {
    const wf_field messages = wf_field_member(wf_request_body(r), "messages");
    const weft_template *t;
    TRY(find_template(&t, r) && wf_require_field(messages) && wf_limit_items(messages, WF_MAX_MESSAGES));
    json_t *fields = json_pack("{s:{}, s:[]}", "chat_template_kwargs", "tools");
    const bool is_filled = fields ? fill_conversation(fields, r, t, only_shown) : fail_memory(&r->error);
    char *json = is_filled ? wf_json_dump(fields, JSON_COMPACT) : NULL;
    json_decref(fields);
    if (!json) return is_filled && fail_memory(&r->error);
    const weft_conversation conversation = {.size = sizeof conversation, .json = json, .time = r->given.time};
    weft_error err;
    const weft_status status = wf_template_render(t, &conversation, true, max_tokens, out, &err);
    free(json);
    if (status == WEFT_CONTEXT_FULL) return fail_context(&r->error, "messages", max_tokens + 1, r->n_context);
    return status == WEFT_OK || fail_rendering(&r->error, &err);
}

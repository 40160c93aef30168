// From a request's messages to its prompt. The library's templates take care of roles and content parts.
#include "server/ask_parts.h"
#include "server/tool_use.h"

#include <stdio.h>

// clang-format off
const char *const ASK_CHAT_FIELDS[] = {
    "messages", "system", "documents", "add_generation_prompt", "continue_final_message", "chat_template_kwargs",
    "tools", "tool_choice", "parallel_tool_calls",
    "reasoning_effort", "reasoning_format", "reasoning_budget_tokens", "thinking_budget_tokens", NULL};
// clang-format on

// Those that go to the template as they are.
static const char *const RENDERED[] = {
    "messages", "system", "tools", "documents", "add_generation_prompt", "continue_final_message"};

static field budget_field(field body) {
    return field_any(body, NAMES("reasoning_budget_tokens", "thinking_budget_tokens"));
}

// The service's variables, then what the effort implies, and then the request's own.
static bool set_variables(json_t *variables, const service *s, field body) {
    const field own = field_member(body, "chat_template_kwargs"),
                effort = field_member(body, "reasoning_effort");
    const char *level = NULL;
    TRY(expect_object(own) && read_string(effort, &level));
    bool has_memory = !s->template_variables || json_object_update(variables, s->template_variables) == 0;
    if (field_is(effort, "none")) {
        has_memory &= wf_set_reasoning_switch(variables, false);
    } else if (level) {
        has_memory &= json_object_set(variables, "reasoning_effort", effort.json) == 0;
        if (!wf_has_reasoning_switch(variables) && !wf_has_reasoning_switch(own.json))
            has_memory &= wf_set_reasoning_switch(variables, true);
    }
    if (own.json) has_memory &= json_object_update(variables, own.json) == 0;
    return has_memory || fail_memory(body.error);
}

// The library starts a complaint about one field with its path in quotes.
static bool fail_rendering(api_error *f, const weft_error *err) {
    const char *end = err->message[0] == '\'' ? strstr(err->message + 1, "' ") : NULL;
    if (!end || err->status != WEFT_BAD_ARGUMENT) return fail_error(f, "messages", err);
    char path[sizeof f->field];
    snprintf(path, sizeof path, "%.*s", (int)(end - err->message - 1), err->message + 1);
    return refuse(f, path, "%s", end + 2);
}

static bool render_request(ask_prompt *out, const service *s, json_t *request, size_t max_tokens,
                           field body) {
    TRY(set_variables(json_object_get(request, "chat_template_kwargs"), s, body));
    for (size_t i = 0; i < WF_COUNT(RENDERED); i++) {
        json_t *value = json_object_get(body.json, RENDERED[i]);
        if (value && json_object_set(request, RENDERED[i], value) != 0) return fail_memory(body.error);
    }
    char *json = wf_json_dump(request, JSON_COMPACT);
    if (!json) return fail_memory(body.error);
    const weft_conversation conversation = {.size = sizeof conversation, .json = json};
    weft_error err;
    wf_prompt prompt;
    const weft_status status =
        wf_template_render_within(s->chat_template, &conversation, max_tokens, &prompt, &err);
    free(json);
    out->text = prompt.text;
    out->n_bytes = prompt.n_bytes;
    out->tokens = prompt.tokens;
    out->n_tokens = prompt.n_tokens;
    if (status == WEFT_CONTEXT_FULL)
        return fail_context(body.error, "messages", max_tokens + 1, s->n_context);
    return status == WEFT_OK || fail_rendering(body.error, &err);
}

static bool check_chat(const service *s, field body) {
    if (!s->chat_template)
        return refuse(body.error, NULL,
                      "the model has no chat template; start the server with --chat-template-file, or use "
                      "/v1/completions");
    const field functions = field_member(body, "functions");
    if (json_array_size(functions.json)) return refuse_field(functions, "is not supported; send 'tools'");
    const field messages = field_member(body, "messages");
    return require_field(messages) && limit_items(messages, MAX_MESSAGES);
}

static bool render(ask_prompt *out, tool_use **tools, call *c, json_t *fields, size_t max_tokens) {
    const field body = field_root(fields, &c->error);
    TRY(check_chat(c->service, body) && tool_use_read(tools, c, fields));
    json_t *request = json_pack("{s:{}}", "chat_template_kwargs");
    if (!request) return fail_memory(&c->error);
    const bool rendered = render_request(out, c->service, request, max_tokens, body);
    json_decref(request);
    return rendered;
}

bool ask_render_chat(ask_prompt *out, call *c, json_t *fields) {
    *out = (ask_prompt){0};
    tool_use *tools = NULL;
    const bool rendered = render(out, &tools, c, fields, SIZE_MAX);
    tool_use_free(tools);
    return rendered;
}

static bool read_reasoning(ask *a, const service *s, field body) {
    static const reasoning_format FORMATS[] = {REASONING_APART, REASONING_APART, REASONING_BOTH,
                                               REASONING_INLINE};
    int format = -1;
    TRY(read_choice(field_member(body, "reasoning_format"),
                    NAMES("auto", "deepseek", "deepseek-legacy", "none"), &format));
    if (format >= 0) a->reasoning_format = FORMATS[format];
    size_t budget = SIZE_MAX;
    TRY(read_limit(budget_field(body), &budget));
    // Many templates have no switch, so the budget makes sure.
    if (field_is(field_member(body, "reasoning_effort"), "none")) budget = 0;
    if (budget == SIZE_MAX) budget = s->reasoning_budget;
    a->plan.constraint.limits_reasoning = budget != SIZE_MAX;
    a->plan.constraint.reasoning_budget = budget;
    return true;
}

// Only a prompt's end says how the reply starts, and a message may hold zero bytes.
static const char *after_last_zero(const ask_prompt *p) {
    size_t start = p->n_bytes;
    while (start > 0 && p->text[start - 1]) start--;
    return p->text + start;
}

bool ask_read_chat(ask *a, call *c, json_t *fields) {
    TRY(read_reasoning(a, c->service, field_root(fields, &c->error)));
    TRY(ask_add_prompt(a, c, NULL, 0));
    ask_prompt *prompt = &a->prompts[a->n_prompts - 1];
    TRY(render(prompt, &a->tools, c, fields, wf_counting_limit(c->service->n_context)));
    a->plan.constraint.chat_prompt = after_last_zero(prompt);
    if (a->tools) TRY(tool_use_constrain(a->tools, c, &a->plan.grammar));
    return ask_check_ending(a, c);
}

// A request's tools: what the prompt shows of them, and the grammar that holds calls to their schemas.
#include "request/request.h"

#include <stdio.h>

enum { MAX_NAME_BYTES = 256 };

typedef enum { CHOICE_NONE, CHOICE_AUTO, CHOICE_REQUIRED } tool_choice;

typedef struct {
    weft_request *request;
    wf_tool *tools, *callable;
    size_t n_tools;
    wf_call_rules rules;
} tool_use;

static const wf_tool *find_tool(const wf_tool *tools, size_t n_tools, const char *name) {
    for (size_t i = 0; i < n_tools; i++)
        if (strcmp(tools[i].name, name) == 0) return &tools[i];
    return NULL;
}

static bool read_name(wf_field f, const char **name) {
    TRY(wf_require_field(f) && wf_read_string(f, name));
    bool fits = **name && strlen(*name) <= MAX_NAME_BYTES;
    for (const char *c = *name; *c; c++)
        fits &= (unsigned char)*c >= ' ' && !strchr(WF_NOT_IN_TOOL_NAMES, *c);
    return fits || refuse_field(f, "must have 1 to %d bytes, and neither control characters nor any of %s",
                                MAX_NAME_BYTES, WF_NOT_IN_TOOL_NAMES);
}

// The `function` of a tool, or of a choice of one.
static bool read_function(wf_field owner, wf_field *function) {
    int type = 0;
    *function = wf_field_member(owner, "function");
    TRY(wf_require_field(owner) && wf_expect_object(owner));
    TRY(wf_read_choice(wf_field_member(owner, "type"), NAMES("function"), &type));
    return wf_require_field(*function) && wf_expect_object(*function);
}

// Templates get every tool in one form: some fail on a missing field, and others print whatever is there.
static bool read_tool(tool_use *t, wf_field given, json_t *shown) {
    wf_field function;
    TRY(read_function(given, &function));
    const wf_field name = wf_field_member(function, "name"),
                   parameters = wf_field_member(function, "parameters");
    wf_tool tool = {.parameters = parameters.json};
    const char *description = "";
    // PHP and Lua write an empty object as an empty array.
    const bool is_empty = json_is_array(parameters.json) && json_array_size(parameters.json) == 0;
    TRY(read_name(name, &tool.name) && (is_empty || wf_expect_object(parameters)));
    TRY(wf_read_string(wf_field_member(function, "description"), &description));
    TRY(wf_read_bool(wf_field_member(function, "strict"), &tool.is_strict));
    if (find_tool(t->tools, t->n_tools, tool.name))
        return refuse_field(name, "is '%s', like that of an earlier tool", tool.name);
    if (json_object_size(parameters.json) == 0) tool.parameters = NULL;
    t->tools[t->n_tools++] = tool;
    json_t *schema = tool.parameters ? json_incref(parameters.json)
                                     : json_pack("{ss s{}}", "type", "object", "properties");
    // Our own member, for a schema that is too unwieldy to show.
    const json_t *enforced = json_object_get(function.json, "enforced_parameters");
    if (enforced) t->tools[t->n_tools - 1].parameters = enforced;
    json_t *whole = json_pack("{ss s{ss ss so}}", "type", "function", "function", "name", tool.name,
                              "description", description, "parameters", schema);
    return json_array_append_new(shown, whole) == 0 || fail_memory(given.error);
}

static bool allow(tool_use *t, wf_field choice) {
    wf_field function;
    const char *name;
    TRY(read_function(choice, &function) && read_name(wf_field_member(function, "name"), &name));
    const wf_tool *tool = find_tool(t->tools, t->n_tools, name);
    if (!tool)
        return refuse_field(wf_field_member(function, "name"), "is '%s', which is not among the tools", name);
    if (!find_tool(t->callable, t->rules.n_tools, name)) t->callable[t->rules.n_tools++] = *tool;
    return true;
}

static bool read_allowed_tools(tool_use *t, wf_field allowed) {
    const wf_field tools = wf_field_member(allowed, "tools");
    int needs_call = 0;
    TRY(wf_require_field(allowed) && wf_expect_object(allowed) && wf_require_field(tools) &&
        wf_expect_array(tools));
    TRY(wf_limit_items(tools, WF_MAX_TOOLS));
    TRY(wf_read_choice(wf_field_member(allowed, "mode"), NAMES("auto", "required"), &needs_call));
    t->rules.needs_call = needs_call;
    for (size_t i = 0; i < json_array_size(tools.json); i++) TRY(allow(t, wf_field_item(tools, i)));
    return true;
}

static bool read_tool_choice(tool_use *t, wf_field choice) {
    if (wf_field_is(wf_field_member(choice, "type"), "allowed_tools"))
        return read_allowed_tools(t, wf_field_member(choice, "allowed_tools"));
    if (json_is_object(choice.json)) {
        t->rules.needs_call = true;
        t->rules.is_parallel = false;
        return allow(t, choice);
    }
    int mode = CHOICE_AUTO;
    TRY(wf_read_choice(choice, NAMES("none", "auto", "required"), &mode));
    t->rules.needs_call = mode == CHOICE_REQUIRED;
    t->rules.n_tools = mode == CHOICE_NONE ? 0 : t->n_tools;
    memcpy(t->callable, t->tools, t->rules.n_tools * sizeof *t->tools);
    return true;
}

static void tell_relaxed(void *user, const wf_tool *tool, const char *reason) {
    const weft_request_options *o = &((const tool_use *)user)->request->given;
    char message[sizeof(weft_error)];
    snprintf(message, sizeof message, "the tool '%s' is not strict, so this is not enforced: %s", tool->name,
             reason);
    if (o->notice) o->notice(o->notice_user, message);
}

static bool read_all(tool_use *t, wf_field body, json_t *shown) {
    const wf_field tools = wf_field_member(body, "tools"), choice = wf_field_member(body, "tool_choice");
    for (size_t i = 0; i < json_array_size(tools.json); i++)
        TRY(read_tool(t, wf_field_item(tools, i), shown));
    TRY(wf_read_bool(wf_field_member(body, "parallel_tool_calls"), &t->rules.is_parallel));
    TRY(read_tool_choice(t, choice));
    if (t->rules.needs_call && t->rules.n_tools == 0)
        return refuse_field(choice, "asks for a call, but there is no tool to call");
    // Where it can, the prompt keeps its tools, and with them its place in the cache.
    if (t->rules.n_tools == 0 && !wf_calls_can_be_barred(t->rules.syntax, t->request->model->tokenizer))
        json_array_clear(shown);
    return true;
}

// The answer's grammar becomes one that also has the calls.
static bool constrain(tool_use *t) {
    weft_request *r = t->request;
    const wf_tool *bad;
    weft_error err;
    t->rules.answer = r->plan.grammar;
    if (wf_calls_new(&r->calls, r->model->tokenizer, &t->rules, &bad, &err) == WEFT_OK) {
        r->rules.calls = r->calls;
        r->plan.grammar = wf_calls_grammar(r->calls);
        return true;
    }
    char path[64] = "tools";
    if (bad)
        snprintf(path, sizeof path, "tools[%td].function.parameters",
                 find_tool(t->tools, t->n_tools, bad->name) - t->tools);
    return fail_error(&r->error, path, &err);
}

bool wf_read_tools(weft_request *r, const weft_template *chat_template, json_t *shown, bool only_shown) {
    const wf_field body = wf_request_body(r), tools = wf_field_member(body, "tools");
    const size_t n_tools = json_array_size(tools.json);
    TRY(wf_expect_array(tools) && wf_limit_items(tools, WF_MAX_TOOLS));
    if (n_tools == 0 && !wf_field_member(body, "tool_choice").json) return true;
    tool_use t = {.request = r, .tools = calloc(2 * n_tools + 1, sizeof *t.tools)};
    if (!t.tools) return fail_memory(&r->error);
    t.callable = t.tools + n_tools;
    t.rules = (wf_call_rules){.syntax = wf_template_call_syntax(chat_template),
                              .tools = t.callable,
                              .is_parallel = true,
                              .on_relaxed = tell_relaxed,
                              .user = &t};
    const bool is_read =
        read_all(&t, body, shown) && (only_shown || json_array_size(shown) == 0 || constrain(&t));
    free(t.tools);
    return is_read;
}

#include "server/tool_use.h"

#include "server/ask.h"
#include "server/fields.h"

#include <stdio.h>

enum { MAX_NAME_BYTES = 256 };

typedef enum { CHOICE_NONE, CHOICE_AUTO, CHOICE_REQUIRED } tool_choice;

struct tool_use {
    const service *service;
    json_t *given; // the request's array, which `tools` point into
    wf_tool *tools, *callable;
    size_t n_tools;
    wf_call_rules rules;
    wf_calls *calls;
};

static const wf_tool *find_tool(const wf_tool *tools, size_t n_tools, const char *name) {
    for (size_t i = 0; i < n_tools; i++)
        if (strcmp(tools[i].name, name) == 0) return &tools[i];
    return NULL;
}

static bool read_name(field f, const char **name) {
    TRY(require_field(f) && read_string(f, name));
    bool fits = **name && strlen(*name) <= MAX_NAME_BYTES;
    for (const char *c = *name; *c; c++)
        fits &= (unsigned char)*c >= ' ' && !strchr(WF_NOT_IN_TOOL_NAMES, *c);
    return fits || refuse_field(f, "must have 1 to %d bytes, and neither control characters nor any of %s",
                                MAX_NAME_BYTES, WF_NOT_IN_TOOL_NAMES);
}

// The `function` of a tool, or of a choice of one.
static bool read_function(field owner, field *function) {
    int type = 0;
    *function = field_member(owner, "function");
    TRY(require_field(owner) && expect_object(owner));
    TRY(read_choice(field_member(owner, "type"), NAMES("function"), &type));
    return require_field(*function) && expect_object(*function);
}

// Templates get every tool in one form: some fail on a missing field, and others print whatever is there.
static bool read_tool(tool_use *t, field given, json_t *shown) {
    field function;
    TRY(read_function(given, &function));
    const field name = field_member(function, "name"), parameters = field_member(function, "parameters");
    wf_tool tool = {.parameters = parameters.json};
    const char *description = "";
    // PHP and Lua write an empty object as an empty array.
    const bool is_empty = json_is_array(parameters.json) && json_array_size(parameters.json) == 0;
    TRY(read_name(name, &tool.name) && (is_empty || expect_object(parameters)));
    TRY(read_string(field_member(function, "description"), &description));
    TRY(read_bool(field_member(function, "strict"), &tool.is_strict));
    if (find_tool(t->tools, t->n_tools, tool.name))
        return refuse_field(name, "is '%s', like that of an earlier tool", tool.name);
    if (json_object_size(parameters.json) == 0) tool.parameters = NULL;
    t->tools[t->n_tools++] = tool;
    json_t *schema = tool.parameters ? json_incref(parameters.json)
                                     : json_pack("{ss s{}}", "type", "object", "properties");
    // The server's own member, for a schema that is too unwieldy to show.
    const json_t *enforced = json_object_get(function.json, "enforced_parameters");
    if (enforced) t->tools[t->n_tools - 1].parameters = enforced;
    json_t *whole = json_pack("{ss s{ss ss so}}", "type", "function", "function", "name", tool.name,
                              "description", description, "parameters", schema);
    return json_array_append_new(shown, whole) == 0 || fail_memory(given.error);
}

static bool allow(tool_use *t, field choice) {
    field function;
    const char *name;
    TRY(read_function(choice, &function) && read_name(field_member(function, "name"), &name));
    const wf_tool *tool = find_tool(t->tools, t->n_tools, name);
    if (!tool)
        return refuse_field(field_member(function, "name"), "is '%s', which is not among the tools", name);
    if (!find_tool(t->callable, t->rules.n_tools, name)) t->callable[t->rules.n_tools++] = *tool;
    return true;
}

static bool read_allowed_tools(tool_use *t, field allowed) {
    const field tools = field_member(allowed, "tools");
    int needs_call = 0;
    TRY(require_field(allowed) && expect_object(allowed) && require_field(tools) && expect_array(tools));
    TRY(limit_items(tools, MAX_TOOLS));
    TRY(read_choice(field_member(allowed, "mode"), NAMES("auto", "required"), &needs_call));
    t->rules.needs_call = needs_call;
    for (size_t i = 0; i < json_array_size(tools.json); i++) TRY(allow(t, field_item(tools, i)));
    return true;
}

static bool read_tool_choice(tool_use *t, field choice) {
    if (field_is(field_member(choice, "type"), "allowed_tools"))
        return read_allowed_tools(t, field_member(choice, "allowed_tools"));
    if (json_is_object(choice.json)) {
        t->rules.needs_call = true;
        t->rules.is_parallel = false;
        return allow(t, choice);
    }
    int mode = CHOICE_AUTO;
    TRY(read_choice(choice, NAMES("none", "auto", "required"), &mode));
    t->rules.needs_call = mode == CHOICE_REQUIRED;
    t->rules.n_tools = mode == CHOICE_NONE ? 0 : t->n_tools;
    memcpy(t->callable, t->tools, t->rules.n_tools * sizeof *t->tools);
    return true;
}

static void log_relaxed(void *user, const wf_tool *tool, const char *reason) {
    const tool_use *t = user;
    notice_once(t->service, "the tool '%s' is not strict, so this is not enforced: %s", tool->name, reason);
}

static bool read_all(tool_use *t, call *c, json_t *fields) {
    const field body = field_root(fields, &c->error), tools = field_member(body, "tools");
    const field choice = field_member(body, "tool_choice");
    json_t *shown = json_array();
    if (json_object_set_new(fields, "tools", shown) != 0) return fail_memory(&c->error);
    for (size_t i = 0; i < json_array_size(tools.json); i++) TRY(read_tool(t, field_item(tools, i), shown));
    TRY(read_bool(field_member(body, "parallel_tool_calls"), &t->rules.is_parallel));
    TRY(read_tool_choice(t, choice));
    if (t->rules.needs_call && t->rules.n_tools == 0)
        return refuse_field(choice, "asks for a call, but there is no tool to call");
    // Where it can, the prompt keeps its tools, and with them its place in the cache.
    if (t->rules.n_tools == 0 &&
        !wf_calls_can_be_barred(t->rules.syntax, wf_model_tokenizer(t->service->model)))
        json_array_clear(shown);
    return true;
}

bool tool_use_read(tool_use **out, call *c, json_t *fields) {
    const field body = field_root(fields, &c->error), tools = field_member(body, "tools");
    const size_t n_tools = json_array_size(tools.json);
    *out = NULL;
    TRY(expect_array(tools) && limit_items(tools, MAX_TOOLS));
    if (!c->service->chat_template || (n_tools == 0 && !field_member(body, "tool_choice").json)) return true;
    tool_use *t = *out = calloc(1, sizeof *t);
    if (!t || !(t->tools = calloc(2 * n_tools + 1, sizeof *t->tools))) return fail_memory(&c->error);
    t->service = c->service;
    t->given = json_incref(tools.json);
    t->callable = t->tools + n_tools;
    t->rules = (wf_call_rules){.syntax = wf_template_call_syntax(c->service->chat_template),
                               .tools = t->callable,
                               .is_parallel = true,
                               .on_relaxed = log_relaxed,
                               .user = t};
    TRY(read_all(t, c, fields));
    if (json_array_size(json_object_get(fields, "tools")) > 0) return true;
    tool_use_free(t);
    *out = NULL;
    return true;
}

bool tool_use_constrain(tool_use *t, call *c, const weft_grammar **grammar) {
    const wf_tool *faulty;
    weft_error err;
    t->rules.answer = *grammar;
    if (wf_calls_new(&t->calls, wf_model_tokenizer(t->service->model), &t->rules, &faulty, &err) == WEFT_OK) {
        *grammar = wf_calls_grammar(t->calls);
        return true;
    }
    char path[64] = "tools";
    if (faulty)
        snprintf(path, sizeof path, "tools[%td].function.parameters",
                 find_tool(t->tools, t->n_tools, faulty->name) - t->tools);
    return fail_error(&c->error, path, &err);
}

bool tool_use_watch(const tool_use *t, call *c, weft_stream *stream, wf_call_fn fn, void *user) {
    weft_error err;
    return wf_stream_read_calls(stream, t->calls, fn, user, &err) == WEFT_OK ||
           fail_error(&c->error, NULL, &err);
}

void tool_use_free(tool_use *t) {
    if (!t) return;
    wf_calls_free(t->calls);
    json_decref(t->given);
    free(t->tools);
    free(t);
}

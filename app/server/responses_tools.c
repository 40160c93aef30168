// The tools of a response, as the flat list of functions that models know.
#include "responses.h"

#include <stdio.h>
#include <string.h>

bool response_tool_name(char out[TOOL_NAME_SIZE], field object, const char *space) {
    const field given = field_member(object, "name");
    const char *name = "";
    TRY(require_field(given) && read_string(given, &name));
    TRY(read_string(field_member(object, "namespace"), &space));
    const size_t n = space ? strlen(space) : 0;
    const char *joint = n == 0 || space[n - 1] == '_' ? "" : "__";
    if (snprintf(out, TOOL_NAME_SIZE, "%s%s%s", n ? space : "", joint, name) < TOOL_NAME_SIZE) return true;
    return refuse_field(given, "must have fewer than %d bytes, with its namespace", TOOL_NAME_SIZE);
}

// A custom tool takes free text, which becomes a function's one argument. Its grammar is only described.
static bool add_custom_tool(translation *t, const char *name, field tool) {
    const field format = field_member(tool, "format");
    const char *syntax = "", *grammar = NULL;
    TRY(read_string(field_member(format, "syntax"), &syntax));
    TRY(read_string(field_member(format, "definition"), &grammar));
    if (grammar) notice_once(t->call->service, "a custom tool's grammar is shown to the model, not enforced");
    json_t *description = grammar ? json_sprintf("It must follow this %s grammar:\n%s", syntax, grammar)
                                  : json_string("Free text.");
    json_t *schema = json_pack("{s:s, s:{s:{s:s, s:o}}, s:[s]}", "type", "object", "properties", "input",
                               "type", "string", "description", description, "required", "input");
    if (!schema) return fail_memory(tool.fault);
    const bool is_added = add_tool(t, name, tool, field_named(schema, format.path, tool.fault));
    json_decref(schema);
    return is_added;
}

static bool read_tools(response_request *r, field tools, const char *space);

static bool read_tool(response_request *r, field tool, const char *space) {
    const field given_name = field_member(tool, "name");
    const char *type = "function";
    TRY(expect_object(tool) && read_string(field_member(tool, "type"), &type));
    if (strcmp(type, "namespace") == 0) {
        if (space) return refuse_field(tool, "is a namespace inside another");
        TRY(require_field(given_name) && read_string(given_name, &space));
        return read_tools(r, field_member(tool, "tools"), space);
    }
    const bool is_custom = strcmp(type, "custom") == 0;
    if (!is_custom && strcmp(type, "function") != 0) {
        skip_hosted_tool(&r->inner, type);
        return true;
    }
    char name[TOOL_NAME_SIZE];
    TRY(response_tool_name(name, tool, space));
    json_t *known = json_pack("{s:s, s:O, s:s*}", "type", type, "name", given_name.json, "namespace", space);
    if (json_object_set_new(r->tools, name, known) != 0) return fail_memory(tool.fault);
    if (is_custom) return add_custom_tool(&r->inner, name, tool);
    return add_tool(&r->inner, name, tool, field_member(tool, "parameters"));
}

static bool read_tools(response_request *r, field tools, const char *space) {
    TRY(expect_array(tools));
    for (size_t i = 0; i < json_array_size(tools.json); i++) TRY(read_tool(r, field_item(tools, i), space));
    return true;
}

bool response_tools_read(response_request *r, field tools) { return read_tools(r, tools, NULL); }

// A choice may name a tool without its namespace.
static bool chosen_name(char out[TOOL_NAME_SIZE], const response_request *r, field chosen) {
    TRY(response_tool_name(out, chosen, NULL));
    if (json_object_get(r->tools, out)) return true;
    const char *name = NULL;
    json_t *known = NULL;
    json_object_foreach(r->tools, name, known) {
        if (strcmp(json_string_value(json_object_get(known, "name")), out) != 0) continue;
        snprintf(out, TOOL_NAME_SIZE, "%s", name);
        break;
    }
    return true;
}

static bool is_callable(field tool) {
    const field type = field_member(tool, "type");
    return field_is(type, "function") || field_is(type, "custom");
}

static bool read_allowed_tools(response_request *r, field wanted) {
    const field given = field_member(wanted, "tools");
    TRY(require_field(given) && expect_array(given) && limit_items(given, MAX_TOOLS));
    json_t *inner = json_pack("{s:s, s:{s:O*, s:[]}}", "type", "allowed_tools", "allowed_tools", "mode",
                              field_member(wanted, "mode").json, "tools");
    TRY(translate_value(&r->inner, "tool_choice", inner, wanted));
    json_t *allowed = json_object_get(json_object_get(inner, "allowed_tools"), "tools");
    for (size_t i = 0; i < json_array_size(given.json); i++) {
        char name[TOOL_NAME_SIZE];
        if (!is_callable(field_item(given, i))) continue;
        TRY(chosen_name(name, r, field_item(given, i)));
        json_t *tool = json_pack("{s:s, s:{s:s}}", "type", "function", "function", "name", name);
        if (json_array_append_new(allowed, tool) != 0) return fail_memory(wanted.fault);
    }
    return true;
}

bool response_tool_choice_read(response_request *r, field wanted) {
    if (!json_is_object(wanted.json)) return translate_field(&r->inner, "tool_choice", wanted);
    const field type = field_member(wanted, "type");
    int which = 0;
    TRY(require_field(type) && read_choice(type, NAMES("function", "custom", "allowed_tools"), &which));
    if (!is_callable(wanted)) return read_allowed_tools(r, wanted);
    char name[TOOL_NAME_SIZE];
    return chosen_name(name, r, wanted) && require_tool(&r->inner, name, wanted);
}

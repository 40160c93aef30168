// The tools of a response, as the flat list of functions that models know.
#include "server/api/custom_tool.h"
#include "server/api/responses/responses.h"

#include <stdio.h>
#include <string.h>

bool response_tool_name(char out[TOOL_NAME_SIZE], wf_field object, const char *space) {
    const wf_field given = wf_field_member(object, "name");
    const char *name = "";
    TRY(wf_require_field(given) && wf_read_string(given, &name));
    TRY(wf_read_string(wf_field_member(object, "namespace"), &space));
    const size_t n = space ? strlen(space) : 0;
    const char *joint = n == 0 || space[n - 1] == '_' ? "" : "__";
    if (snprintf(out, TOOL_NAME_SIZE, "%s%s%s", n ? space : "", joint, name) < TOOL_NAME_SIZE) return true;
    return refuse_field(given, "must have fewer than %d bytes, with its namespace", TOOL_NAME_SIZE);
}

static bool read_tools(response_request *r, wf_field tools, const char *space, bool may_replace);

static bool read_tool(response_request *r, wf_field tool, const char *space, bool may_replace) {
    const wf_field given_name = wf_field_member(tool, "name");
    const char *type = "function";
    TRY(wf_expect_object(tool) && wf_read_string(wf_field_member(tool, "type"), &type));
    if (strcmp(type, "namespace") == 0) {
        if (space) return refuse_field(tool, "is a namespace inside another");
        TRY(wf_require_field(given_name) && wf_read_string(given_name, &space));
        return read_tools(r, wf_field_member(tool, "tools"), space, may_replace);
    }
    if (strcmp(type, "custom") != 0 && strcmp(type, "function") != 0) {
        skip_hosted_tool(&r->inner, type);
        return true;
    }
    char name[TOOL_NAME_SIZE];
    TRY(response_tool_name(name, tool, space));
    if (json_object_size(r->tools) > WF_MAX_TOOLS)
        return refuse_field(tool, "is one too many: a request may have at most %d tools", WF_MAX_TOOLS);
    if (!may_replace && json_object_get(r->tools, name))
        return refuse_field(given_name, "is '%s', like that of an earlier tool", name);
    return tool_set_put(
        r->tools, name,
        json_pack("{s:s, s:O, s:s*}", "type", type, "name", given_name.json, "namespace", space), tool);
}

static bool read_tools(response_request *r, wf_field tools, const char *space, bool may_replace) {
    TRY(wf_expect_array(tools) && wf_limit_items(tools, WF_MAX_TOOLS));
    for (size_t i = 0; i < json_array_size(tools.json); i++)
        TRY(read_tool(r, wf_field_item(tools, i), space, may_replace));
    return true;
}

bool response_tools_read(response_request *r, wf_field tools) { return read_tools(r, tools, NULL, false); }

bool response_tools_add(response_request *r, wf_field tools) { return read_tools(r, tools, NULL, true); }

static bool is_callable(wf_field tool) {
    const wf_field type = wf_field_member(tool, "type");
    return wf_field_is(type, "function") || wf_field_is(type, "custom");
}

// All the tools of a namespace, or with NULL, all.
static bool switch_many(response_request *r, const json_t *space, bool is_on) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(r->tools, name, entry) {
        if (!space || json_equal(space, json_object_get(entry, "namespace")))
            TRY(tool_set_switch(entry, is_on, &r->inner.call->error.cause));
    }
    return true;
}

static bool switch_tool(response_request *r, wf_field reference, bool is_on) {
    const wf_field space = wf_field_member(reference, "name");
    char name[TOOL_NAME_SIZE];
    if (wf_field_is(wf_field_member(reference, "type"), "namespace"))
        return wf_require_field(space) && switch_many(r, space.json, is_on);
    return !is_callable(reference) ||
           (response_tool_name(name, reference, NULL) &&
            tool_set_switch(json_object_get(r->tools, name), is_on, reference.error));
}

bool response_tools_update(response_request *r, wf_field update) {
    const wf_field added = wf_field_any(update, NAMES("replace", "add")),
                   removed = wf_field_member(update, "remove");
    TRY(wf_expect_object(update) && wf_expect_array(added) && wf_expect_array(removed));
    if (wf_field_member(update, "replace").json) TRY(switch_many(r, NULL, false));
    for (size_t i = 0; i < json_array_size(removed.json); i++)
        TRY(switch_tool(r, wf_field_item(removed, i), false));
    for (size_t i = 0; i < json_array_size(added.json); i++) {
        const wf_field entry = wf_field_item(added, i), reference = wf_field_member(entry, "reference");
        TRY(reference.json ? switch_tool(r, reference, true)
                           : read_tool(r, wf_field_member(entry, "definition"), NULL, true));
    }
    return true;
}

static bool offer_custom_tool(translation *t, const char *name, wf_field tool) {
    const wf_field format = wf_field_member(tool, "format");
    json_t *function = NULL;
    TRY(custom_tool_function(&function, t->call->service, wf_field_member(tool, "description"), format));
    const bool is_added =
        add_tool(t, name, wf_field_named(function, tool.path, tool.error),
                 wf_field_named(json_object_get(function, "parameters"), format.path, tool.error));
    json_decref(function);
    return is_added;
}

bool response_tools_offer(response_request *r) {
    translation *t = &r->inner;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(r->tools, name, entry) {
        const wf_field tool = tool_set_tool(entry, &t->call->error.cause);
        if (wf_field_is(wf_field_member(tool, "type"), "custom"))
            TRY(offer_custom_tool(t, name, tool));
        else if (tool.json)
            TRY(add_tool(t, name, tool, wf_field_member(tool, "parameters")));
    }
    return true;
}

// A choice may name a tool without its namespace.
static bool chosen_name(char out[TOOL_NAME_SIZE], const response_request *r, wf_field chosen) {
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

static bool read_allowed_tools(response_request *r, wf_field wanted) {
    const wf_field given = wf_field_member(wanted, "tools");
    TRY(wf_require_field(given) && wf_expect_array(given) && wf_limit_items(given, WF_MAX_TOOLS));
    json_t *inner = json_pack("{s:s, s:{s:O*, s:[]}}", "type", "allowed_tools", "allowed_tools", "mode",
                              wf_field_member(wanted, "mode").json, "tools");
    TRY(translate_value(&r->inner, "tool_choice", inner, wanted));
    json_t *allowed = json_object_get(json_object_get(inner, "allowed_tools"), "tools");
    for (size_t i = 0; i < json_array_size(given.json); i++) {
        char name[TOOL_NAME_SIZE];
        if (!is_callable(wf_field_item(given, i))) continue;
        TRY(chosen_name(name, r, wf_field_item(given, i)));
        json_t *tool = json_pack("{s:s, s:{s:s}}", "type", "function", "function", "name", name);
        if (json_array_append_new(allowed, tool) != 0) return fail_memory(wanted.error);
    }
    return true;
}

bool response_tool_choice_read(response_request *r, wf_field wanted) {
    if (!json_is_object(wanted.json)) return translate_field(&r->inner, "tool_choice", wanted);
    const wf_field type = wf_field_member(wanted, "type");
    int which = 0;
    TRY(wf_require_field(type) && wf_read_choice(type, NAMES("function", "custom", "allowed_tools"), &which));
    if (!is_callable(wanted)) return read_allowed_tools(r, wanted);
    char name[TOOL_NAME_SIZE];
    return chosen_name(name, r, wanted) && require_tool(&r->inner, name, wanted);
}

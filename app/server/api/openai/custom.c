// The custom tools of a chat completion.
#include "request/prompts.h"
#include "server/api/custom_tool.h"
#include "server/api/json_build.h"

static bool is_custom(wf_field owner) { return wf_field_is(wf_field_member(owner, "type"), "custom"); }

// Takes over `members`, which join the name in a `function` that replaces the owner's `custom`.
static bool make_function(wf_field owner, json_t *members) {
    const wf_field name = wf_field_at(owner, "custom.name");
    if (!(wf_require_field(name) && wf_read_string(name, &(const char *){NULL}))) {
        json_decref(members);
        return false;
    }
    json_t *function = json_joined(json_pack("{s:O}", "name", name.json), members);
    if (json_object_update_new(owner.json,
                               json_pack("{s:s, s:o}", "type", "function", "function", function)) != 0)
        return fail_memory(owner.error);
    json_object_del(owner.json, "custom");
    return true;
}

static bool translate_tool(json_t *names, const service *s, wf_field tool) {
    json_t *members = NULL;
    TRY(custom_tool_function(&members, s, wf_field_at(tool, "custom.description"),
                             wf_field_at(tool, "custom.format.grammar")));
    TRY(make_function(tool, members));
    const char *name = json_string_value(wf_field_at(tool, "function.name").json);
    return json_object_set_new(names, name, json_true()) == 0 || fail_memory(tool.error);
}

static bool translate_choice(wf_field wanted) { return make_function(wanted, json_object()); }

static bool translate_call(wf_field made) {
    const wf_field input = wf_field_at(made, "custom.input");
    if (!json_is_string(input.json)) return refuse_type(input, "a string");
    return make_function(made, json_pack("{s:o}", "arguments", custom_tool_arguments(input.json)));
}

static bool translate_each(wf_field list, bool (*translate)(wf_field item)) {
    for (size_t i = 0; i < json_array_size(list.json); i++)
        if (is_custom(wf_field_item(list, i))) TRY(translate(wf_field_item(list, i)));
    return true;
}

bool translate_custom_tools(json_t **names, const service *s, wf_field body) {
    *names = json_object();
    if (!*names) return fail_memory(body.error);
    const wf_field wanted = wf_field_member(body, "tool_choice"),
                   messages = wf_field_member(body, "messages");
    const wf_field tools = wf_field_member(body, "tools");
    TRY(wf_limit_items(tools, WF_MAX_TOOLS));
    for (size_t i = 0; i < json_array_size(tools.json); i++)
        if (is_custom(wf_field_item(tools, i))) TRY(translate_tool(*names, s, wf_field_item(tools, i)));
    if (is_custom(wanted)) TRY(translate_choice(wanted));
    TRY(translate_each(wf_field_at(wanted, "allowed_tools.tools"), translate_choice));
    for (size_t i = 0; i < json_array_size(messages.json); i++)
        TRY(translate_each(wf_field_member(wf_field_item(messages, i), "tool_calls"), translate_call));
    return true;
}

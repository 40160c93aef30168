#include "server/api/tool_set.h"

#include "server/api/json_build.h"

bool tool_set_put(json_t *set, const char *name, json_t *entry, wf_field tool) {
    entry = json_joined(entry, json_pack("{s:O, s:s}", "tool", tool.json, "path", tool.path));
    return json_object_set_new(set, name, entry) == 0 || fail_memory(tool.error);
}

bool tool_set_switch(json_t *entry, bool is_on, wf_field_error *f) {
    return !entry || json_object_set_new(entry, "is_off", json_boolean(!is_on)) == 0 || fail_memory(f);
}

wf_field tool_set_tool(json_t *entry, wf_field_error *f) {
    const bool is_off = json_is_true(json_object_get(entry, "is_off"));
    return wf_field_named(is_off ? NULL : json_object_get(entry, "tool"),
                          json_string_value(json_object_get(entry, "path")), f);
}

// Anthropic's tools, as functions.
#include "format/file.h"
#include "server/api/anthropic/anthropic.h"

#include <stdlib.h>

#define TEXT "{\"type\":\"string\"}"
#define FILE_ARGUMENTS                                                                                       \
    "\"path\":" TEXT ",\"view_range\":{\"type\":\"array\",\"items\":{\"type\":\"integer\"}},"                \
    "\"file_text\":" TEXT ",\"old_str\":" TEXT ",\"new_str\":" TEXT ","                                      \
    "\"insert_line\":{\"type\":\"integer\"},\"insert_text\":" TEXT
#define FILE_COMMANDS "\"view\",\"create\",\"str_replace\",\"insert\""
#define FILE_HELP                                                                                            \
    "'view' shows a file or a folder, 'create' writes file_text, 'str_replace' replaces old_str by "         \
    "new_str, and 'insert' adds insert_text after insert_line."

// Those that the client runs. A request gives only their type, since Anthropic's models know them.
static const struct {
    const char *type_start, *description, *schema;
} KNOWN[] = {
    {"bash_", "Runs a command in a shell that keeps its state, or restarts that shell.",
     "{\"type\":\"object\",\"properties\":{\"command\":" TEXT ",\"restart\":{\"type\":\"boolean\"}}}"},
    {"text_editor_", "Reads and edits the file at a path. " FILE_HELP,
     "{\"type\":\"object\",\"properties\":{\"command\":{\"type\":\"string\",\"enum\":[" FILE_COMMANDS
     "]}," FILE_ARGUMENTS "},\"required\":[\"command\",\"path\"]}"},
    {"memory_",
     "Keeps notes between conversations, in files under /memories. " FILE_HELP
     " 'delete' removes a path, and 'rename' moves old_path to new_path.",
     "{\"type\":\"object\",\"properties\":{\"command\":{\"type\":\"string\",\"enum\":[" FILE_COMMANDS
     ",\"delete\",\"rename\"]}," FILE_ARGUMENTS ",\"old_path\":" TEXT ",\"new_path\":" TEXT
     "},\"required\":[\"command\"]}"},
};

static bool spell_out(wf_field tool, const char *type) {
    if (wf_field_member(tool, "input_schema").json) return true;
    for (size_t i = 0; i < WF_COUNT(KNOWN); i++) {
        if (!wf_name_starts_with(type, KNOWN[i].type_start)) continue;
        json_t *schema;
        wf_json_parse(&schema, KNOWN[i].schema, strlen(KNOWN[i].schema), 0, "", NULL);
        json_t *members =
            json_pack("{s:s, s:o}", "description", KNOWN[i].description, "input_schema", schema);
        if (json_object_update_new(tool.json, members) != 0) return fail_memory(tool.error);
    }
    return true;
}

bool anthropic_define_tool(translation *t, json_t *tools, wf_field tool) {
    const wf_field given_name = wf_field_member(tool, "name");
    const char *type = "custom", *name = "";
    TRY(wf_expect_object(tool) && wf_read_string(wf_field_member(tool, "type"), &type) &&
        spell_out(tool, type));
    if (strcmp(type, "custom") != 0 && !wf_field_member(tool, "input_schema").json) {
        skip_hosted_tool(t, type);
        return true;
    }
    return wf_require_field(given_name) && wf_read_string(given_name, &name) &&
           tool_set_put(tools, name, json_object(), tool);
}

bool anthropic_define_tools(translation *t, json_t *tools, wf_field given) {
    TRY(wf_expect_array(given) && wf_limit_items(given, WF_MAX_TOOLS));
    for (size_t i = 0; i < json_array_size(given.json); i++) {
        const wf_field name = wf_field_member(wf_field_item(given, i), "name");
        if (json_is_string(name.json) && json_object_get(tools, json_string_value(name.json)))
            return refuse_field(name, "is '%.200s', like that of an earlier tool",
                                json_string_value(name.json));
        TRY(anthropic_define_tool(t, tools, wf_field_item(given, i)));
    }
    return true;
}

// Templates have no place for them but the description.
static bool describe_examples(wf_field tool) {
    const wf_field examples = wf_field_member(tool, "input_examples");
    const char *description = "";
    TRY(wf_expect_array(examples) && wf_read_string(wf_field_member(tool, "description"), &description));
    if (json_array_size(examples.json) == 0) return true;
    char *text = wf_json_dump(examples.json, 0);
    json_t *longer =
        text ? json_pack("s+++", description, *description ? "\n" : "", "Examples of input: ", text) : NULL;
    free(text);
    return json_object_set_new(tool.json, "description", longer) == 0 || fail_memory(tool.error);
}

bool anthropic_offer_tools(translation *t, json_t *tools) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(tools, name, entry) {
        const wf_field tool = tool_set_tool(entry, &t->call->error.cause);
        if (tool.json)
            TRY(describe_examples(tool) && add_tool(t, name, tool, wf_field_member(tool, "input_schema")));
    }
    return true;
}

// The items of a response's input.
#include "server/api/custom_tool.h"
#include "server/api/responses/responses.h"

#include <stdio.h>

static bool read_content(response_request *r, wf_field content) {
    translation *t = &r->inner;
    if (json_is_string(content.json)) return add_text(t, content);
    if (!json_is_array(content.json)) return refuse_type(content, "a string or an array");
    for (size_t i = 0; i < json_array_size(content.json); i++) {
        const wf_field piece = wf_field_item(content, i);
        const char *type = "text";
        TRY(wf_expect_object(piece) && wf_read_string(wf_field_member(piece, "type"), &type));
        const bool is_refusal = strcmp(type, "refusal") == 0;
        TRY(is_refusal || strstr(type, "text")
                ? add_text(t, wf_field_member(piece, is_refusal ? "refusal" : "text"))
                : add_media(t, piece, type, r->is_at_end));
    }
    return true;
}

static bool read_message(response_request *r, wf_field item) {
    static const char *const ROLES[] = {"user", "assistant", "system", "developer", NULL};
    const wf_field role = wf_field_member(item, "role");
    int which = 0;
    TRY(wf_require_field(role) && wf_read_choice(role, ROLES, &which) &&
        begin_message(&r->inner, ROLES[which]));
    return read_content(r, wf_field_member(item, "content"));
}

// A client sends back whichever of its three forms it has kept.
static bool read_reasoning(response_request *r, wf_field item) {
    const char *text = "";
    size_t n_bytes = 0;
    TRY(wf_read_bytes(wf_field_member(item, "encrypted_content"), &text, &n_bytes));
    const size_t n_tag = strlen(REASONING_TAG);
    if (strncmp(text, REASONING_TAG, n_tag) == 0)
        return add_reasoning(&r->inner, text + n_tag, n_bytes - n_tag);
    wf_field pieces = wf_field_member(item, "content");
    TRY(wf_expect_array(pieces));
    if (json_array_size(pieces.json) == 0) pieces = wf_field_member(item, "summary");
    TRY(wf_expect_array(pieces));
    for (size_t i = 0; i < json_array_size(pieces.json); i++) {
        const wf_field piece = wf_field_member(wf_field_item(pieces, i), "text");
        TRY(wf_require_field(piece) && wf_read_bytes(piece, &text, &n_bytes) &&
            add_reasoning(&r->inner, text, n_bytes));
    }
    return true;
}

static bool read_function_call(response_request *r, wf_field item) {
    const wf_field arguments = wf_field_member(item, "arguments");
    char name[TOOL_NAME_SIZE];
    TRY(response_tool_name(name, item, NULL));
    if (!json_is_string(arguments.json) && !json_is_object(arguments.json))
        return refuse_type(arguments, "a string");
    return add_call(&r->inner, wf_field_member(item, "call_id"), name, json_incref(arguments.json));
}

static bool read_custom_call(response_request *r, wf_field item) {
    const wf_field input = wf_field_member(item, "input");
    char name[TOOL_NAME_SIZE];
    TRY(response_tool_name(name, item, NULL));
    if (!json_is_string(input.json)) return refuse_type(input, "a string");
    return add_call(&r->inner, wf_field_member(item, "call_id"), name, custom_tool_arguments(input.json));
}

// A call of a tool that OpenAI defines and the client runs, such as `shell`. The model is not offered the
// tool, but sees what was done.
static bool read_built_in_call(response_request *r, wf_field item) {
    const char *type = json_string_value(wf_field_member(item, "type").json), *suffix = strstr(type, "_call");
    char name[TOOL_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)(suffix ? (size_t)(suffix - type) : strlen(type)), type);
    json_t *given = wf_field_any(item, NAMES("action", "operation", "arguments")).json;
    json_t *arguments = json_is_object(given) ? json_incref(given) : wf_json_copy(item.json);
    for (const char *const *own = NAMES("type", "id", "call_id", "status", "fingerprint");
         arguments != given && *own; own++)
        json_object_del(arguments, *own);
    return add_call(&r->inner, wf_field_any(item, NAMES("call_id", "id")), name, arguments);
}

// Only a function's output may lack its call's id, and no template needs one that matches.
static bool begin_output(response_request *r, wf_field item) {
    return begin_result(&r->inner, wf_field_any(item, NAMES("call_id", "id", "name", "type")));
}

static bool read_output(response_request *r, wf_field item) {
    return begin_output(r, item) && read_content(r, wf_field_member(item, "output"));
}

static bool read_built_in_output(response_request *r, wf_field item) {
    const wf_field output = wf_field_any(item, NAMES("output", "result", "status"));
    const char *type = json_string_value(wf_field_member(output, "type").json);
    TRY(begin_output(r, item));
    if (wf_field_is(wf_field_member(item, "status"), "failed")) TRY(add_error_mark(&r->inner));
    if (type && (strstr(type, "screenshot") || strstr(type, "media")))
        return add_media(&r->inner, output, type, true);
    return json_is_string(output.json) ? add_text(&r->inner, output) : add_json(&r->inner, output);
}

static bool read_more_tools(response_request *r, wf_field item) {
    return response_tools_add(r, wf_field_member(item, "tools"));
}

// A search that OpenAI's servers ran has no call_id, and leaves only its tools.
static bool read_search(response_request *r, wf_field item) {
    return !wf_field_member(item, "call_id").json || read_built_in_call(r, item);
}

static bool read_found_tools(response_request *r, wf_field item) {
    const wf_field tools = wf_field_member(item, "tools");
    TRY(read_more_tools(r, item));
    if (!wf_field_member(item, "call_id").json) return true;
    TRY(begin_output(r, item));
    for (size_t i = 0; i < json_array_size(tools.json); i++)
        TRY(add_labelled(&r->inner, "Found", wf_field_member(wf_field_item(tools, i), "name")));
    return true;
}

static bool read_update(response_request *r, wf_field item) {
    return translate_field(&r->inner, "reasoning_effort", wf_field_at(item, "reasoning.effort")) &&
           response_format_read(&r->inner, wf_field_member(item, "text")) &&
           response_tools_update(r, wf_field_member(item, "tools"));
}

static bool read_time(response_request *r, wf_field item) {
    return begin_message(&r->inner, "system") &&
           add_labelled(&r->inner, "Current time", wf_field_member(item, "current_time"));
}

// Only OpenAI's servers can read it.
static bool read_compaction(response_request *r, wf_field item) {
    static const char NOTE[] = "[Earlier messages were left out here.]";
    (void)item;
    return begin_message(&r->inner, "user") && add_text_bytes(&r->inner, NOTE, strlen(NOTE));
}

static bool refuse_compacting(response_request *r, wf_field item) {
    return !r->is_at_end ||
           refuse_field(item, "asks for compaction, which is not supported; ask for a summary in a message");
}

// What OpenAI's servers have run, in a conversation that began there.
static bool skip_item(response_request *r, wf_field item) {
    notice_once(r->inner.call->server->log, "items of the type '%s' are left out of the prompt",
                json_string_value(wf_field_member(item, "type").json));
    return true;
}

static const struct {
    const char *type;
    bool (*read)(response_request *r, wf_field item);
} ITEM_READERS[] = {
    {"message", read_message},
    {"reasoning", read_reasoning},
    {"function_call", read_function_call},
    {"function_call_output", read_output},
    {"custom_tool_call", read_custom_call},
    {"custom_tool_call_output", read_output},
    {"additional_tools", read_more_tools},
    {"tool_search_call", read_search},
    {"tool_search_output", read_found_tools},
    {"configuration_update", read_update},
    {"current_time_reminder", read_time},
    {"compaction", read_compaction},
    {"compaction_trigger", refuse_compacting},
    {"shell_call", read_built_in_call},
    {"shell_call_output", read_built_in_output},
    {"local_shell_call", read_built_in_call},
    {"local_shell_call_output", read_built_in_output},
    {"apply_patch_call", read_built_in_call},
    {"apply_patch_call_output", read_built_in_output},
    {"computer_call", read_built_in_call},
    {"computer_call_output", read_built_in_output},
    {"clock_call", read_built_in_call},
    {"clock_call_output", read_built_in_output},
    {"video_metadata_call", read_built_in_call},
    {"video_metadata_call_output", read_built_in_output},
    {"video_read_call", read_built_in_call},
    {"video_read_call_output", read_built_in_output},
    {"program", read_built_in_call},
    {"program_output", read_built_in_output},
    {"reasoning_deadline", skip_item},
    {"mcp_approval_request", skip_item},
    {"mcp_approval_response", skip_item},
    {"web_search_call", skip_item},
    {"file_search_call", skip_item},
    {"code_interpreter_call", skip_item},
    {"image_generation_call", skip_item},
    {"mcp_list_tools", skip_item},
    {"mcp_call", skip_item},
};

static bool read_item(response_request *r, wf_field item) {
    const char *type = "message";
    TRY(wf_expect_object(item) && wf_read_string(wf_field_member(item, "type"), &type));
    if (item.json && json_array_append(r->items, item.json) != 0) return fail_memory(item.error);
    for (size_t i = 0; i < WF_COUNT(ITEM_READERS); i++)
        if (strcmp(type, ITEM_READERS[i].type) == 0) return ITEM_READERS[i].read(r, item);
    return refuse_field(item, "has the type \"%.60s\", which is not supported", type);
}

static bool is_reference(wf_field item) {
    const wf_field type = wf_field_member(item, "type");
    if (type.json) return wf_field_is(type, "item_reference");
    return wf_field_member(item, "id").json && !wf_field_member(item, "role").json;
}

static bool read_items(response_request *r, wf_field items, bool is_new) {
    TRY(wf_limit_items(items, WF_MAX_MESSAGES));
    size_t last_user = 0;
    for (size_t i = 0; i < json_array_size(items.json); i++)
        if (wf_field_is(wf_field_member(wf_field_item(items, i), "role"), "user")) last_user = i;
    for (size_t i = 0; i < json_array_size(items.json); i++) {
        wf_field item = wf_field_item(items, i);
        json_t *stored = NULL;
        r->is_at_end = is_new && i >= last_user;
        if (is_reference(item)) {
            TRY(response_recall_item(r->inner.call, wf_field_member(item, "id"), &stored));
            item.json = stored;
        }
        const bool is_read = read_item(r, item);
        json_decref(stored);
        TRY(is_read);
    }
    return true;
}

bool response_items_read(response_request *r, wf_field body) {
    const wf_field instructions = wf_field_member(body, "instructions"),
                   input = wf_field_member(body, "input");
    const wf_field previous = wf_field_member(body, "previous_response_id");
    const char *text = "";
    size_t n_bytes = 0;
    TRY(wf_read_bytes(instructions, &text, &n_bytes));
    if (n_bytes) TRY(begin_message(&r->inner, "system") && add_text(&r->inner, instructions));
    if (previous.json) {
        json_t *earlier = NULL;
        TRY(response_recall_conversation(r->inner.call, previous, &earlier));
        const bool is_read = read_items(r, wf_field_named(earlier, previous.path, body.error), false);
        json_decref(earlier);
        TRY(is_read);
    }
    if (json_is_string(input.json)) {
        json_t *message = json_pack("{s:s, s:O}", "role", "user", "content", input.json);
        const bool is_read =
            message ? read_item(r, wf_field_named(message, input.path, body.error)) : fail_memory(body.error);
        json_decref(message);
        return is_read;
    }
    if (input.json && !json_is_array(input.json)) return refuse_type(input, "a string or an array");
    TRY(read_items(r, input, true));
    return json_array_size(r->inner.messages) || refuse_field(input, "must have at least one message");
}

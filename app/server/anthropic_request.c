#include "anthropic.h"
#include "json_build.h"

#include <string.h>

// Fields that are translated, and hints that change nothing here.
static const char *const OWN_FIELDS[] = {
    "messages", "system",        "tools",         "tool_choice",   "stop_sequences",
    "thinking", "output_config", "output_format", "cache_control", "metadata",
    NULL};

// The length of the "key=value;" that starts a text, or 0.
static size_t setting_length(const char *text) {
    const size_t blanks = strspn(text, " "), key = strcspn(text + blanks, "=; \n");
    if (key == 0 || text[blanks + key] != '=') return 0;
    const size_t length = blanks + key + strcspn(text + blanks + key, "; \n");
    return length + (text[length] == ';');
}

// Claude Code opens its system text with a line that differs on each run, and would defeat prefix reuse.
// A proxy may have joined the instructions to it, even without a break.
static size_t billing_header_length(const char *text) {
    static const char NAME[] = "x-anthropic-billing-header:";
    size_t length = strlen(NAME);
    if (strncmp(text, NAME, length) != 0) return 0;
    if (setting_length(text + length) == 0) length += strcspn(text + length, "\n");
    for (size_t n; (n = setting_length(text + length));) length += n;
    return length + strspn(text + length, " \r\n");
}

static bool read_system_text(translation *t, field text, bool is_first) {
    const char *bytes = "";
    size_t n_bytes = 0;
    TRY(require_field(text) && read_bytes(text, &bytes, &n_bytes));
    const size_t n_skipped = is_first ? billing_header_length(bytes) : 0;
    if (n_skipped == n_bytes) return true;
    if (!t->role) TRY(begin_message(t, "system"));
    return add_text_bytes(t, bytes + n_skipped, n_bytes - n_skipped);
}

static bool read_system(translation *t, field system) {
    if (json_is_string(system.json)) return read_system_text(t, system, true);
    if (system.json && !json_is_array(system.json)) return refuse_type(system, "a string or an array");
    for (size_t i = 0; i < json_array_size(system.json); i++)
        TRY(read_system_text(t, field_member(field_item(system, i), "text"), i == 0));
    return true;
}

static bool read_type(field block, const char **type) {
    const field given = field_member(block, "type");
    return expect_object(block) && require_field(given) && read_string(given, type);
}

static bool read_text_block(translation *t, field block) {
    const char *type = "";
    TRY(read_type(block, &type));
    const field source = field_member(block, "source");
    if (strcmp(type, "text") == 0) return add_text(t, field_member(block, "text"));
    if (strcmp(type, "tool_reference") == 0) return add_text(t, field_member(block, "tool_name"));
    if (strcmp(type, "document") == 0 && field_is(field_member(source, "type"), "text"))
        return add_text(t, field_member(source, "data"));
    return refuse_field(block, "has the type \"%.60s\", and only text is supported", type);
}

static bool read_result(translation *t, field block) {
    const field content = field_member(block, "content");
    TRY(begin_result(t, field_member(block, "tool_use_id")));
    if (json_is_string(content.json)) return add_text(t, content);
    if (content.json && !json_is_array(content.json)) return refuse_type(content, "a string or an array");
    for (size_t i = 0; i < json_array_size(content.json); i++)
        TRY(read_text_block(t, field_item(content, i)));
    return true;
}

static bool read_tool_use(translation *t, field block) {
    const field name = field_member(block, "name"), input = field_member(block, "input");
    const char *text = "";
    TRY(require_field(name) && read_string(name, &text) && expect_object(input));
    return add_call(t, field_member(block, "id"), text, input.json ? json_incref(input.json) : json_object());
}

// What only Anthropic's servers can read, or have run, in a conversation that began there.
static bool is_hosted_block(const char *type) {
    return strcmp(type, "redacted_thinking") == 0 || strstr(type, "_tool_use") ||
           strstr(type, "_tool_result");
}

static bool read_assistant_block(translation *t, field block) {
    const char *type = "", *thought = "";
    size_t n_bytes = 0;
    TRY(read_type(block, &type));
    if (strcmp(type, "tool_use") == 0) return read_tool_use(t, block);
    if (strcmp(type, "thinking") == 0)
        return read_bytes(field_member(block, "thinking"), &thought, &n_bytes) &&
               add_reasoning(t, thought, n_bytes);
    if (!is_hosted_block(type)) return read_text_block(t, block);
    notice_once(t->call->service, "blocks of the type '%.60s' are left out of the prompt", type);
    return true;
}

// Each result is a message of its own, and they must follow their calls at once.
static bool read_other_blocks(translation *t, const char *role, field blocks) {
    const size_t n_blocks = json_array_size(blocks.json);
    size_t n_results = 0;
    for (size_t i = 0; i < n_blocks; i++) {
        if (!field_is(field_member(field_item(blocks, i), "type"), "tool_result")) continue;
        TRY(read_result(t, field_item(blocks, i)));
        n_results++;
    }
    if (n_results == 0 || n_results < n_blocks) TRY(begin_message(t, role));
    for (size_t i = 0; i < n_blocks; i++)
        if (!field_is(field_member(field_item(blocks, i), "type"), "tool_result"))
            TRY(read_text_block(t, field_item(blocks, i)));
    return true;
}

static bool read_message(translation *t, field message) {
    enum { ASSISTANT };
    static const char *const ROLES[] = {"assistant", "user", "system", "developer", NULL};
    const field role = field_member(message, "role"), content = field_member(message, "content");
    int which = 0;
    TRY(expect_object(message) && require_field(role) && read_choice(role, ROLES, &which));
    if (json_is_string(content.json)) return begin_message(t, ROLES[which]) && add_text(t, content);
    if (!json_is_array(content.json)) return refuse_type(content, "a string or an array");
    if (which != ASSISTANT) return read_other_blocks(t, ROLES[which], content);
    TRY(begin_message(t, ROLES[which]));
    for (size_t i = 0; i < json_array_size(content.json); i++)
        TRY(read_assistant_block(t, field_item(content, i)));
    return true;
}

static bool read_tool(translation *t, field tool) {
    const char *type = "custom", *name = "";
    TRY(expect_object(tool) && read_string(field_member(tool, "type"), &type));
    const field schema = field_member(tool, "input_schema"), given_name = field_member(tool, "name");
    if (strcmp(type, "custom") != 0 && !schema.json) {
        skip_hosted_tool(t, type);
        return true;
    }
    return require_field(given_name) && read_string(given_name, &name) && add_tool(t, name, tool, schema);
}

static bool read_tool_choice(translation *t, field wanted) {
    enum { ONE_TOOL = 3 };
    static const char *const INNER[] = {"auto", "required", "none"};
    const field type = field_member(wanted, "type"), name = field_member(wanted, "name");
    const field single = field_member(wanted, "disable_parallel_tool_use");
    int which = 0;
    bool is_single = false;
    const char *text = "";
    if (!wanted.json) return true;
    TRY(expect_object(wanted) && require_field(type));
    TRY(read_choice(type, NAMES("auto", "any", "none", "tool"), &which) && read_bool(single, &is_single));
    if (is_single) TRY(translate_value(t, "parallel_tool_calls", json_false(), single));
    if (which != ONE_TOOL) return translate_value(t, "tool_choice", json_string(INNER[which]), wanted);
    return require_field(name) && read_string(name, &text) && require_tool(t, text, wanted);
}

// Any other type, such as "adaptive", leaves it to the server's --reasoning and to the template.
static bool read_thinking(translation *t, field thinking) {
    const char *type = "";
    if (thinking.json) TRY(read_type(thinking, &type));
    if (strcmp(type, "disabled") == 0)
        return translate_value(t, "reasoning_effort", json_string("none"), thinking);
    if (strcmp(type, "enabled") != 0) return true;
    const field given = field_member(field_root(t->fields, thinking.fault), "chat_template_kwargs");
    TRY(expect_object(given));
    json_t *variables = json_object();
    variables = json_unless_failed(variables, !wf_set_reasoning_switch(variables, true));
    if (given.json) variables = json_joined(variables, json_incref(given.json));
    TRY(translate_value(t, "chat_template_kwargs", variables, given));
    return translate_field(t, "thinking_budget_tokens", field_member(thinking, "budget_tokens"));
}

static bool read_output(translation *t, field body) {
    const field config = field_member(body, "output_config");
    field format = field_member(config, "format");
    if (!format.json) format = field_member(body, "output_format");
    int type = 0;
    TRY(expect_object(config) && expect_object(format));
    TRY(read_choice(field_member(format, "type"), NAMES("json_schema"), &type));
    if (format.json) TRY(translate_schema(t, format));
    return translate_field(t, "reasoning_effort", field_member(config, "effort"));
}

bool anthropic_translate(translation *t, call *c) {
    const field body = field_root(c->body, &c->fault);
    const field messages = field_member(body, "messages"), tools = field_member(body, "tools");
    TRY(translation_start(t, c, OWN_FIELDS, "messages"));
    TRY(require_field(messages) && expect_array(messages) && limit_items(messages, MAX_MESSAGES));
    TRY(expect_array(tools) && limit_items(tools, MAX_TOOLS));
    if (json_array_size(messages.json) == 0) return refuse_field(messages, "must have at least one message");
    TRY(read_system(t, field_member(body, "system")));
    for (size_t i = 0; i < json_array_size(messages.json); i++) TRY(read_message(t, field_item(messages, i)));
    for (size_t i = 0; i < json_array_size(tools.json); i++) TRY(read_tool(t, field_item(tools, i)));
    TRY(read_tool_choice(t, field_member(body, "tool_choice")));
    TRY(translate_field(t, "stop", field_member(body, "stop_sequences")));
    return read_output(t, body) && read_thinking(t, field_member(body, "thinking"));
}

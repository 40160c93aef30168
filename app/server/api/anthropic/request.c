#include "server/api/anthropic/anthropic.h"
#include "server/api/foreign.h"

#include <string.h>

// Fields that are translated, and hints that change nothing here.
static const char *const OWN_FIELDS[] = {
    "messages", "system",        "tools",         "tool_choice",   "stop_sequences",
    "thinking", "output_config", "output_format", "cache_control", "metadata",
    NULL};

static const foreign_field UNSUPPORTED[] = {
    {"thread.previous_message_id", "send the whole conversation in 'messages'", 0, 0},
    {"compaction", "ask for a summary in a message", 0, 0},
    {"n", "a message has one reply", 1, 1},
    {0},
};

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

static bool read_system_text(translation *t, wf_field text, bool is_first) {
    const char *bytes = "";
    size_t n_bytes = 0;
    TRY(wf_require_field(text) && wf_read_bytes(text, &bytes, &n_bytes));
    const size_t n_skipped = is_first ? billing_header_length(bytes) : 0;
    if (n_skipped == n_bytes) return true;
    if (!t->role) TRY(begin_message(t, "system"));
    return add_text_bytes(t, bytes + n_skipped, n_bytes - n_skipped);
}

static bool read_system(translation *t, wf_field system) {
    if (json_is_string(system.json)) return read_system_text(t, system, true);
    if (system.json && !json_is_array(system.json)) return refuse_type(system, "a string or an array");
    for (size_t i = 0; i < json_array_size(system.json); i++)
        TRY(read_system_text(t, wf_field_member(wf_field_item(system, i), "text"), i == 0));
    return true;
}

static bool read_tool_choice(translation *t, wf_field wanted) {
    enum { ONE_TOOL = 3 };
    static const char *const INNER[] = {"auto", "required", "none"};
    const wf_field type = wf_field_member(wanted, "type"), name = wf_field_member(wanted, "name");
    const wf_field single = wf_field_member(wanted, "disable_parallel_tool_use");
    int which = 0;
    bool is_single = false;
    const char *text = "";
    if (!wanted.json) return true;
    TRY(wf_expect_object(wanted) && wf_require_field(type));
    TRY(wf_read_choice(type, NAMES("auto", "any", "none", "tool"), &which) &&
        wf_read_bool(single, &is_single));
    if (is_single) TRY(translate_value(t, "parallel_tool_calls", json_false(), single));
    if (which != ONE_TOOL) return translate_value(t, "tool_choice", json_string(INNER[which]), wanted);
    return wf_require_field(name) && wf_read_string(name, &text) && require_tool(t, text, wanted);
}

static bool read_output(translation *t, wf_field body) {
    const wf_field config = wf_field_member(body, "output_config");
    wf_field format = wf_field_member(config, "format");
    if (!format.json) format = wf_field_member(body, "output_format");
    int type = 0;
    TRY(wf_expect_object(config) && wf_expect_object(format));
    TRY(wf_read_choice(wf_field_member(format, "type"), NAMES("json_schema"), &type));
    return !format.json || translate_schema(t, format);
}

static bool read_conversation(translation *t, json_t *tools, wf_field body) {
    const wf_field messages = wf_field_member(body, "messages");
    TRY(wf_require_field(messages) && wf_expect_array(messages) && wf_limit_items(messages, WF_MAX_MESSAGES));
    if (json_array_size(messages.json) == 0) return refuse_field(messages, "must have at least one message");
    TRY(anthropic_define_tools(t, tools, wf_field_member(body, "tools")) &&
        read_system(t, wf_field_member(body, "system")));
    return anthropic_read_messages(t, tools, messages) && anthropic_offer_tools(t, tools);
}

// adopt_foreign has read `thinking`, and the effort.
bool anthropic_translate(translation *t, call *c) {
    const wf_field body = body_of(c), thinking = wf_field_member(body, "thinking");
    TRY(translation_start(t, c, OWN_FIELDS, "messages") && refuse_foreign(body, UNSUPPORTED));
    if (thinking.json) TRY(wf_read_type(thinking, &(const char *){NULL}));
    json_t *tools = json_object();
    const bool is_read = tools ? read_conversation(t, tools, body) : fail_memory(&c->error.cause);
    json_decref(tools);
    TRY(is_read && read_tool_choice(t, wf_field_member(body, "tool_choice")));
    return translate_field(t, "stop", wf_field_member(body, "stop_sequences")) && read_output(t, body);
}

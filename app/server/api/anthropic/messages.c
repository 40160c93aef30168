// Anthropic's messages and their blocks.
#include "server/api/anthropic/anthropic.h"

typedef struct {
    translation *t;
    json_t *tools;
    bool is_last; // the message that is being read
} history;

static bool has_type(wf_field block, const char *type) {
    return wf_field_is(wf_field_member(block, "type"), type);
}

static bool read_content(history *h, wf_field content);

static bool read_document(history *h, wf_field block) {
    const wf_field source = wf_field_member(block, "source");
    TRY(add_labelled(h->t, "Title", wf_field_member(block, "title")));
    TRY(add_labelled(h->t, "Context", wf_field_member(block, "context")));
    if (has_type(source, "text")) return add_text(h->t, wf_field_member(source, "data"));
    if (has_type(source, "content")) return read_content(h, wf_field_member(source, "content"));
    return add_media(h->t, block, "document", h->is_last);
}

static bool read_search_result(history *h, wf_field block) {
    return add_labelled(h->t, "Title", wf_field_member(block, "title")) &&
           add_labelled(h->t, "Source", wf_field_member(block, "source")) &&
           read_content(h, wf_field_member(block, "content"));
}

// What only Anthropic's servers can read, or have run, in a conversation that began there.
static bool is_hosted_block(const char *type) {
    return strcmp(type, "redacted_thinking") == 0 || strcmp(type, "fallback") == 0 ||
           strcmp(type, "mcp_tool_listing") == 0 || strstr(type, "_tool_use") || strstr(type, "_tool_result");
}

static bool is_tool_change(wf_field block) {
    return has_type(block, "tool_addition") || has_type(block, "tool_removal");
}

// A block that adds text, if anything.
static bool read_block(history *h, wf_field block) {
    translation *t = h->t;
    const char *type = "";
    TRY(wf_read_type(block, &type));
    if (strcmp(type, "text") == 0) return add_text(t, wf_field_member(block, "text"));
    if (strcmp(type, "tool_reference") == 0) return add_text(t, wf_field_member(block, "tool_name"));
    if (strcmp(type, "document") == 0) return read_document(h, block);
    if (strcmp(type, "search_result") == 0) return read_search_result(h, block);
    if (strcmp(type, "browser_state") == 0) return add_json(t, block);
    if (strcmp(type, "image") == 0 || strcmp(type, "container_upload") == 0)
        return add_media(t, block, type, h->is_last);
    if (strcmp(type, "compaction") == 0 || is_tool_change(block)) return true; // these are read apart
    if (!is_hosted_block(type)) return add_media(t, block, type, true);
    notice_once(t->call->server->log, "blocks of the type '%.60s' are left out of the prompt", type);
    return true;
}

static bool read_content(history *h, wf_field content) {
    if (json_is_string(content.json)) return add_text(h->t, content);
    if (content.json && !json_is_array(content.json)) return refuse_type(content, "a string or an array");
    for (size_t i = 0; i < json_array_size(content.json); i++) TRY(read_block(h, wf_field_item(content, i)));
    return true;
}

static bool read_result(history *h, wf_field block) {
    bool has_failed = wf_field_is(wf_field_member(block, "status"), "failed");
    TRY(wf_read_bool(wf_field_member(block, "is_error"), &has_failed));
    TRY(begin_result(h->t, wf_field_member(block, "tool_use_id")));
    return (!has_failed || add_error_mark(h->t)) && read_content(h, wf_field_member(block, "content"));
}

static bool read_tool_use(translation *t, wf_field block) {
    const wf_field name = wf_field_member(block, "name"), input = wf_field_member(block, "input");
    const char *text = "";
    TRY(wf_require_field(name) && wf_read_string(name, &text) && wf_expect_object(input));
    return add_call(t, wf_field_member(block, "id"), text,
                    input.json ? json_incref(input.json) : json_object());
}

static bool read_assistant_block(history *h, wf_field block) {
    const char *thought = "";
    size_t n_bytes = 0;
    if (has_type(block, "tool_use")) return read_tool_use(h->t, block);
    if (!has_type(block, "thinking")) return begin_message(h->t, "assistant") && read_block(h, block);
    return wf_read_bytes(wf_field_member(block, "thinking"), &thought, &n_bytes) &&
           add_reasoning(h->t, thought, n_bytes);
}

// Each result is a message of its own, and they must follow their calls at once.
static bool read_other_blocks(history *h, const char *role, wf_field blocks, size_t first) {
    const size_t n_blocks = json_array_size(blocks.json);
    bool has_begun = n_blocks == 0;
    if (has_begun) TRY(begin_message(h->t, role));
    for (size_t i = first; i < n_blocks; i++)
        if (has_type(wf_field_item(blocks, i), "tool_result")) TRY(read_result(h, wf_field_item(blocks, i)));
    for (size_t i = first; i < n_blocks; i++) {
        const wf_field block = wf_field_item(blocks, i);
        if (has_type(block, "tool_result") || is_tool_change(block)) continue;
        TRY((has_begun || begin_message(h->t, role)) && read_block(h, block));
        has_begun = true;
    }
    return true;
}

// From its block number `first` on.
static bool read_message(history *h, wf_field message, size_t first) {
    enum { ASSISTANT, USER };
    static const char *const ROLES[] = {"assistant", "user", "system", "developer", NULL};
    const wf_field role = wf_field_member(message, "role"), content = wf_field_member(message, "content");
    int which = 0;
    TRY(wf_expect_object(message) && wf_require_field(role) && wf_read_choice(role, ROLES, &which));
    if (!content.json && which > USER && wf_field_member(message, "output_config").json) return true;
    if (json_is_string(content.json)) return begin_message(h->t, ROLES[which]) && add_text(h->t, content);
    if (!json_is_array(content.json)) return refuse_type(content, "a string or an array");
    if (which != ASSISTANT) return read_other_blocks(h, ROLES[which], content, first);
    if (json_array_size(content.json) == 0) return begin_message(h->t, "assistant");
    for (size_t i = first; i < json_array_size(content.json); i++)
        TRY(read_assistant_block(h, wf_field_item(content, i)));
    return true;
}

// What holds for the whole request

static bool change_tools(history *h, wf_field blocks) {
    for (size_t i = 0; i < json_array_size(blocks.json); i++) {
        const wf_field block = wf_field_item(blocks, i), tool = wf_field_member(block, "tool");
        const char *name = "";
        if (has_type(block, "compaction")) TRY(change_tools(h, wf_field_member(block, "tool_changes")));
        if (!is_tool_change(block)) continue;
        if (has_type(tool, "tool_definition"))
            TRY(anthropic_define_tool(h->t, h->tools, wf_field_member(tool, "definition")));
        if (has_type(tool, "tool_reference"))
            TRY(wf_read_string(wf_field_member(tool, "name"), &name) &&
                tool_set_switch(json_object_get(h->tools, name), has_type(block, "tool_addition"),
                                tool.error));
    }
    return true;
}

typedef struct {
    size_t last_user;
    size_t first_message, first_block; // after the last summary, which stands for all before it
    wf_field summary;
} outline;

static bool survey(outline *o, history *h, wf_field messages) {
    for (size_t i = 0; i < json_array_size(messages.json); i++) {
        const wf_field message = wf_field_item(messages, i), blocks = wf_field_member(message, "content");
        const bool is_user = wf_field_is(wf_field_member(message, "role"), "user");
        if (is_user) o->last_user = i;
        TRY(change_tools(h, blocks));
        if (!wf_field_is(wf_field_member(wf_field_root(h->t->fields, NULL), "reasoning_effort"), "none"))
            TRY(translate_field(h->t, "reasoning_effort", wf_field_at(message, "output_config.effort")));
        for (size_t j = 0; j < json_array_size(blocks.json); j++) {
            const wf_field block = wf_field_item(blocks, j);
            if (!has_type(block, "compaction") || !wf_field_member(block, "content").json) continue;
            *o = (outline){o->last_user, i, j + 1, wf_field_member(block, "content")};
        }
    }
    return true;
}

bool anthropic_read_messages(translation *t, json_t *tools, wf_field messages) {
    history h = {.t = t, .tools = tools};
    outline o = {0};
    TRY(survey(&o, &h, messages));
    if (o.summary.json) TRY(begin_message(t, "user") && add_text(t, o.summary));
    for (size_t i = o.first_message; i < json_array_size(messages.json); i++) {
        const wf_field message = wf_field_item(messages, i);
        if (i < o.last_user && wf_field_is(wf_field_member(message, "clear_at"), "next_user_message"))
            continue;
        h.is_last = i >= o.last_user;
        TRY(read_message(&h, message, i == o.first_message ? o.first_block : 0));
    }
    return true;
}

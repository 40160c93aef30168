#include "responses.h"

#include <string.h>

// Fields that are translated, and hints that change nothing here.
static const char *const OWN_FIELDS[] = {
    "input",      "instructions",   "previous_response_id", "tools",           "tool_choice", "text",
    "reasoning",  "include",        "max_output_tokens",    "store",           "metadata",    "top_logprobs",
    "background", "stream_options", "prompt_cache_key",     "return_progress", NULL};

static bool read_content(translation *t, field content) {
    if (json_is_string(content.json)) return add_text(t, content);
    if (!json_is_array(content.json)) return refuse_type(content, "a string or an array");
    for (size_t i = 0; i < json_array_size(content.json); i++) {
        const field piece = field_item(content, i);
        const char *type = "text";
        TRY(expect_object(piece) && read_string(field_member(piece, "type"), &type));
        const bool is_refusal = strcmp(type, "refusal") == 0;
        if (!is_refusal && !strstr(type, "text"))
            return refuse_field(piece, "has the type \"%.60s\", and only text is supported", type);
        TRY(add_text(t, field_member(piece, is_refusal ? "refusal" : "text")));
    }
    return true;
}

static bool read_message(response_request *r, field item) {
    static const char *const ROLES[] = {"user", "assistant", "system", "developer", NULL};
    const field role = field_member(item, "role");
    int which = 0;
    TRY(require_field(role) && read_choice(role, ROLES, &which) && begin_message(&r->inner, ROLES[which]));
    return read_content(&r->inner, field_member(item, "content"));
}

// A client sends back whichever of its three forms it has kept.
static bool read_reasoning(response_request *r, field item) {
    const char *text = "";
    size_t n_bytes = 0;
    TRY(read_bytes(field_member(item, "encrypted_content"), &text, &n_bytes));
    const size_t n_tag = strlen(REASONING_TAG);
    if (strncmp(text, REASONING_TAG, n_tag) == 0)
        return add_reasoning(&r->inner, text + n_tag, n_bytes - n_tag);
    field pieces = field_member(item, "content");
    TRY(expect_array(pieces));
    if (json_array_size(pieces.json) == 0) pieces = field_member(item, "summary");
    TRY(expect_array(pieces));
    for (size_t i = 0; i < json_array_size(pieces.json); i++) {
        const field piece = field_member(field_item(pieces, i), "text");
        TRY(require_field(piece) && read_bytes(piece, &text, &n_bytes) &&
            add_reasoning(&r->inner, text, n_bytes));
    }
    return true;
}

static bool read_function_call(response_request *r, field item) {
    const field arguments = field_member(item, "arguments");
    char name[TOOL_NAME_SIZE];
    TRY(response_tool_name(name, item, NULL));
    if (!json_is_string(arguments.json) && !json_is_object(arguments.json))
        return refuse_type(arguments, "a string");
    return add_call(&r->inner, field_member(item, "call_id"), name, json_incref(arguments.json));
}

static bool read_custom_call(response_request *r, field item) {
    const field input = field_member(item, "input");
    char name[TOOL_NAME_SIZE];
    TRY(response_tool_name(name, item, NULL));
    if (!json_is_string(input.json)) return refuse_type(input, "a string");
    return add_call(&r->inner, field_member(item, "call_id"), name, json_pack("{s:O}", "input", input.json));
}

static bool read_output(response_request *r, field item) {
    return begin_result(&r->inner, field_member(item, "call_id")) &&
           read_content(&r->inner, field_member(item, "output"));
}

static bool read_more_tools(response_request *r, field item) {
    return response_tools_read(r, field_member(item, "tools"));
}

// What OpenAI's servers have run, in a conversation that began there.
static bool skip_item(response_request *r, field item) {
    notice_once(r->inner.call->service, "items of the type '%s' are left out of the prompt",
                json_string_value(field_member(item, "type").json));
    return true;
}

static const struct {
    const char *type;
    bool (*read)(response_request *r, field item);
} ITEM_READERS[] = {
    {"message", read_message},
    {"reasoning", read_reasoning},
    {"function_call", read_function_call},
    {"function_call_output", read_output},
    {"custom_tool_call", read_custom_call},
    {"custom_tool_call_output", read_output},
    {"additional_tools", read_more_tools},
    {"web_search_call", skip_item},
    {"file_search_call", skip_item},
    {"code_interpreter_call", skip_item},
    {"image_generation_call", skip_item},
    {"mcp_list_tools", skip_item},
    {"mcp_call", skip_item},
};

static bool read_item(response_request *r, field item) {
    const char *type = "message";
    TRY(expect_object(item) && read_string(field_member(item, "type"), &type));
    if (item.json && json_array_append(r->items, item.json) != 0) return fail_memory(item.fault);
    for (size_t i = 0; i < WF_COUNT(ITEM_READERS); i++)
        if (strcmp(type, ITEM_READERS[i].type) == 0) return ITEM_READERS[i].read(r, item);
    return refuse_field(item, "has the type \"%.60s\", which is not supported", type);
}

static bool is_reference(field item) {
    const field type = field_member(item, "type");
    if (type.json) return field_is(type, "item_reference");
    return field_member(item, "id").json && !field_member(item, "role").json;
}

static bool read_items(response_request *r, field items) {
    TRY(limit_items(items, MAX_MESSAGES));
    for (size_t i = 0; i < json_array_size(items.json); i++) {
        field item = field_item(items, i);
        json_t *stored = NULL;
        if (is_reference(item)) {
            TRY(response_recall_item(r->inner.call, field_member(item, "id"), &stored));
            item.json = stored;
        }
        const bool is_read = read_item(r, item);
        json_decref(stored);
        TRY(is_read);
    }
    return true;
}

static bool read_conversation(response_request *r, field body) {
    const field instructions = field_member(body, "instructions"), input = field_member(body, "input");
    const field previous = field_member(body, "previous_response_id");
    const char *text = "";
    size_t n_bytes = 0;
    TRY(read_bytes(instructions, &text, &n_bytes));
    if (n_bytes) TRY(begin_message(&r->inner, "system") && add_text(&r->inner, instructions));
    if (previous.json) {
        json_t *earlier = NULL;
        TRY(response_recall_conversation(r->inner.call, previous, &earlier));
        const bool is_read = read_items(r, field_named(earlier, previous.path, body.fault));
        json_decref(earlier);
        TRY(is_read);
    }
    if (json_is_string(input.json)) {
        json_t *message = json_pack("{s:s, s:O}", "role", "user", "content", input.json);
        const bool is_read =
            message ? read_item(r, field_named(message, input.path, body.fault)) : fail_memory(body.fault);
        json_decref(message);
        return is_read;
    }
    if (input.json && !json_is_array(input.json)) return refuse_type(input, "a string or an array");
    TRY(read_items(r, input));
    return json_array_size(r->inner.messages) || refuse_field(input, "must have at least one message");
}

static bool read_format(translation *t, field text) {
    enum { TEXT, JSON_OBJECT_ONLY };
    const field format = field_member(text, "format");
    int type = TEXT;
    TRY(expect_object(text) && expect_object(format));
    if (format.json) TRY(require_field(field_member(format, "type")));
    TRY(read_choice(field_member(format, "type"), NAMES("text", "json_object", "json_schema"), &type));
    notice_unknown(t->call->service, text, NAMES("format"));
    if (type == TEXT) return true;
    return type == JSON_OBJECT_ONLY ? translate_field(t, "response_format", format)
                                    : translate_schema(t, format);
}

static bool read_includes(response_request *r, field body) {
    const field include = field_member(body, "include");
    TRY(expect_array(include));
    for (size_t i = 0; i < json_array_size(include.json); i++) {
        r->includes_reasoning |= field_is(field_item(include, i), "reasoning.encrypted_content");
        r->includes_logprobs |= field_is(field_item(include, i), "message.output_text.logprobs");
    }
    if (!r->includes_logprobs) return true;
    return translate_value(&r->inner, "logprobs", json_true(), include) &&
           translate_field(&r->inner, "top_logprobs", field_member(body, "top_logprobs"));
}

// Without these, the request would mean something else.
static bool refuse_hosted_state(field body) {
    const field background = field_member(body, "background"), prompt = field_member(body, "prompt");
    const field conversation = field_member(body, "conversation");
    bool is_background = false;
    TRY(read_bool(background, &is_background));
    if (is_background) return refuse_field(background, "is not supported; use 'stream'");
    if (conversation.json) return refuse_field(conversation, "is not supported; use 'previous_response_id'");
    return !prompt.json || refuse_field(prompt, "is not supported; use 'instructions' and 'input'");
}

bool response_request_read(response_request *r, call *c) {
    const field body = field_root(c->body, &c->fault), reasoning = field_member(body, "reasoning");
    translation *t = &r->inner;
    TRY(translation_start(t, c, OWN_FIELDS, "input") && refuse_hosted_state(body));
    r->items = json_array();
    r->tools = json_object();
    if (!r->items || !r->tools) return fail_memory(&c->fault);
    r->stores = true;
    TRY(read_bool(field_member(body, "store"), &r->stores));
    TRY(read_bool(field_member(body, "stream"), &r->streams));
    TRY(read_bool(field_member(body, "return_progress"), &r->shows_progress));
    TRY(response_tools_read(r, field_member(body, "tools")) && read_conversation(r, body));
    TRY(response_tool_choice_read(r, field_member(body, "tool_choice")));
    TRY(translate_field(t, "max_tokens", field_member(body, "max_output_tokens")));
    TRY(expect_object(reasoning) &&
        translate_field(t, "reasoning_effort", field_member(reasoning, "effort")));
    return read_format(t, field_member(body, "text")) && read_includes(r, body);
}

void response_request_free(response_request *r) {
    translation_free(&r->inner);
    json_decref(r->items);
    json_decref(r->tools);
}

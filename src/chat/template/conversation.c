#include "chat/template/conversation.h"

#include "base/size.h"
#include "chat/template/template.h"
#include "text/utf8.h"

#include <string.h>

// A template may spell a control token with one of these. Any other role is a message's text.
static const char *const ROLES[] = {"system", "developer", "user",        "assistant",
                                    "tool",   "ipython",   "observation", "model"};

static wj_value given_field(wj_run *r, wj_value owner, const char *name) {
    const wj_value v = wj_field(r, owner.type == WJ_DICT ? owner.dict : NULL, name);
    return wj_is_given(v) ? v : wj_absent();
}

static wj_value request_field(wj_run *r, wj_value request, const char *name, wj_type type) {
    const wj_value v = given_field(r, request, name);
    if (v.type == WJ_ABSENT || v.type == type) return v;
    wj_fail(r, "'%s' must be %s", name,
            type == WJ_LIST   ? "an array"
            : type == WJ_DICT ? "an object"
            : type == WJ_BOOL ? "true or false"
                              : "a string");
}

#define LEFT_OUT(what) "[" what " was left out here, because this model reads only text.]"

const char *wf_media_note(const char *type) {
    if (strstr(type, "image") || strstr(type, "screenshot")) return LEFT_OUT("An image");
    if (strstr(type, "audio")) return LEFT_OUT("Audio");
    return strstr(type, "video") ? LEFT_OUT("A video") : LEFT_OUT("A file");
}

static bool is_text_type(wj_value type) {
    return type.type != WJ_STRING || wj_is_word(type, "text") || wj_is_word(type, "input_text") ||
           wj_is_word(type, "output_text") || wj_is_word(type, "refusal");
}

static bool is_media_type(wj_run *r, wj_value type) {
    return wf_is_listed(
        r, type,
        " image image_url input_image audio audio_url input_audio video video_url input_video "
        "file input_file document ");
}

// Media is refused in the question that is being asked. Earlier, or in a result, a refusal would end the
// conversation for good.
typedef enum { IN_QUESTION, IN_PAST, IN_RESULT } place;

static wj_string *text_of_part(wj_run *r, wj_value part, place where, size_t index, size_t i) {
    const wj_value type = given_field(r, part, "type");
    const wj_value own = part.type == WJ_STRING
                             ? part
                             : given_field(r, part, wj_is_word(type, "refusal") ? "refusal" : "text");
    if (is_text_type(type) && own.type == WJ_STRING) return own.string;
    if (where != IN_QUESTION && is_media_type(r, type))
        return wj_literal(r, wf_media_note(wj_terminated(r, type.string)));
    if (where == IN_RESULT) return wf_as_json(r, part);
    if (is_text_type(type)) wj_fail(r, "'messages[%zu].content[%zu].text' must be a string", index, i);
    wj_fail(r, "'messages[%zu].content[%zu]' has the type '%.*s', and only text is supported", index, i,
            WJ_SHOW(type.string));
}

static wj_value join_parts(wj_run *r, const wj_list *parts, place where, size_t index) {
    wj_builder text = {0};
    for (size_t i = 0; i < parts->n; i++) {
        if (i) wj_add_bytes(r, &text, "\n", 1, true);
        wj_add(r, &text, text_of_part(r, wj_at(parts, i), where, index, i));
    }
    return wj_of_string(wj_built(r, &text));
}

static wj_value read_content(wj_run *r, wj_value message, size_t index, bool is_past) {
    wj_value content = given_field(r, message, "content");
    const wj_value refusal = given_field(r, message, "refusal");
    if (!wj_is_true(content) && refusal.type != WJ_ABSENT) content = refusal;
    if (content.type == WJ_ABSENT) return wf_calls_of(r, message.dict)->n ? wj_none() : wj_word(r, "");
    const bool is_result = wf_role_of(r, message.dict) == WF_ROLE_TOOL;
    const place where = is_result ? IN_RESULT : is_past ? IN_PAST : IN_QUESTION;
    if (content.type == WJ_LIST) return join_parts(r, content.list, where, index);
    if (content.type != WJ_STRING && !(content.type == WJ_DICT && is_result))
        wj_fail(r, "'messages[%zu].content' must be a string, an array of parts or null", index);
    return content;
}

// A field that no template reads must not hold what the client meant to say. Clients keep much of their own
// in an assistant's message.
static void check_fields(wj_run *r, const wj_dict *message, size_t index) {
    const wj_value content = wj_field(r, message, "content");
    if (wj_is_true(content) || wf_calls_of(r, message)->n) return;
    const bool needs_content = content.type == WJ_ABSENT && wf_role_of(r, message) != WF_ROLE_ASSISTANT;
    for (const wj_entry *e = message->entries; e < message->entries + message->n; e++) {
        const bool speaks =
            needs_content
                ? !wf_is_listed(r, e->key,
                                " role name tool_call_id tool_responses tools cache_control id type ")
                : wf_is_listed(r, e->key,
                               " Content contents text parts message value output result toolCalls ");
        if (speaks && wj_is_true(e->value))
            wj_fail(r,
                    "'messages[%zu].%.*s' is not a field of a message; put text in 'content', and calls in "
                    "'tool_calls'",
                    index, WJ_SHOW(e->key.string));
    }
    if (needs_content && !wj_is_true(wj_field(r, message, "tools")) &&
        !wj_is_true(wj_field(r, message, "tool_responses")))
        wj_fail(r, "'messages[%zu].content' is required", index);
}

// As Ollama's API has them.
static void read_images(wj_run *r, wj_dict *message, size_t index, bool is_past) {
    if (!wj_is_true(wj_field(r, message, "images"))) return;
    if (!is_past && wf_role_of(r, message) == WF_ROLE_USER)
        wj_fail(r, "'messages[%zu].images' is not supported: only text is", index);
    wj_string *note = wj_literal(r, wf_media_note("image"));
    wf_set_text(r, message, "content", wf_joined(r, wf_text_in(r, message, "content"), "\n", note));
}

static void parse_arguments(wj_run *r, wj_dict *function) {
    wj_value arguments = given_field(r, wj_of_dict(function), "arguments");
    if (!wj_is_true(arguments)) arguments = wj_of_dict(wj_dict_new(r));
    const wj_value parsed = arguments.type == WJ_STRING ? wj_from_json(r, arguments.string, NULL) : arguments;
    wj_set_field(r, function, "arguments", parsed.type == WJ_DICT ? parsed : arguments);
}

static void read_calls(wj_run *r, wj_value message, size_t index) {
    wj_value calls = given_field(r, message, "tool_calls");
    const wj_value old_form = given_field(r, message, "function_call");
    if (calls.type == WJ_ABSENT && old_form.type != WJ_ABSENT) {
        wj_dict *call = wj_dict_new(r);
        wj_set_field(r, call, "type", wj_word(r, "function"));
        wj_set_field(r, call, "function", old_form);
        calls = wj_of_list(WJ_LIST, wj_list_new(r));
        wj_push(r, calls.list, wj_of_dict(call));
        wj_set_field(r, message.dict, "tool_calls", calls);
    }
    if (calls.type == WJ_ABSENT) return;
    if (calls.type != WJ_LIST) wj_fail(r, "'messages[%zu].tool_calls' must be an array", index);
    if (wf_role_of(r, message.dict) < WF_ROLE_ASSISTANT || wf_role_of(r, message.dict) == WF_ROLE_TOOL)
        wj_fail(r, "'messages[%zu].tool_calls' may only be in a message of the assistant", index);
    for (size_t i = 0; i < calls.list->n; i++) {
        const wj_value function = wf_function_of(r, wj_at(calls.list, i));
        if (given_field(r, function, "name").type != WJ_STRING)
            wj_fail(r, "'messages[%zu].tool_calls[%zu].function.name' must be a string", index, i);
        parse_arguments(r, function.dict);
    }
}

// Templates know reasoning by two names, and clients by three.
static void alias_reasoning(wj_run *r, wj_value message) {
    static const char *const NAMES[] = {"reasoning_content", "thinking", "reasoning"};
    wj_value reasoning = wj_absent();
    for (size_t i = 0; i < WF_COUNT(NAMES); i++) {
        const wj_value own = given_field(r, message, NAMES[i]);
        if (own.type == WJ_STRING && !wj_is_true(reasoning)) reasoning = own;
    }
    if (reasoning.type == WJ_ABSENT) return;
    wj_set_field(r, message.dict, NAMES[0], reasoning);
    if (!wj_is_true(given_field(r, message, NAMES[1]))) wj_set_field(r, message.dict, NAMES[1], reasoning);
}

static wj_value read_message(wj_run *r, wj_value given, size_t index, bool is_past) {
    if (given.type != WJ_DICT) wj_fail(r, "'messages[%zu]' must be an object", index);
    const wj_value message = wj_of_dict(wj_dict_new(r)), role = given_field(r, given, "role");
    if (role.type != WJ_STRING) wj_fail(r, "'messages[%zu].role' must be a string", index);
    for (size_t i = 0; i < given.dict->n; i++) {
        const wj_entry *e = &given.dict->entries[i];
        // Some templates take the mere presence of `tool_calls` for a call.
        const bool is_void =
            wj_is_word(e->key, "tool_calls") ? !wj_is_true(e->value) : !wj_is_given(e->value);
        if (!is_void || wj_is_word(e->key, "content")) wj_dict_set(r, message.dict, e->key, e->value);
    }
    for (size_t i = 0; i < WF_COUNT(ROLES); i++)
        if (wj_is_word(role, ROLES[i])) wj_set_field(r, message.dict, "role", wj_word(r, ROLES[i]));
    if (wj_is_word(role, "function")) wj_set_field(r, message.dict, "role", wj_word(r, "tool"));
    read_calls(r, message, index);
    check_fields(r, message.dict, index);
    wj_set_field(r, message.dict, "content", read_content(r, message, index, is_past));
    read_images(r, message.dict, index, is_past);
    alias_reasoning(r, message);
    return message;
}

static void copy_field(wj_run *r, wj_dict *message, const char *name, const char *text, size_t index) {
    if (!text) return;
    const wj_string *s = wj_literal(r, text);
    if (wf_utf8_valid_prefix(text, s->n_bytes) < s->n_bytes)
        wj_fail(r, "'messages[%zu].%s' is not UTF-8", index, name);
    wj_set_field(r, message, name, wj_of_string(wj_marked(r, s)));
}

static wj_list *read_messages(wj_run *r, wj_value from_json, const weft_conversation *given) {
    wj_list *messages = wj_list_new(r);
    const wj_list *listed = from_json.type == WJ_LIST ? from_json.list : wj_list_new(r);
    size_t last_question = 0;
    for (size_t i = 0; i < listed->n; i++)
        if (wj_is_word(given_field(r, wj_at(listed, i), "role"), "user")) last_question = i;
    for (size_t i = 0; i < listed->n; i++)
        wj_push(r, messages, read_message(r, wj_at(listed, i), i, i < last_question));
    for (size_t i = 0; given->messages && i < given->n_messages; i++) {
        wj_dict *message = wj_dict_new(r);
        copy_field(r, message, "role", given->messages[i].role, messages->n);
        copy_field(r, message, "content", given->messages[i].content, messages->n);
        wj_push(r, messages, read_message(r, wj_of_dict(message), messages->n, false));
    }
    if (messages->n == 0) wj_fail(r, "'messages' must have at least one message");
    return messages;
}

// An empty array counts as none, since templates would announce it.
static bool read_objects(wj_run *r, wj_dict *variables, wj_value request, const char *name) {
    wj_value objects = request_field(r, request, name, WJ_LIST);
    if (objects.type == WJ_ABSENT) objects = request_field(r, wj_of_dict(variables), name, WJ_LIST);
    for (size_t i = 0; objects.type == WJ_LIST && i < objects.list->n; i++)
        if (wj_at(objects.list, i).type != WJ_DICT) wj_fail(r, "'%s[%zu]' must be an object", name, i);
    wj_set_field(r, variables, name, wj_is_true(objects) ? objects : wj_none());
    return wj_is_true(objects);
}

static void read_ending(wj_run *r, wf_conversation *c, wj_value request) {
    wj_value adds = request_field(r, request, "add_generation_prompt", WJ_BOOL);
    if (adds.type == WJ_ABSENT)
        adds = request_field(r, wj_of_dict(c->variables), "add_generation_prompt", WJ_BOOL);
    const wj_value continues = request_field(r, request, "continue_final_message", WJ_BOOL);
    const wj_value last = wj_at(c->messages, c->messages->n - 1);
    const bool is_unfinished = wj_is_word(given_field(r, last, "role"), "assistant") &&
                               !wj_is_true(given_field(r, last, "tool_calls"));
    c->continues = continues.type == WJ_BOOL ? continues.integer : adds.type == WJ_ABSENT && is_unfinished;
    if (c->continues && wj_is_true(adds))
        wj_fail(r, "only one of 'add_generation_prompt' and 'continue_final_message' may be true");
    if (c->continues && given_field(r, last, "content").type != WJ_STRING)
        wj_fail(r, "'continue_final_message' is true, but the final message has no text");
    wj_set_field(r, c->variables, "add_generation_prompt",
                 adds.type == WJ_BOOL ? adds : wj_bool(!c->continues));
}

static wj_value read_request(wj_run *r, const char *json) {
    if (!json) return wj_absent();
    const wj_value request = wj_from_json(r, wj_literal(r, json), "the request");
    if (request.type != WJ_DICT && request.type != WJ_LIST)
        wj_fail(r, "the request must be an object with 'messages'");
    return request;
}

// Other APIs have these, and to pass over them would lose what they say.
static void read_foreign_fields(wj_run *r, wf_conversation *c, wj_value request) {
    if (wj_is_true(given_field(r, request, "functions")))
        wj_fail(r, "'functions' is not supported; send 'tools'");
    const wj_value system = request_field(r, request, "system", WJ_STRING);
    if (wj_is_true(system) && !wj_equal(r, system, wj_field(r, wj_at(c->messages, 0).dict, "content")))
        c->messages = wf_with_first(r, wf_new_message(r, "system", system.string), c->messages);
}

// An effort turns reasoning on or off, unless the request's own variables say.
static void read_variables(wj_run *r, wj_dict *variables, wj_value request) {
    static const char *const SWITCHES[] = {WF_REASONING_SWITCHES};
    const wj_value effort = request_field(r, request, "reasoning_effort", WJ_STRING);
    const wj_value own = request_field(r, request, "chat_template_kwargs", WJ_DICT);
    wj_value is_on = request_field(r, request, "enable_thinking", WJ_BOOL);
    if (effort.type != WJ_ABSENT && is_on.type == WJ_ABSENT) is_on = wj_bool(!wj_is_word(effort, "none"));
    if (effort.type != WJ_ABSENT && !wj_is_word(effort, "none"))
        wj_set_field(r, variables, "reasoning_effort", effort);
    for (size_t i = 0; i < WF_COUNT(SWITCHES); i++)
        if (given_field(r, own, SWITCHES[i]).type != WJ_ABSENT) is_on = wj_absent();
    for (size_t i = 0; is_on.type != WJ_ABSENT && i < WF_COUNT(SWITCHES); i++)
        wj_set_field(r, variables, SWITCHES[i], is_on);
    if (own.type != WJ_ABSENT) wj_dict_update(r, variables, own.dict);
}

wf_conversation wf_conversation_read(wj_run *r, const weft_conversation *given) {
    const wj_value request = read_request(r, given->json);
    const wj_value listed =
        request.type == WJ_LIST ? request : request_field(r, request, "messages", WJ_LIST);
    wf_conversation c = {.messages = read_messages(r, listed, given), .variables = wj_dict_new(r)};
    read_foreign_fields(r, &c, request);
    read_variables(r, c.variables, request);
    c.has_tools = read_objects(r, c.variables, request, "tools");
    read_objects(r, c.variables, request, "documents");
    read_ending(r, &c, request);
    return c;
}

void wf_write_out(wj_run *r, wf_conversation *c, const char *variable, const char *start, const char *end) {
    const wj_list *objects = wj_field(r, c->variables, variable).list;
    wj_builder b = {0};
    wj_add_text(r, &b, start);
    for (size_t i = 0; i < objects->n; i++) {
        wj_add(r, &b, wf_as_json(r, wf_function_of(r, wj_at(objects, i))));
        wj_add_text(r, &b, "\n");
    }
    wj_add_text(r, &b, end);
    wj_dict *first = wj_at(c->messages, 0).dict;
    if (wf_role_of(r, first) <= WF_ROLE_DEVELOPER)
        wf_set_text(r, first, "content",
                    wf_joined(r, wf_text_in(r, first, "content"), "\n\n", wj_built(r, &b)));
    else
        c->messages = wf_with_first(r, wf_new_message(r, "system", wj_built(r, &b)), c->messages);
    wj_set_field(r, c->variables, variable, wj_none());
}

#include "server/api/translation.h"

#include "chat/template/template.h"
#include "server/api/json_build.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool set(translation *t, json_t *object, const char *name, json_t *value) {
    return json_object_set_new(object, name, value) == 0 || fail_memory(&t->call->error.cause);
}

static bool append(translation *t, json_t *array, json_t *value) {
    return json_array_append_new(array, value) == 0 || fail_memory(&t->call->error.cause);
}

static bool note_origin(translation *t, const char *path, const char *origin) {
    return set(t, t->origins, path, json_string(origin));
}

bool translation_start(translation *t, call *c, const char *const *own, const char *messages_field) {
    *t = (translation){.call = c, .fields = wf_json_copy(c->body), .origins = json_object()};
    t->messages = json_array();
    t->tools = json_array();
    if (!t->fields || !t->origins || !t->messages || !t->tools) return fail_memory(&c->error.cause);
    for (; *own; own++) json_object_del(t->fields, *own);
    // These APIs have one reply, and a place for its reasoning.
    for (const char *const *name = NAMES("n", "n_cmpl", "stream"); *name; name++)
        json_object_del(t->fields, *name);
    TRY(set(t, t->fields, "reasoning_format", json_string("deepseek")));
    return note_origin(t, "messages", messages_field);
}

void translation_free(translation *t) {
    reply_free(t->reply);
    free(t->text.bytes);
    free(t->reasoning.bytes);
    json_decref(t->calls);
    json_decref(t->origins);
    json_decref(t->tools);
    json_decref(t->messages);
    json_decref(t->fields);
}

bool translate_value(translation *t, const char *name, json_t *value, wf_field origin) {
    return set(t, t->fields, name, value) && note_origin(t, name, origin.path);
}

bool translate_field(translation *t, const char *name, wf_field origin) {
    return !origin.json || translate_value(t, name, json_incref(origin.json), origin);
}

bool translate_schema(translation *t, wf_field format) {
    const wf_field schema = wf_field_member(format, "schema");
    TRY(wf_require_field(schema) && note_origin(t, "response_format.json_schema", format.path));
    json_t *inner = json_pack("{s:s, s:{s:O}}", "type", "json_schema", "json_schema", "schema", schema.json);
    return translate_value(t, "response_format", inner, format);
}

static json_t *last_message(const translation *t) {
    return json_array_get(t->messages, json_array_size(t->messages) - 1);
}

static json_t *take_text(wf_held_text *held) {
    json_t *text = json_stringn_nocheck(held->bytes ? held->bytes : "", held->n_bytes);
    held->n_bytes = 0;
    return text;
}

static bool end_message(translation *t) {
    if (!t->role) return true;
    t->role = NULL;
    json_t *message = last_message(t), *calls = t->calls;
    TRY(set(t, message, "content", calls && !t->text.n_bytes ? json_null() : take_text(&t->text)));
    if (t->reasoning.n_bytes) TRY(set(t, message, "reasoning_content", take_text(&t->reasoning)));
    t->calls = NULL;
    return !calls || set(t, message, "tool_calls", calls);
}

bool begin_message(translation *t, const char *role) {
    if (t->role && strcmp(t->role, "assistant") == 0 && strcmp(role, "assistant") == 0) return true;
    TRY(end_message(t) && append(t, t->messages, json_pack("{s:s}", "role", role)));
    t->role = role;
    return true;
}

static bool add_line(translation *t, wf_held_text *held, const char *text, size_t n_bytes) {
    const bool fits = wf_held_add(held, "\n", held->n_bytes ? 1 : 0, NULL) == WEFT_OK &&
                      wf_held_add(held, text, n_bytes, NULL) == WEFT_OK;
    return fits || fail_memory(&t->call->error.cause);
}

bool add_text_bytes(translation *t, const char *text, size_t n_bytes) {
    return add_line(t, &t->text, text, n_bytes);
}

bool add_text(translation *t, wf_field text) {
    const char *bytes = NULL;
    size_t n_bytes = 0;
    return wf_require_field(text) && wf_read_bytes(text, &bytes, &n_bytes) &&
           add_text_bytes(t, bytes, n_bytes);
}

static bool add_word(translation *t, const char *text) { return add_text_bytes(t, text, strlen(text)); }

bool add_error_mark(translation *t) { return add_word(t, "Error:"); }

bool add_labelled(translation *t, const char *label, wf_field text) {
    const char *bytes = "";
    size_t n_bytes = 0;
    TRY(wf_read_bytes(text, &bytes, &n_bytes));
    if (n_bytes == 0) return true;
    json_t *line = json_pack("s++%", label, ": ", bytes, n_bytes);
    const bool is_added = line ? add_text(t, wf_field_root(line, text.error)) : fail_memory(text.error);
    json_decref(line);
    return is_added;
}

bool add_json(translation *t, wf_field value) {
    if (!value.json) return true;
    char *text = wf_json_dump(value.json, JSON_ENCODE_ANY);
    const bool is_added = text ? add_word(t, text) : fail_memory(value.error);
    free(text);
    return is_added;
}

bool add_media(translation *t, wf_field part, const char *type, bool is_last) {
    if (is_last && (!t->role || strcmp(t->role, "tool") != 0))
        return refuse_field(part, "has the type \"%.60s\", and only text is supported", type);
    return add_word(t, wf_media_note(type));
}

bool add_reasoning(translation *t, const char *text, size_t n_bytes) {
    return n_bytes == 0 || (begin_message(t, "assistant") && add_line(t, &t->reasoning, text, n_bytes));
}

bool add_call(translation *t, wf_field id, const char *name, json_t *arguments) {
    const char *text = NULL;
    if (!(wf_require_field(id) && wf_read_string(id, &text) && begin_message(t, "assistant"))) {
        json_decref(arguments);
        return false;
    }
    if (!t->calls) t->calls = json_array();
    return append(t, t->calls,
                  json_pack("{s:s, s:s, s:{s:s, s:o}}", "id", text, "type", "function", "function", "name",
                            name, "arguments", arguments));
}

bool begin_result(translation *t, wf_field id) {
    const char *text = NULL;
    TRY(wf_require_field(id) && wf_read_string(id, &text) && begin_message(t, "tool"));
    return set(t, last_message(t), "tool_call_id", json_incref(id.json));
}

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

static bool note_tool_origin(translation *t, const char *member, wf_field origin) {
    char path[64];
    snprintf(path, sizeof path, "tools[%zu]%s", json_array_size(t->tools), member);
    return note_origin(t, path, origin.path);
}

bool add_tool(translation *t, const char *name, wf_field tool, wf_field parameters) {
    if (json_array_size(t->tools) == WF_MAX_TOOLS)
        return refuse_field(tool, "is one too many: a request may have at most %d tools", WF_MAX_TOOLS);
    TRY(note_tool_origin(t, "", tool) && note_tool_origin(t, ".function", tool));
    TRY(note_tool_origin(t, ".function.parameters", parameters));
    return append(t, t->tools,
                  json_pack("{s:s, s:{s:s, s:O*, s:O*, s:O*, s:O*}}", "type", "function", "function", "name",
                            name, "description", wf_field_member(tool, "description").json, "parameters",
                            parameters.json, "strict", wf_field_member(tool, "strict").json,
                            "enforced_parameters", wf_field_member(tool, "enforced_parameters").json));
}

void skip_hosted_tool(const translation *t, const char *type) {
    notice_once(t->call->server->log, "tools of the type '%.60s' are skipped: the model is not told of them",
                type);
}

bool require_tool(translation *t, const char *name, wf_field origin) {
    TRY(note_origin(t, "tool_choice.function", origin.path));
    return translate_value(t, "tool_choice",
                           json_pack("{s:s, s:{s:s}}", "type", "function", "function", "name", name), origin);
}

// Replaces the longest start of the error's path that has an origin. Yields false.
static bool name_origin(translation *t) {
    const wf_field_error inner = t->call->error.cause;
    wf_field_error *f = &t->call->error.cause;
    for (size_t n = strlen(inner.field); n > 0; n--) {
        if (!strchr(".[", inner.field[n])) continue;
        const char *origin = json_string_value(json_object_getn(t->origins, inner.field, n));
        if (!origin) continue;
        snprintf(f->field, sizeof f->field, "%s%s", origin, inner.field + n);
        const char *named = strstr(inner.message, inner.field);
        if (named)
            snprintf(f->message, sizeof f->message, "%.*s%s%s", (int)(named - inner.message), inner.message,
                     origin, named + n);
        break;
    }
    return false;
}

static bool complete_fields(translation *t) {
    TRY(end_message(t) && set(t, t->fields, "messages", json_incref(t->messages)));
    return json_array_size(t->tools) == 0 || set(t, t->fields, "tools", json_incref(t->tools));
}

bool translation_run(translation *t) {
    return (complete_fields(t) && reply_start(&t->reply, t->call, (inner_request){.fields = t->fields})) ||
           name_origin(t);
}

bool translation_run_prompt(translation *t, const weft_input *prompt) {
    return reply_start(&t->reply, t->call, (inner_request){.fields = t->fields, .prompt = prompt}) ||
           name_origin(t);
}

bool translation_count(translation *t, size_t *n_tokens) {
    return (complete_fields(t) &&
            render_chat(NULL, NULL, n_tokens, t->call, (inner_request){.fields = t->fields})) ||
           name_origin(t);
}

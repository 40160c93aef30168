#include "cli/commands/chat/history.h"

#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"
#include "format/json/json.h"
#include "format/output.h"
#include "text/held_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static size_t length(const chat_history *h) { return json_array_size(h->messages); }

static const char *role_at(const chat_history *h, size_t index) {
    return json_string_value(json_object_get(json_array_get(h->messages, index), "role"));
}

static bool has_role(const chat_history *h, size_t index, const char *role) {
    return index < length(h) && strcmp(role_at(h, index), role) == 0;
}

weft_status history_copy(chat_history *out, const chat_history *h, weft_error *err) {
    *out = (chat_history){json_array(), h->n_dropped};
    const bool copied = out->messages && (!h->messages || json_array_extend(out->messages, h->messages) == 0);
    return copied ? WEFT_OK : wf_fail_memory(err, "keeping the chat");
}

void history_replace(chat_history *h, chat_history *from) {
    json_decref(h->messages);
    *h = *from;
    *from = (chat_history){0};
}

static weft_status append(chat_history *h, json_t *message, weft_error *err) {
    return json_array_append_new(h->messages, message) == 0 ? WEFT_OK
                                                            : wf_fail_memory(err, "keeping the chat");
}

weft_status history_add(chat_history *h, const char *role, const char *content, size_t n_bytes,
                        weft_error *err) {
    return append(h, json_pack("{s:s, s:s%}", "role", role, "content", content, n_bytes), err);
}

weft_status history_add_reply(chat_history *h, const weft_reply *reply, weft_error *err) {
    if (!reply->n_reasoning_bytes) return history_add(h, "assistant", reply->text, reply->n_text_bytes, err);
    return append(h,
                  json_pack("{s:s, s:s%, s:s%}", "role", "assistant", "content", reply->text,
                            reply->n_text_bytes, "reasoning_content", reply->reasoning,
                            reply->n_reasoning_bytes),
                  err);
}

static size_t history_count_system(const chat_history *h) {
    size_t n = 0;
    while (has_role(h, n, "system") || has_role(h, n, "developer")) n++;
    return n;
}

bool history_has_turns(const chat_history *h) { return length(h) > history_count_system(h); }

bool history_ends_with(const chat_history *h, const char *role) { return has_role(h, length(h) - 1, role); }

void history_clear(chat_history *h) {
    for (size_t n = length(h), n_system = history_count_system(h); n > n_system; n--)
        json_array_remove(h->messages, n - 1);
    h->n_dropped = 0;
}

// Whatever stays after a drop is evaluated again, so drops should be rare. A cut therefore comes where the
// messages so far, as JSON, pass a multiple of one byte for each token of the context. Those places do not
// depend on how the chat came to be, so one that is loaded finds them too.
bool history_drop_oldest(chat_history *h, size_t n_context) {
    const size_t n_system = history_count_system(h), first_seen = n_system + h->n_dropped;
    size_t cut = 0, n_bytes = 0, n_dropped_bytes = 0;
    for (size_t i = n_system; i < length(h); i++) {
        if (i == first_seen) n_dropped_bytes = n_bytes;
        if (i > first_seen && has_role(h, i, "user")) {
            const bool is_far_enough = n_bytes / n_context > n_dropped_bytes / n_context;
            if (!cut || is_far_enough) cut = i;
            if (is_far_enough) break;
        }
        n_bytes += json_dumpb(json_array_get(h->messages, i), NULL, 0, JSON_COMPACT);
    }
    if (cut) h->n_dropped = cut - n_system;
    return cut != 0;
}

size_t history_count_dropped_turns(const chat_history *h) {
    size_t n_turns = 0;
    for (size_t i = 0, first = history_count_system(h); i < h->n_dropped; i++)
        n_turns += i == 0 || has_role(h, first + i, "user");
    return n_turns;
}

// NULL if out of memory.
static json_t *seen_messages(const chat_history *h) {
    const size_t n_system = history_count_system(h);
    json_t *seen = json_array();
    bool is_whole = true;
    for (size_t i = 0; i < length(h) && is_whole; i++)
        if (i < n_system || i >= n_system + h->n_dropped)
            is_whole = json_array_append(seen, json_array_get(h->messages, i)) == 0;
    if (is_whole) return seen;
    json_decref(seen);
    return NULL;
}

// Takes over `value`.
static weft_status dump(char **json, json_t *value, weft_error *err) {
    *json = wf_json_dump(value, JSON_COMPACT);
    json_decref(value);
    return *json ? WEFT_OK : wf_fail_memory(err, "writing the request");
}

weft_status history_seen(char **json, const chat_history *h, weft_error *err) {
    return dump(json, seen_messages(h), err);
}

weft_status history_request(char **json, const chat_history *h, uint64_t seed, weft_error *err) {
    return dump(json,
                json_pack("{s:o, s:o}", "messages", seen_messages(h), "seed", json_sprintf("%" PRIu64, seed)),
                err);
}

static weft_status parse(chat_history *out, const input_text *text, const char *path, weft_error *err) {
    char name[sizeof err->message / 2];
    snprintf(name, sizeof name, "'%s'", path);
    json_t *root;
    const weft_status status = wf_json_parse(&root, text->bytes, text->n_bytes, 0, name, err);
    if (status != WEFT_OK) return status == WEFT_BAD_ARGUMENT ? WEFT_IO : status;
    out->messages = json_incref(json_is_array(root) ? root : json_object_get(root, "messages"));
    json_decref(root);
    if (!json_is_array(out->messages)) return wf_fail(err, WEFT_IO, "'%s' has no array of messages", path);
    for (size_t i = 0; i < length(out); i++)
        if (!role_at(out, i)) return wf_fail(err, WEFT_IO, "message %zu in '%s' has no role", i + 1, path);
    return WEFT_OK;
}

weft_status history_load(chat_history *out, const char *path, weft_error *err) {
    *out = (chat_history){0};
    input_text text;
    weft_status status = read_text_file(&text, path, err);
    if (status == WEFT_OK) status = parse(out, &text, path, err);
    free(text.bytes);
    return status;
}

static weft_status write_line(const char *path, const char *text, weft_error *err) {
    wf_output out;
    WF_TRY(wf_output_open(&out, path, err));
    wf_output_write(&out, text, strlen(text));
    wf_output_write(&out, "\n", 1);
    return wf_output_close(&out, WEFT_OK, err);
}

weft_status history_save(const chat_history *h, const char *path, weft_error *err) {
    char *text = wf_json_dump(h->messages, JSON_INDENT(2));
    if (!text) return wf_fail_memory(err, "saving the chat");
    defer_interrupts();
    const weft_status status = write_line(path, text, err);
    deliver_interrupts();
    free(text);
    return status;
}

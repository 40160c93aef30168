// A response, its conversation and each of its items are stored apart. So the small items that a long session
// refers to on every turn outlast its large, old conversations.
#include "server/api/store.h"
#include "format/file.h"
#include "server/api/json_build.h"
#include "server/api/responses/events.h"
#include "server/api/responses/responses.h"
#include "server/http/body.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { RESPONSE = 'r', CONVERSATION = 'c', ITEM = 'i' } value_kind;

static const char TRACE[] = "trace"; // a member that only the stored copy of a response has

// An id that is cut here is longer than any that was given out, so it finds nothing.
static const char *make_key(char key[ID_SIZE], value_kind kind, const char *id) {
    snprintf(key, ID_SIZE, "%c%.*s", (char)kind, ID_SIZE - 2, id);
    return key;
}

static const char *id_of(const json_t *object) { return json_string_value(json_object_get(object, "id")); }

static store *store_of(const call *c) { return c->server->stores[c->key]; }

static bool put(const call *c, value_kind kind, const json_t *owner, const json_t *value) {
    char key[ID_SIZE];
    return store_put(store_of(c), make_key(key, kind, id_of(owner)), value);
}

static void forget(const call *c, value_kind kind, const json_t *owner) {
    char key[ID_SIZE];
    store_remove(store_of(c), make_key(key, kind, id_of(owner)));
}

void response_keep(call *c, json_t *conversation, json_t *response, const char *trace) {
    json_t *output = json_object_get(response, "output");
    json_t *traced = json_with(wf_json_copy(response), TRACE, json_string(trace));
    bool is_kept =
        json_array_extend(conversation, output) == 0 && put(c, CONVERSATION, response, conversation);
    is_kept &= put(c, RESPONSE, response, traced);
    for (size_t i = 0; i < json_array_size(output); i++)
        is_kept &= put(c, ITEM, json_array_get(output, i), json_array_get(output, i));
    if (!is_kept) notice_once(c->server->log, "a response was too large to store");
    json_decref(traced);
}

static bool fail_unknown(call *c, const char *path, const char *what, const char *id) {
    return fail(&c->error, STATUS_NOT_FOUND, path,
                "%s '%.60s' was not found: only recent ones are stored, until the server stops", what, id);
}

// Leaves `*out` NULL for an unknown id.
static bool look_up(call *c, value_kind kind, const char *id, json_t **out) {
    char key[ID_SIZE], *text;
    TRY(store_get(store_of(c), make_key(key, kind, id), &text, &c->error.cause));
    const bool is_parsed = !text || parse_json(out, text, strlen(text), &c->memory, &c->error);
    free(text);
    return is_parsed;
}

static bool recall(call *c, value_kind kind, const char *id, const char *path, json_t **out) {
    return look_up(c, kind, id, out) && (*out || fail_unknown(c, path, "response", id));
}

bool response_recall_conversation(call *c, wf_field id, json_t **out) {
    const char *text = "";
    TRY(wf_read_string(id, &text));
    if (recall(c, CONVERSATION, text, id.path, out)) return true;
    if (c->error.status != STATUS_NOT_FOUND) return false;
    // As OpenAI answers. Clients send the whole conversation again on this code.
    c->error.status = STATUS_BAD_REQUEST;
    c->error.code = "previous_response_not_found";
    return false;
}

// By the id that /input_items gave it.
static bool look_up_input(call *c, const char *id, json_t **out) {
    const char *rest = id + strlen(ITEM_PREFIX), *place = strchr(rest, '_');
    if (!place) return true;
    char response_id[ID_SIZE], *end;
    snprintf(response_id, sizeof response_id, RESPONSE_PREFIX "%.*s", (int)(place - rest), rest);
    const size_t index = strtoull(place + 1, &end, 10);
    json_t *conversation = NULL;
    TRY(look_up(c, CONVERSATION, response_id, &conversation));
    if (!*end) *out = json_incref(json_array_get(conversation, index));
    json_decref(conversation);
    return true;
}

bool response_recall_item(call *c, wf_field id, json_t **out) {
    const char *text = "";
    TRY(wf_require_field(id) && wf_read_string(id, &text));
    const bool is_input = wf_name_starts_with(text, ITEM_PREFIX);
    TRY(is_input ? look_up_input(c, text, out) : look_up(c, ITEM, text, out));
    return *out || fail_unknown(c, id.path, "item", text);
}

// Routes

static json_t *parse_parameter(const char *text) {
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) return json_boolean(*text == 't');
    char *end;
    const long long number = strtoll(text, &end, 10);
    return *text && !*end ? json_integer(number) : wf_json_text(text);
}

// With the types that the readers of fields expect.
static bool read_query(wf_field *query, call *c) {
    TRY(query_of(c, query));
    for (const char *const *name = NAMES("stream", "starting_after", "limit", "order"); *name; name++) {
        const char *text = json_string_value(json_object_get(query->json, *name));
        if (text && json_object_set_new(query->json, *name, parse_parameter(text)) != 0)
            return fail_memory(&c->error.cause);
    }
    return true;
}

static bool send_response(call *c, json_t *response, wf_field query) {
    bool streams = false;
    int64_t last_seen = -1;
    TRY(wf_read_bool(wf_field_member(query, "stream"), &streams));
    TRY(wf_read_integer(wf_field_member(query, "starting_after"), -1, INT32_MAX, &last_seen));
    json_t *trace = json_incref(json_object_get(response, TRACE));
    json_object_del(response, TRACE);
    if (!streams) exchange_reply_json(c->exchange, STATUS_OK, json_incref(response));
    const bool is_sent =
        !streams || replay_response(c, response, json_string_value(trace), (size_t)(last_seen + 1));
    json_decref(trace);
    return is_sent;
}

static bool send_input(call *c, json_t *response, wf_field query) {
    json_t *conversation = NULL;
    TRY(recall(c, CONVERSATION, id_of(response), NULL, &conversation));
    const size_t n_input =
        json_array_size(conversation) - json_array_size(json_object_get(response, "output"));
    const bool is_sent = response_list_input(c, conversation, n_input, id_of(response), query);
    json_decref(conversation);
    return is_sent;
}

bool response_get(call *c) {
    const char *slash = strchr(c->tail, '/');
    const bool wants_input = slash && strcmp(slash, "/input_items") == 0;
    char id[2 * ID_SIZE];
    snprintf(id, sizeof id, "%.*s", (int)(wants_input ? (size_t)(slash - c->tail) : strlen(c->tail)),
             c->tail);
    json_t *response = NULL;
    wf_field query;
    const bool is_sent = read_query(&query, c) && recall(c, RESPONSE, id, NULL, &response) &&
                         (wants_input ? send_input : send_response)(c, response, query);
    json_decref(response);
    return is_sent;
}

bool response_delete(call *c) {
    json_t *response = NULL;
    TRY(recall(c, RESPONSE, c->tail, NULL, &response));
    const json_t *output = json_object_get(response, "output");
    for (size_t i = 0; i < json_array_size(output); i++) forget(c, ITEM, json_array_get(output, i));
    forget(c, CONVERSATION, response);
    forget(c, RESPONSE, response);
    json_decref(response);
    exchange_reply_json(
        c->exchange, STATUS_OK,
        json_pack("{s:s, s:s, s:b}", "id", c->tail, "object", "response.deleted", "deleted", 1));
    return true;
}

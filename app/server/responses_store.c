// A response, its conversation and each of its items are stored apart. So the small items that a long session
// refers to on every turn outlast its large, old conversations.
#include "body.h"
#include "responses.h"
#include "store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { RESPONSE = 'r', CONVERSATION = 'c', ITEM = 'i' } value_kind;

// An id that is cut here is longer than any that was given out, so it finds nothing.
static const char *make_key(char key[ID_SIZE], value_kind kind, const char *id) {
    snprintf(key, ID_SIZE, "%c%.*s", (char)kind, ID_SIZE - 2, id);
    return key;
}

static const char *id_of(const json_t *object) { return json_string_value(json_object_get(object, "id")); }

static bool put(const service *s, value_kind kind, const json_t *owner, const json_t *value) {
    char key[ID_SIZE];
    return store_put(s->store, make_key(key, kind, id_of(owner)), value);
}

static void forget(const service *s, value_kind kind, const json_t *owner) {
    char key[ID_SIZE];
    store_remove(s->store, make_key(key, kind, id_of(owner)));
}

void response_keep(const service *s, json_t *conversation, json_t *response) {
    json_t *output = json_object_get(response, "output");
    bool is_kept =
        json_array_extend(conversation, output) == 0 && put(s, CONVERSATION, response, conversation);
    is_kept &= put(s, RESPONSE, response, response);
    for (size_t i = 0; i < json_array_size(output); i++)
        is_kept &= put(s, ITEM, json_array_get(output, i), json_array_get(output, i));
    if (!is_kept) notice_once(s, "a response was too large to store");
}

static bool recall(call *c, value_kind kind, const char *id, const char *path, json_t **out) {
    char key[ID_SIZE], *text;
    TRY(store_get(c->service->store, make_key(key, kind, id), &text, &c->fault));
    if (text) {
        const bool is_parsed = parse_json(out, text, strlen(text), &c->memory, &c->fault);
        free(text);
        return is_parsed;
    }
    // As OpenAI answers. Clients send the whole conversation again on this code.
    fault_set(&c->fault, kind == CONVERSATION ? STATUS_BAD_REQUEST : STATUS_NOT_FOUND, path,
              "%s '%.60s' was not found: only recent ones are stored, until the server stops",
              kind == ITEM ? "item" : "response", id);
    if (kind == CONVERSATION) c->fault.code = "previous_response_not_found";
    return false;
}

static bool recall_named(call *c, value_kind kind, field id, json_t **out) {
    const char *text = "";
    return require_field(id) && read_string(id, &text) && recall(c, kind, text, id.path, out);
}

bool response_recall_conversation(call *c, field id, json_t **out) {
    return recall_named(c, CONVERSATION, id, out);
}

bool response_recall_item(call *c, field id, json_t **out) { return recall_named(c, ITEM, id, out); }

bool response_get(call *c) {
    json_t *response = NULL;
    TRY(recall(c, RESPONSE, c->tail, NULL, &response));
    exchange_reply_json(c->exchange, STATUS_OK, response);
    return true;
}

bool response_delete(call *c) {
    json_t *response = NULL;
    TRY(recall(c, RESPONSE, c->tail, NULL, &response));
    const json_t *output = json_object_get(response, "output");
    for (size_t i = 0; i < json_array_size(output); i++) forget(c->service, ITEM, json_array_get(output, i));
    forget(c->service, CONVERSATION, response);
    forget(c->service, RESPONSE, response);
    json_decref(response);
    exchange_reply_json(
        c->exchange, STATUS_OK,
        json_pack("{s:s, s:s, s:b}", "id", c->tail, "object", "response.deleted", "deleted", 1));
    return true;
}

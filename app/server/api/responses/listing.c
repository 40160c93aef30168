// The input of a stored response, with the members that a request may leave out and a listing may not.
#include "server/api/json_build.h"
#include "server/api/responses/responses.h"

enum { USUAL_PAGE = 20, MAX_PAGE = 100 };

// Both take over their JSON.
static json_t *with_default(json_t *object, const char *name, json_t *value) {
    if (!value || !wf_field_member(wf_field_root(object, NULL), name).json)
        return json_with(object, name, value);
    json_decref(value);
    return object;
}

static json_t *complete_part(json_t *part, bool is_output) {
    const wf_field given = wf_field_root(part, NULL);
    if (wf_field_is(wf_field_member(given, "type"), "input_image"))
        return with_default(part, "detail", json_string("auto"));
    if (!wf_field_member(given, "text").json) return part;
    part = json_with(part, "type", json_string(is_output ? "output_text" : "input_text"));
    return is_output ? with_default(part, "annotations", json_array()) : part;
}

static json_t *complete_content(json_t *content, bool is_output) {
    if (json_is_string(content))
        return json_pack("[o]", complete_part(json_pack("{s:O}", "text", content), is_output));
    json_t *parts = json_array();
    for (size_t i = 0; i < json_array_size(content); i++)
        parts = json_appended(parts, complete_part(json_incref(json_array_get(content, i)), is_output));
    return parts;
}

static json_t *complete_item(json_t *item) {
    item = with_default(json_incref(item), "type", json_string("message"));
    item = with_default(item, "status", json_string("completed"));
    const wf_field given = wf_field_root(item, NULL), type = wf_field_member(given, "type");
    if (wf_field_is(type, "reasoning")) return with_default(item, "summary", json_array());
    if (!wf_field_is(type, "message")) return item;
    const bool is_output = wf_field_is(wf_field_member(given, "role"), "assistant");
    return json_with(item, "content", complete_content(json_object_get(item, "content"), is_output));
}

static bool name_items(json_t *conversation, size_t n_input, const char *id, wf_field_error *f) {
    for (size_t i = 0; i < n_input; i++) {
        json_t *item = json_array_get(conversation, i);
        if (json_is_string(json_object_get(item, "id"))) continue;
        if (json_object_set_new(item, "id",
                                json_sprintf(ITEM_PREFIX "%s_%zu", id + strlen(RESPONSE_PREFIX), i)))
            return fail_memory(f);
    }
    return true;
}

typedef struct {
    json_t *conversation;
    size_t n_input;
    int is_descending;
} listing;

static json_t *listed(const listing *l, size_t place) {
    return json_array_get(l->conversation, l->is_descending ? l->n_input - 1 - place : place);
}

// Of items that share an id it takes the last, so that paging ends.
static bool find_start(size_t *first, const listing *l, wf_field after) {
    if (!after.json) return true;
    for (size_t i = 0; i < l->n_input; i++)
        if (json_equal(json_object_get(listed(l, i), "id"), after.json)) *first = i + 1;
    return *first > 0 || refuse_field(after, "is not the id of one of this response's items");
}

// An empty page has empty ids.
static json_t *id_at(const json_t *items, size_t index) {
    json_t *id = json_object_get(json_array_get(items, index), "id");
    return id ? json_incref(id) : json_string("");
}

bool response_list_input(call *c, json_t *conversation, size_t n_input, const char *id, wf_field query) {
    listing l = {conversation, n_input, .is_descending = true};
    size_t first = 0, limit = USUAL_PAGE;
    TRY(wf_read_choice(wf_field_member(query, "order"), NAMES("asc", "desc"), &l.is_descending));
    TRY(wf_read_size(wf_field_member(query, "limit"), 1, MAX_PAGE, &limit));
    TRY(name_items(conversation, n_input, id, &c->error.cause) &&
        find_start(&first, &l, wf_field_member(query, "after")));
    const size_t end = wf_min(first + limit, n_input);
    json_t *items = json_array();
    for (size_t i = first; i < end; i++) items = json_appended(items, complete_item(listed(&l, i)));
    exchange_reply_json(c->exchange, STATUS_OK,
                        json_pack("{s:s, s:o, s:o, s:o, s:b}", "object", "list", "data", items, "first_id",
                                  id_at(items, 0), "last_id", id_at(items, end - first - 1), "has_more",
                                  end < n_input));
    return true;
}

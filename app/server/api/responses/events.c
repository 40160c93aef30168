// In a trace, a dot stands for a wait, "BYTES,TOKENS " for a piece of text, and a semicolon for an item's
// end.
#include "server/api/responses/events.h"

#include "server/api/json_build.h"
#include "server/routes.h"

#include <stdio.h>
#include <stdlib.h>

const item_names ITEM_NAMES[] = {
    [REASONING_ITEM] = {"reasoning", "rs_", "reasoning_text", "text"},
    [MESSAGE_ITEM] = {"message", "msg_", "output_text", "text"},
    [FUNCTION_ITEM] = {"function_call", "fc_", "function_call_arguments", "arguments"},
    [CUSTOM_ITEM] = {"custom_tool_call", "ctc_", "custom_tool_call_input", "input"},
};

static item_kind kind_of(const json_t *item) {
    const wf_field type = wf_field_root(json_object_get(item, "type"), NULL);
    item_kind kind = 0;
    while (kind < CUSTOM_ITEM && !wf_field_is(type, ITEM_NAMES[kind].type)) kind++;
    return kind;
}

static bool has_content(const json_t *item) { return kind_of(item) <= MESSAGE_ITEM; }

// The object that has the item's text.
static json_t *holder_of(json_t *item) {
    return has_content(item) ? json_array_get(json_object_get(item, "content"), 0) : item;
}

static json_t *text_of(json_t *item) {
    return json_object_get(holder_of(item), ITEM_NAMES[kind_of(item)].member);
}

// Sends the event "response.SUBJECT.VERB", or "response.VERB". It takes over `members`.
static bool emit(response_events *e, const char *subject, const char *verb, json_t *members) {
    char type[64];
    snprintf(type, sizeof type, "response.%s%s%s", subject, *subject ? "." : "", verb);
    json_t *event = json_joined(
        json_pack("{s:s, s:I}", "type", type, "sequence_number", (json_int_t)e->n_events), members);
    if (!event) return fail_memory(&e->call->error.cause);
    if (e->n_events++ >= e->n_unsent)
        exchange_event(e->call->exchange, type, event);
    else
        json_decref(event);
    return true;
}

static bool trace(response_events *e, const char *mark) {
    return wf_held_add(&e->trace, mark, strlen(mark), NULL) == WEFT_OK || fail_memory(&e->call->error.cause);
}

bool announce_state(response_events *e, const char *verb, json_t *response) {
    return emit(e, "", verb, json_pack("{s:O}", "response", response));
}

bool announce_wait(response_events *e, json_t *response, json_t *progress) {
    return emit(e, "", "in_progress", json_joined(json_pack("{s:O}", "response", response), progress)) &&
           trace(e, ".");
}

static bool emit_item(response_events *e, size_t index, const char *verb, json_t *item) {
    return emit(e, "output_item", verb,
                json_pack("{s:I, s:o}", "output_index", (json_int_t)index, "item", item));
}

// The members of an event inside an item, with one more, whose value it takes over.
static json_t *inside(size_t index, const json_t *item, const char *name, json_t *value) {
    json_t *members =
        json_pack("{s:O, s:I}", "item_id", json_object_get(item, "id"), "output_index", (json_int_t)index);
    if (has_content(item)) members = json_with(members, "content_index", json_integer(0));
    return json_with(members, name, value);
}

bool announce_item(response_events *e, size_t index, json_t *item) {
    const item_kind kind = kind_of(item);
    json_t *begun = json_with(wf_json_copy(item), "status", json_string("in_progress"));
    json_object_del(begun, "encrypted_content");
    if (!has_content(item))
        return emit_item(e, index, "added", json_with(begun, ITEM_NAMES[kind].member, json_string("")));
    TRY(emit_item(e, index, "added", json_with(begun, "content", json_array())));
    json_t *empty = json_pack("{s:s, s:s}", "type", ITEM_NAMES[kind].stream, "text", "");
    if (kind == MESSAGE_ITEM)
        empty = json_joined(empty, json_pack("{s:[], s:[]}", "annotations", "logprobs"));
    return emit(e, "content_part", "added", inside(index, item, "part", empty));
}

bool announce_piece(response_events *e, size_t index, const json_t *item, json_t *text, json_t *scores) {
    char mark[48];
    snprintf(mark, sizeof mark, "%zu,%zu ", json_string_length(text), json_array_size(scores));
    json_t *members = json_with(inside(index, item, "delta", text), "logprobs", scores);
    if (kind_of(item) != MESSAGE_ITEM) json_object_del(members, "logprobs");
    return emit(e, ITEM_NAMES[kind_of(item)].stream, "delta", members) && trace(e, mark);
}

bool announce_item_done(response_events *e, size_t index, json_t *item) {
    const item_kind kind = kind_of(item);
    json_t *holder = holder_of(item);
    json_t *members = inside(index, item, ITEM_NAMES[kind].member, json_incref(text_of(item)));
    const char *more = kind == MESSAGE_ITEM ? "logprobs" : kind == FUNCTION_ITEM ? "name" : NULL;
    if (more) members = json_with(members, more, json_incref(json_object_get(holder, more)));
    TRY(emit(e, ITEM_NAMES[kind].stream, "done", members));
    if (has_content(item))
        TRY(emit(e, "content_part", "done", inside(index, item, "part", json_incref(holder))));
    return emit_item(e, index, "done", json_incref(item)) && trace(e, ";");
}

// Replaying

static bool replay_waits(response_events *e, json_t *begun, const char **at) {
    for (; **at == '.'; ++*at) TRY(announce_wait(e, begun, json_object()));
    return true;
}

static bool replay_item(response_events *e, size_t index, json_t *item, json_t *begun, const char **at) {
    const char *text = json_string_value(text_of(item));
    const json_t *all_scores = json_object_get(holder_of(item), "logprobs");
    TRY(replay_waits(e, begun, at) && announce_item(e, index, item));
    for (size_t n_scored = 0; **at && **at != ';';) {
        char *end;
        const size_t n_bytes = strtoull(*at, &end, 10), n_tokens = strtoull(end + 1, &end, 10);
        json_t *scores = json_array();
        for (size_t i = 0; i < n_tokens; i++)
            scores = json_appended(scores, json_incref(json_array_get(all_scores, n_scored++)));
        *at = end + 1;
        TRY(announce_piece(e, index, item, json_stringn_nocheck(text, n_bytes), scores) &&
            replay_waits(e, begun, at));
        text += n_bytes;
    }
    *at += **at == ';';
    return announce_item_done(e, index, item);
}

static bool replay(response_events *e, json_t *response, json_t *begun, const char *at) {
    const json_t *output = json_object_get(response, "output");
    exchange_start_events(e->call->exchange);
    TRY(announce_state(e, "created", begun));
    for (size_t i = 0; i < json_array_size(output); i++)
        TRY(replay_item(e, i, json_array_get(output, i), begun, &at));
    return announce_state(e, json_string_value(json_object_get(response, "status")), response);
}

bool replay_response(call *c, json_t *response, const char *trace, size_t n_unsent) {
    response_events e = {.call = c, .n_unsent = n_unsent};
    json_t *begun =
        json_joined(wf_json_copy(response), json_pack("{s:s, s:n, s:n, s:[]}", "status", "in_progress",
                                                      "incomplete_details", "usage", "output"));
    json_object_del(begun, "timings");
    json_object_del(begun, "completed_at");
    const bool is_sent = begun ? replay(&e, response, begun, trace) : fail_memory(&c->error.cause);
    json_decref(begun);
    free(e.trace.bytes);
    return is_sent;
}

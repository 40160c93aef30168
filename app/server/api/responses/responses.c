// The routes of the Responses API: a reply as a list of items, whole or as events.
#include "server/api/responses/responses.h"

#include "server/api/custom_tool.h"
#include "server/api/json_build.h"
#include "server/api/logprobs.h"
#include "server/api/parts.h"
#include "server/api/responses/events.h"

#include <stdlib.h>
#include <time.h>

typedef struct {
    response_request request;
    call *call;
    response_events events;
    json_t *response, *output; // the second is borrowed from the first
    // The open item, which gets its text at its end.
    json_t *item;
    item_kind kind;
    size_t input_offset; // within a custom tool's arguments
} response_writer;

// Items

static json_t *describe_scores(const response_writer *w, size_t first, size_t end) {
    if (!w->request.includes_logprobs || w->kind != MESSAGE_ITEM) return json_array();
    return describe_logprobs(w->call->service->model, reply_scores(w->request.inner.reply, 0, false), first,
                             end);
}

static json_t *describe_owner(const response_writer *w, const part *p) {
    if (w->kind == MESSAGE_ITEM) return json_pack("{s:s}", "role", "assistant");
    if (w->kind == REASONING_ITEM) return json_pack("{s:[]}", "summary");
    const json_t *tool = json_object_get(w->request.tools, p->call->name);
    return json_pack("{s:s, s:O, s:O*}", "call_id", p->call->id, "name", json_object_get(tool, "name"),
                     "namespace", json_object_get(tool, "namespace"));
}

static json_t *describe_text(const response_writer *w, const part *p) {
    const wf_held_text *text = &p->text;
    if (w->kind == CUSTOM_ITEM)
        return json_pack("{s:o}", "input", custom_tool_input(text->bytes, text->n_bytes, &(size_t){0}));
    if (w->kind == FUNCTION_ITEM) return json_pack("{s:s%}", "arguments", text->bytes, text->n_bytes);
    json_t *content =
        json_pack("{s:s, s:s%}", "type", ITEM_NAMES[w->kind].stream, "text", text->bytes, text->n_bytes);
    if (w->kind == MESSAGE_ITEM)
        content = json_joined(content, json_pack("{s:[], s:o}", "annotations", "logprobs",
                                                 describe_scores(w, p->first_token, p->end_token)));
    json_t *members = json_pack("{s:[o]}", "content", content);
    if (w->kind == MESSAGE_ITEM || !w->request.includes_reasoning) return members;
    return json_with(members, "encrypted_content",
                     json_pack("s+%", REASONING_TAG, text->bytes, text->n_bytes));
}

static bool open_item(void *user, const part *p) {
    response_writer *w = user;
    w->kind = p->kind == PART_REASONING ? REASONING_ITEM : MESSAGE_ITEM;
    if (p->kind == PART_CALL) {
        const wf_field tool = wf_field_root(json_object_get(w->request.tools, p->call->name), NULL);
        w->kind = wf_field_is(wf_field_member(tool, "type"), "custom") ? CUSTOM_ITEM : FUNCTION_ITEM;
    }
    char id[ID_SIZE];
    make_id(id, ITEM_NAMES[w->kind].id_prefix);
    json_decref(w->item);
    w->item = json_joined(json_pack("{s:s, s:s}", "id", id, "type", ITEM_NAMES[w->kind].type),
                          describe_owner(w, p));
    w->input_offset = 0;
    return w->item ? announce_item(&w->events, p->index, w->item) : fail_memory(&w->call->error.cause);
}

static bool add_to_item(void *user, const part *p, const char *bytes, size_t n_bytes) {
    response_writer *w = user;
    json_t *text = w->kind == CUSTOM_ITEM
                       ? custom_tool_input(p->text.bytes, p->text.n_bytes, &w->input_offset)
                       : json_stringn_nocheck(bytes, n_bytes);
    if (!text || json_string_length(text))
        return announce_piece(&w->events, p->index, w->item, text,
                              describe_scores(w, p->piece_token, p->end_token));
    json_decref(text);
    return true;
}

static bool close_item(void *user, const part *p) {
    response_writer *w = user;
    TRY(reply_reserve_scores(w->request.inner.reply));
    w->item = json_with(w->item, "status", json_string(p->is_cut ? "incomplete" : "completed"));
    w->item = json_joined(w->item, describe_text(w, p));
    if (json_array_append(w->output, w->item) != 0) return fail_memory(&w->call->error.cause);
    return announce_item_done(&w->events, p->index, w->item);
}

static bool show_life(void *user, bool is_due) {
    response_writer *w = user;
    if (!w->request.shows_progress) return !is_due || announce_wait(&w->events, w->response, json_object());
    return announce_wait(&w->events, w->response,
                         json_pack("{s:o}", "prompt_progress", reply_progress(w->request.inner.reply, 0)));
}

// The response

// Takes over `members`.
static bool update(response_writer *w, json_t *members) {
    return json_object_update_new(w->response, members) == 0 || fail_memory(&w->call->error.cause);
}

// It repeats the request's settings, or these defaults.
static bool begin_response(response_writer *w) {
    const service *s = w->call->service;
    char id[ID_SIZE];
    make_id(id, RESPONSE_PREFIX);
    w->response = json_pack(
        "{s:n, s:n, s:n, s:n, s:n, s:{}, s:[], s:s, s:b, s:b, s:b, s:s, s:{s:{s:s}}, s:{s:n, s:n}}",
        "instructions", "previous_response_id", "max_output_tokens", "prompt_cache_key", "user", "metadata",
        "tools", "tool_choice", "auto", "parallel_tool_calls", 1, "store", 1, "background", 0, "truncation",
        "disabled", "text", "format", "type", "text", "reasoning", "effort", "summary");
    const weft_sampling *sampling = reply_choice(w->request.inner.reply, 0)->sampling;
    TRY(update(w, json_pack("{s:f, s:f}", "temperature", (double)sampling->temperature, "top_p",
                            sampling->top_p ? (double)sampling->top_p : 1.0)));
    const wf_field body = body_of(w->call);
    for (void *i = json_object_iter(w->response); i; i = json_object_iter_next(w->response, i)) {
        json_t *given = wf_field_member(body, json_object_iter_key(i)).json;
        if (given) json_object_iter_set(w->response, i, given);
    }
    TRY(update(w, json_pack("{s:s, s:s, s:I, s:o, s:s, s:n, s:n, s:n, s:[]}", "id", id, "object", "response",
                            "created_at", (json_int_t)time(NULL), "model", wf_json_text(s->name), "status",
                            "in_progress", "error", "incomplete_details", "usage", "output")));
    w->output = json_object_get(w->response, "output");
    return true;
}

static json_t *describe_usage(const reply *r) {
    const reply_usage used = reply_used(r);
    return json_pack("{s:I, s:{s:I, s:i}, s:I, s:{s:I}, s:I}", "input_tokens", (json_int_t)used.n_prompt,
                     "input_tokens_details", "cached_tokens", (json_int_t)used.n_cached, "cache_write_tokens",
                     0, "output_tokens", (json_int_t)used.n_generated, "output_tokens_details",
                     "reasoning_tokens", (json_int_t)used.n_reasoning, "total_tokens",
                     (json_int_t)used.n_prompt + (json_int_t)used.n_generated);
}

static bool end_response(response_writer *w) {
    const reply *r = w->request.inner.reply;
    const bool is_cut = reply_choice(r, 0)->finish == WEFT_FINISH_LENGTH;
    const char *status = is_cut ? "incomplete" : "completed";
    TRY(update(w, json_pack("{s:s, s:o, s:o}", "status", status, "usage", describe_usage(r), "timings",
                            reply_timings(r, 0))));
    TRY(update(w, is_cut ? json_pack("{s:{s:s}}", "incomplete_details", "reason", "max_output_tokens")
                         : json_pack("{s:I}", "completed_at", (json_int_t)time(NULL))));
    // Before the client hears of it, since it may refer to it at once.
    if (w->request.stores) response_keep(w->call, w->request.items, w->response, w->events.trace.bytes);
    if (w->request.streams) return announce_state(&w->events, status, w->response);
    exchange_reply_json(w->call->exchange, STATUS_OK, json_incref(w->response));
    return true;
}

// Agents wait for this event. The usual one for an error follows it, which makes OpenAI's clients raise.
static void report_failure(response_writer *w) {
    const char *message = w->call->error.cause.message;
    if (update(w, json_pack("{s:s, s:{s:s, s:o}}", "status", "failed", "error", "code", "server_error",
                            "message", wf_json_text(message))))
        announce_state(&w->events, "failed", w->response);
    w->call->error.n_events = w->events.n_events;
}

static bool write_response(response_writer *w) {
    static const part_writer WRITER = {show_life, open_item, add_to_item, close_item};
    call *c = w->call;
    TRY(response_request_read(&w->request, c) && response_request_run(&w->request) && begin_response(w));
    w->events = (response_events){.call = c, .n_unsent = w->request.streams ? 0 : SIZE_MAX};
    if (w->request.streams) exchange_start_events(c->exchange);
    TRY(announce_state(&w->events, "created", w->response));
    if (write_parts(w->request.inner.reply, c, &WRITER, w)) return end_response(w);
    if (w->request.streams) report_failure(w);
    return false;
}

static bool create_response(call *c) {
    response_writer w = {.call = c};
    const bool is_written = write_response(&w);
    json_decref(w.response);
    json_decref(w.item);
    free(w.events.trace.bytes);
    response_request_free(&w.request);
    return is_written;
}

static bool count_input(call *c) {
    response_request r = {0};
    size_t n_tokens = 0;
    const bool is_counted = response_request_read(&r, c) && response_request_count(&r, &n_tokens);
    response_request_free(&r);
    if (is_counted)
        exchange_reply_json(
            c->exchange, STATUS_OK,
            json_pack("{s:s, s:I}", "object", "response.input_tokens", "input_tokens", (json_int_t)n_tokens));
    return is_counted;
}

// Such as /compact and /ID/cancel, which the routes below would otherwise answer with "takes GET".
static bool refuse_action(call *c) {
    return fail(&c->error, STATUS_NOT_FOUND, NULL,
                "/v1/responses/%.100s is not supported; to compact a conversation ask for a summary, and to "
                "cancel a response close its connection",
                c->tail);
}

const route RESPONSES_ROUTES[] = {
    {.method = "POST",
     .path = "/v1/responses",
     .handle = create_response,
     .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "POST",
     .path = "/v1/responses/input_tokens",
     .handle = count_input,
     .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "POST", .path = "/v1/responses/*", .handle = refuse_action, .flags = ROUTE_NO_BODY},
    {.method = "GET", .path = "/v1/responses/*", .handle = response_get},
    {.method = "DELETE", .path = "/v1/responses/*", .handle = response_delete},
    {0},
};

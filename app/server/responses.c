// The routes of the Responses API: a reply as a list of items, whole or as events.
#include "responses.h"

#include "json_build.h"
#include "logprobs.h"
#include "parts.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

typedef enum { REASONING_ITEM, MESSAGE_ITEM, FUNCTION_ITEM, CUSTOM_ITEM } item_kind;

static const struct {
    const char *type, *id_prefix;
    const char *stream; // names the events of its text
    const char *member; // that holds the text
} ITEMS[] = {
    [REASONING_ITEM] = {"reasoning", "rs_", "reasoning_text", "text"},
    [MESSAGE_ITEM] = {"message", "msg_", "output_text", "text"},
    [FUNCTION_ITEM] = {"function_call", "fc_", "function_call_arguments", "arguments"},
    [CUSTOM_ITEM] = {"custom_tool_call", "ctc_", "custom_tool_call_input", "input"},
};

typedef struct {
    response_request request;
    call *call;
    json_t *response, *output; // the second is borrowed from the first
    json_int_t n_events;
    // The open item.
    item_kind kind;
    char item_id[ID_SIZE];
} response_writer;

// Sends the event "response.SUBJECT.VERB", or "response.VERB". It takes over `members`.
static bool emit(response_writer *w, const char *subject, const char *verb, json_t *members) {
    char type[64];
    snprintf(type, sizeof type, "response.%s%s%s", subject, *subject ? "." : "", verb);
    json_t *event =
        json_joined(json_pack("{s:s, s:I}", "type", type, "sequence_number", w->n_events++), members);
    if (!event) return fail_memory(&w->call->fault);
    exchange_event(w->call->exchange, type, event);
    return true;
}

static bool emit_state(response_writer *w, const char *verb) {
    return emit(w, "", verb, json_pack("{s:O}", "response", w->response));
}

// Items

static bool has_content(const response_writer *w) { return w->kind <= MESSAGE_ITEM; }

static json_t *describe_scores(const response_writer *w, size_t first, size_t end) {
    if (!w->request.includes_logprobs) return json_array();
    return describe_logprobs(w->call->service->model, reply_choice(w->request.inner.reply, 0), first, end);
}

// A custom tool's input is the one argument of its function.
static json_t *item_text(const response_writer *w, const part *p) {
    if (w->kind != CUSTOM_ITEM) return json_stringn_nocheck(p->text.bytes, p->text.n_bytes);
    json_t *arguments = wf_json_load(p->text.bytes, p->text.n_bytes, JSON_ALLOW_NUL, NULL);
    json_t *input = json_incref(json_object_get(arguments, "input"));
    json_decref(arguments);
    return input ? input : json_string("");
}

static json_t *describe_content(const response_writer *w, const part *p) {
    json_t *content = json_pack("{s:s, s:o}", "type", ITEMS[w->kind].stream, "text", item_text(w, p));
    if (w->kind == REASONING_ITEM) return content;
    return json_joined(content, json_pack("{s:[], s:o}", "annotations", "logprobs",
                                          describe_scores(w, p->first_token, p->end_token)));
}

static json_t *describe_item(const response_writer *w, const part *p, bool is_done) {
    const char *status = !is_done ? "in_progress" : p->is_cut ? "incomplete" : "completed";
    json_t *item =
        json_pack("{s:s, s:s, s:s}", "id", w->item_id, "type", ITEMS[w->kind].type, "status", status);
    if (!has_content(w)) {
        const json_t *tool = json_object_get(w->request.tools, p->call->name);
        return json_joined(item, json_pack("{s:s, s:O, s:O*, s:o}", "call_id", p->call->id, "name",
                                           json_object_get(tool, "name"), "namespace",
                                           json_object_get(tool, "namespace"), ITEMS[w->kind].member,
                                           item_text(w, p)));
    }
    item = json_joined(item, is_done ? json_pack("{s:[o]}", "content", describe_content(w, p))
                                     : json_pack("{s:[]}", "content"));
    if (w->kind == MESSAGE_ITEM) return json_joined(item, json_pack("{s:s}", "role", "assistant"));
    item = json_joined(item, json_pack("{s:[]}", "summary"));
    if (!is_done || !w->request.includes_reasoning) return item;
    return json_joined(
        item, json_pack("{s:s+%}", "encrypted_content", REASONING_TAG, p->text.bytes, p->text.n_bytes));
}

static bool emit_item(response_writer *w, const part *p, const char *verb, json_t *item) {
    return emit(w, "output_item", verb,
                json_pack("{s:I, s:o}", "output_index", (json_int_t)p->index, "item", item));
}

// The members of an event inside the open item, with one more, whose value it takes over.
static json_t *inside_item(const response_writer *w, const part *p, const char *name, json_t *value) {
    json_t *members = json_pack("{s:s, s:I}", "item_id", w->item_id, "output_index", (json_int_t)p->index);
    if (has_content(w)) members = json_joined(members, json_pack("{s:i}", "content_index", 0));
    return json_joined(members, json_pack("{s:o}", name, value));
}

// Takes over `text`, which came from the part's tokens from `first_token` on.
static bool emit_text(response_writer *w, const part *p, const char *verb, json_t *text, size_t first_token) {
    const bool is_done = strcmp(verb, "done") == 0;
    json_t *members = inside_item(w, p, is_done ? ITEMS[w->kind].member : "delta", text);
    if (w->kind == MESSAGE_ITEM)
        members = json_joined(members,
                              json_pack("{s:o}", "logprobs", describe_scores(w, first_token, p->end_token)));
    if (w->kind == FUNCTION_ITEM && is_done) {
        const json_t *tool = json_object_get(w->request.tools, p->call->name);
        members = json_joined(members, json_pack("{s:O}", "name", json_object_get(tool, "name")));
    }
    return emit(w, ITEMS[w->kind].stream, verb, members);
}

static bool open_item(void *user, const part *p) {
    response_writer *w = user;
    w->kind = p->kind == PART_REASONING ? REASONING_ITEM : MESSAGE_ITEM;
    if (p->kind == PART_CALL) {
        const field tool = field_root(json_object_get(w->request.tools, p->call->name), NULL);
        w->kind = field_is(field_member(tool, "type"), "custom") ? CUSTOM_ITEM : FUNCTION_ITEM;
    }
    make_id(w->item_id, ITEMS[w->kind].id_prefix);
    if (!w->request.streams) return true;
    TRY(emit_item(w, p, "added", describe_item(w, p, false)));
    return !has_content(w) ||
           emit(w, "content_part", "added", inside_item(w, p, "part", describe_content(w, p)));
}

static bool add_to_item(void *user, const part *p, const char *text, size_t n_bytes) {
    response_writer *w = user;
    if (!w->request.streams || w->kind == CUSTOM_ITEM) return true;
    return emit_text(w, p, "delta", json_stringn_nocheck(text, n_bytes), p->piece_token);
}

static bool close_item(void *user, const part *p) {
    response_writer *w = user;
    json_t *item = describe_item(w, p, true);
    if (json_array_append_new(w->output, item) != 0) return fail_memory(&w->call->fault);
    if (!w->request.streams) return true;
    if (w->kind == CUSTOM_ITEM) TRY(emit_text(w, p, "delta", item_text(w, p), p->first_token));
    TRY(emit_text(w, p, "done", item_text(w, p), p->first_token));
    if (has_content(w))
        TRY(emit(w, "content_part", "done", inside_item(w, p, "part", describe_content(w, p))));
    return emit_item(w, p, "done", json_incref(item));
}

static bool show_life(void *user, bool is_due) {
    response_writer *w = user;
    if (!w->request.streams) return true;
    if (!w->request.shows_progress) return !is_due || emit_state(w, "in_progress");
    return emit(w, "", "in_progress",
                json_pack("{s:O, s:o}", "response", w->response, "prompt_progress",
                          reply_progress(w->request.inner.reply, 0)));
}

// The response

// Takes over `members`.
static bool update(response_writer *w, json_t *members) {
    return json_object_update_new(w->response, members) == 0 || fail_memory(&w->call->fault);
}

// It repeats the request's settings, or these defaults.
static bool begin_response(response_writer *w) {
    const service *s = w->call->service;
    char id[ID_SIZE];
    make_id(id, "resp_");
    w->response = json_pack(
        "{s:n, s:n, s:n, s:n, s:n, s:{}, s:[], s:s, s:b, s:b, s:b, s:s, s:{s:{s:s}}, s:{s:n, s:n}}",
        "instructions", "previous_response_id", "max_output_tokens", "prompt_cache_key", "user", "metadata",
        "tools", "tool_choice", "auto", "parallel_tool_calls", 1, "store", 1, "background", 0, "truncation",
        "disabled", "text", "format", "type", "text", "reasoning", "effort", "summary");
    const weft_sampling *sampling = &w->request.inner.ask.plan.sampling;
    TRY(update(w, json_pack("{s:f, s:f}", "temperature", (double)sampling->temperature, "top_p",
                            sampling->top_p ? (double)sampling->top_p : 1.0)));
    const field body = field_root(w->call->body, &w->call->fault);
    for (void *i = json_object_iter(w->response); i; i = json_object_iter_next(w->response, i)) {
        json_t *given = field_member(body, json_object_iter_key(i)).json;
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
    const bool is_cut = reply_choice(r, 0)->finish == FINISH_LENGTH;
    const char *status = is_cut ? "incomplete" : "completed";
    TRY(update(w, json_pack("{s:s, s:o, s:o}", "status", status, "usage", describe_usage(r), "timings",
                            reply_timings(r, 0))));
    TRY(update(w, is_cut ? json_pack("{s:{s:s}}", "incomplete_details", "reason", "max_output_tokens")
                         : json_pack("{s:I}", "completed_at", (json_int_t)time(NULL))));
    // Before the client hears of it, since it may refer to it at once.
    if (w->request.stores) response_keep(w->call->service, w->request.items, w->response);
    if (w->request.streams) return emit_state(w, status);
    exchange_reply_json(w->call->exchange, STATUS_OK, json_incref(w->response));
    return true;
}

// Agents wait for this event. The usual one for an error follows it, which makes OpenAI's clients raise.
static void report_failure(response_writer *w) {
    const char *message = w->call->fault.message;
    if (update(w, json_pack("{s:s, s:{s:s, s:o}}", "status", "failed", "error", "code", "server_error",
                            "message", wf_json_text(message))))
        emit_state(w, "failed");
}

static bool write_response(response_writer *w) {
    static const part_writer WRITER = {show_life, open_item, add_to_item, close_item};
    call *c = w->call;
    TRY(response_request_read(&w->request, c) && translation_ask(&w->request.inner) && begin_response(w));
    if (w->request.streams) {
        exchange_start_events(c->exchange);
        TRY(emit_state(w, "created"));
    }
    if (write_parts(w->request.inner.reply, c, &WRITER, w)) return end_response(w);
    if (w->request.streams) report_failure(w);
    return false;
}

static bool create_response(call *c) {
    response_writer w = {.call = c};
    const bool is_written = write_response(&w);
    json_decref(w.response);
    response_request_free(&w.request);
    return is_written;
}

const route RESPONSES_ROUTES[] = {
    {.method = "POST", .path = "/v1/responses", .handle = create_response},
    {.method = "GET", .path = "/v1/responses/*", .handle = response_get},
    {.method = "DELETE", .path = "/v1/responses/*", .handle = response_delete},
    {0},
};

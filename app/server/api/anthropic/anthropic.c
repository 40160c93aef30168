// Anthropic's routes: a reply as a message, whole or as events.
#include "server/api/anthropic/anthropic.h"

#include "server/api/parts.h"

#include <stdio.h>
#include <stdlib.h>

// Clients drop a thinking block that has no signature. Nothing checks it.
static const char SIGNATURE[] = "unsigned";

typedef struct {
    translation request;
    call *call;
    bool streams, has_started;
    char id[ID_SIZE];
    wf_held_text content; // the blocks, as JSON, unless it streams
} message_writer;

// Takes over `data`, which has its type.
static bool emit(message_writer *w, json_t *data) {
    if (!data) return fail_memory(&w->call->error.cause);
    char type[32];
    snprintf(type, sizeof type, "%s", json_string_value(json_object_get(data, "type")));
    exchange_event(w->call->exchange, type, data);
    return true;
}

// The three kinds of input add up to the prompt.
static json_t *describe_usage(const reply *r) {
    const reply_usage used = reply_used(r);
    return json_pack("{s:I, s:i, s:I, s:I, s:{s:I}}", "input_tokens",
                     (json_int_t)(used.n_prompt - used.n_cached), "cache_creation_input_tokens", 0,
                     "cache_read_input_tokens", (json_int_t)used.n_cached, "output_tokens",
                     (json_int_t)used.n_generated, "output_tokens_details", "thinking_tokens",
                     (json_int_t)used.n_reasoning);
}

static const char *stop_reason(const message_writer *w) {
    const weft_reply *c = reply_choice(w->request.reply, 0);
    switch (c->finish) {
    case WEFT_FINISH_STOP_STRING: return "stop_sequence";
    case WEFT_FINISH_TOOL_CALLS: return "tool_use";
    case WEFT_FINISH_LENGTH:
        return c->usage.n_generated < c->max_tokens ? "model_context_window_exceeded" : "max_tokens";
    default: return "end_turn";
    }
}

// Its content is empty, and comes last.
static json_t *describe_message(const message_writer *w, const char *reason, const char *stop_string) {
    return json_pack("{s:s, s:s, s:s, s:o, s:s?, s:s?, s:o, s:[]}", "id", w->id, "type", "message", "role",
                     "assistant", "model", wf_json_text(w->call->service->name), "stop_reason", reason,
                     "stop_sequence", stop_string, "usage", describe_usage(w->request.reply), "content");
}

// The first event waits until it is known how much of the prompt is in the cache.
static bool show_life(void *user, bool is_due) {
    message_writer *w = user;
    if (!w->streams || !is_due) return true;
    if (w->has_started) return emit(w, json_pack("{s:s}", "type", "ping"));
    w->has_started = true;
    return emit(w,
                json_pack("{s:s, s:o}", "type", "message_start", "message", describe_message(w, NULL, NULL)));
}

static json_t *describe_block(const part *p) {
    const wf_held_text *text = &p->text;
    if (p->kind == PART_ANSWER)
        return json_pack("{s:s, s:s%}", "type", "text", "text", text->bytes, text->n_bytes);
    if (p->kind == PART_REASONING)
        return json_pack("{s:s, s:s%, s:s}", "type", "thinking", "thinking", text->bytes, text->n_bytes,
                         "signature", text->n_bytes ? SIGNATURE : "");
    return json_pack("{s:s, s:s, s:s, s:{}}", "type", "tool_use", "id", p->call->id, "name", p->call->name,
                     "input");
}

// Adds an object's text, without its last `n_cut` bytes. It takes over the object.
static bool add_json_text(wf_held_text *to, json_t *object, size_t n_cut) {
    char *text = wf_json_dump(object, JSON_COMPACT);
    const bool is_added = text && wf_held_add(to, text, strlen(text) - n_cut, NULL) == WEFT_OK;
    free(text);
    json_decref(object);
    return is_added;
}

static bool add_word(wf_held_text *to, const char *text) {
    return wf_held_add(to, text, strlen(text), NULL) == WEFT_OK;
}

// A call's input goes as the model wrote it, since jansson would round a long number. One that was cut is
// an empty object.
static bool keep_call(wf_held_text *content, const part *p) {
    const bool is_whole = wf_json_check(NULL, p->text.bytes, p->text.n_bytes, "it", NULL) == WEFT_OK;
    return add_json_text(content, describe_block(p), strlen("{}}")) &&
           add_word(content, is_whole ? p->text.bytes : "{}") && add_word(content, "}");
}

static bool keep_block(wf_held_text *content, const part *p) {
    TRY(add_word(content, p->index ? "," : ""));
    return p->kind == PART_CALL ? keep_call(content, p) : add_json_text(content, describe_block(p), 0);
}

static bool open_block(void *user, const part *p) {
    message_writer *w = user;
    return !w->streams || emit(w, json_pack("{s:s, s:I, s:o}", "type", "content_block_start", "index",
                                            (json_int_t)p->index, "content_block", describe_block(p)));
}

static bool emit_delta(message_writer *w, const part *p, const char *type, const char *name, const char *text,
                       size_t n_bytes) {
    return emit(w, json_pack("{s:s, s:I, s:{s:s, s:s%}}", "type", "content_block_delta", "index",
                             (json_int_t)p->index, "delta", "type", type, name, text, n_bytes));
}

static bool add_to_block(void *user, const part *p, const char *text, size_t n_bytes) {
    static const struct {
        const char *type, *name;
    } DELTAS[] = {[PART_REASONING] = {"thinking_delta", "thinking"},
                  [PART_ANSWER] = {"text_delta", "text"},
                  [PART_CALL] = {"input_json_delta", "partial_json"}};
    message_writer *w = user;
    return !w->streams || emit_delta(w, p, DELTAS[p->kind].type, DELTAS[p->kind].name, text, n_bytes);
}

static bool close_block(void *user, const part *p) {
    message_writer *w = user;
    if (!w->streams) return keep_block(&w->content, p) || fail_memory(&w->call->error.cause);
    if (p->kind == PART_REASONING)
        TRY(emit_delta(w, p, "signature_delta", "signature", SIGNATURE, sizeof SIGNATURE - 1));
    return emit(w, json_pack("{s:s, s:I}", "type", "content_block_stop", "index", (json_int_t)p->index));
}

static bool send_whole(message_writer *w, const char *stop_string) {
    wf_held_text body = {0};
    const bool fits = add_json_text(&body, describe_message(w, stop_reason(w), stop_string), strlen("]}")) &&
                      add_word(&body, w->content.bytes) && add_word(&body, "]}");
    if (fits) exchange_reply(w->call->exchange, STATUS_OK, "application/json", body.bytes, body.n_bytes);
    free(body.bytes);
    return fits || fail_memory(&w->call->error.cause);
}

static bool write_message(message_writer *w) {
    static const part_writer BLOCKS = {show_life, open_block, add_to_block, close_block};
    call *c = w->call;
    TRY(wf_read_bool(wf_field_member(body_of(c), "stream"), &w->streams));
    TRY(anthropic_translate(&w->request, c) && translation_run(&w->request));
    make_id(w->id, "msg_");
    if (w->streams) exchange_start_events(c->exchange);
    reply *r = w->request.reply;
    TRY(write_parts(r, c, &BLOCKS, w));
    const char *stop_string = reply_choice(r, 0)->stop_string;
    if (!w->streams) return send_whole(w, stop_string);
    TRY(emit(w, json_pack("{s:s, s:{s:s, s:s?}, s:o}", "type", "message_delta", "delta", "stop_reason",
                          stop_reason(w), "stop_sequence", stop_string, "usage", describe_usage(r))));
    return emit(w, json_pack("{s:s}", "type", "message_stop"));
}

static bool create_message(call *c) {
    message_writer w = {.call = c};
    const bool is_written = write_message(&w);
    free(w.content.bytes);
    translation_free(&w.request);
    return is_written;
}

static bool count_tokens(call *c) {
    translation t;
    size_t n_tokens = 0;
    const bool is_counted = anthropic_translate(&t, c) && translation_count(&t, &n_tokens);
    translation_free(&t);
    if (is_counted)
        exchange_reply_json(c->exchange, STATUS_OK, json_pack("{s:I}", "input_tokens", (json_int_t)n_tokens));
    return is_counted;
}

static const char *error_type(int status) {
    switch (status) {
    case STATUS_UNAUTHORIZED: return "authentication_error";
    case STATUS_FORBIDDEN: return "permission_error";
    case STATUS_NOT_FOUND: return "not_found_error";
    case STATUS_TOO_LARGE: return "request_too_large";
    case STATUS_TOO_MANY: return "rate_limit_error";
    case STATUS_UNAVAILABLE: return "overloaded_error";
    default: return status < STATUS_INTERNAL ? "invalid_request_error" : "api_error";
    }
}

static json_t *describe_error(const api_error *f) {
    // Claude Code compacts its history on Anthropic's own words.
    char opening[96] = "", message[sizeof opening + sizeof f->cause.message];
    if (f->cause.n_context)
        snprintf(opening, sizeof opening, "prompt is too long: %zu tokens > %zu maximum; ", f->cause.n_prompt,
                 f->cause.n_context);
    const int n_bytes = snprintf(message, sizeof message, "%s%s", opening, f->cause.message);
    return json_pack("{s:s, s:{s:s, s:o}}", "type", "error", "error", "type", error_type(error_status(f)),
                     "message", wf_json_bytes(message, (size_t)n_bytes));
}

static const error_style ERRORS = {describe_error, "error"};

const route ANTHROPIC_ROUTES[] = {
    {.method = "POST",
     .path = "/v1/messages",
     .handle = create_message,
     .flags = ROUTE_MODEL | ROUTE_PROMPT,
     .errors = &ERRORS},
    {.method = "POST",
     .path = "/v1/messages/count_tokens",
     .handle = count_tokens,
     .flags = ROUTE_MODEL | ROUTE_PROMPT,
     .errors = &ERRORS},
    {0},
};

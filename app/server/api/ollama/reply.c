// A reply to /api/chat or /api/generate, whole or as lines.
#include "server/api/logprobs.h"
#include "server/api/ollama/ollama.h"

#include <time.h>

// Takes over `calls`, which may be NULL.
static json_t *describe_piece(const ollama_reply *r, wf_string text, wf_string thinking, json_t *calls,
                              bool is_done) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    json_t *said =
        json_pack("{s:s*, s:s%, s:o*}", "role", r->is_chat ? "assistant" : NULL,
                  r->is_chat ? "content" : "response", text.bytes, text.n_bytes, "tool_calls", calls);
    if (thinking.n_bytes) said = json_with(said, "thinking", json_stringn(thinking.bytes, thinking.n_bytes));
    json_t *piece = json_pack("{s:o, s:o}", "model", wf_json_text(r->model.name), "created_at",
                              ollama_time((double)now.tv_sec + (double)now.tv_nsec / 1e9));
    piece = r->is_chat ? json_with(piece, "message", said) : json_joined(piece, said);
    return json_with(piece, "done", json_boolean(is_done));
}

static const wf_string NOTHING = {"", 0};

bool ollama_answer_empty(const ollama_reply *r, call *c) {
    exchange_reply_json(c->exchange, STATUS_OK,
                        json_with(describe_piece(r, NOTHING, NOTHING, NULL, true), "done_reason",
                                  json_string(r->model.is_unloaded ? "unload" : "load")));
    return true;
}

// `*out` is NULL if there are none. Arguments are an object here, so a call that was cut is left out.
static bool describe_calls(json_t **out, const weft_reply *choice, wf_field_error *e) {
    *out = NULL;
    for (size_t i = 0; i < choice->n_calls; i++) {
        const weft_call *made = &choice->calls[i];
        json_t *arguments = NULL;
        if (wf_json_parse(&arguments, made->arguments, made->n_argument_bytes, 0, "a call", NULL) ==
            WEFT_BAD_ARGUMENT)
            continue;
        *out = json_appended(*out ? *out : json_array(),
                             json_pack("{s:s, s:{s:I, s:s, s:o}}", "id", made->id, "function", "index",
                                       (json_int_t)i, "name", made->name, "arguments", arguments));
        if (!*out) return fail_memory(e);
    }
    return true;
}

// Adds the log-probabilities that have come since the last time.
static json_t *with_scores(json_t *piece, const translation *t, size_t *n_sent) {
    const weft_reply *choice = reply_choice(t->reply, 0);
    if (!choice->has_logprobs || *n_sent == choice->n_tokens) return piece;
    json_t *scores = describe_logprobs(t->call->service->model, reply_scores(t->reply, 0, false), *n_sent,
                                       choice->n_tokens);
    reply_release_scores(t->reply, 0, *n_sent = choice->n_tokens);
    return json_with(piece, "logprobs", scores);
}

static json_t *with_ending(json_t *piece, const ollama_reply *r) {
    const weft_reply *choice = reply_choice(r->request.reply, 0);
    const weft_usage *used = &choice->usage;
    piece = json_with(piece, "done_reason",
                      json_string(choice->finish == WEFT_FINISH_LENGTH ? "length" : "stop"));
    if (r->turns) {
        json_t *turn =
            json_pack("{s:s, s:s%}", "role", "assistant", "content", choice->text, choice->n_text_bytes);
        piece = json_with(piece, "context",
                          json_array_append_new(r->turns, turn) == 0 ? ollama_pack_context(r->turns) : NULL);
    }
    return json_joined(json_joined(piece, ollama_durations(&r->model)),
                       json_pack("{s:I, s:o, s:I, s:o}", "prompt_eval_count", (json_int_t)used->n_prompt,
                                 "prompt_eval_duration", ollama_nanoseconds(used->prefill_seconds),
                                 "eval_count", (json_int_t)used->n_generated, "eval_duration",
                                 ollama_nanoseconds(used->decode_seconds)));
}

static bool stream(const ollama_reply *r) {
    const translation *t = &r->request;
    exchange *x = t->call->exchange;
    size_t n_scored = 0;
    exchange_start_lines(x);
    while (reply_is_running(t->reply)) {
        weft_event event;
        TRY(reply_next(t->reply, &event));
        if (event.kind != WEFT_EVENT_TEXT && event.kind != WEFT_EVENT_REASONING) continue;
        const wf_string text = {event.text, event.n_bytes};
        json_t *piece = event.kind == WEFT_EVENT_TEXT ? describe_piece(r, text, NOTHING, NULL, false)
                                                      : describe_piece(r, NOTHING, text, NULL, false);
        exchange_event(x, NULL, with_scores(piece, t, &n_scored));
    }
    json_t *calls;
    TRY(reply_reserve_scores(t->reply) &&
        describe_calls(&calls, reply_choice(t->reply, 0), &t->call->error.cause));
    if (calls) exchange_event(x, NULL, describe_piece(r, NOTHING, NOTHING, calls, false));
    exchange_event(
        x, NULL, with_ending(with_scores(describe_piece(r, NOTHING, NOTHING, NULL, true), t, &n_scored), r));
    return true;
}

bool ollama_answer(ollama_reply *r) {
    if (r->streams) return stream(r);
    const translation *t = &r->request;
    TRY(reply_finish(t->reply));
    const weft_reply *choice = reply_choice(t->reply, 0);
    json_t *calls;
    TRY(describe_calls(&calls, choice, &t->call->error.cause));
    json_t *whole = describe_piece(r, (wf_string){choice->text, choice->n_text_bytes},
                                   (wf_string){choice->reasoning, choice->n_reasoning_bytes}, calls, true);
    exchange_reply_json(t->call->exchange, STATUS_OK, with_ending(with_scores(whole, t, &(size_t){0}), r));
    return true;
}

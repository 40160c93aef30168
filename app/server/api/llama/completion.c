#include "server/api/llama/llama.h"
#include "server/api/logprobs.h"

#include <string.h>

enum { MAX_RESPONSE_FIELDS = 256 };

static const char *const OWN_FIELDS[] = {
    "input_prefix",     "input_suffix",        "input_extra",       "stream",
    "return_tokens",    "return_progress",     "timings_per_token", "n_indent",
    "t_max_predict_ms", "post_sampling_probs", "response_fields",   NULL};

// How far a choice has been passed on.
typedef struct {
    size_t n_tokens, n_bytes;
    size_t indent; // of a line after the first, while `is_indenting`
    bool has_new_line, is_indenting, has_ended;
} cursor;

typedef struct {
    call *call;
    reply *reply;
    bool is_trimmed, streams, returns_tokens, shows_progress, shows_timings;
    size_t min_indent;
    int64_t max_milliseconds;
    wf_field wanted; // response_fields
    cursor cursors[WF_MAX_REPLIES];
    json_t *results; // one for each choice, unless it streams
} completion;

static bool read_completion(completion *w) {
    const wf_field body = body_of(w->call);
    const wf_field after_sampling = wf_field_member(body, "post_sampling_probs");
    bool is_after_sampling = false;
    TRY(wf_read_bool(wf_field_member(body, "stream"), &w->streams));
    TRY(wf_read_bool(wf_field_member(body, "return_tokens"), &w->returns_tokens));
    TRY(wf_read_bool(wf_field_member(body, "return_progress"), &w->shows_progress));
    TRY(wf_read_bool(wf_field_member(body, "timings_per_token"), &w->shows_timings));
    TRY(wf_read_size(wf_field_member(body, "n_indent"), 0, SIZE_MAX, &w->min_indent));
    TRY(wf_read_integer(wf_field_member(body, "t_max_predict_ms"), -1, INT64_MAX, &w->max_milliseconds));
    TRY(wf_read_bool(after_sampling, &is_after_sampling));
    if (is_after_sampling && reply_choice(w->reply, 0)->has_logprobs)
        return refuse_field(after_sampling, "is not supported: probabilities are the model's own");
    TRY(wf_expect_array(w->wanted = wf_field_member(body, "response_fields")));
    TRY(wf_limit_items(w->wanted, MAX_RESPONSE_FIELDS));
    for (size_t i = 0; i < json_array_size(w->wanted.json); i++) {
        const wf_field name = wf_field_item(w->wanted, i);
        TRY(wf_require_field(name) && wf_read_string(name, &(const char *){NULL}));
    }
    return true;
}

// What has come since the cursor's `n_tokens`, with `n_bytes` of text.
static json_t *describe_piece(completion *w, size_t index, const char *text, size_t n_bytes, bool is_last) {
    const weft_reply *c = reply_choice(w->reply, index);
    const size_t first = w->cursors[index].n_tokens;
    w->cursors[index].n_tokens = c->n_tokens;
    json_t *piece =
        json_pack("{s:I, s:o, s:o, s:b, s:i, s:I, s:I}", "index", (json_int_t)index, "content",
                  wf_json_bytes(text, n_bytes), "tokens",
                  llama_tokens(c->tokens, first, w->streams || w->returns_tokens ? c->n_tokens : first),
                  "stop", is_last, "id_slot", -1, "tokens_predicted", (json_int_t)c->usage.n_generated,
                  "tokens_evaluated", (json_int_t)c->usage.n_prompt);
    if (is_last || w->shows_timings) piece = json_with(piece, "timings", reply_timings(w->reply, index));
    if (!c->has_logprobs || first == c->n_tokens) return piece;
    json_t *scores =
        describe_logprobs(w->call->service->model, reply_scores(w->reply, index, false), first, c->n_tokens);
    reply_release_scores(w->reply, index, c->n_tokens);
    return json_with(piece, "completion_probabilities", scores);
}

static json_t *describe_prompt(const completion *w, const weft_reply *c) {
    char *text = NULL;
    size_t n_bytes = 0;
    const weft_status status = weft_detokenize(w->call->service->model, c->prompt, c->usage.n_prompt,
                                               WEFT_PARSE_SPECIAL, &text, &n_bytes, NULL);
    json_t *prompt = status == WEFT_OK ? wf_json_bytes(text, n_bytes) : NULL;
    weft_free(text);
    return prompt;
}

// Takes over `all`. A name such as "timings/prompt_n" reaches into an object.
static json_t *select_fields(json_t *all, const json_t *names) {
    if (!all || json_array_size(names) == 0) return all;
    json_t *selected = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_t *value = all;
        for (const char *step = name; *step; step += *step == '/') {
            const size_t n = strcspn(step, "/");
            value = json_object_getn(value, step, n);
            step += n;
        }
        if (value && value != all) selected = json_with(selected, name, json_incref(value));
    }
    json_decref(all);
    return selected;
}

static bool end_choice(completion *w, size_t index, weft_finish finish) {
    const service *s = w->call->service;
    const weft_reply *c = reply_choice(w->reply, index);
    cursor *at = &w->cursors[index];
    at->has_ended = true;
    if (!w->streams) TRY(reply_reserve_scores(w->reply));
    if (w->streams && at->n_tokens < c->n_tokens)
        exchange_event(w->call->exchange, NULL, describe_piece(w, index, "", 0, false));
    const bool is_full = finish == WEFT_FINISH_LENGTH && c->usage.n_prompt + c->n_tokens >= s->n_context;
    const bool is_stopped = finish == WEFT_FINISH_STOP_STRING;
    const char *stop_type = is_stopped ? "word" : finish == WEFT_FINISH_LENGTH ? "limit" : "eos";
    json_t *result = json_joined(describe_piece(w, index, c->text, w->streams ? 0 : at->n_bytes, true),
                                 json_pack("{s:o, s:o, s:o, s:b, s:b, s:s, s:o, s:I}", "model",
                                           wf_json_text(s->name), "generation_settings",
                                           llama_settings(c->sampling, c->max_tokens, c->stops, c->n_stops),
                                           "prompt", describe_prompt(w, c), "has_new_line", at->has_new_line,
                                           "truncated", w->is_trimmed || is_full, "stop_type", stop_type,
                                           "stopping_word", wf_json_text(is_stopped ? c->stop_string : ""),
                                           "tokens_cached", (json_int_t)c->usage.n_cached));
    result = select_fields(result, w->wanted.json);
    if (!w->streams)
        return json_array_set_new(w->results, index, result) == 0 || fail_memory(&w->call->error.cause);
    exchange_event(w->call->exchange, NULL, result);
    return true;
}

// Editors end a suggestion where its block does, or at a line's end once it has taken too long. Sets how much
// of `text` comes before that.
static bool reaches_limit(const completion *w, cursor *at, const weft_event *e, size_t *n_kept) {
    const double milliseconds = 1000 * reply_choice(w->reply, e->reply)->usage.decode_seconds;
    const bool is_late = w->max_milliseconds > 0 && milliseconds > (double)w->max_milliseconds;
    for (*n_kept = 0; *n_kept < e->n_bytes;) {
        const char c = e->text[*n_kept];
        const bool is_blank = c == ' ' || c == '\t';
        if (at->is_indenting && !is_blank && at->indent < w->min_indent) return true;
        ++*n_kept;
        at->indent = is_blank ? at->indent + 1 : 0;
        at->is_indenting = c == '\n' || (at->is_indenting && is_blank);
        at->has_new_line |= c == '\n';
        if (c == '\n' && is_late) return true;
    }
    return false;
}

static bool pass_on(completion *w, const weft_event *e) {
    if (e->kind == WEFT_EVENT_FINISH)
        return end_choice(w, e->reply, reply_choice(w->reply, e->reply)->finish);
    if (e->kind == WEFT_EVENT_PROGRESS && w->streams && w->shows_progress)
        exchange_event(w->call->exchange, NULL,
                       json_with(describe_piece(w, e->reply, "", 0, false), "prompt_progress",
                                 reply_progress(w->reply, e->reply)));
    if (e->kind != WEFT_EVENT_TEXT) return true;
    cursor *at = &w->cursors[e->reply];
    size_t n_kept = 0;
    const bool is_limited = reaches_limit(w, at, e, &n_kept);
    at->n_bytes += n_kept;
    if (w->streams)
        exchange_event(w->call->exchange, NULL, describe_piece(w, e->reply, e->text, n_kept, false));
    return !is_limited || end_choice(w, e->reply, WEFT_FINISH_LENGTH);
}

static bool write_completion(completion *w, const weft_input *prompt) {
    call *c = w->call;
    TRY(reply_start(&w->reply, c, (inner_request){c->body, OWN_FIELDS, prompt}) && read_completion(w));
    const size_t n_choices = reply_count(w->reply);
    w->results = json_array();
    for (size_t i = 0; i < n_choices; i++)
        if (json_array_append_new(w->results, json_null()) != 0) return fail_memory(&c->error.cause);
    if (w->streams) exchange_start_events(c->exchange);
    for (size_t n_ended = 0; n_ended < n_choices;) {
        weft_event e;
        TRY(reply_next(w->reply, &e));
        if (w->cursors[e.reply].has_ended) continue;
        TRY(pass_on(w, &e));
        n_ended += w->cursors[e.reply].has_ended;
    }
    if (!w->streams)
        exchange_reply_json(c->exchange, STATUS_OK,
                            json_incref(n_choices == 1 ? json_array_get(w->results, 0) : w->results));
    return true;
}

bool llama_answer(call *c, const weft_input *prompt, bool is_trimmed) {
    completion w = {.call = c, .is_trimmed = is_trimmed};
    const bool is_written = write_completion(&w, prompt);
    reply_free(w.reply);
    json_decref(w.results);
    return is_written;
}

bool llama_completion(call *c) {
    return wf_require_field(wf_field_member(body_of(c), "prompt")) && llama_answer(c, NULL, false);
}

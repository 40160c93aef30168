// OpenAI's routes, and the course of a completion of either kind, streamed or not.
#include "server/api/openai/openai.h"

#include "server/api/foreign.h"

#include <time.h>

const route OPENAI_ROUTES[] = {
    {.method = "POST",
     .path = "/v1/chat/completions",
     .handle = handle_chat_completion,
     .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "POST",
     .path = "/v1/completions",
     .handle = handle_completion,
     .flags = ROUTE_MODEL | ROUTE_PROMPT},
    {.method = "POST", .path = "/v1/embeddings", .handle = handle_embeddings, .flags = ROUTE_MODEL},
    {.method = "POST", .path = "/v1/rerank", .handle = handle_rerank, .flags = ROUTE_MODEL},
    {.method = "POST", .path = "/v2/rerank", .handle = handle_rerank, .flags = ROUTE_MODEL},
    {.method = "POST", .path = "/v1/reranking", .handle = handle_rerank, .flags = ROUTE_MODEL},
    {.method = "GET", .path = "/v1/models", .handle = handle_models, .flags = ROUTE_LISTS},
    {.method = "GET", .path = "/v1/models/*", .handle = handle_model, .flags = ROUTE_LISTS},
    {0},
};

static const foreign_field LLAMA_ONLY[] = {{"n_indent", "use /completion", 0, 0},
                                           {"t_max_predict_ms", "use /completion", -1, 0},
                                           {"post_sampling_probs", "probabilities are the model's own", 0, 0},
                                           {0}};

static bool read_streaming(completion *k, wf_field body) {
    const wf_field options = wf_field_member(body, "stream_options");
    TRY(wf_read_bool(wf_field_member(body, "stream"), &k->streams) && wf_expect_object(options));
    notice_unknown(k->call->service, options, NAMES("include_usage"), NULL);
    TRY(wf_read_bool(wf_field_member(options, "include_usage"), &k->streams_usage));
    TRY(wf_read_bool(wf_field_member(body, "return_progress"), &k->streams_progress));
    return wf_read_bool(wf_field_member(body, "timings_per_token"), &k->streams_timings);
}

static json_t *describe_usage(const reply *r) {
    const reply_usage used = reply_used(r);
    // clang-format off
    return json_pack("{s:I, s:I, s:I, s:{s:I}, s:{s:I}}",
        "prompt_tokens", (json_int_t)used.n_prompt,
        "completion_tokens", (json_int_t)used.n_generated,
        "total_tokens", (json_int_t)used.n_prompt + (json_int_t)used.n_generated,
        "prompt_tokens_details", "cached_tokens", (json_int_t)used.n_cached,
        "completion_tokens_details", "reasoning_tokens", (json_int_t)used.n_reasoning);
    // clang-format on
}

// Takes over `members`.
static json_t *describe_choice(size_t index, json_t *members, weft_finish finish) {
    static const char *const REASONS[] = {[WEFT_FINISH_END_TOKEN] = "stop",
                                          [WEFT_FINISH_STOP_STRING] = "stop",
                                          [WEFT_FINISH_LENGTH] = "length",
                                          [WEFT_FINISH_TOOL_CALLS] = "tool_calls"};
    return json_joined(json_pack("{s:I, s:s?}", "index", (json_int_t)index, "finish_reason", REASONS[finish]),
                       members);
}

// Takes over `choices`.
static json_t *envelope(const completion *k, json_t *choices) {
    // clang-format off
    return json_pack("{s:s, s:s, s:I, s:o, s:s+, s:o}",
        "id", k->id,
        "object", k->streams ? k->kind->chunk_object : k->kind->object,
        "created", (json_int_t)k->created,
        "model", wf_json_text(k->call->service->name),
        "system_fingerprint", "weft-", weft_version(),
        "choices", choices);
    // clang-format on
}

// Takes over `choices`.
static json_t *with_accounts(const completion *k, json_t *choices) {
    json_t *body = json_with(envelope(k, choices), "usage", describe_usage(k->reply));
    return json_with(body, "timings", reply_timings(k->reply, 0));
}

static bool send_whole(completion *k) {
    TRY(reply_finish(k->reply));
    json_t *choices = json_array();
    for (size_t i = 0; i < reply_count(k->reply); i++)
        choices = json_appended(
            choices, describe_choice(i, k->kind->describe_whole(k, i), reply_choice(k->reply, i)->finish));
    exchange_reply_json(k->call->exchange, STATUS_OK, with_accounts(k, choices));
    return true;
}

// Takes over `members`.
static json_t *describe_chunk(const completion *k, size_t index, json_t *members, weft_finish finish) {
    json_t *chunk = envelope(k, json_appended(json_array(), describe_choice(index, members, finish)));
    if (k->streams_usage) chunk = json_with(chunk, "usage", json_null());
    if (finish != WEFT_FINISH_NOT_YET || k->streams_timings)
        chunk = json_with(chunk, "timings", reply_timings(k->reply, index));
    return chunk;
}

// An opening waits for the first event, since load tests take the first chunk for the first token.
static void send_event(completion *k, const weft_event *e) {
    exchange *x = k->call->exchange;
    bool *has_begun = &k->cursors[e->reply].has_begun;
    if (k->kind->describe_opening && !*has_begun) {
        exchange_event(x, NULL,
                       describe_chunk(k, e->reply, k->kind->describe_opening(), WEFT_FINISH_NOT_YET));
        *has_begun = true;
    }
    const weft_finish finish =
        e->kind == WEFT_EVENT_FINISH ? reply_choice(k->reply, e->reply)->finish : WEFT_FINISH_NOT_YET;
    json_t *chunk = describe_chunk(k, e->reply, k->kind->describe_event(k, e), finish);
    if (e->kind == WEFT_EVENT_PROGRESS)
        chunk = json_with(chunk, "prompt_progress", reply_progress(k->reply, e->reply));
    exchange_event(x, NULL, chunk);
}

static bool send_stream(completion *k) {
    exchange *x = k->call->exchange;
    exchange_start_events(x);
    while (reply_is_running(k->reply)) {
        weft_event e;
        TRY(reply_next(k->reply, &e));
        if (e.kind == WEFT_EVENT_TOKEN || (e.kind == WEFT_EVENT_PROGRESS && !k->streams_progress)) continue;
        // A prompt's scores go all at once.
        if (k->echoes && e.kind != WEFT_EVENT_PROGRESS && !k->cursors[e.reply].has_begun)
            TRY(reply_reserve_scores(k->reply));
        send_event(k, &e);
        reply_release_scores(k->reply, e.reply, k->cursors[e.reply].n_scored);
    }
    if (k->streams_usage) exchange_event(x, NULL, with_accounts(k, json_array()));
    exchange_event_text(x, NULL, "[DONE]");
    return true;
}

bool run_completion(call *c, const completion_kind *kind) {
    completion k = {.kind = kind, .call = c, .created = time(NULL)};
    make_id(k.id, kind->id_prefix);
    const wf_field body = body_of(c);
    const bool answered =
        read_streaming(&k, body) && refuse_foreign(body, LLAMA_ONLY) &&
        wf_require_field(wf_field_member(body, kind->prompt_field)) && kind->read(&k, body) &&
        reply_start(&k.reply, c, (inner_request){.fields = c->body, .own = kind->own_fields}) &&
        (k.streams ? send_stream(&k) : send_whole(&k));
    reply_free(k.reply);
    json_decref(k.custom_tools);
    return answered;
}

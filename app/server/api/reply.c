#include "server/api/reply.h"

#include "server/api/foreign.h"
#include "server/api/json_build.h"
#include "server/api/preamble.h"

typedef struct {
    wf_buffer items;
    size_t n_items, n_released;
} score_list;

struct reply {
    call *call;
    weft_request *request;
    size_t n_finished;
    size_t n_unreserved;                  // log-probabilities that are held, and whose JSON has no memory yet
    score_list scores[WF_MAX_REPLIES][2]; // of each choice, and of its prompt
};

// Starting

static void log_notice(void *user, const char *message) { notice_once(user, "%s", message); }

typedef struct {
    weft_refusal refusal;
    preamble added;
} outcome;

// Free `out->json`.
static bool fill_options(weft_request_options *out, call *c, inner_request request, outcome *o) {
    const service *s = c->service;
    if (s->generates && !s->chat_template && json_object_get(request.fields, "messages"))
        return refuse(&c->error.cause, NULL,
                      "%s; start the server with --chat-template-file, or use /v1/completions",
                      json_object_get(s->details, "template")
                          ? "the model has only Ollama's Go template, and weft needs one in Jinja"
                          : "the model has no chat template");
    json_t *fields = without_adopted(request.fields);
    const bool is_whole = fields && preamble_add(&o->added, fields, s);
    *out = (weft_request_options){.size = sizeof *out,
                                  .json = is_whole ? wf_json_dump(fields, JSON_COMPACT) : NULL,
                                  .prompt = request.prompt,
                                  .defaults = s->defaults,
                                  .grammar = s->grammar,
                                  .chat_template = s->chat_template,
                                  .time = c->time,
                                  .scope = keys_scope(&c->server->keys, c->key),
                                  .notice = log_notice,
                                  .notice_user = s->log,
                                  .own_fields = request.own,
                                  .allows_unknown_fields = true,
                                  .refusal = &o->refusal};
    json_decref(fields);
    return out->json || fail_memory(&c->error.cause);
}

// Yields false.
static bool pass_refusal(call *c, const outcome *o, const weft_error *err) {
    wf_field_error *e = &c->error.cause;
    wf_field_fail_with(e, NULL, err);
    memcpy(e->field, o->refusal.field, sizeof e->field);
    preamble_restore_index(o->added, e);
    e->n_prompt = o->refusal.n_prompt_tokens;
    e->n_context = e->n_prompt ? c->service->n_context : 0;
    return false;
}

bool render_chat(char **text, size_t *n_bytes, size_t *n_tokens, call *c, inner_request request) {
    weft_request_options options;
    outcome o;
    weft_error err;
    TRY(fill_options(&options, c, request, &o));
    const weft_status status =
        weft_request_prompt(c->service->model, &options, text, n_bytes, NULL, n_tokens, &err);
    free((char *)options.json);
    return status == WEFT_OK || pass_refusal(c, &o, &err);
}

bool reply_start(reply **out, call *c, inner_request request) {
    reply *r = *out = calloc(1, sizeof *r);
    if (!r) return fail_memory(&c->error.cause);
    r->call = c;
    weft_request_options options;
    outcome o;
    weft_error err;
    TRY(refuse_foreign(wf_field_root(request.fields, &c->error.cause), FOREIGN_OPTIONS) &&
        fill_options(&options, c, request, &o));
    const weft_status status = weft_request_new(&r->request, c->service->engine, &options, &err);
    exchange_watch(c->exchange, r->request);
    free((char *)options.json);
    return status == WEFT_OK || pass_refusal(c, &o, &err);
}

// Scores

static bool keep_scores(reply *r, const weft_event *e) {
    r->n_unreserved += e->n_top + 1;
    TRY(reserve_memory(&r->call->memory, e->n_top + 1, SCORE_COST, "logprobs", &r->call->error));
    score_list *list = &r->scores[e->reply][e->kind == WEFT_EVENT_PROMPT_TOKEN];
    token_scores *all = wf_buffer_reserve(&list->items, list->n_items + 1, sizeof *all);
    weft_logprob *top = all ? calloc(e->n_top + 1, sizeof *top) : NULL;
    if (!top) return fail_memory(&r->call->error.cause);
    if (e->n_top) memcpy(top, e->top, e->n_top * sizeof *top);
    all[list->n_items++] = (token_scores){e->token, top, e->n_top};
    return true;
}

const token_scores *reply_scores(const reply *r, size_t index, bool of_prompt) {
    return r->scores[index][of_prompt].items.data;
}

static void release_scores(reply *r, score_list *list, size_t end) {
    for (; list->n_released < end; list->n_released++) {
        token_scores *sent = (token_scores *)list->items.data + list->n_released;
        unreserve(&r->call->memory, sent->n_top, SCORE_COST);
        r->n_unreserved -= wf_min(r->n_unreserved, sent->n_top + 1);
        free(sent->top);
        *sent = (token_scores){.picked = sent->picked};
    }
}

void reply_release_scores(reply *r, size_t index, size_t n_sent) {
    release_scores(r, r->scores[index], n_sent);
}

bool reply_reserve_scores(reply *r) {
    const size_t n_scores = r->n_unreserved;
    r->n_unreserved = 0;
    return reserve_or_wait(&r->call->memory, n_scores, OBJECT_COST, "logprobs",
                           exchange_gone(r->call->exchange), &r->call->error);
}

// Running

bool reply_is_running(const reply *r) { return r->n_finished < reply_count(r); }

bool reply_next(reply *r, weft_event *event) {
    const weft_event *e;
    weft_error err;
    do {
        if (weft_request_next(r->request, -1, &e, &err) != WEFT_OK)
            return fail_error(&r->call->error.cause, NULL, &err);
        if (atomic_load(exchange_gone(r->call->exchange)))
            return fail(&r->call->error, STATUS_CLIENT_GONE, NULL, "the client has gone");
        if (e->kind == WEFT_EVENT_PROMPT_TOKEN ||
            (e->kind == WEFT_EVENT_TOKEN && reply_choice(r, e->reply)->has_logprobs))
            TRY(keep_scores(r, e));
    } while (e->kind == WEFT_EVENT_PROMPT_TOKEN || e->kind == WEFT_EVENT_CONTEXT_FULL);
    r->n_finished += e->kind == WEFT_EVENT_FINISH;
    *event = *e;
    return true;
}

bool reply_finish(reply *r) {
    weft_event event;
    while (reply_is_running(r))
        TRY(reply_next(r, &event) &&
            could_reserve(&r->call->memory, r->n_unreserved, OBJECT_COST, "logprobs", &r->call->error));
    return reply_reserve_scores(r);
}

size_t reply_count(const reply *r) { return weft_request_reply_count(r->request); }

const weft_reply *reply_choice(const reply *r, size_t index) { return weft_request_reply(r->request, index); }

size_t reply_prompt_index(const reply *r, size_t index) {
    size_t n_begun = 0;
    for (size_t i = 0; i <= index; i++) n_begun += reply_choice(r, i)->sampling->choice == 0;
    return n_begun - 1;
}

reply_usage reply_used(const reply *r) {
    reply_usage used = {0};
    // A prompt's choices may share its evaluation, which is no reuse of an earlier request's.
    for (size_t i = reply_count(r), n_cached = SIZE_MAX; i-- > 0;) {
        const weft_reply *choice = reply_choice(r, i);
        n_cached = wf_min(n_cached, choice->usage.n_cached);
        used.n_generated += choice->usage.n_generated;
        used.n_reasoning += choice->n_reasoning_tokens;
        if (choice->sampling->choice > 0) continue;
        used.n_prompt += choice->usage.n_prompt;
        used.n_cached += n_cached;
        n_cached = SIZE_MAX;
    }
    return used;
}

json_t *reply_timings(const reply *r, size_t index) {
    const weft_usage *w = &reply_choice(r, index)->usage;
    // The first token comes from the prompt's last pass.
    const size_t n_read = w->n_prefilled - wf_min(w->n_prefilled, w->n_cached);
    const double n_passes = w->n_generated ? (double)(w->n_generated - 1) : 0;
    const double prefill_ms = w->prefill_seconds * 1000, decode_ms = w->decode_seconds * 1000;
    // clang-format off
    json_t *timings = json_pack("{s:I, s:I, s:f, s:f, s:f, s:I, s:f, s:f, s:f}",
        "cache_n", (json_int_t)w->n_cached,
        "prompt_n", (json_int_t)n_read,
        "prompt_ms", prefill_ms,
        "prompt_per_token_ms", ratio(prefill_ms, (double)n_read),
        "prompt_per_second", ratio((double)n_read, w->prefill_seconds),
        "predicted_n", (json_int_t)w->n_generated,
        "predicted_ms", decode_ms,
        "predicted_per_token_ms", ratio(decode_ms, n_passes),
        "predicted_per_second", ratio(n_passes, w->decode_seconds));
    // clang-format on
    if (w->n_drafted == 0) return timings;
    return json_joined(timings, json_pack("{s:I, s:I}", "draft_n", (json_int_t)w->n_drafted,
                                          "draft_n_accepted", (json_int_t)w->n_accepted));
}

json_t *reply_progress(const reply *r, size_t index) {
    const weft_usage *w = &reply_choice(r, index)->usage;
    return json_pack("{s:I, s:I, s:I, s:I}", "total", (json_int_t)w->n_prompt, "cache",
                     (json_int_t)w->n_cached, "processed", (json_int_t)w->n_prefilled, "time_ms",
                     (json_int_t)(w->prefill_seconds * 1000));
}

void reply_free(reply *r) {
    if (!r) return;
    exchange_watch(r->call->exchange, NULL);
    weft_request_free(r->request);
    for (size_t i = 0; i < WF_MAX_REPLIES; i++)
        for (score_list *list = r->scores[i]; list < r->scores[i] + 2; list++) {
            for (size_t at = 0; at < list->n_items; at++) free(((token_scores *)list->items.data)[at].top);
            free(list->items.data);
        }
    free(r);
}

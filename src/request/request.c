// Requests, behind weft.h: from their fields to a group for the scheduler, and from its tokens to events.
#include "request/request.h"

// Hands a failure to the caller.
static weft_status report(const weft_request *r, weft_refusal *refusal, weft_error *err) {
    const wf_field_error *e = &r->error;
    if (refusal) {
        *refusal = (weft_refusal){.n_prompt_tokens = e->n_prompt, .is_mistyped = e->is_mistyped};
        memcpy(refusal->field, e->field, sizeof refusal->field);
    }
    return wf_fail(err, e->status, "%s", e->message);
}

// Making one

static bool check_prompt(weft_request *r, const char *field, size_t n_prompt, size_t n_generated) {
    if (n_prompt == 0) return refuse(&r->error, field, "gives a prompt without tokens");
    return n_prompt + n_generated <= r->n_context ||
           fail_context(&r->error, field, n_prompt + n_generated, r->n_context);
}

// Only a prompt's end says how the reply starts, and a message may hold zero bytes.
static const char *after_last_zero(const wf_prompt *p) {
    size_t start = p->n_bytes;
    while (start > 0 && p->text[start - 1]) start--;
    return p->text + start;
}

static bool read_prompts(weft_request *r) {
    const wf_field body = wf_request_body(r), prompt = wf_field_member(body, "prompt");
    const bool is_chat = wf_field_member(body, "messages").json;
    if (is_chat == (prompt.json || r->given.prompt))
        return refuse(&r->error, "messages",
                      is_chat ? "cannot be given with 'prompt'" : "is required, or 'prompt'");
    if (is_chat) {
        TRY(wf_render_chat(&r->chat, r, wf_counting_limit(r->n_context), false));
        r->plan.constraint.chat_prompt = r->rules.stream.chat_prompt = after_last_zero(&r->chat);
        return true;
    }
    const wf_field tools = wf_field_member(body, "tools");
    if (json_array_size(tools.json)) return refuse_field(tools, "needs 'messages' in place of 'prompt'");
    r->plan.constraint.limits_reasoning = false;
    r->prompts = (wf_prompts){.model = r->model, .n_context = r->n_context};
    return r->given.prompt ? wf_add_prompt(&r->prompts, *r->given.prompt, prompt)
                           : wf_read_prompts(&r->prompts, prompt, body);
}

static bool open_reply(weft_request *r, size_t index) {
    const weft_input prompt = r->chat.text
                                  ? (weft_input){.tokens = r->chat.tokens, .n_tokens = r->chat.n_tokens}
                                  : wf_prompt_at(&r->prompts, index / r->n_choices);
    TRY(check_prompt(r, r->chat.text ? "messages" : "prompt", prompt.n_tokens, 0));
    wf_reply_writer *d = &r->replies[index];
    *d = (wf_reply_writer){.plan = r->plan, .index = index, .queue = &r->queue};
    d->plan.prompt = prompt.tokens;
    d->plan.n_prompt = prompt.n_tokens;
    d->plan.sampling.choice = (uint32_t)(index % r->n_choices);
    if (r->given.keeps_logits && !(d->plan.logits = calloc(weft_model_vocab_size(r->model), sizeof(float))))
        return fail_memory(&r->error);
    weft_error err;
    return wf_reply_open(d, r->model, &r->rules, &err) == WEFT_OK || fail_error(&r->error, NULL, &err);
}

static bool start(weft_request *r, weft_engine *engine) {
    if (!r->model->net.output) {
        wf_field_fail(&r->error, WEFT_UNSUPPORTED, NULL, "this model %s, and cannot generate text",
                      weft_model_score_count(r->model) ? "is a reranker" : "gives embeddings");
        return false;
    }
    TRY(wf_gather_fields(r) && wf_read_request_options(r) && read_prompts(r));
    // A grammar ends by an end token.
    if (r->plan.grammar && r->plan.sampling.never_end)
        return refuse(&r->error, "ignore_eos", "would keep a grammar, a schema or a tool call from ending");
    const size_t n = (r->chat.text ? 1 : r->prompts.n_prompts) * r->n_choices;
    if (n > WF_MAX_REPLIES)
        return refuse(&r->error, "prompt", "asks for %zu completions, and a request may have at most %d", n,
                      WF_MAX_REPLIES);
    if (!(r->replies = calloc(n, sizeof *r->replies))) return fail_memory(&r->error);
    r->n_replies = n;
    const wf_task_plan *plans[WF_MAX_REPLIES];
    for (size_t i = 0; i < n; i++) {
        TRY(open_reply(r, i));
        plans[i] = &r->replies[i].plan;
    }
    weft_error err;
    return wf_group_start(&r->group, engine, plans, n, &err) == WEFT_OK || fail_error(&r->error, NULL, &err);
}

static weft_status begin(weft_request **out, const weft_model *model, const weft_request_options *options,
                         weft_error *err) {
    weft_request_options given;
    WF_TRY(wf_read_options(&given, sizeof given, options, err));
    if (given.refusal) *given.refusal = (weft_refusal){0};
    if (!(*out = malloc(sizeof **out))) return wf_fail_memory(err, "making a request");
    **out = (weft_request){.model = model, .given = given};
    return WEFT_OK;
}

weft_status weft_request_new(weft_request **out, weft_engine *engine, const weft_request_options *options,
                             weft_error *err) {
    weft_request *r = *out = NULL;
    WF_TRY(begin(&r, engine->model, options, err));
    r->n_context = engine->n_context;
    if (start(r, engine)) {
        *out = r;
        return WEFT_OK;
    }
    const weft_status status = report(r, r->given.refusal, err);
    weft_request_free(r);
    return status;
}

weft_status weft_request_prompt(const weft_model *model, const weft_request_options *options, char **text,
                                size_t *n_bytes, weft_token **tokens, size_t *n_tokens, weft_error *err) {
    weft_request *r = NULL;
    wf_prompt prompt = {0};
    weft_status status = begin(&r, model, options, err);
    if (status == WEFT_OK && !(wf_gather_fields(r) && wf_read_request_options(r) &&
                               wf_render_chat(&prompt, r, tokens || n_tokens ? SIZE_MAX : 0, true)))
        status = report(r, r->given.refusal, err);
    wf_prompt_give(prompt, text, n_bytes, tokens, n_tokens);
    weft_request_free(r);
    return status;
}

void weft_request_free(weft_request *r) {
    if (!r) return;
    wf_group_free(r->group);
    for (size_t i = 0; i < r->n_replies; i++) wf_reply_clear(&r->replies[i]);
    free(r->replies);
    free(r->queue.events.data);
    wf_prompts_free(&r->prompts);
    wf_prompt_give(r->chat, NULL, NULL, NULL, NULL);
    wf_calls_free(r->calls);
    weft_grammar_free(r->grammar);
    free(r->biases.data);
    free(r->stops);
    free(r->breakers);
    json_decref(r->fields);
    json_decref(r->defaults);
    free(r);
}

// Events

// Leaves the queue empty if the time runs out, or nothing is to come.
static weft_status fill_queue(weft_request *r, int timeout_ms, weft_error *err) {
    r->queue.n_taken = r->queue.n_events = 0;
    wf_reply_writer *last = &r->replies[r->event.reply];
    if (last->is_full) return wf_reply_finish(last, WEFT_FINISH_LENGTH, err);
    wf_task_event next = {.kind = WF_TASK_SILENT};
    if (wf_group_is_running(r->group)) WF_TRY(wf_group_next(r->group, timeout_ms, &next, err));
    if (next.kind == WF_TASK_SILENT) return WEFT_OK;
    WF_TRY(wf_reply_take(&r->replies[next.task], &next, err));
    if (r->replies[next.task].shown.finish) wf_group_stop(r->group, next.task);
    return WEFT_OK;
}

weft_status weft_request_next(weft_request *r, int timeout_ms, const weft_event **event, weft_error *err) {
    wf_event_queue *q = &r->queue;
    weft_error cause;
    if (!r->error.status && q->n_taken == q->n_events && fill_queue(r, timeout_ms, &cause) != WEFT_OK)
        wf_field_fail_with(&r->error, NULL, &cause);
    if (q->is_short) (void)fail_memory(&r->error);
    *event = &r->event;
    r->event =
        (weft_event){.kind = wf_group_is_running(r->group) ? WEFT_EVENT_NONE : WEFT_EVENT_END, .text = ""};
    if (r->error.status) {
        wf_group_cancel(r->group);
        r->event.kind = WEFT_EVENT_END;
        return report(r, NULL, err);
    }
    if (q->n_taken < q->n_events) r->event = wf_next_event(q, r->replies);
    return WEFT_OK;
}

weft_status weft_request_finish(weft_request *r, weft_error *err) {
    const weft_event *event;
    do WF_TRY(weft_request_next(r, -1, &event, err));
    while (event->kind != WEFT_EVENT_END);
    return WEFT_OK;
}

void weft_request_cancel(weft_request *r) { wf_group_cancel(r->group); }

// The reply keeps its stream, so text that was held goes on where it was.
static bool go_on(weft_request *r, const char *messages, wf_prompt *shorter) {
    wf_reply_writer *d = r->replies;
    weft_error err;
    json_t *list;
    if (wf_json_parse(&list, messages, strlen(messages), 0, "the conversation", &err) != WEFT_OK)
        return fail_error(&r->error, NULL, &err);
    if (json_object_set_new(r->fields, "messages", list) != 0) return fail_memory(&r->error);
    TRY(wf_render_chat(shorter, r, wf_counting_limit(r->n_context), true));
    TRY(check_prompt(r, "messages", shorter->n_tokens, d->shown.n_tokens));
    d->shown.prompt = d->plan.prompt = shorter->tokens;
    d->shown.usage.n_prompt = d->plan.n_prompt = shorter->n_tokens;
    d->plan.constraint.chat_prompt = after_last_zero(shorter);
    d->is_full = false;
    wf_group_resume(r->group, &d->plan);
    const wf_prompt longer = r->chat;
    r->chat = *shorter;
    *shorter = longer;
    return true;
}

weft_status weft_request_continue(weft_request *r, const char *messages, weft_error *err) {
    if (r->n_replies != 1 || !r->chat.text || !r->replies->is_full || r->error.status)
        return wf_fail(err, WEFT_BAD_ARGUMENT,
                       "only a chat of one reply that has just filled the context can continue");
    json_t *before = json_incref(json_object_get(r->fields, "messages"));
    wf_prompt unused = {0};
    const weft_status status = go_on(r, messages, &unused) ? WEFT_OK : report(r, NULL, err);
    if (status != WEFT_OK) json_object_set(r->fields, "messages", before);
    r->error.status = WEFT_OK;
    json_decref(before);
    wf_prompt_give(unused, NULL, NULL, NULL, NULL);
    return status;
}

size_t weft_request_reply_count(const weft_request *r) { return r->n_replies; }

const weft_reply *weft_request_reply(const weft_request *r, size_t index) {
    return index < r->n_replies ? &r->replies[index].shown : NULL;
}

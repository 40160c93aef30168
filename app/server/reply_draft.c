#include "server/reply_draft.h"

#include "server/tool_use.h"

static const char OPENING_TAG[] = "<think>\n", CLOSING_TAG[] = "\n</think>\n\n";

// The stream's callbacks cannot fail, so all of these note a lack of memory in the queue.
static void *make_room(draft *d, wf_buffer *room, size_t n_items, size_t item_bytes) {
    void *items = wf_buffer_reserve(room, n_items, item_bytes);
    if (!items) d->queue->is_short = true;
    return items;
}

static void post(draft *d, reply_event_kind kind, size_t offset, size_t n_bytes) {
    event_queue *q = d->queue;
    pending_event *events = make_room(d, &q->room, q->n_events + 1, sizeof *events);
    if (!events) return;
    const size_t last_call = d->choice.n_calls ? d->choice.n_calls - 1 : 0;
    events[q->n_events++] =
        (pending_event){{.kind = kind, .choice = d->index, .call = last_call, .n_bytes = n_bytes}, offset};
}

static void add_text(draft *d, reply_event_kind kind, wf_held_text *to, const char *text, size_t n_bytes) {
    if (wf_held_add(to, text, n_bytes, NULL) == WEFT_OK)
        post(d, kind, to->n_bytes - n_bytes, n_bytes);
    else
        d->queue->is_short = true;
}

static void set_within_tags(draft *d, bool is_within) {
    if (d->is_within_tags == is_within) return;
    d->is_within_tags = is_within;
    const char *tag = is_within ? OPENING_TAG : CLOSING_TAG;
    add_text(d, REPLY_ANSWER, &d->choice.answer, tag, strlen(tag));
}

static void on_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    draft *d = user;
    if (kind == WEFT_TEXT_REASONING) {
        d->n_reasoning = d->choice.n_tokens;
        if (d->format != REASONING_INLINE) add_text(d, REPLY_REASONING, &d->choice.reasoning, text, n_bytes);
        if (d->format == REASONING_APART) return;
    }
    set_within_tags(d, kind == WEFT_TEXT_REASONING);
    add_text(d, REPLY_ANSWER, &d->choice.answer, text, n_bytes);
}

static void start_call(draft *d, const char *name, size_t n_bytes) {
    set_within_tags(d, false);
    tool_call *calls = make_room(d, &d->calls, d->choice.n_calls + 1, sizeof *calls);
    if (!calls) return;
    d->choice.calls = calls;
    tool_call *made = &calls[d->choice.n_calls++];
    *made = (tool_call){.name = strndup(name, n_bytes)};
    make_id(made->id, "call_");
    if (!made->name || wf_held_add(&made->arguments, "", 0, NULL) != WEFT_OK) d->queue->is_short = true;
    post(d, REPLY_CALL, 0, 0);
}

static void on_call(void *user, wf_call_piece piece, const char *text, size_t n_bytes) {
    draft *d = user;
    if (d->queue->is_short) return;
    if (piece == WF_CALL_NAME)
        start_call(d, text, n_bytes);
    else
        add_text(d, REPLY_ARGUMENTS, &d->choice.calls[d->choice.n_calls - 1].arguments, text, n_bytes);
}

bool draft_open(draft *d, size_t index, event_queue *queue, call *c, const ask *a) {
    d->index = index;
    d->format = a->reasoning_format;
    d->queue = queue;
    const weft_stream_options options = {.size = sizeof options,
                                         .stops = a->stops,
                                         .n_stops = a->n_stops,
                                         .chat_prompt = a->plan.constraint.chat_prompt};
    weft_error err;
    if (weft_stream_new(&d->stream, c->service->model, &options, on_text, d, &err) != WEFT_OK ||
        wf_held_add(&d->choice.answer, "", 0, &err) != WEFT_OK ||
        wf_held_add(&d->choice.reasoning, "", 0, &err) != WEFT_OK)
        return fail_error(&c->error, NULL, &err);
    return !a->tools || tool_use_watch(a->tools, c, d->stream, on_call, d);
}

// Returns the whole array.
static token_scores *add_scores(draft *d, wf_buffer *room, size_t *n_scores, const task_event *e) {
    token_scores *all = make_room(d, room, *n_scores + 1, sizeof *all);
    scored_token *top = malloc((e->n_top + 1) * sizeof *top);
    if (all && top) {
        if (e->n_top) memcpy(top, e->top, e->n_top * sizeof *top);
        all[(*n_scores)++] = (token_scores){e->picked, top, e->n_top};
    } else {
        free(top);
        d->queue->is_short = true;
    }
    return room->data;
}

static weft_status finish(draft *d, finish_reason reason, weft_error *err) {
    WF_TRY(weft_stream_finish(d->stream, err));
    choice *ch = &d->choice;
    if (reason == FINISH_END_TOKEN) set_within_tags(d, false);
    ch->stop_string = weft_stream_stopped_at(d->stream);
    ch->finish = reason == FINISH_END_TOKEN && ch->n_calls ? FINISH_TOOL_CALLS : reason;
    if (ch->stop_string) ch->finish = FINISH_STOP_STRING;
    post(d, REPLY_FINISH, 0, 0);
    return WEFT_OK;
}

static weft_status add_token(draft *d, const task_event *e, bool scores, weft_error *err) {
    choice *ch = &d->choice;
    weft_token *tokens = wf_buffer_reserve(&d->tokens, ch->n_tokens + 1, sizeof *tokens);
    if (!tokens) return wf_fail_memory(err, "keeping a token");
    ch->tokens = tokens;
    tokens[ch->n_tokens++] = e->picked.token;
    if (scores) ch->scores = add_scores(d, &d->scores, &d->n_scores, e);
    post(d, REPLY_TOKEN, 0, 0);
    WF_TRY(weft_stream_push(d->stream, e->picked.token, err));
    return weft_stream_stopped_at(d->stream) ? finish(d, FINISH_STOP_STRING, err) : WEFT_OK;
}

bool draft_take(draft *d, const task_event *event, bool scores, api_error *f) {
    d->choice.work = event->work;
    weft_status status = WEFT_OK;
    weft_error err;
    switch (event->kind) {
    case TASK_READ: post(d, REPLY_PROGRESS, 0, 0); break;
    case TASK_PROMPT_TOKEN:
        d->choice.prompt_scores = add_scores(d, &d->prompt_scores, &d->n_prompt_scores, event);
        break;
    case TASK_TOKEN: status = add_token(d, event, scores, &err); break;
    case TASK_ENDED: status = finish(d, FINISH_END_TOKEN, &err); break;
    case TASK_CUT: status = finish(d, FINISH_LENGTH, &err); break;
    }
    if (status != WEFT_OK) return fail_error(f, NULL, &err);
    return !d->queue->is_short || fail_memory(f);
}

reply_event draft_event(const draft *d, const pending_event *pending) {
    reply_event e = pending->event;
    e.text = "";
    if (e.kind == REPLY_ANSWER) e.text = d->choice.answer.bytes + pending->offset;
    if (e.kind == REPLY_REASONING) e.text = d->choice.reasoning.bytes + pending->offset;
    if (e.kind == REPLY_ARGUMENTS) e.text = d->choice.calls[e.call].arguments.bytes + pending->offset;
    return e;
}

static void free_scores(token_scores *scores, size_t n_scores) {
    for (size_t i = 0; i < n_scores; i++) free(scores[i].top);
    free(scores);
}

void draft_clear(draft *d) {
    weft_stream_free(d->stream);
    for (size_t i = 0; i < d->choice.n_calls; i++) {
        free(d->choice.calls[i].name);
        free(d->choice.calls[i].arguments.bytes);
    }
    free(d->calls.data);
    free(d->tokens.data);
    free_scores(d->scores.data, d->n_scores);
    free_scores(d->prompt_scores.data, d->n_prompt_scores);
    free(d->choice.answer.bytes);
    free(d->choice.reasoning.bytes);
}

#include "request/reply.h"

#include "engine/prompts/digest.h"

#include <inttypes.h>
#include <stdio.h>

static const char OPENING_TAG[] = "<think>\n", CLOSING_TAG[] = "\n</think>\n\n";

// An event's text is kept as an offset, since its reply's texts move as they grow.
typedef struct {
    weft_event event;
    size_t offset;
} pending_event;

// The stream's callbacks cannot fail, so all of these note a lack of memory in the queue.
static void *grow(wf_reply_writer *d, wf_buffer *buffer, size_t n_items, size_t item_bytes) {
    void *items = wf_buffer_reserve(buffer, n_items, item_bytes);
    d->queue->is_short |= !items;
    return items;
}

static void post(wf_reply_writer *d, weft_event event, size_t offset) {
    wf_event_queue *q = d->queue;
    event.reply = d->index;
    event.call = d->shown.n_calls ? d->shown.n_calls - 1 : 0;
    pending_event *events = grow(d, &q->events, q->n_events + 1, sizeof *events);
    if (events) events[q->n_events++] = (pending_event){event, offset};
}

static void show_texts(wf_reply_writer *d) {
    weft_reply *s = &d->shown;
    s->text = d->text.bytes ? d->text.bytes : "";
    s->n_text_bytes = d->text.n_bytes;
    s->reasoning = d->reasoning.bytes ? d->reasoning.bytes : "";
    s->n_reasoning_bytes = d->reasoning.n_bytes;
    if (s->n_calls == 0) return;
    weft_call *last = (weft_call *)d->calls.data + s->n_calls - 1;
    last->arguments = d->arguments.bytes;
    last->n_argument_bytes = d->arguments.n_bytes;
}

static void add_text(wf_reply_writer *d, weft_event_kind kind, wf_held_text *to, const char *text,
                     size_t n_bytes) {
    d->queue->is_short |= wf_held_add(to, text, n_bytes, NULL) != WEFT_OK;
    post(d, (weft_event){.kind = kind, .n_bytes = n_bytes}, to->n_bytes - n_bytes);
    show_texts(d);
}

static void set_within_tags(wf_reply_writer *d, bool is_within) {
    if (d->is_within_tags == is_within) return;
    d->is_within_tags = is_within;
    const char *tag = is_within ? OPENING_TAG : CLOSING_TAG;
    add_text(d, WEFT_EVENT_TEXT, &d->text, tag, strlen(tag));
}

static void on_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    wf_reply_writer *d = user;
    if (kind == WEFT_TEXT_REASONING) {
        d->shown.n_reasoning_tokens = d->shown.n_tokens;
        if (d->format != WF_REASONING_INLINE) add_text(d, WEFT_EVENT_REASONING, &d->reasoning, text, n_bytes);
        if (d->format == WF_REASONING_APART) return;
    }
    set_within_tags(d, kind == WEFT_TEXT_REASONING);
    add_text(d, WEFT_EVENT_TEXT, &d->text, text, n_bytes);
}

// Like the rest of a reply, a call's id follows from the prompt and the seed. It shares a block with the
// name.
static char *name_call(const wf_reply_writer *d, const char *name, size_t n_bytes) {
    const uint64_t words[] = {d->plan.sampling.seed, d->index, d->shown.n_calls};
    const uint64_t id =
        wf_digest(wf_digest(0, words, sizeof words), d->plan.prompt, d->plan.n_prompt * sizeof(weft_token));
    const size_t size = sizeof "call_" + 24 + n_bytes + 1;
    char *both = malloc(size);
    if (both)
        snprintf(both, size, "call_%08" PRIx32 "%016" PRIx64 "%c%.*s", (uint32_t)wf_digest(id, name, n_bytes),
                 id, 0, (int)n_bytes, name);
    return both;
}

static void start_call(wf_reply_writer *d, const char *name, size_t n_bytes) {
    set_within_tags(d, false);
    weft_call *calls = grow(d, &d->calls, d->shown.n_calls + 1, sizeof *calls);
    d->shown.calls = d->calls.data;
    char *id = name_call(d, name, n_bytes);
    wf_held_text arguments = {0};
    if (!calls || !id || wf_held_add(&arguments, "", 0, NULL) != WEFT_OK) {
        free(id);
        d->queue->is_short = true;
        return;
    }
    d->arguments = arguments;
    calls[d->shown.n_calls++] = (weft_call){id, id + strlen(id) + 1, arguments.bytes, 0};
    post(d, (weft_event){.kind = WEFT_EVENT_CALL}, 0);
}

static void on_call(void *user, wf_call_piece piece, const char *text, size_t n_bytes) {
    wf_reply_writer *d = user;
    if (d->queue->is_short) return;
    if (piece == WF_CALL_NAME)
        start_call(d, text, n_bytes);
    else
        add_text(d, WEFT_EVENT_ARGUMENTS, &d->arguments, text, n_bytes);
}

weft_status wf_reply_open(wf_reply_writer *d, const weft_model *model, const wf_reply_rules *rules,
                          weft_error *err) {
    d->format = rules->reasoning_format;
    d->shown = (weft_reply){.usage.n_prompt = d->plan.n_prompt,
                            .prompt = d->plan.prompt,
                            .sampling = &d->plan.sampling,
                            .max_tokens = d->plan.max_tokens,
                            .stops = rules->stream.stops,
                            .n_stops = rules->stream.n_stops,
                            .has_logprobs = d->plan.scores};
    show_texts(d);
    WF_TRY(weft_stream_new(&d->stream, model, &rules->stream, on_text, d, err));
    return rules->calls ? wf_stream_read_calls(d->stream, rules->calls, on_call, d, err) : WEFT_OK;
}

weft_status wf_reply_finish(wf_reply_writer *d, weft_finish reason, weft_error *err) {
    d->is_full = false;
    WF_TRY(weft_stream_finish(d->stream, err));
    weft_reply *s = &d->shown;
    if (reason == WEFT_FINISH_END_TOKEN) set_within_tags(d, false);
    s->stop_string = weft_stream_stopped_at(d->stream);
    s->finish = reason == WEFT_FINISH_END_TOKEN && s->n_calls ? WEFT_FINISH_TOOL_CALLS : reason;
    if (s->stop_string) s->finish = WEFT_FINISH_STOP_STRING;
    post(d, (weft_event){.kind = WEFT_EVENT_FINISH}, 0);
    return WEFT_OK;
}

static weft_status add_token(wf_reply_writer *d, weft_token token, weft_error *err) {
    weft_token *tokens = wf_buffer_reserve(&d->tokens, d->shown.n_tokens + 1, sizeof *tokens);
    if (!tokens) return wf_fail_memory(err, "keeping a token");
    tokens[d->shown.n_tokens++] = token;
    d->shown.tokens = tokens;
    WF_TRY(weft_stream_push(d->stream, token, err));
    return weft_stream_stopped_at(d->stream) ? wf_reply_finish(d, WEFT_FINISH_STOP_STRING, err) : WEFT_OK;
}

weft_status wf_reply_take(wf_reply_writer *d, const wf_task_event *e, weft_error *err) {
    static const weft_event_kind KINDS[] = {[WF_TASK_PREFILL] = WEFT_EVENT_PROGRESS,
                                            [WF_TASK_PROMPT_TOKEN] = WEFT_EVENT_PROMPT_TOKEN,
                                            [WF_TASK_TOKEN] = WEFT_EVENT_TOKEN,
                                            [WF_TASK_CONTEXT_FULL] = WEFT_EVENT_CONTEXT_FULL};
    if (e->kind == WF_TASK_CANCELLED) return wf_reply_finish(d, WEFT_FINISH_CANCELLED, err);
    d->shown.usage = e->usage;
    if (e->kind >= WF_TASK_TOKEN) d->shown.logits = d->plan.logits;
    if (e->kind == WF_TASK_END_TOKEN) return wf_reply_finish(d, WEFT_FINISH_END_TOKEN, err);
    if (e->kind == WF_TASK_MAX_TOKENS) return wf_reply_finish(d, WEFT_FINISH_LENGTH, err);
    d->is_full = e->kind == WF_TASK_CONTEXT_FULL;
    post(d, (weft_event){.kind = KINDS[e->kind], .token = e->picked, .top = e->top, .n_top = e->n_top}, 0);
    return e->kind == WF_TASK_TOKEN ? add_token(d, e->picked.token, err) : WEFT_OK;
}

weft_event wf_next_event(wf_event_queue *queue, const wf_reply_writer *replies) {
    const pending_event *pending = (const pending_event *)queue->events.data + queue->n_taken++;
    weft_event e = pending->event;
    const weft_reply *r = &replies[e.reply].shown;
    e.text = "";
    if (e.kind == WEFT_EVENT_TEXT) e.text = r->text + pending->offset;
    if (e.kind == WEFT_EVENT_REASONING) e.text = r->reasoning + pending->offset;
    if (e.kind == WEFT_EVENT_ARGUMENTS) e.text = r->calls[e.call].arguments + pending->offset;
    return e;
}

void wf_reply_clear(wf_reply_writer *d) {
    weft_stream_free(d->stream);
    for (size_t i = 0; i < d->shown.n_calls; i++) {
        free((char *)d->shown.calls[i].id);
        free((char *)d->shown.calls[i].arguments);
    }
    free(d->calls.data);
    free(d->tokens.data);
    free(d->text.bytes);
    free(d->reasoning.bytes);
    free(d->plan.logits);
}

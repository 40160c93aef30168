// One reply: fit the chat into the context, generate, and keep the result.
#include "cli/commands/chat/chat.h"
#include "cli/terminal/terminal.h"

#include <stdlib.h>

static size_t context_size(const chat *c) { return weft_engine_context_size(c->session.engine); }

// Starts the request, or goes on with one whose reply has filled the context.
static weft_status submit(weft_request **request, const chat *c, const chat_history *h, weft_error *err) {
    char *json;
    WF_TRY(*request ? history_seen(&json, h, err) : history_request(&json, h, c->seed + c->n_retries, err));
    const weft_request_options options = {
        .size = sizeof options, .json = json, .chat_template = c->template, .time = c->time};
    const weft_status status = *request ? weft_request_continue(*request, json, err)
                                        : session_request(request, &c->session, options, err);
    free(json);
    return status;
}

// Drops turns until the prompt and the reply so far fit. If they never do, it drops none.
static weft_status submit_what_fits(weft_request **request, const chat *c, chat_history *h, weft_error *err) {
    const size_t n_dropped = h->n_dropped;
    weft_status status = *request ? WEFT_CONTEXT_FULL : submit(request, c, h, err);
    while (status == WEFT_CONTEXT_FULL && history_drop_oldest(h, context_size(c)))
        status = submit(request, c, h, err);
    if (status != WEFT_OK) h->n_dropped = n_dropped;
    if (h->n_dropped == n_dropped) return status;
    const size_t n_turns = history_count_dropped_turns(h);
    note("the context of %zu tokens is full: the model no longer sees the oldest %zu turn%s", context_size(c),
         n_turns, n_turns == 1 ? "" : "s");
    return WEFT_OK;
}

static weft_status show_events(weft_request *request, chat *c, chat_history *h, weft_error *err) {
    for (;;) {
        const weft_event *event;
        WF_TRY(next_event(request, &event, err));
        if (event->kind == WEFT_EVENT_END) return WEFT_OK;
        if (event->kind == WEFT_EVENT_TEXT || event->kind == WEFT_EVENT_REASONING)
            screen_show(&c->screen, event->kind == WEFT_EVENT_REASONING, event->text, event->n_bytes);
        if (event->kind != WEFT_EVENT_CONTEXT_FULL) continue;
        screen_pause(&c->screen);
        const weft_status status = submit_what_fits(&request, c, h, err);
        if (status != WEFT_OK && status != WEFT_CONTEXT_FULL) return status;
    }
}

static void report(const chat *c, const weft_reply *reply) {
    const weft_usage *usage = &reply->usage;
    if (reply->finish == WEFT_FINISH_LENGTH && reply->n_tokens < reply->max_tokens)
        note("stopped: this turn alone fills the context of %zu tokens", context_size(c));
    if (c->settings->verbose)
        note("prompt: %zu tokens, %zu evaluated | generation: %zu tokens", usage->n_prompt,
             usage->n_prefilled - usage->n_cached, reply->n_tokens);
    if (c->is_interactive || c->settings->verbose)
        fprintf(c->is_interactive ? c->screen.terminal : stderr,
                "\n[ Prompt: %.1f t/s | Generation: %.1f t/s%s ]\n", prefill_speed(usage),
                decode_speed(usage), describe_drafts(usage).text);
}

static weft_status answer(weft_request *request, chat *c, chat_history *h, weft_error *err) {
    const weft_status status = show_events(request, c, h, err);
    const weft_reply *reply = weft_request_reply(request, 0);
    if (status == WEFT_OK || reply->n_tokens) screen_end_reply(&c->screen);
    WF_TRY(status);
    if (reply->finish == WEFT_FINISH_CANCELLED && reply->n_tokens == 0) {
        if (c->is_interactive) note("stopped before the reply began; the chat is as it was");
        return WEFT_OK;
    }
    WF_TRY(history_add_reply(h, reply, err));
    history_replace(&c->history, h);
    report(c, reply);
    return WEFT_OK;
}

weft_status chat_reply(chat *c, chat_history *next, weft_error *err) {
    WF_TRY(chat_require_model(c, err));
    weft_request *request = NULL;
    defer_interrupts();
    weft_status status = submit_what_fits(&request, c, next, err);
    if (status == WEFT_OK) status = answer(request, c, next, err);
    weft_request_free(request);
    if (c->is_interactive) forget_ctrl_c();
    deliver_interrupts();
    return status;
}

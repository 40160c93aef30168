// One reply: fit the chat into the context, generate, and keep the result.
#include "cli/commands/chat/chat.h"
#include "cli/terminal/terminal.h"
#include "text/held_text.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    chat *chat;
    chat_history *history;
    char *prompt;
    weft_token *tokens; // the prompt's
    size_t n_tokens;
    weft_stream *stream;
    wf_held_text answer, reasoning;
    bool out_of_memory;
} reply;

static weft_status render(reply *r, weft_error *err) {
    weft_free(r->prompt);
    weft_free(r->tokens);
    r->prompt = NULL;
    r->tokens = NULL;
    WF_TRY(chat_render(&r->chat->prompter, r->history, &r->prompt, &r->tokens, &r->n_tokens, err));
    return r->n_tokens ? WEFT_OK : wf_fail(err, WEFT_UNSUPPORTED, "the chat template gives an empty prompt");
}

// Drops turns until the prompt and the reply so far fit. If they never do, it drops none.
static weft_status make_room(reply *r, bool *fits, weft_error *err) {
    const generator *g = &r->chat->generator;
    const size_t n_dropped = r->history->n_dropped;
    do {
        WF_TRY(render(r, err));
        *fits = r->n_tokens + g->work.n_generated <= g->n_context;
    } while (!*fits && history_drop_oldest(r->history, g->n_context));
    if (!*fits) r->history->n_dropped = n_dropped;
    if (r->history->n_dropped == n_dropped) return WEFT_OK;
    const size_t n_turns = history_count_dropped_turns(r->history);
    note("the context of %zu tokens is full: the model no longer sees the oldest %zu turn%s", g->n_context,
         n_turns, n_turns == 1 ? "" : "s");
    return WEFT_OK;
}

static weft_status read_prompt_and_reply(reply *r, weft_error *err) {
    generator *g = &r->chat->generator;
    const size_t n_generated = g->work.n_generated;
    weft_token *tokens = calloc(r->n_tokens + n_generated, sizeof *tokens);
    if (!tokens) return wf_fail_memory(err, "writing the prompt");
    memcpy(tokens, r->tokens, r->n_tokens * sizeof *tokens);
    memcpy(tokens + r->n_tokens, g->tokens + g->n_tokens - n_generated, n_generated * sizeof *tokens);
    const weft_status status = generator_read(g, tokens, r->n_tokens + n_generated, r->prompt, err);
    free(tokens);
    return status;
}

static void receive(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    reply *r = user;
    screen_show(&r->chat->screen, kind, text, n_bytes);
    wf_held_text *kept = kind == WEFT_TEXT_REASONING ? &r->reasoning : &r->answer;
    if (wf_held_add(kept, text, n_bytes, NULL) != WEFT_OK) r->out_of_memory = true;
}

// A reply that fills the context goes on after older turns have made room.
static weft_status generate(reply *r, bool *is_full, weft_error *err) {
    generator *g = &r->chat->generator;
    WF_TRY(generator_stream(&r->stream, g, r->prompt, receive, r, err));
    for (bool fits = true; fits;) {
        WF_TRY(generator_write(g, r->stream, is_full, err));
        if (!*is_full) break;
        screen_pause(&r->chat->screen);
        WF_TRY(make_room(r, &fits, err));
        if (fits) WF_TRY(read_prompt_and_reply(r, err));
    }
    WF_TRY(weft_stream_finish(r->stream, err));
    return r->out_of_memory ? wf_fail_memory(err, "keeping the reply") : WEFT_OK;
}

static void report(const reply *r) {
    const chat *c = r->chat;
    const generator_work *work = &c->generator.work;
    if (c->settings->verbose)
        note("prompt: %zu tokens, %zu evaluated | generation: %zu tokens", r->n_tokens, work->n_read,
             work->n_generated);
    if (c->is_interactive || c->settings->verbose)
        fprintf(c->is_interactive ? c->screen.terminal : stderr,
                "\n[ Prompt: %.1f t/s | Generation: %.1f t/s%s ]\n", prompt_speed(work),
                generation_speed(work), report_drafts(work).text);
}

static weft_status answer(reply *r, weft_error *err) {
    chat *c = r->chat;
    bool fits, is_full;
    c->generator.work = (generator_work){0};
    WF_TRY(make_room(r, &fits, err));
    WF_TRY(read_prompt_and_reply(r, err)); // which explains a prompt that does not fit
    if (is_interrupted()) {
        screen_end_reply(&c->screen);
        if (c->is_interactive) note("stopped before the reply began; the chat is as it was");
        return WEFT_OK;
    }
    const weft_status status = generate(r, &is_full, err);
    if (status == WEFT_OK || c->generator.work.n_generated) screen_end_reply(&c->screen);
    WF_TRY(status);
    WF_TRY(history_add(r->history, "assistant", &r->answer, &r->reasoning, err));
    history_replace(&c->history, r->history);
    if (is_full) note("stopped: this turn alone fills the context of %zu tokens", c->generator.n_context);
    report(r);
    return WEFT_OK;
}

weft_status chat_reply(chat *c, chat_history *asked, weft_error *err) {
    reply r = {.chat = c, .history = asked};
    defer_interrupts();
    const weft_status status = answer(&r, err);
    if (c->is_interactive) forget_ctrl_c();
    deliver_interrupts();
    weft_stream_free(r.stream);
    weft_free(r.prompt);
    weft_free(r.tokens);
    free(r.answer.bytes);
    free(r.reasoning.bytes);
    return status;
}

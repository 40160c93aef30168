// weft chat: talks with a model, through its template.
#include "cli/commands/chat/chat.h"

#include "cli/commands/chat/reader.h"
#include "cli/terminal/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static weft_status start_history(chat *c, const settings *s, weft_error *err) {
    WF_TRY(history_copy(&c->history, &(chat_history){0}, err));
    if (!s->system_prompt.value) return WEFT_OK;
    input_text text;
    weft_status status = read_text_or_file(&text, s->system_prompt, !s->no_escape, err);
    if (status == WEFT_OK) status = check_utf8(&text, "-sys", err);
    if (status == WEFT_OK && s->system_prompt.is_path && text.n_bytes == 0)
        note("'%s' is empty, so there is no system message", s->system_prompt.value);
    else if (status == WEFT_OK)
        status = history_add(&c->history, "system", text.bytes, text.n_bytes, err);
    free(text.bytes);
    return status;
}

static weft_status read_only_message(chat *c, const settings *s, weft_error *err) {
    input_text text;
    weft_status status = read_joined_prompt(&text, s, err);
    if (status == WEFT_OK) status = check_utf8(&text, "-p", err);
    if (status == WEFT_OK) status = wf_held_add(&c->next_message, text.bytes, text.n_bytes, err);
    free(text.bytes);
    return status;
}

static weft_status send_message(chat *c, weft_error *err) {
    chat_history next;
    weft_status status = history_copy(&next, &c->history, err);
    if (status == WEFT_OK)
        status = history_add(&next, "user", c->next_message.bytes, c->next_message.n_bytes, err);
    wf_held_drop(&c->next_message, c->next_message.n_bytes);
    c->n_retries = 0;
    if (status == WEFT_OK) status = chat_reply(c, &next, err);
    json_decref(next.messages);
    return status;
}

// No later turn would read it.
static weft_status add_rest_of_input(chat *c, weft_error *err) {
    input_text rest;
    weft_status status = read_standard_input(&rest, err);
    if (status == WEFT_OK && rest.n_bytes) status = wf_held_add(&c->next_message, "\n", 1, err);
    if (status == WEFT_OK) status = wf_held_add(&c->next_message, rest.bytes, rest.n_bytes, err);
    free(rest.bytes);
    return status;
}

static weft_status act_on(chat *c, wf_held_text *entry, weft_error *err) {
    if (is_chat_command(entry->bytes)) return run_chat_command(c, entry->bytes, err);
    WF_TRY(wf_held_add(&c->next_message, entry->bytes, entry->n_bytes, err));
    if (c->settings->single_turn && !c->is_interactive) WF_TRY(add_rest_of_input(c, err));
    WF_TRY(send_message(c, err));
    c->is_over = c->settings->single_turn;
    return WEFT_OK;
}

static bool is_blank(const wf_held_text *entry) {
    return entry->n_bytes == 0 || strspn(entry->bytes, " \t\n") == entry->n_bytes;
}

static weft_status converse(chat *c, chat_reader *reader, weft_error *err) {
    while (!c->is_over) {
        weft_status status = reader_next(reader, &c->is_over, err);
        if (status == WEFT_IO) return status;
        if (status == WEFT_OK && !c->is_over && is_blank(&reader->entry)) continue;
        if (status == WEFT_OK && !c->is_over) status = act_on(c, &reader->entry, err);
        if (status != WEFT_OK && !c->is_interactive) return status; // a script cannot put it right
        WF_TRY(flush_output(err));
        if (status != WEFT_OK) note("error: %s", err->message);
        if (c->is_interactive) fputc('\n', c->screen.terminal);
    }
    if (c->is_interactive || c->next_message.n_bytes == 0) return WEFT_OK;
    return wf_fail(err, WEFT_IO, "no message came after /read, so the file was not sent");
}

static weft_status start(chat *c, chat_reader *reader, const settings *s, weft_error *err) {
    WF_TRY(start_history(c, s, err));
    if (has_input(s)) WF_TRY(read_only_message(c, s, err));
    WF_TRY(chat_open_model(c, NULL, err));
    // A flag cannot be put right within the chat, so it is refused before the user types.
    if (chat_check_history(c, &c->history, c->session.model, c->template, err) == WEFT_BAD_ARGUMENT)
        return WEFT_BAD_ARGUMENT;
    c->screen.is_exact = c->session.constraint.grammar != NULL;
    if ((c->is_interactive || s->verbose) && !s->seed.given) note("seed %" PRIu64, c->seed);
    if (has_input(s)) return send_message(c, err);
    if (c->is_interactive) {
        note("a context of %zu tokens; /help lists the commands, and Ctrl+D leaves\n",
             weft_engine_context_size(c->session.engine));
        reader_use_terminal(reader, c->screen.terminal);
    }
    return converse(c, reader, err);
}

static weft_status run(const settings *s, weft_error *err) {
    const bool is_interactive = !has_input(s) && isatty(STDIN_FILENO);
    chat c = {.settings = s,
              .is_interactive = is_interactive,
              .time = getenv("SOURCE_DATE_EPOCH") ? 0 : time(NULL),
              .seed = choose_seed(s),
              .screen = screen_open(is_interactive)};
    chat_reader reader = {0};
    const weft_status status = start(&c, &reader, s, err);
    reader_free(&reader);
    free(c.next_message.bytes);
    json_decref(c.history.messages);
    chat_close_model(&c);
    free(c.model_path);
    return status;
}

const command chat_command = {
    .name = "chat",
    .scope = CHAT,
    .operands = "",
    .summary = "Chat with a model",
    .details =
        "Type /help in the chat for its commands. With -p, -f or --stdin, weft answers that one message "
        "and exits; piped text goes before it. Without those, piped input is a message a line. Both print "
        "only the replies.",
    .example = "weft chat -hf HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0",
    .run = run,
};

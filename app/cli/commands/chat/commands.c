// The commands that start with a slash.
#include "base/size.h"
#include "cli/commands/chat/chat.h"
#include "cli/commands/list.h"
#include "cli/options/suggest.h"
#include "cli/terminal/destination.h"
#include "cli/terminal/terminal.h"
#include "format/file.h"
#include "hub/cache.h"
#include "text/held_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *argument; // as the help shows it: in brackets if it may be left out
    const char *help;
    weft_status (*run)(chat *c, const char *path, weft_error *err);
} slash_command;

#define confirm(c, ...) ((c)->is_interactive ? note(__VA_ARGS__) : (void)0)

static weft_status leave(chat *c, const char *path, weft_error *err) {
    (void)path, (void)err;
    c->is_over = true;
    return WEFT_OK;
}

static weft_status regenerate(chat *c, const char *path, weft_error *err) {
    (void)path;
    chat_history next;
    weft_status status = history_copy(&next, &c->history, err);
    c->n_retries += history_ends_with(&next, "assistant");
    while (history_ends_with(&next, "assistant"))
        json_array_remove(next.messages, json_array_size(next.messages) - 1);
    if (status == WEFT_OK && !history_has_turns(&next))
        status = refuse(err, "there is no message to answer yet");
    if (status == WEFT_OK) status = chat_reply(c, &next, err);
    json_decref(next.messages);
    return status;
}

static weft_status clear(chat *c, const char *path, weft_error *err) {
    (void)path, (void)err;
    history_clear(&c->history);
    wf_held_drop(&c->next_message, c->next_message.n_bytes);
    confirm(c, "the chat is cleared");
    return WEFT_OK;
}

static weft_status attach(chat *c, const char *path, weft_error *err) {
    input_text text;
    weft_status status = read_text_file(&text, path, err);
    if (status == WEFT_OK && text.n_bytes == 0) status = refuse(err, "'%s' is empty", path);
    if (status == WEFT_OK) status = wf_held_add(&c->next_message, text.bytes, text.n_bytes, err);
    if (status == WEFT_OK)
        status = wf_held_add(&c->next_message, "\n\n", text.bytes[text.n_bytes - 1] == '\n' ? 1 : 2, err);
    if (status == WEFT_OK) confirm(c, "read '%s'; it will go before your next message", path);
    free(text.bytes);
    return status;
}

static weft_status save(chat *c, const char *path, weft_error *err) {
    const weft_status status =
        check_destination((destination){.path = path, .kind = FILE_CHAT}, c->settings, err);
    if (status != WEFT_OK)
        return status == WEFT_BAD_ARGUMENT ? WEFT_IO : status; // the command line is not at fault
    WF_TRY(history_save(&c->history, path, err));
    confirm(c, "saved the chat to '%s'", path);
    return WEFT_OK;
}

static weft_status load(chat *c, const char *path, weft_error *err) {
    WF_TRY(chat_require_model(c, err));
    chat_history loaded;
    weft_status status = history_load(&loaded, path, err);
    if (status == WEFT_OK &&
        (status = chat_check_history(c, &loaded, c->session.model, c->template, err)) != WEFT_OK)
        wf_error_prefix(err, "%s", path);
    if (status == WEFT_OK) {
        history_replace(&c->history, &loaded);
        c->n_retries = 0;
        const size_t n = json_array_size(c->history.messages);
        confirm(c, "loaded %zu message%s from '%s'%s", n, n == 1 ? "" : "s", path,
                history_ends_with(&c->history, "user") ? "; /regen answers the last" : "");
    }
    json_decref(loaded.messages);
    return status;
}

static FILE *listing(const chat *c) { return c->is_interactive ? c->screen.terminal : stderr; }

static weft_status choose_model(chat *c, const char *name, weft_error *err) {
    if (!*name) {
        WF_TRY(hub_cache_list(print_listed_model, listing(c), err));
        confirm(c, "/model NAME switches to a downloaded model, or to any other that -m takes");
        return WEFT_OK;
    }
    WF_TRY(chat_switch_model(c, name, err));
    confirm(c, "the chat goes on with %s, in a context of %zu tokens", name,
            weft_engine_context_size(c->session.engine));
    return WEFT_OK;
}

static weft_status help(chat *c, const char *path, weft_error *err);

static const slash_command COMMANDS[] = {
    {"/exit", "", "leave; so do Ctrl+D, and Ctrl+C at the prompt", leave},
    {"/regen", "", "answer the last message again", regenerate},
    {"/clear", "", "forget all but the system message", clear},
    {"/read", "FILE", "put a text file before your next message", attach},
    {"/save", "FILE", "write the chat as JSON", save},
    {"/load", "FILE", "replace the chat with a saved one", load},
    {"/model", "[NAME]", "list the downloaded models, or go on with another", choose_model},
    {"/help", "", "show this list", help},
};

static weft_status help(chat *c, const char *path, weft_error *err) {
    (void)path, (void)err;
    FILE *out = listing(c);
    for (const slash_command *known = COMMANDS; known < COMMANDS + WF_COUNT(COMMANDS); known++)
        fprintf(out, "  %-7s%-8s%s\n", known->name, known->argument, known->help);
    fputs("Ctrl+C stops a reply. To go on in a new line, end one with \\ or press Alt+Enter.\n", out);
    return WEFT_OK;
}

static size_t name_length(const char *line) {
    size_t n = 1;
    while (isalpha((unsigned char)line[n])) n++;
    return n;
}

bool is_chat_command(const char *line) {
    if (*line != '/' || strchr(line, '\n')) return false;
    const size_t n = name_length(line);
    return n > 1 && (!line[n] || isspace((unsigned char)line[n]));
}

// Also drops the quotes that a terminal puts around a file that is dragged into it.
static const char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    size_t n = strlen(text);
    while (n > 0 && isspace((unsigned char)text[n - 1])) n--;
    const bool is_quoted = n >= 2 && (*text == '"' || *text == '\'') && text[n - 1] == *text;
    text[n - is_quoted] = '\0';
    return text + is_quoted;
}

static weft_status run_with(chat *c, const slash_command *known, const char *argument, weft_error *err) {
    if (strcmp(known->argument, "FILE") == 0 && !*argument)
        return refuse(err, "%s needs a file's name", known->name);
    if (!*known->argument && *argument) return refuse(err, "%s takes nothing after it", known->name);
    const char *home = getenv("HOME");
    if (!home || strncmp(argument, "~/", 2) != 0) return known->run(c, argument, err);
    char path[WF_PATH_BYTES];
    WF_TRY(wf_path_join(path, home, argument + 2, err));
    return known->run(c, path, err);
}

weft_status run_chat_command(chat *c, char *line, weft_error *err) {
    char *name_end = line + name_length(line);
    const char *argument = trim(name_end);
    *name_end = '\0';
    suggestion s = {.typed = line};
    for (const slash_command *known = COMMANDS; known < COMMANDS + WF_COUNT(COMMANDS); known++) {
        if (strcmp(line, known->name) == 0) return run_with(c, known, argument, err);
        suggestion_consider(&s, known->name);
    }
    if (s.nearest) return refuse(err, "unknown command '%s'; did you mean '%s'?", line, s.nearest);
    return refuse(err, "unknown command '%s'; see /help, or put a space first to send it as a message", line);
}

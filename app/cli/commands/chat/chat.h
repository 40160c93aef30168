// What the files of weft chat share.
#pragma once

#include "cli/commands/chat/history.h"
#include "cli/commands/chat/screen.h"
#include "cli/session.h"
#include "text/held_text.h"

typedef struct {
    const settings *settings;
    bool is_interactive, is_over;
    session session;
    weft_template *template;
    char *model_path; // NULL for the command line's model
    int64_t time;     // the template's clock stands still, or a date in the prompt would spoil the cache
    uint64_t seed, n_retries; // /regen adds the second to the first
    chat_history history;
    wf_held_text next_message; // so far, the files that /read took
    chat_screen screen;
} chat;

#define refuse(err, ...) wf_fail(err, WEFT_UNSUPPORTED, __VA_ARGS__)

// A NULL `path` is the command line's model.
weft_status chat_open_model(chat *c, const char *path, weft_error *err);
void chat_close_model(chat *c);
// `name` is as for -m. The conversation stays, and after a failure, so does the model.
weft_status chat_switch_model(chat *c, const char *name, weft_error *err);
// Fails if a switch has failed, and the earlier model could not be loaded again either.
weft_status chat_require_model(const chat *c, weft_error *err);
// Whether that template would take the turn after `h`. Only a refused flag is WEFT_BAD_ARGUMENT.
weft_status chat_check_history(const chat *c, const chat_history *h, const weft_model *model,
                               const weft_template *template, weft_error *err);

// Generates and shows the reply to `next`. If any of it came, `next` with that reply moves into the chat's
// history; otherwise the history stays as it was.
weft_status chat_reply(chat *c, chat_history *next, weft_error *err);

// Whether a line is a command, known or not, and not a message that starts with a slash.
bool is_chat_command(const char *line);
// Changes `line`.
weft_status run_chat_command(chat *c, char *line, weft_error *err);

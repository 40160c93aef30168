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
    int64_t time; // the template's clock stands still, or a date in the prompt would spoil the cache
    uint64_t seed, n_retries; // /regen adds the second to the first
    chat_history history;
    wf_held_text next_message; // so far, the files that /read took
    chat_screen screen;
} chat;

// Generates and shows the reply to `next`. If any of it came, `next` with that reply moves into the chat's
// history; otherwise the history stays as it was.
weft_status chat_reply(chat *c, chat_history *next, weft_error *err);

// Whether a line is a command, known or not, and not a message that starts with a slash.
bool is_chat_command(const char *line);
// Changes `line`.
weft_status run_chat_command(chat *c, char *line, weft_error *err);

// The user's messages and commands, from the terminal or from a pipe.
#pragma once

#include "cli/commands/chat/editor.h"
#include "text/held_text.h"

// Starts zeroed, which reads plain lines and shows no prompt.
typedef struct {
    FILE *terminal;
    line_editor *editor;
    wf_held_text entry;
} chat_reader;

void reader_use_terminal(chat_reader *r, FILE *terminal);
void reader_free(chat_reader *r);
// Reads `entry`, which is UTF-8 and has no final newline, or else sets `*has_ended`. A line that ends in a
// backslash goes on in the next.
weft_status reader_next(chat_reader *r, bool *has_ended, weft_error *err);

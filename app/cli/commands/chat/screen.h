// What a chat shows: answers on stdout, and reasoning and remarks on the terminal.
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *terminal; // NULL if there is none to show reasoning on
    bool has_styles, stdout_is_terminal;
    bool is_exact; // the answer is data for a program, in a form that the user chose
    bool in_reasoning;
    bool line_open;     // on the terminal
    bool answer_closed; // the answer so far ends with a newline
} chat_screen;

// An interactive chat always has a `terminal`.
chat_screen screen_open(bool is_interactive);
// Shows a model's text, with nothing in it that could command the terminal, unless it is exact and piped.
void screen_show(chat_screen *s, bool is_reasoning, const char *text, size_t n_bytes);
// Leaves the terminal plain and at the start of a line, for a note within a reply.
void screen_pause(chat_screen *s);
// Ends the answer with a newline.
void screen_end_reply(chat_screen *s);

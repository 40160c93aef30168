#include "cli/commands/chat/screen.h"

#include "cli/terminal/terminal.h"

#include <stdlib.h>
#include <unistd.h>

chat_screen screen_open(bool is_interactive) {
    const char *no_color = getenv("NO_COLOR");
    chat_screen s = {.stdout_is_terminal = isatty(STDOUT_FILENO)};
    if (is_interactive && s.stdout_is_terminal)
        s.terminal = stdout;
    else if (is_interactive || isatty(STDERR_FILENO))
        s.terminal = stderr;
    s.has_styles = s.terminal && takes_escapes(s.terminal) && !(no_color && *no_color);
    return s;
}

static void close_line(chat_screen *s) {
    if (s->line_open) fputc('\n', s->terminal);
    s->line_open = false;
}

static void set_reasoning(chat_screen *s, bool in_reasoning) {
    if (s->in_reasoning == in_reasoning) return;
    s->in_reasoning = in_reasoning;
    flush_output(NULL);
    close_line(s);
    if (in_reasoning)
        fputs(s->has_styles ? "\033[2m" : "[Start thinking]\n", s->terminal);
    else
        fputs(s->has_styles ? "\033[0m\n" : "[End thinking]\n\n", s->terminal);
}

void screen_show(chat_screen *s, bool is_reasoning, const char *text, size_t n_bytes) {
    const bool ends_line = text[n_bytes - 1] == '\n';
    if (is_reasoning && !s->terminal) return;
    set_reasoning(s, is_reasoning);
    if (s->is_exact && !is_reasoning)
        print_piece(text, n_bytes);
    else
        write_harmless(is_reasoning ? s->terminal : stdout, text, n_bytes);
    if (!is_reasoning) s->answer_closed = ends_line;
    if (is_reasoning || (s->terminal && s->stdout_is_terminal)) s->line_open = !ends_line;
}

void screen_pause(chat_screen *s) {
    set_reasoning(s, false);
    flush_output(NULL);
    close_line(s);
    flush_output(NULL);
}

void screen_end_reply(chat_screen *s) {
    set_reasoning(s, false);
    if (!s->answer_closed) putchar('\n');
    flush_output(NULL);
    s->answer_closed = s->line_open = false;
}

#include "cli/commands/chat/reader.h"

#include "cli/terminal/input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void reader_use_terminal(chat_reader *r, FILE *terminal) {
    r->terminal = terminal;
    r->editor = editor_new(terminal);
}

void reader_free(chat_reader *r) {
    editor_free(r->editor);
    free(r->entry.bytes);
}

// At the end of the input, `line` stays empty.
static weft_status read_plain_line(input_text *line, const chat_reader *r, const char *prompt,
                                   weft_error *err) {
    if (r->terminal) {
        fputs(prompt, r->terminal);
        fflush(r->terminal);
    }
    size_t capacity = 0;
    const ssize_t n = getline(&line->bytes, &capacity, stdin);
    if (n < 0 && !feof(stdin))
        return wf_fail(err, WEFT_IO, "cannot read standard input: %s", strerror(errno));
    if (n < 0) return WEFT_OK;
    line->n_bytes = (size_t)n;
    return wf_decode_text(line, "standard input", err);
}

static weft_status read_line(input_text *line, bool *has_more, chat_reader *r, const char *prompt,
                             weft_error *err) {
    if (!r->editor) return read_plain_line(line, r, prompt, err);
    const char *entered = editor_read(r->editor, prompt, has_more);
    return entered ? read_argument(line, entered, false, err) : WEFT_OK;
}

static weft_status add_line(wf_held_text *entry, const input_text *line, bool *has_more, weft_error *err) {
    size_t n = line->n_bytes - (line->bytes[line->n_bytes - 1] == '\n');
    if (*has_more && entry->n_bytes == 0 && line->bytes[0] == '/') {
        *has_more = false; // commands are one to a line, however fast they come
    } else if (!*has_more && n > 0 && line->bytes[n - 1] == '\\') {
        *has_more = true;
        n--;
    }
    WF_TRY(wf_held_add(entry, line->bytes, n, err));
    return *has_more ? wf_held_add(entry, "\n", 1, err) : WEFT_OK;
}

weft_status reader_next(chat_reader *r, bool *has_ended, weft_error *err) {
    wf_held_drop(&r->entry, r->entry.n_bytes);
    for (bool has_more = true; has_more;) {
        input_text line = {0};
        has_more = false;
        weft_status status = read_line(&line, &has_more, r, r->entry.n_bytes ? "  " : "> ", err);
        if (status == WEFT_OK && line.n_bytes) status = add_line(&r->entry, &line, &has_more, err);
        free(line.bytes);
        WF_TRY(status);
        if (line.n_bytes) continue;
        // A pipe's last message counts even if it is cut short; at a terminal, the user has given it up.
        *has_ended = r->terminal || r->entry.n_bytes == 0;
        return WEFT_OK;
    }
    if (r->editor && r->entry.n_bytes) editor_remember(r->editor, r->entry.bytes);
    return WEFT_OK;
}

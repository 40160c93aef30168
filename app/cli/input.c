#include "input.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An unknown escape stays as it is.
static void expand_escapes(input_text *text) {
    static const char letters[] = "nrt'\"\\", meanings[] = "\n\r\t'\"\\";
    char *out = text->bytes;
    for (const char *in = text->bytes; *in; out++) {
        const char *letter = in[0] == '\\' && in[1] ? strchr(letters, in[1]) : NULL;
        if (letter) {
            *out = meanings[letter - letters];
            in += 2;
        } else if (in[0] == '\\' && in[1] == 'x' && isxdigit((unsigned char)in[2]) &&
                   isxdigit((unsigned char)in[3])) {
            *out = (char)strtol((char[]){in[2], in[3], '\0'}, NULL, 16);
            in += 4;
        } else {
            *out = *in++;
        }
    }
    text->n_bytes = (size_t)(out - text->bytes);
}

static weft_status read_stream(input_text *out, FILE *stream, const char *name, weft_error *err) {
    for (size_t room = 1 << 16;; room *= 2) {
        char *grown = realloc(out->bytes, room);
        if (!grown) return wf_fail(err, WEFT_NO_MEMORY, "out of memory reading '%s'", name);
        out->bytes = grown;
        out->n_bytes += fread(grown + out->n_bytes, 1, room - out->n_bytes, stream);
        if (ferror(stream)) return wf_fail(err, WEFT_IO, "cannot read '%s': %s", name, strerror(errno));
        if (feof(stream)) return WEFT_OK;
    }
}

static weft_status read_file(input_text *out, const char *path, weft_error *err) {
    FILE *file = fopen(path, "rb");
    if (!file) return wf_fail(err, WEFT_IO, "cannot open '%s': %s", path, strerror(errno));
    const weft_status status = read_stream(out, file, path, err);
    fclose(file);
    return status;
}

static const char *stream_name(const settings *s) { return s->file ? s->file : "standard input"; }

bool has_input(const settings *s) { return s->prompt || s->file || s->from_stdin; }

weft_status read_input(input_text *out, const settings *s, bool escapes, weft_error *err) {
    *out = (input_text){0};
    if ((s->prompt != NULL) + (s->file != NULL) + s->from_stdin > 1)
        return usage_error(err, "give only one of -p, -f and --stdin");
    if (s->file) return read_file(out, s->file, err);
    if (s->from_stdin) return read_stream(out, stdin, stream_name(s), err);
    out->bytes = strdup(s->prompt ? s->prompt : "");
    if (!out->bytes) return wf_fail_memory(err, "reading the prompt");
    out->n_bytes = strlen(out->bytes);
    if (escapes) expand_escapes(out);
    return WEFT_OK;
}

static bool starts_with(const input_text *text, const char *prefix) {
    return text->n_bytes >= strlen(prefix) && memcmp(text->bytes, prefix, strlen(prefix)) == 0;
}

weft_status read_prompt(input_text *out, const settings *s, bool escapes, weft_error *err) {
    WF_TRY(read_input(out, s, escapes, err));
    if (s->prompt) return WEFT_OK;
    if ((starts_with(out, "\xFF\xFE") || starts_with(out, "\xFE\xFF")) && memchr(out->bytes, 0, out->n_bytes))
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "'%s' is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`", stream_name(s));
    if (out->n_bytes && out->bytes[out->n_bytes - 1] == '\n') out->n_bytes--;
    return WEFT_OK;
}

size_t byte_order_mark_size(const input_text *text) { return starts_with(text, "\xEF\xBB\xBF") ? 3 : 0; }

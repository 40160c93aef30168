#include "cli/terminal/input.h"

#include "base/size.h"
#include "format/file.h"
#include "text/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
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
    *out = '\0';
    text->n_bytes = (size_t)(out - text->bytes);
}

typedef struct {
    const char *name, *mark;
    size_t n_mark;
} encoding;

// The one that the byte order mark names. UTF-32LE's starts with UTF-16LE's.
static const encoding *wide_encoding(const input_text *text) {
    static const encoding known[] = {{"UTF-32LE", "\xFF\xFE\0\0", 4},
                                     {"UTF-32BE", "\0\0\xFE\xFF", 4},
                                     {"UTF-16LE", "\xFF\xFE", 2},
                                     {"UTF-16BE", "\xFE\xFF", 2}};
    for (const encoding *e = known; e < known + WF_COUNT(known); e++)
        if (text->n_bytes >= e->n_mark && memcmp(text->bytes, e->mark, e->n_mark) == 0) return e;
    return NULL;
}

static weft_status convert_to_utf8(input_text *text, const encoding *from, const char *name,
                                   weft_error *err) {
    iconv_t converter = iconv_open("UTF-8", from->name);
    if ((intptr_t)converter == -1)
        return wf_fail(err, WEFT_UNSUPPORTED, "'%s' is %s, which this system cannot convert", name,
                       from->name);
    size_t n_left = text->n_bytes, capacity = 2 * n_left;
    char *in = text->bytes, *utf8 = calloc(capacity + 1, 1), *out = utf8;
    if (utf8) iconv(converter, &in, &n_left, &out, &capacity);
    iconv_close(converter);
    if (!utf8) return wf_fail(err, WEFT_NO_MEMORY, "out of memory reading '%s'", name);
    const size_t n_read = text->n_bytes - n_left;
    free(text->bytes);
    *text = (input_text){utf8, (size_t)(out - utf8)};
    if (n_left == 0) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "'%s' starts as %s text, but is damaged or binary from byte %zu",
                   name, from->name, n_read);
}

static void drop_editor_marks(input_text *text) {
    const char *in = text->bytes + (strncmp(text->bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    char *out = text->bytes;
    for (; *in; in++)
        if (in[0] != '\r' || in[1] != '\n') *out++ = *in == '\r' ? '\n' : *in;
    *out = '\0';
    text->n_bytes = (size_t)(out - text->bytes);
}

static weft_status check_utf8(const input_text *text, const char *name, weft_error *err) {
    const size_t n_valid = wf_utf8_valid_prefix(text->bytes, text->n_bytes);
    if (n_valid == text->n_bytes) return WEFT_OK;
    size_t line = 1;
    for (size_t i = 0; i < n_valid; i++) line += text->bytes[i] == '\n';
    return wf_fail(
        err, WEFT_UNSUPPORTED,
        "'%s' is binary or not UTF-8: line %zu has the byte 0x%02X; if it is text, save it as UTF-8", name,
        line, (unsigned char)text->bytes[n_valid]);
}

weft_status decode_text(input_text *text, const char *name, weft_error *err) {
    const encoding *wide = wide_encoding(text);
    if (wide) WF_TRY(convert_to_utf8(text, wide, name, err));
    if (memchr(text->bytes, 0, text->n_bytes))
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "'%s' is a binary file: it has zero bytes; if it is text, save it as UTF-8", name);
    drop_editor_marks(text);
    return check_utf8(text, name, err);
}

static weft_status read_stream(input_text *out, FILE *stream, const char *name, bool as_text,
                               weft_error *err) {
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        char *grown = realloc(out->bytes, capacity + 1);
        if (!grown) return wf_fail(err, WEFT_NO_MEMORY, "out of memory reading '%s'", name);
        out->bytes = grown;
        out->n_bytes += fread(grown + out->n_bytes, 1, capacity - out->n_bytes, stream);
        grown[out->n_bytes] = '\0';
        if (ferror(stream)) return wf_fail(err, WEFT_IO, "cannot read '%s': %s", name, strerror(errno));
        // A model that was named by mistake need not be read to its end.
        const bool is_binary = as_text && !wide_encoding(out) && memchr(grown, 0, out->n_bytes);
        if (feof(stream) || is_binary) return as_text ? decode_text(out, name, err) : WEFT_OK;
    }
}

static weft_status read_file(input_text *out, const char *path, bool as_text, weft_error *err) {
    *out = (input_text){0};
    FILE *file = fopen(path, "rb");
    if (!file) return wf_fail(err, WEFT_IO, "cannot open '%s': %s", path, strerror(errno));
    const weft_status status = read_stream(out, file, path, as_text, err);
    fclose(file);
    return status;
}

weft_status read_text_file(input_text *out, const char *path, weft_error *err) {
    return read_file(out, path, true, err);
}

weft_status read_argument(input_text *out, const char *argument, bool escapes, weft_error *err) {
    *out = (input_text){strdup(argument), strlen(argument)};
    if (!out->bytes) return wf_fail_memory(err, "reading the command line");
    if (escapes) expand_escapes(out);
    return WEFT_OK;
}

bool has_input(const settings *s) { return s->prompt || s->file || s->from_stdin; }

bool names_input(const settings *s, const char *path) {
    const char *const inputs[] = {s->models.items[0].text,
                                  s->file,
                                  s->imatrix,
                                  s->system_prompt.is_path ? s->system_prompt.value : NULL,
                                  s->chat_template.is_path ? s->chat_template.value : NULL,
                                  s->json_schema_file,
                                  s->grammar_file};
    for (size_t i = 0; i < WF_COUNT(inputs); i++)
        if (wf_same_file(inputs[i], path)) return true;
    return false;
}

static weft_status read_any(input_text *out, const settings *s, bool escapes, bool as_text, weft_error *err) {
    *out = (input_text){0};
    if ((s->prompt != NULL) + (s->file != NULL) + s->from_stdin > 1)
        return usage_error(err, "give only one of -p, -f and --stdin");
    if (s->file) return read_file(out, s->file, as_text, err);
    if (s->from_stdin) return read_stream(out, stdin, "standard input", as_text, err);
    return read_argument(out, s->prompt ? s->prompt : "", escapes, err);
}

weft_status read_input(input_text *out, const settings *s, bool escapes, weft_error *err) {
    return read_any(out, s, escapes, false, err);
}

static void drop_final_newline(input_text *text) {
    if (text->n_bytes && text->bytes[text->n_bytes - 1] == '\n') text->bytes[--text->n_bytes] = '\0';
}

weft_status read_text_or_file(input_text *out, text_or_file given, bool escapes, weft_error *err) {
    if (!given.is_path) return read_argument(out, given.value, escapes, err);
    WF_TRY(read_text_file(out, given.value, err));
    drop_final_newline(out);
    return WEFT_OK;
}

weft_status read_prompt(input_text *out, const settings *s, bool escapes, weft_error *err) {
    WF_TRY(read_any(out, s, escapes, true, err));
    if (!s->prompt) drop_final_newline(out);
    return WEFT_OK;
}

weft_status read_standard_input(input_text *out, weft_error *err) {
    *out = (input_text){0};
    WF_TRY(read_stream(out, stdin, "standard input", true, err));
    drop_final_newline(out);
    return WEFT_OK;
}

static weft_status put_before(input_text *text, const input_text *first, weft_error *err) {
    if (first->n_bytes == 0) return WEFT_OK;
    const size_t n_gap = text->n_bytes ? 2 : 0, n_before = first->n_bytes + n_gap;
    char *both = realloc(text->bytes, n_before + text->n_bytes + 1);
    if (!both) return wf_fail_memory(err, "reading the prompt");
    memmove(both + n_before, both, text->n_bytes + 1);
    memcpy(both, first->bytes, first->n_bytes);
    memset(both + first->n_bytes, '\n', n_gap);
    *text = (input_text){both, n_before + text->n_bytes};
    return WEFT_OK;
}

weft_status read_joined_prompt(input_text *out, const settings *s, weft_error *err) {
    if (!s->from_stdin || !(s->prompt || s->file)) return read_prompt(out, s, !s->no_escape, err);
    *out = (input_text){0};
    if (s->prompt && s->file) return usage_error(err, "give only one of -p and -f");
    const text_or_file given = {s->file ? s->file : s->prompt, s->file != NULL};
    WF_TRY(read_text_or_file(out, given, !s->no_escape, err));
    input_text piped;
    weft_status status = read_standard_input(&piped, err);
    if (status == WEFT_OK) status = put_before(out, &piped, err);
    free(piped.bytes);
    return status;
}

#include "cli/commands/batch/input.h"

#include "base/error.h"
#include "base/size.h"
#include "server/http/body.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BYTE_ORDER_MARK = 0xFEFF };

static int64_t read_unit(batch_input *in) {
    int64_t unit = 0;
    for (size_t i = 0; i < in->unit_bytes; i++) {
        const int64_t byte = getc_unlocked(in->stream);
        if (byte == EOF) return EOF;
        unit = in->is_big_endian ? unit << 8 | byte : unit | byte << 8 * i;
    }
    return unit;
}

// Leaves the stream after the mark of a wide encoding, or else at its start.
static void go_to_start(batch_input *in) {
    in->number = in->ordinal = 0;
    for (size_t i = 0; i < 4; i++) {
        in->unit_bytes = i < 2 ? 4 : 2;
        in->is_big_endian = i % 2;
        rewind(in->stream);
        if (read_unit(in) == BYTE_ORDER_MARK) return;
    }
    in->unit_bytes = 1;
    rewind(in->stream);
}

// A wide line is kept little-endian.
static bool append_unit(wf_file_text *text, size_t *capacity, int64_t unit, size_t n_bytes) {
    if (text->n_bytes + n_bytes >= *capacity) {
        char *grown = realloc(text->bytes, *capacity = 2 * *capacity + 256);
        if (!grown) return false;
        text->bytes = grown;
    }
    for (size_t i = 0; i < n_bytes; i++) text->bytes[text->n_bytes++] = (char)(unit >> 8 * i);
    text->bytes[text->n_bytes] = '\0';
    return true;
}

// Files that were joined may each have had a byte order mark.
static void trim(wf_file_text *text) {
    char *start = text->bytes + (strncmp(text->bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    char *end = text->bytes + text->n_bytes;
    start += strspn(start, " \t");
    while (end > start && (end[-1] == ' ' || end[-1] == '\t')) end--;
    text->n_bytes = (size_t)(end - start);
    memmove(text->bytes, start, text->n_bytes);
    text->bytes[text->n_bytes] = '\0';
}

static weft_status read_line(batch_input *in, input_line *out, weft_error *err) {
    const size_t width = in->unit_bytes, max_bytes = (size_t)MAX_BODY_BYTES * width;
    size_t capacity = 0;
    bool has_memory = append_unit(&out->text, &capacity, BYTE_ORDER_MARK, width > 1 ? width : 0);
    int64_t unit;
    while (has_memory && (unit = read_unit(in)) != EOF && unit != '\n' && unit != '\r')
        if (out->text.n_bytes <= max_bytes) has_memory = append_unit(&out->text, &capacity, unit, width);
    if (has_memory && unit == '\r' && (unit = read_unit(in)) != '\n' && unit != EOF)
        fseeko(in->stream, -(off_t)width, SEEK_CUR);
    if (ferror(in->stream)) return wf_fail(err, WEFT_IO, "cannot read '%s': %s", in->path, strerror(errno));
    out->number = ++in->number;
    if (out->text.n_bytes > max_bytes)
        wf_error_set(&out->error, WEFT_BAD_ARGUMENT, "the line is longer than %d MiB", MAX_BODY_BYTES >> 20);
    else if (has_memory && width > 1)
        has_memory = wf_decode_text(&out->text, in->path, &out->error) != WEFT_NO_MEMORY;
    if (!has_memory) return wf_fail_memory(err, "reading the input");
    if (out->error.status == WEFT_OK) trim(&out->text);
    return WEFT_OK;
}

// The next line that is not blank, of any shard.
static weft_status read_filled_line(batch_input *in, input_line *out, weft_error *err) {
    for (*out = (input_line){0}; !feof(in->stream); *out = (input_line){0}) {
        const weft_status status = read_line(in, out, err);
        if (status == WEFT_OK && (out->text.n_bytes || out->error.status != WEFT_OK)) {
            out->ordinal = in->ordinal++;
            return WEFT_OK;
        }
        free(out->text.bytes);
        WF_TRY(status);
    }
    return WEFT_OK;
}

static bool is_in_shard(const batch_input *in, const input_line *line) {
    return line->ordinal % in->shard.count == in->shard.index - 1;
}

static weft_status count_lines(batch_input *in, weft_error *err) {
    bool has_object = false;
    for (;;) {
        input_line line;
        WF_TRY(read_filled_line(in, &line, err));
        if (!line.number) break;
        const char *text = line.text.bytes;
        const bool is_binary = in->unit_bytes == 1 && strlen(text) < line.text.n_bytes;
        has_object |= !is_binary && *text == '{' && text[line.text.n_bytes - 1] == '}';
        in->n_lines += is_in_shard(in, &line);
        free(line.text.bytes);
        if (is_binary && !has_object)
            return wf_fail(err, WEFT_UNSUPPORTED,
                           "'%s' is a binary file: it has zero bytes; if it is text, save it as UTF-8",
                           in->path);
    }
    if (has_object || in->ordinal == 0) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "'%s' is not JSON Lines: each line must be one whole JSON object",
                   in->path);
}

weft_status input_open(batch_input *in, const char *path, shard part, weft_error *err) {
    *in = (batch_input){.path = path, .shard = part};
    // Opening a named pipe would wait for its writer.
    if (stat(path, &in->opened) == 0 && !S_ISREG(in->opened.st_mode))
        return wf_fail(err, WEFT_UNSUPPORTED, "'%s' is not a regular file, which a batch needs to resume",
                       path);
    if (!(in->stream = fopen(path, "rb")))
        return wf_fail(err, WEFT_IO, "cannot open '%s': %s", path, strerror(errno));
    go_to_start(in);
    WF_TRY(count_lines(in, err));
    go_to_start(in);
    return WEFT_OK;
}

weft_status input_next(batch_input *in, input_line *out, weft_error *err) {
    for (;;) {
        WF_TRY(read_filled_line(in, out, err));
        if (!out->number || is_in_shard(in, out)) break;
        free(out->text.bytes);
    }
    struct stat now;
    if (fstat(fileno(in->stream), &now) == 0 && now.st_size == in->opened.st_size &&
        now.st_mtime == in->opened.st_mtime)
        return WEFT_OK;
    free(out->text.bytes);
    return wf_fail(err, WEFT_IO, "'%s' changed while it was being read", in->path);
}

void input_close(batch_input *in) {
    if (in->stream) fclose(in->stream);
}

#include "tools/text_file.h"

#include "base/error.h"
#include "base/size.h"
#include "text/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *mark;
    size_t n_mark;
} encoding;

// The one that the byte order mark names. UTF-32LE's starts with UTF-16LE's.
static const encoding *wide_encoding(const wf_file_text *text) {
    static const encoding known[] = {{"UTF-32LE", "\xFF\xFE\0\0", 4},
                                     {"UTF-32BE", "\0\0\xFE\xFF", 4},
                                     {"UTF-16LE", "\xFF\xFE", 2},
                                     {"UTF-16BE", "\xFE\xFF", 2}};
    for (const encoding *e = known; e < known + WF_COUNT(known); e++)
        if (text->n_bytes >= e->n_mark && memcmp(text->bytes, e->mark, e->n_mark) == 0) return e;
    return NULL;
}

static weft_status convert_to_utf8(wf_file_text *text, const encoding *from, const char *name,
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
    *text = (wf_file_text){utf8, (size_t)(out - utf8)};
    if (n_left == 0) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "'%s' starts as %s text, but is damaged or binary from byte %zu",
                   name, from->name, n_read);
}

static void drop_editor_marks(wf_file_text *text) {
    const char *in = text->bytes + (strncmp(text->bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    char *out = text->bytes;
    for (; *in; in++)
        if (in[0] != '\r' || in[1] != '\n') *out++ = *in == '\r' ? '\n' : *in;
    *out = '\0';
    text->n_bytes = (size_t)(out - text->bytes);
}

static weft_status check_utf8(const wf_file_text *text, const char *name, weft_error *err) {
    const size_t n_valid = wf_utf8_valid_prefix(text->bytes, text->n_bytes);
    if (n_valid == text->n_bytes) return WEFT_OK;
    size_t line = 1;
    for (size_t i = 0; i < n_valid; i++) line += text->bytes[i] == '\n';
    return wf_fail(
        err, WEFT_UNSUPPORTED,
        "'%s' is binary or not UTF-8: line %zu has the byte 0x%02X; if it is text, save it as UTF-8", name,
        line, (unsigned char)text->bytes[n_valid]);
}

weft_status wf_decode_text(wf_file_text *text, const char *name, weft_error *err) {
    const encoding *wide = wide_encoding(text);
    if (wide) WF_TRY(convert_to_utf8(text, wide, name, err));
    if (memchr(text->bytes, 0, text->n_bytes))
        return wf_fail(err, WEFT_UNSUPPORTED,
                       "'%s' is a binary file: it has zero bytes; if it is text, save it as UTF-8", name);
    drop_editor_marks(text);
    return check_utf8(text, name, err);
}

weft_status wf_read_stream(wf_file_text *out, FILE *stream, const char *name, bool as_text, weft_error *err) {
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        char *grown = realloc(out->bytes, capacity + 1);
        if (!grown) return wf_fail(err, WEFT_NO_MEMORY, "out of memory reading '%s'", name);
        out->bytes = grown;
        out->n_bytes += fread(grown + out->n_bytes, 1, capacity - out->n_bytes, stream);
        grown[out->n_bytes] = '\0';
        if (ferror(stream)) return wf_fail(err, WEFT_IO, "cannot read '%s': %s", name, strerror(errno));
        // A model that was named by mistake need not be read to its end.
        const bool is_binary = as_text && !wide_encoding(out) && memchr(grown, 0, out->n_bytes);
        if (feof(stream) || is_binary) return as_text ? wf_decode_text(out, name, err) : WEFT_OK;
    }
}

weft_status wf_read_file(wf_file_text *out, const char *path, bool as_text, weft_error *err) {
    *out = (wf_file_text){0};
    FILE *file = fopen(path, "rb");
    if (!file) return wf_fail(err, WEFT_IO, "cannot open '%s': %s", path, strerror(errno));
    const weft_status status = wf_read_stream(out, file, path, as_text, err);
    fclose(file);
    return status;
}

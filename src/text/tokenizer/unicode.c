#include "text/tokenizer/unicode.h"

#include <utf8proc.h>

enum {
    MAX_DECOMPOSITION = 4, // canonical, in code points
    CAPITAL_I_WITH_DOT = 0x130,
    COMBINING_DOT = 0x307,
    NON_JOINER = 0x200C,
    JOINER = 0x200D,
    // A vowel that joins nothing, but that utf8proc 2.8 takes for an empty final consonant, and drops.
    HANGUL_O_YAE = 0x11A7,
};

bool wf_is_word_character(int32_t c) {
    const utf8proc_category_t category = utf8proc_category(c);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || c == NON_JOINER || c == JOINER;
}

wf_string wf_strip_left(wf_string text) {
    while (text.n_bytes > 0) {
        const wf_character c = wf_utf8_read(text.bytes, text.n_bytes);
        if (!wf_is_space(c.code_point)) break;
        text = (wf_string){text.bytes + c.n_bytes, text.n_bytes - c.n_bytes};
    }
    return text;
}

wf_string wf_strip_right(wf_string text) {
    while (text.n_bytes > 0) {
        const wf_character c = wf_utf8_read_last(text.bytes, text.n_bytes);
        if (!wf_is_space(c.code_point)) break;
        text.n_bytes -= c.n_bytes;
    }
    return text;
}

static int combining_class(int32_t c) { return utf8proc_get_property(c)->combining_class; }

// A stable sort, with a pass for each class present. utf8proc's own takes quadratic time.
static bool sort_marks(wf_normalizer *n, int32_t *marks, size_t n_marks) {
    int32_t *sorted = wf_buffer_reserve(&n->sorted, n_marks, sizeof *sorted);
    if (!sorted) return false;
    size_t n_sorted = 0;
    for (int current = 0, next; n_sorted < n_marks; current = next) {
        next = INT16_MAX;
        for (size_t i = 0; i < n_marks; i++) {
            const int own = combining_class(marks[i]);
            if (own == current) sorted[n_sorted++] = marks[i];
            if (own > current && own < next) next = own;
        }
    }
    memcpy(marks, sorted, n_marks * sizeof *marks);
    return true;
}

static bool order_canonically(wf_normalizer *n, int32_t *points, size_t n_points) {
    for (size_t start = 0, end; start < n_points; start = end + 1) {
        for (end = start; end < n_points && combining_class(points[end]) != 0;) end++;
        if (end - start > 1 && !sort_marks(n, points + start, end - start)) return false;
    }
    return true;
}

static void add_code_point(wf_normalizer *n, int32_t c) {
    utf8proc_uint8_t bytes[4];
    wf_builder_add(&n->result, (const char *)bytes, (size_t)utf8proc_encode_char(c, bytes));
}

static void add_code_points(wf_normalizer *n, const int32_t *points, size_t n_points, unsigned steps) {
    for (size_t i = 0; i < n_points; i++) {
        const int32_t c = points[i];
        if (steps & WF_STRIP_ACCENTS && utf8proc_category(c) == UTF8PROC_CATEGORY_MN) continue;
        add_code_point(n, steps & WF_LOWERCASE ? utf8proc_tolower(c) : c);
        if (steps & WF_LOWERCASE && c == CAPITAL_I_WITH_DOT) add_code_point(n, COMBINING_DOT);
    }
}

// Normalises a character and those after it, up to one that nothing before can affect. Returns the bytes
// that it took, or 0 if out of memory.
static size_t add_cluster(wf_normalizer *n, const char *text, size_t n_bytes, unsigned steps) {
    const bool decomposes = steps & (WF_COMPOSE | WF_STRIP_ACCENTS);
    size_t at = 0, n_points = 0;
    while (at < n_bytes) {
        const wf_character c = wf_utf8_read(text + at, n_bytes - at);
        if (at > 0 && (c.code_point < 0x80 || c.code_point == HANGUL_O_YAE)) break;
        int32_t *all = wf_buffer_reserve(&n->code_points, n_points + MAX_DECOMPOSITION, sizeof *all);
        if (!all) return 0;
        n_points += (size_t)utf8proc_decompose_char(c.code_point, all + n_points, MAX_DECOMPOSITION,
                                                    decomposes ? UTF8PROC_DECOMPOSE : 0, NULL);
        at += c.n_bytes;
    }
    int32_t *points = n->code_points.data;
    if (decomposes && !order_canonically(n, points, n_points)) return 0;
    if (decomposes && !(steps & WF_STRIP_ACCENTS))
        n_points = (size_t)utf8proc_normalize_utf32(points, (utf8proc_ssize_t)n_points,
                                                    UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    add_code_points(n, points, n_points, steps);
    return at;
}

// The length of the ASCII that starts the text, but for a last character that a mark might follow.
static size_t plain_length(const char *text, size_t n_bytes) {
    size_t n = 0;
    while (n < n_bytes && (uint8_t)text[n] < 0x80) n++;
    return n == 0 || n == n_bytes ? n : n - 1;
}

static void add_bytes(wf_normalizer *n, const char *bytes, size_t n_bytes, unsigned steps) {
    const size_t start = n->result.n_bytes;
    wf_builder_add(&n->result, bytes, n_bytes);
    char *added = n->result.buffer.data;
    for (size_t i = start, end = steps & WF_LOWERCASE ? n->result.n_bytes : 0; i < end; i++)
        added[i] = (char)(added[i] >= 'A' && added[i] <= 'Z' ? added[i] - 'A' + 'a' : added[i]);
}

weft_status wf_normalize_text(wf_normalizer *n, wf_string *text, unsigned steps, weft_error *err) {
    if (steps == 0) return WEFT_OK;
    for (size_t at = 0, length; at < text->n_bytes; at += length) {
        const char *rest = text->bytes + at;
        const size_t n_rest = text->n_bytes - at;
        length = wf_utf8_length(rest, n_rest) == 0 ? 1 : plain_length(rest, n_rest);
        if (length > 0)
            add_bytes(n, rest, length, steps);
        else
            length = add_cluster(n, rest, n_rest, steps);
        if (length == 0) return wf_fail_memory(err, "normalising a text");
    }
    return wf_builder_take(text, &n->result, err);
}

void wf_normalizer_clear(wf_normalizer *n) {
    free(n->result.buffer.data);
    free(n->code_points.data);
    free(n->sorted.data);
}

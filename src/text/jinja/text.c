#include "text/jinja/text.h"

#include "base/size.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

// Strings lie within [first, end), and what is outside is free to take.
struct wj_block {
    char *bytes;
    bool *marks;
    size_t first, end, capacity;
};

static bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

static void check_length(wj_run *r, size_t n_bytes) {
    if (n_bytes > WJ_MAX_TEXT) wj_fail_limit(r, WJ_MAX_TEXT >> 20, "MiB of text");
}

wj_string *wj_string_new(wj_run *r, const char *bytes, size_t n_bytes) {
    check_length(r, n_bytes);
    return WJ_NEW(r, wj_string, .bytes = bytes, .n_bytes = n_bytes, .n_chars = WJ_NOWHERE);
}

wj_string *wj_literal(wj_run *r, const char *text) { return wj_string_new(r, text, strlen(text)); }

wj_string *wj_substring(wj_run *r, const wj_string *s, size_t start, size_t end) {
    return WJ_NEW(r, wj_string, s->bytes + start, s->marks ? s->marks + start : NULL, end - start,
                  s->n_chars == s->n_bytes ? end - start : WJ_NOWHERE, s->block);
}

wj_string *wj_marked(wj_run *r, const wj_string *s) {
    wj_charge_bytes(r, s->n_bytes);
    wj_string *marked = wj_string_new(r, s->bytes, s->n_bytes);
    marked->marks = memset(wj_allocate(r, s->n_bytes, 1), true, s->n_bytes);
    return marked;
}

static void copy(wj_run *r, char *bytes, bool *marks, const wj_string *s, size_t start, size_t n_bytes) {
    wj_charge_bytes(r, n_bytes);
    memcpy(bytes, s->bytes + start, n_bytes);
    if (s->marks)
        memcpy(marks, s->marks + start, n_bytes);
    else
        memset(marks, false, n_bytes);
}

static void append(wj_run *r, struct wj_block *k, const wj_string *s) {
    copy(r, k->bytes + k->end, k->marks + k->end, s, 0, s->n_bytes);
    k->end += s->n_bytes;
}

wj_string *wj_concatenate(wj_run *r, wj_string *a, wj_string *b) {
    if (a->n_bytes == 0) return b;
    if (b->n_bytes == 0) return a;
    const size_t n_bytes = a->n_bytes + b->n_bytes;
    check_length(r, n_bytes);
    struct wj_block *k = a->block;
    size_t start;
    if (k && a->bytes + a->n_bytes == k->bytes + k->end && b->n_bytes <= k->capacity - k->end) {
        append(r, k, b);
        start = k->end - n_bytes;
    } else if ((k = b->block) && b->bytes == k->bytes + k->first && a->n_bytes <= k->first) {
        start = k->first -= a->n_bytes;
        copy(r, k->bytes + start, k->marks + start, a, 0, a->n_bytes);
    } else {
        start = n_bytes / 4;
        const size_t capacity = start + n_bytes + n_bytes / 2 + 16;
        k = WJ_NEW(r, struct wj_block, wj_allocate(r, capacity, 1), wj_allocate(r, capacity, 1), start, start,
                   capacity);
        append(r, k, a);
        append(r, k, b);
    }
    const bool is_counted = a->n_chars != WJ_NOWHERE;
    return WJ_NEW(r, wj_string, k->bytes + start, k->marks + start, n_bytes,
                  is_counted ? a->n_chars + wj_count_chars(r, b) : WJ_NOWHERE, k);
}

const char *wj_terminated(wj_run *r, const wj_string *s) {
    wj_charge_bytes(r, s->n_bytes);
    char *text = memcpy(wj_allocate(r, s->n_bytes + 1, 1), s->bytes, s->n_bytes);
    text[s->n_bytes] = '\0';
    return text;
}

bool wj_equals_text(const wj_string *s, const char *text) {
    if (s->n_bytes && s->bytes[0] != text[0]) return false;
    return strlen(text) == s->n_bytes && memcmp(s->bytes, text, s->n_bytes) == 0;
}

bool wj_has_at(wj_run *r, const wj_string *s, size_t at, const wj_string *part) {
    if (at > s->n_bytes || part->n_bytes > s->n_bytes - at) return false;
    wj_charge_bytes(r, part->n_bytes);
    return memcmp(s->bytes + at, part->bytes, part->n_bytes) == 0;
}

size_t wj_find(wj_run *r, const wj_string *s, const wj_string *part, size_t start) {
    if (part->n_bytes == 0) return start;
    for (size_t at = start; at < s->n_bytes; at++) {
        const char *first = memchr(s->bytes + at, part->bytes[0], s->n_bytes - at);
        const size_t next = first ? (size_t)(first - s->bytes) : s->n_bytes;
        wj_charge_bytes(r, next - at);
        at = next;
        if (wj_has_at(r, s, at, part)) return at;
    }
    return WJ_NOWHERE;
}

size_t wj_find_last(wj_run *r, const wj_string *s, const wj_string *part, size_t end) {
    if (part->n_bytes > end) return WJ_NOWHERE;
    for (size_t at = end - part->n_bytes + 1; at-- > 0;)
        if (wj_has_at(r, s, at, part)) return at;
    return WJ_NOWHERE;
}

size_t wj_count_chars(wj_run *r, wj_string *s) {
    if (s->n_chars != WJ_NOWHERE) return s->n_chars;
    wj_charge_bytes(r, s->n_bytes);
    size_t n = 0;
    for (size_t i = 0; i < s->n_bytes; i++) n += !is_continuation(s->bytes[i]);
    return s->n_chars = n;
}

static size_t distance(size_t a, size_t b) { return a < b ? b - a : a - b; }

size_t wj_char_offset(wj_run *r, wj_string *s, size_t index) {
    const size_t n_chars = wj_count_chars(r, s);
    if (index >= n_chars) return s->n_bytes;
    if (n_chars == s->n_bytes) return index;
    size_t from = index > n_chars / 2 ? n_chars : 0, at = from ? s->n_bytes : 0;
    if (r->cursor.text == s->bytes && r->cursor.index < n_chars &&
        distance(r->cursor.index, index) < distance(from, index))
        from = r->cursor.index, at = r->cursor.offset;
    wj_charge(r, distance(from, index) / 4);
    for (; from < index; from++) wj_next_char(s, &at);
    for (; from > index; from--) wj_previous_char(s, &at);
    r->cursor.text = s->bytes;
    r->cursor.index = index;
    return r->cursor.offset = at;
}

int32_t wj_next_char(const wj_string *s, size_t *at) {
    const uint8_t *bytes = (const uint8_t *)s->bytes + *at;
    int32_t c = bytes[0];
    *at += c < 0x80 ? 1 : (size_t)utf8proc_iterate(bytes, (utf8proc_ssize_t)(s->n_bytes - *at), &c);
    return c;
}

int32_t wj_previous_char(const wj_string *s, size_t *at) {
    while (is_continuation(s->bytes[--*at])) {
    }
    size_t start = *at;
    return wj_next_char(s, &start);
}

// Lengthens the text, and returns where the new bytes go.
static size_t extend(wj_run *r, wj_builder *b, size_t n_bytes) {
    const size_t start = b->n_bytes;
    check_length(r, start + n_bytes);
    if (!b->bytes || start + n_bytes > b->capacity) {
        const size_t capacity = wf_max(wf_max(32, start + n_bytes), 2 * b->capacity);
        char *bytes = wj_allocate(r, capacity, 1);
        bool *marks = wj_allocate(r, capacity, 1);
        if (b->bytes) {
            memcpy(bytes, b->bytes, start);
            memcpy(marks, b->marks, start);
        }
        *b = (wj_builder){bytes, marks, start, capacity};
    }
    b->n_bytes += n_bytes;
    return start;
}

void wj_add_bytes(wj_run *r, wj_builder *b, const char *bytes, size_t n_bytes, bool mark) {
    wj_charge_bytes(r, n_bytes);
    const size_t at = extend(r, b, n_bytes);
    memcpy(b->bytes + at, bytes, n_bytes);
    memset(b->marks + at, mark, n_bytes);
}

void wj_add_text(wj_run *r, wj_builder *b, const char *text) {
    wj_add_bytes(r, b, text, strlen(text), false);
}

void wj_add_part(wj_run *r, wj_builder *b, const wj_string *s, size_t start, size_t end) {
    const size_t at = extend(r, b, end - start);
    copy(r, b->bytes + at, b->marks + at, s, start, end - start);
}

void wj_add(wj_run *r, wj_builder *b, const wj_string *s) { wj_add_part(r, b, s, 0, s->n_bytes); }

void wj_add_repeated(wj_run *r, wj_builder *b, const wj_string *s, int64_t n_times) {
    if (n_times <= 0 || s->n_bytes == 0) return;
    check_length(r, n_times > WJ_MAX_TEXT ? SIZE_MAX : (size_t)n_times * s->n_bytes);
    for (int64_t i = 0; i < n_times; i++) wj_add(r, b, s);
}

void wj_add_char(wj_run *r, wj_builder *b, int32_t c, bool mark) {
    if (!utf8proc_codepoint_valid(c)) wj_fail(r, "U+%04X is not a character", (unsigned)c);
    uint8_t bytes[4];
    wj_add_bytes(r, b, (const char *)bytes, (size_t)utf8proc_encode_char(c, bytes), mark);
}

void wj_add_printed(wj_run *r, wj_builder *b, bool mark, const char *format, ...) {
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    wj_charge(r, 4);
    wj_add_bytes(r, b, text, strlen(text), mark);
}

wj_string *wj_built(wj_run *r, const wj_builder *b) {
    return WJ_NEW(r, wj_string, b->bytes ? b->bytes : "", b->marks, b->n_bytes, WJ_NOWHERE, NULL);
}

// Strings. They are valid UTF-8 and immutable, and each byte has a mark that says whether it came from a
// message. Whatever copies bytes copies their marks.
#pragma once

#include "text/jinja/run.h"

#include <string.h>

#define WJ_NOWHERE SIZE_MAX

typedef struct {
    const char *bytes; // not terminated
    const bool *marks; // NULL if no byte is marked
    size_t n_bytes;
    size_t n_chars; // WJ_NOWHERE until counted. A template's own are counted, since threads share them
    struct wj_block *block; // the memory around it, into which a concatenation may grow
} wj_string;

// For "%.*s".
#define WJ_SHOW(string) (int)(string)->n_bytes, (string)->bytes

// These borrow the bytes.
wj_string *wj_string_new(wj_run *r, const char *bytes, size_t n_bytes);
wj_string *wj_literal(wj_run *r, const char *text);
wj_string *wj_substring(wj_run *r, const wj_string *s, size_t start, size_t end);
wj_string *wj_marked(wj_run *r, const wj_string *s);

// Takes time for the shorter string only, if the longer one is the latest result of a concatenation.
wj_string *wj_concatenate(wj_run *r, wj_string *a, wj_string *b);
const char *wj_terminated(wj_run *r, const wj_string *s);

bool wj_equals_text(const wj_string *s, const char *text);
bool wj_has_at(wj_run *r, const wj_string *s, size_t at, const wj_string *part);
// Offsets of the first match from `start` on, and of the last that ends by `end`; or WJ_NOWHERE.
size_t wj_find(wj_run *r, const wj_string *s, const wj_string *part, size_t start);
size_t wj_find_last(wj_run *r, const wj_string *s, const wj_string *part, size_t end);

size_t wj_count_chars(wj_run *r, wj_string *s);
// Where character `index` starts, or the end.
size_t wj_char_offset(wj_run *r, wj_string *s, size_t index);
// The character that starts, or ends, at `*at`, which moves past it.
int32_t wj_next_char(const wj_string *s, size_t *at);
int32_t wj_previous_char(const wj_string *s, size_t *at);

// Starts zeroed.
typedef struct {
    char *bytes;
    bool *marks;
    size_t n_bytes, capacity;
} wj_builder;

void wj_add_bytes(wj_run *r, wj_builder *b, const char *bytes, size_t n_bytes, bool mark);
void wj_add_text(wj_run *r, wj_builder *b, const char *text);
void wj_add_part(wj_run *r, wj_builder *b, const wj_string *s, size_t start, size_t end);
void wj_add(wj_run *r, wj_builder *b, const wj_string *s);
void wj_add_repeated(wj_run *r, wj_builder *b, const wj_string *s, int64_t n_times);
void wj_add_char(wj_run *r, wj_builder *b, int32_t c, bool mark);
// Up to 63 bytes.
void wj_add_printed(wj_run *r, wj_builder *b, bool mark, const char *format, ...) WF_PRINTF(4);
wj_string *wj_built(wj_run *r, const wj_builder *b);

static inline bool wj_is_one_of(int32_t c, const char *ascii) {
    return c > 0 && c < 0x80 && strchr(ascii, c);
}
static inline bool wj_mark_at(const wj_string *s, size_t at) { return s->marks && s->marks[at]; }

// Python's classes and cases, in unicode.c.

typedef enum { WJ_LOWER, WJ_UPPER, WJ_TITLE, WJ_CAPITALIZE, WJ_SWAPCASE, WJ_CASEFOLD } wj_case;
typedef enum { WJ_LEFT = 1, WJ_RIGHT = 2, WJ_BOTH = 3 } wj_sides;

bool wj_is_space(int32_t c);
bool wj_is_line_break(int32_t c);
bool wj_is_letter(int32_t c);
bool wj_is_decimal(int32_t c);
bool wj_is_digit(int32_t c);
bool wj_is_numeric(int32_t c);
bool wj_is_word_char(int32_t c);
bool wj_is_printable(int32_t c);
bool wj_is_lower(int32_t c);
bool wj_is_upper(int32_t c); // or title case
wj_string *wj_change_case(wj_run *r, const wj_string *s, wj_case to);
// NULL `chars` means white space.
wj_string *wj_strip(wj_run *r, const wj_string *s, const wj_string *chars, wj_sides sides);

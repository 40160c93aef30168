// Classes and cases of characters, as Python's str has them.
#include "text/jinja/text.h"

#include <utf8proc.h>

enum { DOTTED_I = 0x130, DOT_ABOVE = 0x307, SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2, MAX_FOLDED = 4 };

static bool is_between(int32_t c, utf8proc_category_t first, utf8proc_category_t last) {
    const utf8proc_category_t category = utf8proc_category(c);
    return category >= first && category <= last;
}

bool wj_is_line_break(int32_t c) {
    return (c >= '\n' && c <= '\r') || (c >= 0x1C && c <= 0x1E) || c == 0x85 || c == 0x2028 || c == 0x2029;
}

bool wj_is_space(int32_t c) {
    if (c == ' ' || c == '\t' || c == 0x1F || wj_is_line_break(c)) return true;
    return c >= 0x80 && utf8proc_category(c) == UTF8PROC_CATEGORY_ZS;
}

bool wj_is_letter(int32_t c) { return is_between(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool wj_is_decimal(int32_t c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_ND; }
bool wj_is_numeric(int32_t c) { return is_between(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO); }
bool wj_is_word_char(int32_t c) { return c == '_' || wj_is_letter(c) || wj_is_numeric(c); }
bool wj_is_lower(int32_t c) { return utf8proc_category(c) == UTF8PROC_CATEGORY_LL; }

bool wj_is_upper(int32_t c) {
    return utf8proc_category(c) == UTF8PROC_CATEGORY_LU || utf8proc_category(c) == UTF8PROC_CATEGORY_LT;
}

// Superscripts and the like count too.
bool wj_is_digit(int32_t c) {
    int32_t plain[MAX_FOLDED];
    const utf8proc_option_t options = UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT;
    return wj_is_numeric(c) && utf8proc_decompose_char(c, plain, MAX_FOLDED, options, NULL) == 1 &&
           wj_is_decimal(plain[0]);
}

bool wj_is_printable(int32_t c) {
    return c == ' ' || is_between(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

static bool is_cased(int32_t c) { return wj_is_lower(c) || wj_is_upper(c); }

static void add_lower(wj_run *r, wj_builder *b, int32_t c, bool ends_word, bool mark) {
    wj_add_char(r, b, c == SIGMA && ends_word ? FINAL_SIGMA : utf8proc_tolower(c), mark);
    if (c == DOTTED_I) wj_add_char(r, b, DOT_ABOVE, mark);
}

// utf8proc maps one character to one, but its case folding knows those that become several, such as U+00DF.
static void add_expanded(wj_run *r, wj_builder *b, int32_t c, wj_case to, bool mark) {
    int32_t folded[MAX_FOLDED];
    utf8proc_ssize_t n = utf8proc_decompose_char(c, folded, MAX_FOLDED, UTF8PROC_CASEFOLD, NULL);
    if (n < 1 || n > MAX_FOLDED || (to != WJ_CASEFOLD && (n == 1 || !wj_is_lower(c)))) {
        folded[0] = c;
        n = 1;
    }
    for (utf8proc_ssize_t i = 0; i < n; i++) {
        if (to == WJ_UPPER) folded[i] = utf8proc_toupper(folded[i]);
        if (to == WJ_TITLE && i == 0) folded[i] = utf8proc_totitle(folded[i]);
        wj_add_char(r, b, folded[i], mark);
    }
}

wj_string *wj_change_case(wj_run *r, const wj_string *s, wj_case to) {
    wj_builder b = {0};
    bool follows_cased = false;
    for (size_t at = 0; at < s->n_bytes;) {
        const bool is_first = at == 0, mark = wj_mark_at(s, at);
        const int32_t c = wj_next_char(s, &at);
        wj_case own = to;
        if (to == WJ_TITLE && follows_cased) own = WJ_LOWER;
        if (to == WJ_CAPITALIZE) own = is_first ? WJ_TITLE : WJ_LOWER;
        if (to == WJ_SWAPCASE) own = wj_is_lower(c) ? WJ_UPPER : WJ_LOWER;
        size_t next = at;
        if (own == WJ_LOWER)
            add_lower(r, &b, c, follows_cased && (at == s->n_bytes || !is_cased(wj_next_char(s, &next))),
                      mark);
        else
            add_expanded(r, &b, c, own, mark);
        follows_cased = is_cased(c);
    }
    return wj_built(r, &b);
}

static bool is_among(wj_run *r, int32_t c, const wj_string *chars) {
    wj_charge(r, 1 + (chars ? chars->n_bytes / 4 : 0));
    if (!chars) return wj_is_space(c);
    for (size_t at = 0; at < chars->n_bytes;)
        if (wj_next_char(chars, &at) == c) return true;
    return false;
}

wj_string *wj_strip(wj_run *r, const wj_string *s, const wj_string *chars, wj_sides sides) {
    size_t start = 0, end = s->n_bytes;
    if (sides & WJ_LEFT)
        for (size_t at = start; at < end && is_among(r, wj_next_char(s, &at), chars);) start = at;
    if (sides & WJ_RIGHT)
        for (size_t at = end; at > start && is_among(r, wj_previous_char(s, &at), chars);) end = at;
    return wj_substring(r, s, start, end);
}

// The methods of strings.
#include "base/size.h"
#include "text/jinja/builtins.h"

wj_value wj_case_builtin(wj_run *r, const wj_call *c) {
    return wj_string_like(c->self, wj_change_case(r, wj_str(r, c->self), c->variant));
}

wj_value wj_strip_builtin(wj_run *r, const wj_call *c) {
    const wj_string *chars = wj_is_given(c->at[0]) ? wj_require_string(r, c->at[0]) : NULL;
    return wj_string_like(c->self, wj_strip(r, wj_str(r, c->self), chars, c->variant));
}

wj_value wj_has_case_builtin(wj_run *r, const wj_call *c) {
    const wj_value s = wj_of_string(wj_str(r, c->self));
    bool has_cased = false;
    for (size_t at = 0; at < s.string->n_bytes;) {
        const int32_t one = wj_next_char(s.string, &at);
        has_cased |= wj_is_lower(one) || wj_is_upper(one);
    }
    return wj_bool(wj_equal(r, s, wj_of_string(wj_change_case(r, s.string, c->variant))) && has_cased);
}

enum { ALNUM, ALPHA, ASCII, DECIMAL, DIGIT, NUMERIC, PRINTABLE, SPACE };

static bool is_alnum(int32_t c) { return wj_is_letter(c) || wj_is_numeric(c); }
static bool is_ascii(int32_t c) { return c < 0x80; }

static wj_value is_all(wj_run *r, const wj_call *c) {
    static bool (*const CLASSES[])(int32_t) = {is_alnum,    wj_is_letter,  is_ascii,        wj_is_decimal,
                                               wj_is_digit, wj_is_numeric, wj_is_printable, wj_is_space};
    const wj_string *s = c->self.string;
    for (size_t at = 0; at < s->n_bytes; wj_charge(r, 1))
        if (!CLASSES[c->variant](wj_next_char(s, &at))) return wj_bool(false);
    return wj_bool(s->n_bytes > 0 || c->variant == ASCII || c->variant == PRINTABLE);
}

static void push_part(wj_run *r, wj_list *parts, const wj_string *s, size_t start, size_t end) {
    wj_push(r, parts, wj_of_string(wj_substring(r, s, start, end)));
}

// Moves `*at` towards one side of the string, over white space or over anything else.
static void skip(wj_run *r, const wj_string *s, size_t *at, wj_sides towards, bool spaces) {
    for (size_t next = *at; next != (towards == WJ_RIGHT ? s->n_bytes : 0); *at = next) {
        wj_charge(r, 1);
        if (wj_is_space((towards == WJ_RIGHT ? wj_next_char : wj_previous_char)(s, &next)) != spaces) return;
    }
}

// The parts come in the order found, `towards` one side.
static wj_list *split_at_spaces(wj_run *r, const wj_string *s, int64_t n_splits, wj_sides towards) {
    wj_list *parts = wj_list_new(r);
    const size_t end = towards == WJ_RIGHT ? s->n_bytes : 0;
    for (size_t at = s->n_bytes - end; skip(r, s, &at, towards, true), at != end;) {
        const size_t start = at;
        if ((int64_t)parts->n == n_splits) at = end;
        skip(r, s, &at, towards, false);
        push_part(r, parts, s, wf_min(start, at), wf_max(start, at));
    }
    return parts;
}

static wj_list *split_at(wj_run *r, const wj_string *s, const wj_string *separator, int64_t n_splits,
                         wj_sides towards) {
    if (separator->n_bytes == 0) wj_fail(r, "empty separator");
    wj_list *parts = wj_list_new(r);
    size_t start = 0, end = s->n_bytes;
    while ((int64_t)parts->n != n_splits) {
        const size_t at =
            towards == WJ_RIGHT ? wj_find(r, s, separator, start) : wj_find_last(r, s, separator, end);
        if (at == WJ_NOWHERE) break;
        if (towards == WJ_RIGHT) {
            push_part(r, parts, s, start, at);
            start = at + separator->n_bytes;
        } else {
            push_part(r, parts, s, at + separator->n_bytes, end);
            end = at;
        }
    }
    push_part(r, parts, s, start, end);
    return parts;
}

wj_list *wj_split(wj_run *r, const wj_string *s, const char *separator) {
    return split_at(r, s, wj_literal(r, separator), -1, WJ_RIGHT);
}

static wj_value split(wj_run *r, const wj_call *c) {
    const int64_t n_splits = wj_integer_or(r, c->at[1], -1);
    wj_list *parts = wj_is_given(c->at[0])
                         ? split_at(r, c->self.string, wj_require_string(r, c->at[0]), n_splits, c->variant)
                         : split_at_spaces(r, c->self.string, n_splits, c->variant);
    return wj_of_list(WJ_LIST, c->variant == WJ_RIGHT ? parts : wj_reversed(r, parts));
}

static wj_value partition(wj_run *r, const wj_call *c) {
    const wj_list *halves = split_at(r, c->self.string, wj_require_string(r, c->at[0]), 1, c->variant);
    const wj_string *s = c->self.string, *first = wj_at(halves, 0).string;
    const size_t n_separator = halves->n == 2 ? c->at[0].string->n_bytes : 0;
    const size_t at = c->variant == WJ_RIGHT ? first->n_bytes : s->n_bytes - first->n_bytes - n_separator;
    wj_list *parts = wj_list_new(r);
    push_part(r, parts, s, 0, at);
    push_part(r, parts, s, at, at + n_separator);
    push_part(r, parts, s, at + n_separator, s->n_bytes);
    return wj_of_list(WJ_TUPLE, parts);
}

wj_list *wj_split_lines(wj_run *r, const wj_string *s, bool keeps_ends) {
    wj_list *lines = wj_list_new(r);
    wj_charge(r, s->n_bytes / 4);
    size_t start = 0;
    for (size_t at = 0; at < s->n_bytes;) {
        const size_t end = at;
        const int32_t c = wj_next_char(s, &at);
        if (!wj_is_line_break(c)) continue;
        if (c == '\r' && at < s->n_bytes && s->bytes[at] == '\n') at++;
        push_part(r, lines, s, start, keeps_ends ? at : end);
        start = at;
    }
    if (start < s->n_bytes) push_part(r, lines, s, start, s->n_bytes);
    return lines;
}

static wj_value splitlines(wj_run *r, const wj_call *c) {
    return wj_of_list(WJ_LIST, wj_split_lines(r, c->self.string, wj_is_true(c->at[0])));
}

wj_string *wj_join(wj_run *r, const wj_string *separator, const wj_list *items) {
    wj_builder b = {0};
    for (size_t i = 0; i < items->n; i++) {
        if (i) wj_add(r, &b, separator);
        wj_add(r, &b, wj_str(r, wj_at(items, i)));
    }
    return wj_built(r, &b);
}

static wj_value join(wj_run *r, const wj_call *c) {
    if (!wj_is_iterable(c->at[0])) wj_fail(r, "can only join an iterable");
    const wj_list *items = wj_iterate(r, c->at[0]);
    for (size_t i = 0; i < items->n; i++)
        if (wj_at(items, i).type != WJ_STRING)
            wj_fail(r, "sequence item %zu: expected str instance, %s found", i,
                    wj_type_name(wj_at(items, i)));
    return wj_of_string(wj_join(r, c->self.string, items));
}

wj_string *wj_replace(wj_run *r, const wj_string *s, const wj_string *old, const wj_string *new,
                      int64_t count) {
    wj_builder b = {0};
    size_t done = 0;
    for (size_t at = 0, n = 0; (int64_t)n != count && (at = wj_find(r, s, old, at)) != WJ_NOWHERE; n++) {
        wj_add_part(r, &b, s, done, at);
        wj_add(r, &b, new);
        done = at += old->n_bytes;
        if (at == s->n_bytes) break;
        if (old->n_bytes == 0) wj_next_char(s, &at); // the empty string is found between characters
    }
    wj_add_part(r, &b, s, done, s->n_bytes);
    return wj_built(r, &b);
}

static wj_value replace(wj_run *r, const wj_call *c) {
    const wj_string *old = wj_require_string(r, c->at[0]), *new = wj_require_string(r, c->at[1]);
    return wj_string_like(c->self, wj_replace(r, c->self.string, old, new, wj_integer_or(r, c->at[2], -1)));
}

// What a search's optional second and third arguments leave.
static wj_string *searched_part(wj_run *r, const wj_call *c) {
    if (!wj_is_given(c->at[1]) && !wj_is_given(c->at[2])) return c->self.string;
    return wj_get_slice(r, c->self, c->at[1], c->at[2], wj_none()).string;
}

static bool has_affix(wj_run *r, const wj_string *s, const wj_string *affix, wj_sides side) {
    return wj_has_at(r, s, side == WJ_LEFT ? 0 : s->n_bytes - affix->n_bytes, affix);
}

static wj_value test_affix(wj_run *r, const wj_call *c) {
    const wj_string *s = searched_part(r, c);
    const wj_value given = c->at[0];
    if (given.type == WJ_STRING) return wj_bool(has_affix(r, s, given.string, c->variant));
    if (given.type != WJ_TUPLE)
        wj_fail(r, "%sswith first arg must be str or a tuple of str, not %s",
                c->variant == WJ_LEFT ? "start" : "end", wj_type_name(given));
    for (size_t i = 0; i < given.list->n; i++, wj_charge(r, 1))
        if (has_affix(r, s, wj_require_string(r, wj_at(given.list, i)), c->variant)) return wj_bool(true);
    return wj_bool(false);
}

static wj_value remove_affix(wj_run *r, const wj_call *c) {
    const wj_string *s = c->self.string, *affix = wj_require_string(r, c->at[0]);
    if (!has_affix(r, s, affix, c->variant)) return c->self;
    const size_t start = c->variant == WJ_LEFT ? affix->n_bytes : 0;
    return wj_string_like(c->self, wj_substring(r, s, start, start + s->n_bytes - affix->n_bytes));
}

enum { FINDS_LAST = 1, MUST_FIND = 2 };

static wj_value find(wj_run *r, const wj_call *c) {
    const wj_string *s = searched_part(r, c), *part = wj_require_string(r, c->at[0]);
    const size_t at = c->variant & FINDS_LAST ? wj_find_last(r, s, part, s->n_bytes) : wj_find(r, s, part, 0);
    if (at == WJ_NOWHERE && c->variant & MUST_FIND) wj_fail(r, "substring not found");
    if (at == WJ_NOWHERE) return wj_int(-1);
    const size_t offset = (size_t)(s->bytes - c->self.string->bytes) + at;
    return wj_int((int64_t)wj_count_chars(r, wj_substring(r, c->self.string, 0, offset)));
}

static wj_value count(wj_run *r, const wj_call *c) {
    wj_string *s = searched_part(r, c), *part = wj_require_string(r, c->at[0]);
    if (part->n_bytes == 0) return wj_int((int64_t)wj_count_chars(r, s) + 1);
    int64_t n = 0;
    for (size_t at = 0; (at = wj_find(r, s, part, at)) != WJ_NOWHERE; at += part->n_bytes) n++;
    return wj_int(n);
}

static wj_string *pad(wj_run *r, wj_string *s, int64_t width, const wj_string *fill, wj_sides sides) {
    const int64_t n_chars = (int64_t)wj_count_chars(r, s), n_fill = width > n_chars ? width - n_chars : 0;
    const int64_t n_before = sides == WJ_LEFT   ? n_fill
                             : sides == WJ_BOTH ? n_fill / 2 + (n_fill & width & 1)
                                                : 0;
    wj_builder b = {0};
    wj_add_repeated(r, &b, fill, n_before);
    wj_add(r, &b, s);
    wj_add_repeated(r, &b, fill, n_fill - n_before);
    return wj_built(r, &b);
}

wj_string *wj_center(wj_run *r, wj_string *s, int64_t width) {
    return pad(r, s, width, wj_literal(r, " "), WJ_BOTH);
}

static wj_value justify(wj_run *r, const wj_call *c) {
    wj_string *fill = wj_is_given(c->at[1]) ? wj_require_string(r, c->at[1]) : wj_literal(r, " ");
    if (wj_count_chars(r, fill) != 1) wj_fail(r, "The fill character must be exactly one character long");
    return wj_string_like(c->self, pad(r, c->self.string, wj_require_integer(r, c->at[0]), fill, c->variant));
}

static wj_value zfill(wj_run *r, const wj_call *c) {
    const wj_string *s = c->self.string;
    const int64_t width = wj_require_integer(r, c->at[0]);
    const bool has_sign = width > 0 && s->n_bytes && (s->bytes[0] == '-' || s->bytes[0] == '+');
    wj_string *digits =
        pad(r, wj_substring(r, s, has_sign, s->n_bytes), width - has_sign, wj_literal(r, "0"), WJ_LEFT);
    return wj_string_like(c->self, wj_concatenate(r, wj_substring(r, s, 0, has_sign), digits));
}

static wj_value format(wj_run *r, const wj_call *c) {
    return wj_string_like(c->self, wj_format(r, c->self, c->positional, c->named));
}

static wj_value format_map(wj_run *r, const wj_call *c) {
    if (c->at[0].type != WJ_DICT) wj_fail(r, "format requires a mapping");
    return wj_string_like(c->self, wj_format(r, c->self, wj_list_new(r), c->at[0].dict));
}

const wj_builtin wj_string_methods[] = {
    {"capitalize", wj_case_builtin, "", WJ_CAPITALIZE},
    {"casefold", wj_case_builtin, "", WJ_CASEFOLD},
    {"center", justify, "width fillchar?", WJ_BOTH},
    {"count", count, "sub start? end?", 0},
    {"endswith", test_affix, "suffix start? end?", WJ_RIGHT},
    {"find", find, "sub start? end?", 0},
    {"format", format, WJ_ANY, 0},
    {"format_map", format_map, "mapping", 0},
    {"index", find, "sub start? end?", MUST_FIND},
    {"isalnum", is_all, "", ALNUM},
    {"isalpha", is_all, "", ALPHA},
    {"isascii", is_all, "", ASCII},
    {"isdecimal", is_all, "", DECIMAL},
    {"isdigit", is_all, "", DIGIT},
    {"islower", wj_has_case_builtin, "", WJ_LOWER},
    {"isnumeric", is_all, "", NUMERIC},
    {"isprintable", is_all, "", PRINTABLE},
    {"isspace", is_all, "", SPACE},
    {"istitle", wj_has_case_builtin, "", WJ_TITLE},
    {"isupper", wj_has_case_builtin, "", WJ_UPPER},
    {"join", join, "iterable", 0},
    {"ljust", justify, "width fillchar?", WJ_RIGHT},
    {"lower", wj_case_builtin, "", WJ_LOWER},
    {"lstrip", wj_strip_builtin, "chars?", WJ_LEFT},
    {"partition", partition, "sep", WJ_RIGHT},
    {"removeprefix", remove_affix, "prefix", WJ_LEFT},
    {"removesuffix", remove_affix, "suffix", WJ_RIGHT},
    {"replace", replace, "old new count?", 0},
    {"rfind", find, "sub start? end?", FINDS_LAST},
    {"rindex", find, "sub start? end?", FINDS_LAST | MUST_FIND},
    {"rjust", justify, "width fillchar?", WJ_LEFT},
    {"rpartition", partition, "sep", WJ_LEFT},
    {"rsplit", split, "sep? maxsplit?", WJ_LEFT},
    {"rstrip", wj_strip_builtin, "chars?", WJ_RIGHT},
    {"split", split, "sep? maxsplit?", WJ_RIGHT},
    {"splitlines", splitlines, "keepends?", 0},
    {"startswith", test_affix, "prefix start? end?", WJ_LEFT},
    {"strip", wj_strip_builtin, "chars?", WJ_BOTH},
    {"swapcase", wj_case_builtin, "", WJ_SWAPCASE},
    {"title", wj_case_builtin, "", WJ_TITLE},
    {"upper", wj_case_builtin, "", WJ_UPPER},
    {"zfill", zfill, "width", 0},
    {0},
};

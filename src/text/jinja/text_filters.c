// The filters that give text, and those that take any value.
#include "text/jinja/builtins.h"

static wj_value string(wj_run *r, const wj_call *c) { return wj_string_like(c->self, wj_str(r, c->self)); }

enum { AS_IT_IS, ESCAPED, ESCAPED_AGAIN };

static wj_value make_safe(wj_run *r, const wj_call *c) {
    const wj_value input = c->variant == ESCAPED_AGAIN ? wj_of_string(wj_str(r, c->self)) : c->self;
    wj_string *text = c->variant == AS_IT_IS ? wj_str(r, input) : wj_escape(r, input);
    return (wj_value){.type = WJ_STRING, .flavour = WJ_SAFE, .string = text};
}

static wj_value fall_back(wj_run *r, const wj_call *c) {
    if (c->self.type != WJ_UNDEFINED && (!wj_is_true(c->at[1]) || wj_is_true(c->self))) return c->self;
    return c->at[0].type != WJ_ABSENT ? c->at[0] : wj_word(r, "");
}

static wj_value attr(wj_run *r, const wj_call *c) {
    return wj_get_member(r, c->self, wj_require_string(r, c->at[0]));
}

static wj_value replace(wj_run *r, const wj_call *c) {
    const wj_string *old = wj_str(r, c->at[0]), *new = wj_str(r, c->at[1]);
    return wj_of_string(wj_replace(r, wj_str(r, c->self), old, new, wj_integer_or(r, c->at[2], -1)));
}

static wj_value center(wj_run *r, const wj_call *c) {
    return wj_string_like(c->self, wj_center(r, wj_str(r, c->self), wj_integer_or(r, c->at[0], 80)));
}

static wj_value format(wj_run *r, const wj_call *c) {
    if (c->named && c->positional->n)
        wj_fail(r, "can't handle positional and keyword arguments at the same time");
    wj_value operand = wj_of_list(WJ_TUPLE, wj_list_view(r, c->positional, 0, c->positional->n, 1));
    if (c->named) operand = wj_of_dict(wj_duplicate(r, c->named, sizeof *c->named));
    return wj_compute(r, WJ_MODULO, string(r, c), operand);
}

// Unlike str.title, it starts a word only after white space, a hyphen or an opening bracket.
static wj_value title(wj_run *r, const wj_call *c) {
    const wj_string *s = wj_str(r, c->self);
    wj_builder b = {0};
    for (size_t at = 0; at < s->n_bytes;) {
        const size_t start = at;
        int32_t last = wj_next_char(s, &at);
        const size_t second = at;
        while (at < s->n_bytes && !wj_is_space(last) && !wj_is_one_of(last, "-({[<"))
            last = wj_next_char(s, &at);
        wj_add(r, &b, wj_change_case(r, wj_substring(r, s, start, second), WJ_UPPER));
        wj_add(r, &b, wj_change_case(r, wj_substring(r, s, second, at), WJ_LOWER));
    }
    return wj_of_string(wj_built(r, &b));
}

// A string as it is, or a number of spaces.
static wj_string *indentation(wj_run *r, wj_value width) {
    return width.type == WJ_STRING ? width.string : wj_compute(r, WJ_MULTIPLY, wj_word(r, " "), width).string;
}

static wj_value indent(wj_run *r, const wj_call *c) {
    const wj_string *margin = indentation(r, c->at[0].type != WJ_ABSENT ? c->at[0] : wj_int(4));
    const wj_list *lines = wj_split_lines(r, wj_compute(r, WJ_ADD, c->self, wj_word(r, "\n")).string, false);
    wj_builder b = {0};
    for (size_t i = 0; i < lines->n; i++) {
        const wj_string *line = wj_at(lines, i).string;
        if (i) wj_add_text(r, &b, "\n");
        if (i ? line->n_bytes || wj_is_true(c->at[2]) : wj_is_true(c->at[1])) wj_add(r, &b, margin);
        wj_add(r, &b, line);
    }
    return wj_string_like(c->self, wj_built(r, &b));
}

static wj_value shorten(wj_run *r, const wj_call *c) {
    wj_string *end = wj_is_given(c->at[2]) ? wj_require_string(r, c->at[2]) : wj_literal(r, "...");
    const int64_t length = wj_integer_or(r, c->at[0], 255), n_end = (int64_t)wj_count_chars(r, end);
    if (length < n_end) wj_fail(r, "expected length >= %lld, got %lld", (long long)n_end, (long long)length);
    if ((int64_t)wj_length(r, c->self) - length <= wj_integer_or(r, c->at[3], 5)) return c->self;
    wj_string *kept =
        wj_require_string(r, wj_get_slice(r, c->self, wj_none(), wj_int(length - n_end), wj_none()));
    const size_t space = wj_find_last(r, kept, wj_literal(r, " "), kept->n_bytes);
    if (!wj_is_true(c->at[1]) && space != WJ_NOWHERE) kept = wj_substring(r, kept, 0, space);
    return wj_string_like(c->self, wj_concatenate(r, kept, end));
}

static wj_value wordcount(wj_run *r, const wj_call *c) {
    const wj_string *s = wj_str(r, c->self);
    wj_charge(r, s->n_bytes);
    int64_t n = 0;
    bool was_in_word = false;
    for (size_t at = 0; at < s->n_bytes;) {
        const bool is_in_word = wj_is_word_char(wj_next_char(s, &at));
        n += is_in_word && !was_in_word;
        was_in_word = is_in_word;
    }
    return wj_int(n);
}

static void add_url_quoted(wj_run *r, wj_builder *b, const wj_string *s, bool is_query) {
    for (size_t i = 0; i < s->n_bytes; i++) {
        const char c = s->bytes[i];
        const bool mark = wj_mark_at(s, i);
        if (wj_digit_value(c) < 36 || wj_is_one_of(c, "_.-~") || c == (is_query ? ' ' : '/'))
            wj_add_char(r, b, c == ' ' ? '+' : c, mark);
        else
            wj_add_printed(r, b, mark, "%%%02X", (uint8_t)c);
    }
}

static wj_value urlencode(wj_run *r, const wj_call *c) {
    wj_builder b = {0};
    if (c->self.type == WJ_STRING || !wj_is_iterable(c->self)) {
        add_url_quoted(r, &b, wj_str(r, c->self), false);
        return wj_of_string(wj_built(r, &b));
    }
    const wj_list *pairs =
        c->self.type == WJ_DICT ? wj_dict_view(r, c->self.dict, WJ_ITEMS) : wj_iterate(r, c->self);
    for (size_t i = 0; i < pairs->n; i++) {
        const wj_list *pair = wj_unpack(r, wj_at(pairs, i), 2);
        if (i) wj_add_text(r, &b, "&");
        add_url_quoted(r, &b, wj_str(r, wj_at(pair, 0)), true);
        wj_add_text(r, &b, "=");
        add_url_quoted(r, &b, wj_str(r, wj_at(pair, 1)), true);
    }
    return wj_of_string(wj_built(r, &b));
}

// transformers' own, which escapes no HTML and keeps the order of keys.
static wj_value tojson(wj_run *r, const wj_call *c) {
    wj_json_style style = {.ensure_ascii = wj_is_true(c->at[0]), .sort_keys = wj_is_true(c->at[3])};
    if (wj_is_given(c->at[1])) style.indent = indentation(r, c->at[1]);
    if (wj_is_given(c->at[2])) {
        const wj_list *separators = wj_unpack(r, c->at[2], 2);
        style.comma = wj_require_string(r, wj_at(separators, 0));
        style.colon = wj_require_string(r, wj_at(separators, 1));
    }
    return wj_of_string(wj_to_json(r, c->self, style));
}

const wj_builtin wj_text_filters[] = {
    {"attr", attr, "name", 0},
    {"capitalize", wj_case_builtin, "", WJ_CAPITALIZE},
    {"center", center, "width?", 0},
    {"d", fall_back, "default_value? boolean?", 0},
    {"default", fall_back, "default_value? boolean?", 0},
    {"e", make_safe, "", ESCAPED},
    {"escape", make_safe, "", ESCAPED},
    {"forceescape", make_safe, "", ESCAPED_AGAIN},
    {"format", format, WJ_ANY, 0},
    {"indent", indent, "width? first? blank?", 0},
    {"lower", wj_case_builtin, "", WJ_LOWER},
    {"replace", replace, "old new count?", 0},
    {"safe", make_safe, "", AS_IT_IS},
    {"string", string, "", 0},
    {"title", title, "", 0},
    {"tojson", tojson, "ensure_ascii? indent? separators? sort_keys?", 0},
    {"trim", wj_strip_builtin, "chars?", WJ_BOTH},
    {"truncate", shorten, "length? killwords? end? leeway?", 0},
    {"upper", wj_case_builtin, "", WJ_UPPER},
    {"urlencode", urlencode, "", 0},
    {"wordcount", wordcount, "", 0},
    {0},
};

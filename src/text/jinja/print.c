// Python's str and repr.
#include "text/jinja/machine.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 17, PRINTF_STEPS = 16 };

// The fewest digits that read back as `x`.
static void add_float(wj_run *r, wj_builder *b, double x) {
    if (!isfinite(x)) {
        wj_add_text(r, b, isnan(x) ? "nan" : x < 0 ? "-inf" : "inf");
        return;
    }
    char text[32];
    int n_digits = 0;
    do {
        wj_charge(r, PRINTF_STEPS);
        snprintf(text, sizeof text, "%.*e", n_digits++, x);
    } while (n_digits < MAX_DIGITS && strtod(text, NULL) != x);
    const int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10), n_decimals = n_digits - 1 - exponent;
    if (exponent < -4 || exponent >= 16)
        wj_add_text(r, b, text);
    else
        wj_add_printed(r, b, false, "%.*f", n_decimals < 1 ? 1 : n_decimals, x);
}

static void add_quoted(wj_run *r, wj_builder *b, const wj_string *s) {
    const char *quote = memchr(s->bytes, '\'', s->n_bytes) && !memchr(s->bytes, '"', s->n_bytes) ? "\"" : "'";
    wj_add_text(r, b, quote);
    for (size_t at = 0; at < s->n_bytes;) {
        const bool mark = wj_mark_at(s, at);
        const int32_t c = wj_next_char(s, &at);
        if (c == *quote || c == '\\' || c == '\n' || c == '\r' || c == '\t')
            wj_add_printed(r, b, mark, "\\%c", c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : c);
        else if (wj_is_printable(c))
            wj_add_char(r, b, c, mark);
        else
            wj_add_printed(r, b, mark,
                           c < 0x100     ? "\\x%02x"
                           : c < 0x10000 ? "\\u%04x"
                                         : "\\U%08x",
                           (unsigned)c);
    }
    wj_add_text(r, b, quote);
}

static void add_repr(wj_run *r, wj_builder *b, wj_value v);

static void add_list(wj_run *r, wj_builder *b, const wj_list *l, const char *open, const char *close) {
    wj_add_text(r, b, open);
    for (size_t i = 0; i < l->n; i++) {
        if (i) wj_add_text(r, b, ", ");
        add_repr(r, b, wj_at(l, i));
    }
    wj_add_text(r, b, close);
}

static void add_dict(wj_run *r, wj_builder *b, const wj_dict *d, const char *open, const char *close) {
    wj_add_text(r, b, open);
    for (size_t i = 0; i < d->n; i++) {
        if (i) wj_add_text(r, b, ", ");
        add_repr(r, b, d->entries[i].key);
        wj_add_text(r, b, ": ");
        add_repr(r, b, d->entries[i].value);
    }
    wj_add_text(r, b, close);
}

static void add_range(wj_run *r, wj_builder *b, const wj_list *l) {
    wj_add_printed(r, b, false, "range(%" PRId64 ", %" PRId64, l->start, wj_at(l, l->n).integer);
    wj_add_printed(r, b, false, l->step == 1 ? ")" : ", %" PRId64 ")", l->step);
}

static void add_repr(wj_run *r, wj_builder *b, wj_value v) {
    wj_enter(r);
    switch (v.type) {
    case WJ_ABSENT:
    case WJ_NONE: wj_add_text(r, b, "None"); break;
    case WJ_UNDEFINED: wj_add_text(r, b, "Undefined"); break;
    case WJ_BOOL: wj_add_text(r, b, v.integer ? "True" : "False"); break;
    case WJ_INT: wj_add_printed(r, b, false, "%" PRId64, v.integer); break;
    case WJ_FLOAT: add_float(r, b, v.real); break;
    case WJ_HUGE: wj_add(r, b, v.string); break;
    case WJ_STRING:
        if (v.flavour == WJ_SAFE) wj_add_text(r, b, "Markup(");
        add_quoted(r, b, v.string);
        if (v.flavour == WJ_SAFE) wj_add_text(r, b, ")");
        break;
    case WJ_LIST: add_list(r, b, v.list, "[", "]"); break;
    case WJ_TUPLE: add_list(r, b, v.list, "(", v.list->n == 1 ? ",)" : ")"); break;
    case WJ_RANGE: add_range(r, b, v.list); break;
    case WJ_KEYS:
    case WJ_VALUES:
    case WJ_ITEMS:
        wj_add_text(r, b, wj_type_name(v));
        add_list(r, b, v.list, "([", "])");
        break;
    case WJ_DICT: add_dict(r, b, v.dict, "{", "}"); break;
    case WJ_NAMESPACE: add_dict(r, b, v.dict, "<Namespace {", "}>"); break;
    case WJ_MACRO:
        wj_add_text(r, b, "<Macro ");
        add_repr(r, b, v.macro->definition->value);
        wj_add_text(r, b, ">");
        break;
    // Python prints an address for these.
    default: wj_add_printed(r, b, false, "<%s object>", wj_type_name(v));
    }
    wj_leave(r);
}

wj_string *wj_repr(wj_run *r, wj_value v) {
    wj_builder b = {0};
    add_repr(r, &b, v);
    return wj_built(r, &b);
}

wj_string *wj_str(wj_run *r, wj_value v) {
    return v.type == WJ_STRING ? v.string : v.type == WJ_UNDEFINED ? wj_literal(r, "") : wj_repr(r, v);
}

wj_string *wj_escape(wj_run *r, wj_value v) {
    static const char SPECIAL[] = "&<>'\"", *const ENTITIES[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
    wj_string *s = wj_str(r, v);
    if (v.flavour == WJ_SAFE) return s;
    wj_builder b = {0};
    for (size_t i = 0; i < s->n_bytes; i++) {
        const char *special = memchr(SPECIAL, s->bytes[i], sizeof SPECIAL - 1);
        const char *bytes = special ? ENTITIES[special - SPECIAL] : s->bytes + i;
        wj_add_bytes(r, &b, bytes, special ? strlen(bytes) : 1, wj_mark_at(s, i));
    }
    return wj_built(r, &b);
}

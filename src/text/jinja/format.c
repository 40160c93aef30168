// The `%` operator on strings, and str.format.
#include "text/jinja/builtins.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_PRECISION = 1000, MAX_FLOAT_BYTES = MAX_PRECISION + 320 };

// How to lay out one value. A character that was not given is 0.
typedef struct {
    const wj_string *fill;
    char align, sign, grouping, type;
    bool is_alternate;
    int64_t width, precision; // the latter may be -1
} layout;

typedef struct {
    wj_run *r;
    const wj_string *text;
    size_t at;
} scanner;

// The next byte if it is one of `choices`, or 0.
static char take(scanner *s, const char *choices) {
    if (s->at == s->text->n_bytes || !wj_is_one_of(s->text->bytes[s->at], choices)) return 0;
    wj_charge(s->r, 1);
    return s->text->bytes[s->at++];
}

static int64_t take_number(scanner *s) {
    int64_t n = 0;
    for (char digit; (digit = take(s, "0123456789"));)
        if ((n = n * 10 + digit - '0') > WJ_MAX_TEXT)
            wj_fail(s->r, "Too many decimal digits in format string");
    return n;
}

static wj_string *take_until(scanner *s, const char *ends) {
    const size_t start = s->at;
    while (s->at < s->text->n_bytes && !wj_is_one_of(s->text->bytes[s->at], ends)) s->at++;
    wj_charge(s->r, (s->at - start) / 4);
    return wj_substring(s->r, s->text, start, s->at);
}

static void add_padded(wj_run *r, wj_builder *b, const char *prefix, wj_string *body, const layout *l) {
    const wj_string *fill = l->fill ? l->fill : wj_literal(r, " ");
    const int64_t n_fill = l->width - (int64_t)(strlen(prefix) + wj_count_chars(r, body));
    const int64_t n_before = l->align == '<' ? 0 : l->align == '^' ? n_fill / 2 : n_fill;
    if (l->align == '=') wj_add_text(r, b, prefix);
    wj_add_repeated(r, b, fill, n_before);
    if (l->align != '=') wj_add_text(r, b, prefix);
    wj_add(r, b, body);
    wj_add_repeated(r, b, fill, n_fill - n_before);
}

static void add_string(wj_run *r, wj_builder *b, wj_string *s, const layout *l) {
    if (l->precision >= 0) s = wj_substring(r, s, 0, wj_char_offset(r, s, (size_t)l->precision));
    add_padded(r, b, "", s, l);
}

static wj_string *format_integer(wj_run *r, uint64_t n, const layout *l) {
    const unsigned base = l->type == 'b'                     ? 2
                          : l->type == 'o'                   ? 8
                          : l->type == 'x' || l->type == 'X' ? 16
                                                             : 10;
    char digits[MAX_PRECISION], *const end = digits + sizeof digits, *first = end;
    for (; n || first == end || end - first < l->precision; n /= base)
        *--first = "0123456789abcdef"[n % base];
    return wj_string_new(r, wj_duplicate(r, first, (size_t)(end - first)), (size_t)(end - first));
}

static wj_string *format_real(wj_run *r, double x, const layout *l) {
    if (!l->type && l->precision < 0) return wj_repr(r, wj_float(x));
    const int precision = l->precision < 0 ? 6 : (int)l->precision, type = l->type | ' ';
    const char *format = type == 'e' ? "%.*e" : type == 'f' ? "%.*f" : type == '%' ? "%.*f%%" : "%.*g";
    char text[MAX_FLOAT_BYTES];
    wj_builder b = {0};
    wj_charge(r, (size_t)snprintf(text, sizeof text, format, precision, type == '%' ? x * 100 : x));
    wj_add_text(r, &b, text);
    if (!l->type && !strpbrk(text, ".en")) wj_add_text(r, &b, ".0");
    return wj_built(r, &b);
}

static wj_string *group_digits(wj_run *r, const wj_string *s, char separator) {
    size_t n_digits = 0;
    while (n_digits < s->n_bytes && wj_is_decimal(s->bytes[n_digits])) n_digits++;
    wj_builder b = {0};
    for (size_t i = 0; i < s->n_bytes; i++) {
        if (i > 0 && i < n_digits && (n_digits - i) % 3 == 0) wj_add_char(r, &b, separator, false);
        wj_add_part(r, &b, s, i, i + 1);
    }
    return wj_built(r, &b);
}

static void add_number(wj_run *r, wj_builder *b, wj_value v, bool as_integer, const layout *l) {
    if (l->precision > MAX_PRECISION) wj_fail(r, "precision too big");
    const double x = wj_real(v);
    const bool is_negative = signbit(x) && !isnan(x);
    wj_string *body = as_integer
                          ? format_integer(r, is_negative ? -(uint64_t)v.integer : (uint64_t)v.integer, l)
                          : format_real(r, signbit(x) ? -x : x, l);
    if (l->type >= 'A' && l->type <= 'Z') body = wj_change_case(r, body, WJ_UPPER);
    if (l->grouping) body = group_digits(r, body, l->grouping);
    char prefix[4] = "", *end = prefix;
    if (is_negative || l->sign == '+' || l->sign == ' ') *end++ = is_negative ? '-' : l->sign;
    if (l->is_alternate && wj_is_one_of(l->type, "boxX")) {
        *end++ = '0';
        *end = l->type;
    }
    add_padded(r, b, prefix, body, l);
}

static void add_character(wj_run *r, wj_builder *b, wj_value v, const layout *l) {
    wj_builder one = {0};
    if (v.type == WJ_STRING && wj_length(r, v) == 1)
        wj_add(r, &one, v.string);
    else if (wj_is_integer(v) && v.integer >= 0 && v.integer <= 0x10FFFF)
        wj_add_char(r, &one, (int32_t)v.integer, true); // the number may have come from a message
    else
        wj_fail(r, "%%c requires int or char");
    add_padded(r, b, "", wj_built(r, &one), l);
}

static wj_string *convert(wj_run *r, wj_value v, char how, bool escapes) {
    if (how != 's') v = wj_of_string(wj_repr(r, v));
    return escapes ? wj_escape(r, v) : wj_str(r, v);
}

static wj_value require_found(wj_run *r, wj_value found, wj_string *key) {
    if (found.type == WJ_ABSENT) wj_fail(r, "'%.*s'", WJ_SHOW(key));
    return found;
}

// The `%` operator

typedef struct {
    wj_value whole;
    size_t n, n_used;
} operands;

static wj_value next_operand(wj_run *r, operands *o) {
    if (o->n_used++ == o->n) wj_fail(r, "not enough arguments for format string");
    return o->whole.type == WJ_TUPLE ? wj_at(o->whole.list, o->n_used - 1) : o->whole;
}

static int64_t take_size(scanner *s, operands *o) {
    if (!take(s, "*")) return take_number(s);
    const int64_t size = wj_require_integer(s->r, next_operand(s->r, o));
    if (size < -WJ_MAX_TEXT || size > WJ_MAX_TEXT) wj_fail(s->r, "width too big");
    return size;
}

static layout take_percent_layout(scanner *s, operands *o) {
    layout l = {.align = '>'};
    bool pads_with_zeros = false;
    for (char flag; (flag = take(s, "-+ #0"));) {
        if (flag == '-') l.align = '<';
        if (flag == '+' || (flag == ' ' && !l.sign)) l.sign = flag;
        l.is_alternate |= flag == '#';
        pads_with_zeros |= flag == '0';
    }
    l.width = take_size(s, o);
    if (l.width < 0) l.align = '<', l.width = -l.width;
    l.precision = take(s, ".") ? take_size(s, o) : -1;
    take(s, "hlL");
    if (s->at == s->text->n_bytes) wj_fail(s->r, "incomplete format");
    l.type = take(s, "srcdiuoxXeEfFgG");
    if (!l.type) {
        const unsigned c = (uint8_t)s->text->bytes[s->at];
        wj_fail(s->r, "unsupported format character '%c' (0x%x) at index %zu", c < 0x80 ? c : '?', c, s->at);
    }
    if (pads_with_zeros && l.align == '>' && !strchr("src", l.type))
        l.align = '=', l.fill = wj_literal(s->r, "0");
    return l;
}

static void interpolate_one(scanner *s, wj_builder *b, operands *o, bool escapes) {
    wj_run *r = s->r;
    wj_value v = wj_absent();
    if (take(s, "(")) {
        wj_string *key = take_until(s, ")");
        if (!take(s, ")")) wj_fail(r, "incomplete format key");
        if (o->whole.type != WJ_DICT) wj_fail(r, "format requires a mapping");
        v = require_found(r, wj_dict_find(r, o->whole.dict, wj_of_string(key)), key);
    }
    const layout l = take_percent_layout(s, o);
    if (v.type == WJ_ABSENT) v = next_operand(r, o);
    if (l.type == 's' || l.type == 'r') {
        add_string(r, b, convert(r, v, l.type, escapes), &l);
    } else if (l.type == 'c') {
        add_character(r, b, v, &l);
    } else {
        const bool is_decimal = strchr("diu", l.type), as_integer = is_decimal || strchr("oxX", l.type);
        wj_require_defined(r, v);
        if (is_decimal && v.type == WJ_FLOAT) v = wj_int(wj_truncate(r, v.real));
        if (as_integer && !wj_is_integer(v))
            wj_fail(r, "%%%c format: %s is required, not %s", l.type,
                    is_decimal ? "a real number" : "an integer", wj_type_name(v));
        if (!wj_is_number(v)) wj_fail(r, "must be real number, not %s", wj_type_name(v));
        add_number(r, b, v, as_integer, &l);
    }
}

wj_string *wj_interpolate(wj_run *r, wj_value format, wj_value operand) {
    scanner s = {r, format.string, 0};
    operands o = {operand, operand.type == WJ_TUPLE ? operand.list->n : 1, 0};
    wj_builder b = {0};
    while (wj_add(r, &b, take_until(&s, "%")), take(&s, "%")) {
        if (take(&s, "%"))
            wj_add_part(r, &b, s.text, s.at - 1, s.at);
        else
            interpolate_one(&s, &b, &o, format.flavour == WJ_SAFE);
    }
    const bool has_items = operand.type == WJ_DICT || operand.type == WJ_LIST || operand.type == WJ_UNDEFINED;
    if (o.n_used < o.n && !has_items) wj_fail(r, "not all arguments converted during string formatting");
    return wj_built(r, &b);
}

// str.format

typedef struct {
    const wj_list *positional;
    const wj_dict *named;
    size_t next_index;
    bool escapes;
} fields;

static layout parse_layout(wj_run *r, const wj_string *text, bool is_number) {
    scanner s = {r, text, 0};
    layout l = {0};
    if (text->n_bytes) wj_next_char(text, &s.at);
    if ((l.align = take(&s, "<>=^"))) {
        l.fill = wj_substring(r, text, 0, s.at - 1);
    } else {
        s.at = 0;
        l.align = take(&s, "<>=^");
    }
    l.sign = take(&s, "+- ");
    l.is_alternate = take(&s, "#");
    if (!l.fill && take(&s, "0")) {
        l.fill = wj_literal(r, "0");
        if (!l.align && is_number) l.align = '=';
    }
    if (!l.align) l.align = is_number ? '>' : '<';
    l.width = take_number(&s);
    l.grouping = take(&s, ",_");
    l.precision = take(&s, ".") ? take_number(&s) : -1;
    if (s.at + 1 < text->n_bytes) wj_fail(r, "Invalid format specifier '%.*s'", WJ_SHOW(text));
    if (s.at < text->n_bytes) l.type = text->bytes[s.at];
    return l;
}

static void add_field(wj_run *r, wj_builder *b, wj_value v, const wj_string *spec, bool escapes) {
    const layout l = parse_layout(r, spec, wj_is_number(v));
    if (spec->n_bytes == 0 || (v.type == WJ_STRING && (!l.type || l.type == 's')))
        add_string(r, b, convert(r, v, 's', escapes), &l);
    else if (wj_is_integer(v) && l.type == 'c')
        add_character(r, b, v, &l);
    else if (wj_is_integer(v) && strchr("bdnoxX", l.type))
        add_number(r, b, v, true, &l);
    else if (wj_is_number(v) && strchr("eEfFgGn%", l.type))
        add_number(r, b, v, false, &l);
    else if (wj_is_number(v) || v.type == WJ_STRING)
        wj_fail(r, "Unknown format code '%c' for object of type '%s'", l.type, wj_type_name(v));
    else
        wj_fail(r, "unsupported format string passed to %s.__format__", wj_type_name(v));
}

// Such as `0`, `user.name` or `row[2]`.
static wj_value take_field(scanner *s, fields *f) {
    wj_run *r = s->r;
    wj_value key = wj_path_step(r, take_until(s, ".[!:}")), v;
    if (wj_is_word(key, "")) key = wj_int((int64_t)f->next_index++);
    if (key.type == WJ_STRING)
        v = require_found(r, f->named ? wj_dict_find(r, f->named, key) : wj_absent(), key.string);
    else if ((size_t)key.integer < f->positional->n)
        v = wj_at(f->positional, (size_t)key.integer);
    else
        wj_fail(r, "tuple index out of range");
    for (char step; (step = take(s, ".["));) {
        wj_string *name = take_until(s, step == '.' ? ".[!:}" : "]");
        v = step == '.' ? wj_get_attribute(r, v, name) : wj_get_item(r, v, wj_path_step(r, name));
        take(s, "]");
    }
    if (!take(s, "!")) return v;
    const char how = take(s, "sr");
    if (!how) wj_fail(r, "Unknown conversion specifier");
    return wj_of_string(convert(r, v, how, false));
}

static void format_field(scanner *s, wj_builder *b, fields *f) {
    wj_run *r = s->r;
    wj_enter(r);
    const wj_value v = take_field(s, f);
    wj_builder spec = {0};
    if (take(s, ":"))
        while (wj_add(r, &spec, take_until(s, "{}")), take(s, "{")) format_field(s, &spec, f);
    if (!take(s, "}")) wj_fail(r, "expected '}' before end of string");
    add_field(r, b, v, wj_built(r, &spec), f->escapes);
    wj_leave(r);
}

wj_string *wj_format(wj_run *r, wj_value format, const wj_list *positional, const wj_dict *named) {
    scanner s = {r, format.string, 0};
    fields f = {positional, named, 0, format.flavour == WJ_SAFE};
    wj_builder b = {0};
    for (char brace; wj_add(r, &b, take_until(&s, "{}")), (brace = take(&s, "{}"));) {
        if (take(&s, brace == '{' ? "{" : "}"))
            wj_add_part(r, &b, s.text, s.at - 1, s.at);
        else if (brace == '{' && s.at < s.text->n_bytes)
            format_field(&s, &b, &f);
        else
            wj_fail(r, "Single '%c' encountered in format string", brace);
    }
    return wj_built(r, &b);
}

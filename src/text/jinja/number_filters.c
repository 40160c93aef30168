// Reading numbers from text, and the filters that give numbers.
#include "text/jinja/builtins.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BASE = 36, MAX_DECIMALS = 330 };

int wj_digit_value(char c) {
    const int lower = c | ' ';
    return c >= '0' && c <= '9' ? c - '0' : lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : MAX_BASE;
}

int wj_prefix_base(const char *bytes, size_t n_bytes) {
    const int letter = n_bytes > 2 && bytes[0] == '0' ? bytes[1] | ' ' : 0;
    return letter == 'b' ? 2 : letter == 'o' ? 8 : letter == 'x' ? 16 : 0;
}

// Without the white space around it, and the underscores between its digits.
static const char *bare_number(wj_run *r, const wj_string *text) {
    text = wj_strip(r, text, NULL, WJ_BOTH);
    wj_builder b = {0};
    for (size_t i = 0; i < text->n_bytes; i++) {
        const char *p = text->bytes + i;
        if (!*p) return "";
        if (*p != '_' || i == 0 || i + 1 == text->n_bytes || wj_digit_value(p[-1]) == MAX_BASE ||
            wj_digit_value(p[1]) == MAX_BASE)
            wj_add_part(r, &b, text, i, i + 1);
    }
    return wj_terminated(r, wj_built(r, &b));
}

wj_value wj_parse_int(wj_run *r, const wj_string *text, int64_t base) {
    const char *p = bare_number(r, text);
    const wj_operator sign = *p == '-' ? WJ_SUBTRACT : WJ_ADD;
    p += *p == '-' || *p == '+';
    const int announced = wj_prefix_base(p, strlen(p));
    if (base == 0) base = announced ? announced : 10;
    if (base == announced) p += 2;
    if (!*p || base < 2 || base > MAX_BASE) return wj_absent();
    for (const char *digit = p; *digit; digit++)
        if (wj_digit_value(*digit) >= base) return wj_absent();
    wj_value n = wj_int(0);
    for (; *p; p++)
        n = wj_compute(r, sign, wj_compute(r, WJ_MULTIPLY, n, wj_int(base)), wj_int(wj_digit_value(*p)));
    return n;
}

wj_value wj_parse_float(wj_run *r, const wj_string *text) {
    const char *bare = bare_number(r, text);
    char *end;
    const double x = strtod(bare, &end);
    return end == bare || *end || strpbrk(bare, "xX(") ? wj_absent() : wj_float(x);
}

// Or absent.
static wj_value read_real(wj_run *r, wj_value v) {
    wj_require_defined(r, v);
    if (v.type == WJ_STRING) return wj_parse_float(r, v.string);
    return wj_is_number(v) ? wj_float(wj_real(v)) : wj_absent();
}

static wj_value to_float(wj_run *r, const wj_call *c) {
    const wj_value x = read_real(r, c->self);
    return x.type != WJ_ABSENT ? x : c->at[0].type != WJ_ABSENT ? c->at[0] : wj_float(0);
}

static wj_value to_int(wj_run *r, const wj_call *c) {
    if (wj_is_integer(c->self)) return wj_int(c->self.integer);
    if (c->self.type == WJ_STRING) {
        const wj_value n = wj_parse_int(r, c->self.string, wj_integer_or(r, c->at[1], 10));
        if (n.type != WJ_ABSENT) return n;
    }
    const wj_value x = read_real(r, c->self);
    if (x.type != WJ_ABSENT && isfinite(x.real)) return wj_int(wj_truncate(r, x.real));
    return c->at[0].type != WJ_ABSENT ? c->at[0] : wj_int(0);
}

static wj_value absolute(wj_run *r, const wj_call *c) {
    if (!wj_is_number(c->self)) wj_fail(r, "bad operand type for abs(): '%s'", wj_type_name(c->self));
    return wj_apply_sign(r, signbit(wj_real(c->self)) ? WJ_SUBTRACT : WJ_ADD, c->self);
}

// Printing rounds the exact value, with ties to even, as Python does.
static double round_decimals(wj_run *r, double x, int64_t n_decimals) {
    char text[2 * MAX_DECIMALS];
    if (n_decimals >= MAX_DECIMALS) return x;
    wj_charge(r, (size_t)snprintf(text, sizeof text, "%.*f", (int)n_decimals, x));
    return strtod(text, NULL);
}

static wj_value round_number(wj_run *r, const wj_call *c) {
    const wj_value method = c->at[1], v = c->self;
    const bool is_up = wj_is_word(method, "ceil"), is_nearest = !is_up && !wj_is_word(method, "floor");
    if (is_nearest && method.type != WJ_ABSENT && !wj_is_word(method, "common"))
        wj_fail(r, "method must be common, ceil or floor");
    if (!wj_is_number(v)) wj_fail(r, "type %s doesn't define __round__ method", wj_type_name(v));
    const int64_t precision = wj_integer_or(r, c->at[0], 0);
    const double x = wj_real(v), digits = (double)precision;
    if (is_nearest && precision >= 0)
        return v.type == WJ_FLOAT ? wj_float(round_decimals(r, x, precision)) : wj_int(v.integer);
    const double scale = wj_compute(r, WJ_POWER, wj_float(10), wj_float(is_nearest ? -digits : digits)).real;
    if (!is_nearest) return wj_float((is_up ? 0 - wj_floor(-x * scale) : wj_floor(x * scale)) / scale);
    const double rounded = round_decimals(r, x / scale, 0) * scale;
    return v.type == WJ_FLOAT ? wj_float(rounded) : wj_int(wj_truncate(r, rounded));
}

const wj_builtin wj_number_filters[] = {
    {"abs", absolute, "", 0},
    {"float", to_float, "default?", 0},
    {"int", to_int, "default? base?", 0},
    {"round", round_number, "precision? method?", 0},
    {0},
};

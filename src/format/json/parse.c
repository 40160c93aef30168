// jansson's own parser corrupts memory when an allocation fails (2.14), and refuses texts that clients send.
// This one builds the same values.
#include "format/json/json.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { EXPONENT_BYTES = 24 };

typedef struct {
    const char *start, *at, *end, *what;
    unsigned flags;
    size_t n_values, depth;
    char *scratch; // for a string or a number, after the keys that are open. NULL if nothing is built
    weft_error *err;
} parser;

static weft_status refuse(const parser *p, const char *cause) {
    size_t line = 1, column = 1;
    for (const char *c = p->start; c < p->at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xC0) != 0x80);
    }
    return wf_fail(p->err, WEFT_BAD_ARGUMENT, "%s is not JSON: line %zu, column %zu: %s%s", p->what, line,
                   column, cause, p->at == p->end ? ", but the text ends" : "");
}

static weft_status keep(json_t **out, const parser *p, json_t *value) {
    *out = value;
    return value ? WEFT_OK : wf_fail_memory(p->err, "reading JSON");
}

static int peek(const parser *p) { return p->at < p->end ? (unsigned char)*p->at : EOF; }

static bool take(parser *p, const char *word) {
    const char *at = p->at;
    for (; *word; word++)
        if (at == p->end || *at++ != *word) return false;
    p->at = at;
    return true;
}

static void skip_space(parser *p) {
    while (peek(p) == ' ' || peek(p) == '\n' || peek(p) == '\r' || peek(p) == '\t') p->at++;
}

static bool take_digits(parser *p) {
    const char *first = p->at;
    while (isdigit(peek(p))) p->at++;
    return p->at > first;
}

// The value of a \u escape, or -1.
static int32_t take_code_unit(parser *p) {
    if (!take(p, "\\u")) return -1;
    int32_t unit = 0;
    for (int i = 0; i < 4; i++, p->at++) {
        if (!isxdigit(peek(p))) return -1;
        unit = 16 * unit + (isdigit(peek(p)) ? *p->at - '0' : (*p->at | 0x20) - 'a' + 10);
    }
    return unit;
}

// The character that an escape stands for, or -1.
static int32_t take_escape(parser *p) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = p->end - p->at > 1 ? memchr(LETTERS, p->at[1], sizeof LETTERS - 1) : NULL;
    if (letter) {
        p->at += 2;
        return MEANINGS[letter - LETTERS];
    }
    const int32_t high = take_code_unit(p);
    if (high < 0xD800 || high > 0xDFFF) return high;
    const char *next = p->at;
    const int32_t low = take_code_unit(p);
    if (high < 0xDC00 && low >= 0xDC00 && low <= 0xDFFF)
        return 0x10000 + (high - 0xD800) * 0x400 + low - 0xDC00;
    p->at = next;
    return 0xFFFD; // JavaScript clients cut texts between the halves of a character
}

// From after the opening quote, into the scratch.
static weft_status read_string(size_t *n_bytes, parser *p, bool allows_nul) {
    for (*n_bytes = 0; !take(p, "\"");) {
        int32_t c = peek(p);
        if (c == EOF) return refuse(p, "expected '\"'");
        if (c < ' ') return refuse(p, "a line break or a control character in a string must be escaped");
        if (c == '\\') {
            if ((c = take_escape(p)) < 0) return refuse(p, "expected an escape such as \\\\, \\n or \\u00e9");
            if (c == 0 && !allows_nul) return refuse(p, "\\u0000 is not allowed here");
        } else {
            const ptrdiff_t length =
                c < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)p->at, p->end - p->at, &c);
            if (length < 0) return refuse(p, "a string is not UTF-8");
            p->at += length;
        }
        if (p->scratch) *n_bytes += (size_t)utf8proc_encode_char(c, (uint8_t *)p->scratch + *n_bytes);
    }
    if (p->scratch) p->scratch[*n_bytes] = '\0';
    return WEFT_OK;
}

// strtod expects the locale's decimal point, so 1.25e1 is first rewritten as 125e-1.
static double real_of(char *text) {
    char *point = strchr(text, '.');
    if (point) {
        const size_t n_decimals = strcspn(point + 1, "eE");
        const char *e = point + 1 + n_decimals;
        double exponent = *e ? strtod(e + 1, NULL) : 0;
        if (fabs(exponent) > 1e15) exponent = exponent < 0 ? -1e15 : 1e15;
        memmove(point, point + 1, n_decimals);
        snprintf(point + n_decimals, EXPONENT_BYTES, "e%lld", (long long)exponent - (long long)n_decimals);
    }
    return strtod(text, NULL);
}

static char *copy_token(const parser *p, char *to, const char *first) {
    to[p->at - first] = '\0';
    return memcpy(to, first, (size_t)(p->at - first));
}

static weft_status read_number(json_t **out, parser *p) {
    const char *first = p->at;
    take(p, "-");
    if (!take(p, "0") && !take_digits(p)) return refuse(p, "expected a value");
    const char *after_whole = p->at;
    if (take(p, ".") && !take_digits(p)) return refuse(p, "expected a digit");
    if (take(p, "e") || take(p, "E")) {
        if (!take(p, "+")) take(p, "-");
        if (!take_digits(p)) return refuse(p, "expected a digit");
    }
    if (!p->scratch) return WEFT_OK;
    char *text = copy_token(p, p->scratch, first);
    const bool is_integer = p->at == after_whole;
    errno = 0;
    const long long integer = is_integer ? strtoll(text, NULL, 10) : 0;
    if (is_integer && errno != ERANGE) return keep(out, p, json_integer(integer));
    const double real = real_of(text);
    if ((p->flags & WF_JSON_HUGE_AS_TEXT) && (is_integer || isinf(real))) {
        text[0] = WF_JSON_HUGE_MARK;
        copy_token(p, text + 1, first);
        return keep(out, p, json_string_nocheck(text));
    }
    if (!isinf(real)) return keep(out, p, json_real(real));
    p->at = first;
    return refuse(p, "the number is too large");
}

// These two are not inlined, so that each level of nesting takes little stack.
__attribute__((noinline)) static weft_status read_key(const json_t *container, parser *p) {
    size_t n_bytes;
    if (!take(p, "\"")) return refuse(p, "expected a key in double quotes");
    WF_TRY(read_string(&n_bytes, p, false));
    if ((p->flags & WF_JSON_UNIQUE_KEYS) && json_object_get(container, p->scratch))
        return refuse(p, "duplicate object key");
    skip_space(p);
    if (!take(p, ":")) return refuse(p, "expected ':'");
    if (p->scratch) p->scratch += n_bytes + 1;
    return WEFT_OK;
}

__attribute__((noinline)) static weft_status read_scalar(json_t **out, parser *p) {
    if (take(p, "\"")) {
        size_t n_bytes;
        WF_TRY(read_string(&n_bytes, p, !(p->flags & WF_JSON_NO_NUL)));
        return p->scratch ? keep(out, p, json_stringn_nocheck(p->scratch, n_bytes)) : WEFT_OK;
    }
    json_t *word = take(p, "true")    ? json_true()
                   : take(p, "false") ? json_false()
                   : take(p, "null")  ? json_null()
                                      : NULL;
    if (!word) return read_number(out, p);
    if (p->scratch) *out = word;
    return WEFT_OK;
}

static weft_status read_value(json_t **out, parser *p);

// A value of an array, or a key and its value.
static weft_status read_item(json_t *container, parser *p, bool has_key) {
    char *key = p->scratch;
    if (has_key) WF_TRY(read_key(container, p));
    json_t *value = NULL;
    const weft_status status = read_value(&value, p);
    p->scratch = key;
    if (!value) return status;
    const int failed = has_key ? json_object_set_new_nocheck(container, key, value)
                               : json_array_append_new(container, value);
    return failed ? wf_fail_memory(p->err, "reading JSON") : status;
}

static weft_status read_container(json_t **out, parser *p, bool is_object) {
    const int max_depth = p->flags & WF_JSON_DEEP ? WF_JSON_MAX_DEEP : WF_JSON_MAX_DEPTH;
    if (++p->depth > (size_t)max_depth)
        return wf_fail(p->err, WEFT_BAD_ARGUMENT, "%s is nested more than %d deep", p->what, max_depth);
    if (p->scratch) WF_TRY(keep(out, p, is_object ? json_object() : json_array()));
    skip_space(p);
    for (bool is_first = true; !take(p, is_object ? "}" : "]"); is_first = false) {
        if (!is_first && !take(p, ","))
            return refuse(p, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
        skip_space(p);
        WF_TRY(read_item(*out, p, is_object));
        skip_space(p);
    }
    p->depth--;
    return WEFT_OK;
}

// After a failure too, `*out` is the caller's to release.
static weft_status read_value(json_t **out, parser *p) {
    const size_t max_values = p->flags & WF_JSON_LARGE ? WF_JSON_MAX_LARGE_VALUES : WF_JSON_MAX_VALUES;
    if (++p->n_values > max_values)
        return wf_fail(p->err, WEFT_BAD_ARGUMENT, "%s has more than %zu values", p->what, max_values);
    skip_space(p);
    const bool is_object = take(p, "{");
    return is_object || take(p, "[") ? read_container(out, p, is_object) : read_scalar(out, p);
}

static weft_status read_text(json_t **out, parser *p, const char *bytes, size_t n_bytes) {
    p->at = n_bytes ? bytes : "";
    p->end = p->at + n_bytes;
    take(p, "\xEF\xBB\xBF");
    p->start = p->at;
    WF_TRY(read_value(out, p));
    skip_space(p);
    return p->at == p->end ? WEFT_OK : refuse(p, "expected the end of the text");
}

weft_status wf_json_parse(json_t **out, const char *bytes, size_t n_bytes, unsigned flags, const char *what,
                          weft_error *err) {
    *out = NULL;
    char *scratch = malloc(n_bytes + EXPONENT_BYTES);
    if (!scratch) return wf_fail_memory(err, "reading JSON");
    parser p = {.what = what, .flags = flags, .scratch = scratch, .err = err};
    const weft_status status = read_text(out, &p, bytes, n_bytes);
    free(scratch);
    if (status != WEFT_OK) {
        json_decref(*out);
        *out = NULL;
    }
    return status;
}

weft_status wf_json_check(size_t *n_values, const char *bytes, size_t n_bytes, const char *what,
                          weft_error *err) {
    parser p = {.what = what, .err = err};
    const weft_status status = read_text(&(json_t *){NULL}, &p, bytes, n_bytes);
    if (n_values) *n_values = p.n_values;
    return status;
}

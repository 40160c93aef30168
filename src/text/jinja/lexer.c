#include "text/jinja/lexer.h"

#include "base/size.h"
#include "text/jinja/builtins.h"

#include <string.h>

typedef struct {
    wj_run *r;
    const wj_string *source; // terminated, with \n as its only line end
    size_t at, n_counted;    // the run's line is that of offset `n_counted`
    wj_token *tokens;
    size_t n_tokens, capacity;
} lexer;

static const char *rest(const lexer *l) { return l->source->bytes + l->at; }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool take(lexer *l, const char *text) {
    const bool is_there = strncmp(rest(l), text, strlen(text)) == 0;
    if (is_there) l->at += strlen(text);
    return is_there;
}

static void skip_while(lexer *l, bool (*is_skipped)(int32_t c)) {
    for (size_t at = l->at; at < l->source->n_bytes && is_skipped(wj_next_char(l->source, &at));) l->at = at;
}

static void count_lines(lexer *l) {
    while (l->n_counted < l->at) l->r->line += l->source->bytes[l->n_counted++] == '\n';
}

static void emit(lexer *l, wj_token_kind kind, wj_value value) {
    if (value.type == WJ_STRING) wj_count_chars(l->r, value.string);
    l->tokens = wj_grow(l->r, l->tokens, l->n_tokens, &l->capacity, sizeof *l->tokens);
    l->tokens[l->n_tokens++] = (wj_token){kind, l->r->line, value};
}

static void emit_symbol(lexer *l, const char *symbol) { emit(l, WJ_TOKEN_SYMBOL, wj_word(l->r, symbol)); }

// Emits the text from `start` up to the tag that opens at `tag`, less the white space that the tag removes.
static void emit_data(lexer *l, size_t start, size_t tag) {
    const char *bytes = l->source->bytes;
    wj_string *data = wj_substring(l->r, l->source, start, tag);
    if (tag < l->source->n_bytes) {
        wj_string *stripped = wj_strip(l->r, data, NULL, WJ_RIGHT);
        size_t line_start = tag;
        while (line_start > start + stripped->n_bytes && bytes[line_start - 1] != '\n') line_start--;
        if (bytes[tag + 2] == '-')
            data = stripped;
        else if (bytes[tag + 2] != '+' && bytes[tag + 1] != '{' &&
                 (line_start == 0 || bytes[line_start - 1] == '\n'))
            data = wj_substring(l->r, l->source, start, line_start);
    }
    if (data->n_bytes) emit(l, WJ_TOKEN_DATA, wj_of_string(data));
}

// Takes "}}", "%}" or "#}" with its sign, and the white space that it removes.
static bool take_close(lexer *l, char kind) {
    const char *p = rest(l);
    const bool is_signed = *p == '-' || (*p == '+' && kind != '}');
    if (p[is_signed] != kind || p[is_signed + 1] != '}') return false;
    l->at += is_signed + 2;
    if (*p == '-') skip_while(l, wj_is_space);
    if (!is_signed && kind != '}') take(l, "\n");
    return true;
}

static bool take_digits(lexer *l, int base, int n_least, int n_most, int32_t *value) {
    int n = 0;
    uint32_t sum = 0;
    for (; n < n_most && wj_digit_value(*rest(l)) < base; n++, l->at++)
        sum = sum * (uint32_t)base + (uint32_t)wj_digit_value(*rest(l));
    *value = (int32_t)sum;
    return n >= n_least;
}

// What follows a backslash. An unknown escape stays as it is.
static void take_escape(lexer *l, wj_builder *b) {
    static const char LETTERS[] = "\\'\"abfnrtv", MEANINGS[] = "\\'\"\a\b\f\n\r\t\v";
    const char letter = *rest(l), *simple = memchr(LETTERS, letter, sizeof LETTERS - 1);
    const int n_hex = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    int32_t c = simple ? MEANINGS[simple - LETTERS] : 0;
    if (take(l, "\n")) return;
    if (simple || n_hex) l->at++;
    if (n_hex && !take_digits(l, 16, n_hex, n_hex, &c))
        wj_fail(l->r, "truncated \\%c%.*s escape", letter, n_hex, "XXXXXXXX");
    if (!simple && !n_hex && !take_digits(l, 8, 1, 3, &c)) c = '\\';
    wj_add_char(l->r, b, c, false);
}

static void lex_string(lexer *l) {
    const char quote[] = {l->source->bytes[l->at++], '\0'};
    wj_builder b = {0};
    while (!take(l, quote)) {
        if (l->at == l->source->n_bytes) wj_fail(l->r, "a string is not closed");
        if (take(l, "\\"))
            take_escape(l, &b);
        else
            wj_add_bytes(l->r, &b, l->source->bytes + l->at++, 1, false);
    }
    emit(l, WJ_TOKEN_STRING, wj_of_string(wj_built(l->r, &b)));
}

static const char *skip_digits(const char *p, int base) {
    while (wj_digit_value(p[*p == '_']) < base) p++;
    return p;
}

static void lex_number(lexer *l) {
    const char *start = rest(l);
    const int base = wj_prefix_base(start, l->source->n_bytes - l->at);
    const char *integer_end = base ? skip_digits(start + 2, base) : skip_digits(start, 10),
               *end = integer_end;
    // `rows.0.1` is two indices.
    if (!base && start[-1] != '.') {
        if (*end == '.' && is_digit(end[1])) end = skip_digits(end + 1, 10);
        const int n_prefix = (*end | ' ') != 'e' ? 0 : end[1] == '+' || end[1] == '-' ? 2 : 1;
        if (n_prefix && is_digit(end[n_prefix])) end = skip_digits(end + n_prefix, 10);
    }
    const wj_string *text = wj_string_new(l->r, start, (size_t)(end - start));
    const wj_value number = end == integer_end ? wj_parse_int(l->r, text, 0) : wj_parse_float(l->r, text);
    if (number.type == WJ_ABSENT) wj_fail(l->r, "'%.*s' is not a number", WJ_SHOW(text));
    l->at += text->n_bytes;
    emit(l, WJ_TOKEN_NUMBER, number);
}

// Returns how it changes the depth of brackets.
static int lex_symbol(lexer *l) {
    static const char *const SYMBOLS[] = {"//", "**", "==", "!=", ">=", "<=", "+", "-", "/",
                                          "*",  "%",  "~",  "[",  "]",  "(",  ")", "{", "}",
                                          ">",  "<",  "=",  ".",  ":",  "|",  ",", ";"};
    for (size_t i = 0; i < WF_COUNT(SYMBOLS); i++) {
        if (*rest(l) != *SYMBOLS[i] || !take(l, SYMBOLS[i])) continue;
        emit_symbol(l, SYMBOLS[i]);
        return strchr("([{", *SYMBOLS[i]) ? 1 : strchr(")]}", *SYMBOLS[i]) ? -1 : 0;
    }
    size_t end = l->at;
    wj_next_char(l->source, &end);
    const wj_string *shown = wj_repr(l->r, wj_of_string(wj_substring(l->r, l->source, l->at, end)));
    wj_fail(l->r, "unexpected char %.*s", WJ_SHOW(shown));
}

static void lex_tag(lexer *l, bool is_block) {
    emit_symbol(l, is_block ? "{%" : "{{");
    int depth = 0;
    for (;;) {
        skip_while(l, wj_is_space);
        count_lines(l);
        if (l->at == l->source->n_bytes) return;
        if (depth == 0 && take_close(l, is_block ? '%' : '}')) break;
        const size_t start = l->at;
        if (is_digit(*rest(l))) {
            lex_number(l);
        } else if (*rest(l) == '"' || *rest(l) == '\'') {
            lex_string(l);
        } else if (skip_while(l, wj_is_word_char), l->at > start) {
            emit(l, WJ_TOKEN_NAME, wj_of_string(wj_substring(l->r, l->source, start, l->at)));
        } else if ((depth += lex_symbol(l)) < 0) {
            wj_fail(l->r, "unexpected '%c'", l->source->bytes[start]);
        }
    }
    emit_symbol(l, is_block ? "%}" : "}}");
}

// Takes the next "{{", "{%" or "{#" with its sign, and returns where it starts. Or goes to the end.
static size_t take_open(lexer *l) {
    const char *bytes = l->source->bytes;
    size_t at = l->at;
    while (at < l->source->n_bytes && (bytes[at] != '{' || !wj_is_one_of(bytes[at + 1], "{%#"))) at++;
    l->at = at == l->source->n_bytes ? at : at + 2 + (bytes[at + 2] == '-' || bytes[at + 2] == '+');
    return at;
}

// Takes the rest of a block tag, if it holds only `word`.
static bool take_word_tag(lexer *l, const char *word, bool trims_newline) {
    const size_t start = l->at;
    skip_while(l, wj_is_space);
    if (take(l, word)) {
        skip_while(l, wj_is_space);
        if ((!trims_newline && take(l, "%}")) || take_close(l, '%')) return true;
    }
    l->at = start;
    return false;
}

static void lex_raw(lexer *l) {
    const size_t start = l->at;
    for (size_t tag; (tag = take_open(l)) < l->source->n_bytes; l->at = tag + 1) {
        if (l->source->bytes[tag + 1] != '%' || !take_word_tag(l, "endraw", true)) continue;
        emit_data(l, start, tag);
        return;
    }
    wj_fail(l->r, "Missing end of raw directive");
}

static void skip_comment(lexer *l) {
    while (!take_close(l, '#'))
        if (l->at++ == l->source->n_bytes) wj_fail(l->r, "Missing end of comment tag");
}

// Also drops one final line end, as Jinja does.
static wj_string *normalise_line_ends(wj_run *r, const wj_string *source) {
    char *bytes = wj_allocate(r, source->n_bytes + 1, 1);
    size_t n = 0;
    for (size_t i = 0; i < source->n_bytes; i++) {
        const char c = source->bytes[i];
        if (c != '\n' || i == 0 || source->bytes[i - 1] != '\r') bytes[n++] = c == '\r' ? '\n' : c;
    }
    if (n > 0 && bytes[n - 1] == '\n') n--;
    bytes[n] = '\0';
    return wj_string_new(r, bytes, n);
}

const wj_token *wj_lex(wj_run *r, const wj_string *source) {
    if (source->n_bytes > WJ_MAX_SOURCE) wj_fail_limit(r, WJ_MAX_SOURCE, "bytes in a template");
    lexer l = {.r = r, .source = normalise_line_ends(r, source)};
    r->line = 1;
    while (l.at < l.source->n_bytes) {
        const size_t start = l.at, tag = take_open(&l);
        emit_data(&l, start, tag);
        count_lines(&l);
        if (tag == l.source->n_bytes) break;
        const char kind = l.source->bytes[tag + 1];
        if (kind == '#')
            skip_comment(&l);
        else if (kind == '%' && take_word_tag(&l, "raw", false))
            lex_raw(&l);
        else
            lex_tag(&l, kind == '%');
        count_lines(&l);
    }
    emit(&l, WJ_TOKEN_END, wj_word(r, ""));
    return l.tokens;
}

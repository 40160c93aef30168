#include "text/tokenizer/splitter.h"

#include "text/utf8.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// Unicode's White_Space. PCRE2's own \s differs from it, and only 10.40 and later know the property's name.
#define WHITE_SPACE "\\t-\\r\\x{85}\\p{Z}"

struct wf_splitter {
    pcre2_code *patterns[WF_MAX_PATTERNS];
    size_t n_patterns;
    pcre2_match_context *limits;
};

typedef struct {
    const wf_splitter *splitter;
    pcre2_match_data *match;
    wf_word_fn fn;
    void *context;
} splitting;

static weft_status regex_failure(int code, weft_error *err) {
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED)
        return wf_fail_memory(err, "in a pattern");
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(code, message, sizeof message);
    return wf_fail(err, WEFT_UNSUPPORTED, "PCRE2 failed on a pre-tokenizer pattern: %s",
                   (const char *)message);
}

// Returns a copy, from malloc, with \s and \S spelled out. No pattern has \S within a class.
static char *expand_spaces(const char *pattern) {
    char *copy = malloc(strlen(pattern) * sizeof("[^" WHITE_SPACE "]") + 1), *out = copy;
    if (!copy) return NULL;
    bool in_class = false;
    for (const char *p = pattern; *p; p++) {
        if (*p != '\\') {
            if (*p == '[' || *p == ']') in_class = *p == '[';
            *out++ = *p;
        } else if (*++p == 's') {
            out = stpcpy(out, in_class ? WHITE_SPACE : "[" WHITE_SPACE "]");
        } else if (*p == 'S') {
            out = stpcpy(out, "[^" WHITE_SPACE "]");
        } else {
            *out++ = '\\';
            *out++ = *p;
        }
    }
    *out = '\0';
    return copy;
}

static weft_status compile(pcre2_code **out, const char *published, weft_error *err) {
    char *pattern = expand_spaces(published);
    if (!pattern) return wf_fail_memory(err, "compiling a pattern");
    int code;
    PCRE2_SIZE offset;
    *out = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &code, &offset, NULL);
    free(pattern);
    if (!*out) return regex_failure(code, err);
    // Where the system refuses executable memory, matching falls back to the interpreter.
    (void)pcre2_jit_compile(*out, PCRE2_JIT_COMPLETE);
    return WEFT_OK;
}

static weft_status prepare(wf_splitter *s, const wf_pretokenizer *rules, weft_error *err) {
    s->limits = pcre2_match_context_create(NULL);
    if (!s->limits) return wf_fail_memory(err, "compiling a pattern");
    // Our patterns take linear time and constant stack, so the default limit could only refuse a long word.
    pcre2_set_match_limit(s->limits, UINT32_MAX);
    for (; rules->patterns[s->n_patterns]; s->n_patterns++)
        WF_TRY(compile(&s->patterns[s->n_patterns], rules->patterns[s->n_patterns], err));
    return WEFT_OK;
}

weft_status wf_splitter_new(wf_splitter **out, const wf_pretokenizer *rules, weft_error *err) {
    wf_splitter *s = *out = calloc(1, sizeof *s);
    if (!s) return wf_fail_memory(err, "compiling a pattern");
    const weft_status status = prepare(s, rules, err);
    if (status != WEFT_OK) {
        wf_splitter_free(s);
        *out = NULL;
    }
    return status;
}

void wf_splitter_free(wf_splitter *s) {
    if (!s) return;
    for (size_t i = 0; i < s->n_patterns; i++) pcre2_code_free(s->patterns[i]);
    pcre2_match_context_free(s->limits);
    free(s);
}

static weft_status cut(const splitting *g, size_t level, const char *text, size_t n_bytes, weft_error *err);

// How many of a marked match's last `n_characters` make its next piece.
static size_t piece_length(const char *mark, size_t n_characters) {
    if (strcmp(mark, WF_IN_THREES) == 0) return (n_characters - 1) % 3 + 1;
    size_t length = WF_LARGEST_POWER;
    while (length > n_characters) length /= 2;
    return length;
}

static weft_status cut_marked(const splitting *g, size_t level, const char *mark, wf_string match,
                              weft_error *err) {
    size_t n_characters = 0;
    for (size_t i = 0; i < match.n_bytes; i++) n_characters += ((uint8_t)match.bytes[i] & 0xC0) != 0x80;
    for (size_t start = 0, end = 0; n_characters > 0; start = end) {
        for (size_t n = piece_length(mark, n_characters); n > 0; n--, n_characters--)
            end += wf_utf8_length(match.bytes + end, match.n_bytes - end);
        WF_TRY(cut(g, level, match.bytes + start, end - start, err));
    }
    return WEFT_OK;
}

// Applies the patterns from `level` on to valid UTF-8.
static weft_status cut(const splitting *g, size_t level, const char *text, size_t n_bytes, weft_error *err) {
    if (n_bytes == 0) return WEFT_OK;
    if (level == g->splitter->n_patterns) return g->fn(g->context, (wf_string){text, n_bytes}, err);
    size_t done = 0;
    while (done < n_bytes) {
        const int code = pcre2_match(g->splitter->patterns[level], (PCRE2_SPTR)text, n_bytes, done,
                                     PCRE2_NO_UTF_CHECK, g->match, g->splitter->limits);
        if (code == PCRE2_ERROR_NOMATCH) break;
        if (code < 0) return regex_failure(code, err);
        const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(g->match);
        const size_t start = bounds[0], end = bounds[1];
        const char *mark = (const char *)pcre2_get_mark(g->match);
        WF_TRY(cut(g, level + 1, text + done, start - done, err));
        WF_TRY(mark ? cut_marked(g, level + 1, mark, (wf_string){text + start, end - start}, err)
                    : cut(g, level + 1, text + start, end - start, err));
        done = end;
    }
    return cut(g, level + 1, text + done, n_bytes - done, err);
}

weft_status wf_split(const wf_splitter *s, wf_string text, wf_word_fn fn, void *context, weft_error *err) {
    const splitting g = {s, pcre2_match_data_create(1, NULL), fn, context};
    if (!g.match) return wf_fail_memory(err, "tokenizing");
    weft_status status = WEFT_OK;
    for (size_t at = 0; at < text.n_bytes && status == WEFT_OK;) {
        const char *rest = text.bytes + at;
        const size_t n_valid = wf_utf8_valid_prefix(rest, text.n_bytes - at);
        status = n_valid ? cut(&g, 0, rest, n_valid, err) : fn(context, (wf_string){rest, 1}, err);
        at += n_valid ? n_valid : 1;
    }
    pcre2_match_data_free(g.match);
    return status;
}

#include "parse.h"

#include "options.h"
#include "suggest.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// As in llama.cpp, --top_k is --top-k.
static bool spells(const char *word, size_t n, const char *name) {
    for (size_t i = 0; i < n; i++)
        if (name[i] != (word[i] == '_' ? '-' : word[i])) return false;
    return name[n] == '\0';
}

static const option *find_option(unsigned scope, const char *word, size_t n) {
    for (const option *o = OPTIONS; o < OPTIONS + N_OPTIONS; o++)
        for (size_t i = 0; i < MAX_SPELLINGS && o->names[i]; i++)
            if (o->scope & scope && spells(word, n, o->names[i])) return o;
    return NULL;
}

static weft_status unknown_option(unsigned scope, const char *word, int n, weft_error *err) {
    if (find_option(~scope, word, (size_t)n)) return usage_error(err, "%.*s does not apply here", n, word);
    suggestion s = {.typed = word};
    for (const option *o = OPTIONS; o < OPTIONS + N_OPTIONS; o++)
        for (size_t i = 0; i < MAX_SPELLINGS && o->names[i]; i++)
            if (o->scope & scope) suggestion_consider(&s, o->names[i]);
    if (s.nearest) return usage_error(err, "unknown option '%.*s'; did you mean '%s'?", n, word, s.nearest);
    return usage_error(err, "unknown option '%.*s'", n, word);
}

static weft_status store(settings *s, const option *o, const char *name, const char *text, weft_error *err) {
    const weft_status status = option_store(s, o, text, err);
    if (status != WEFT_OK) wf_error_prefix(err, "%.*s", (int)strcspn(name, "="), name);
    return status;
}

typedef struct {
    settings *settings;
    unsigned scope;
    size_t max_operands;
    char *const *next, *const *end;
    bool named[sizeof(settings)]; // by the offset of a field
} parser;

static weft_status read_option(parser *p, const char *word, weft_error *err) {
    const int n = (int)strcspn(word, "=");
    const option *o = find_option(p->scope, word, (size_t)n);
    if (!o) return unknown_option(p->scope, word, n, err);
    const char *value = word[n] ? word + n + 1 : NULL;
    if (value && !o->value_name) return usage_error(err, "%.*s takes no value", n, word);
    if (!value && o->value_name) {
        if (p->next == p->end) return usage_error(err, "%s needs a value: %s %s", word, word, o->value_name);
        value = *p->next++;
    }
    // The first mention replaces a list, and later ones add to it.
    if (!p->named[o->offset]) option_clear(p->settings, o);
    p->named[o->offset] = true;
    return store(p->settings, o, word, value ? value : "", err);
}

static weft_status read_words(parser *p, weft_error *err) {
    settings *s = p->settings;
    bool only_operands = false;
    while (p->next < p->end && !s->help) {
        const char *word = *p->next++;
        if (!only_operands && strcmp(word, "--") == 0)
            only_operands = true;
        else if (!only_operands && word[0] == '-' && word[1])
            WF_TRY(read_option(p, word, err));
        else if (s->n_operands < p->max_operands)
            s->operands[s->n_operands++] = word;
        else
            return usage_error(err, "unexpected argument '%s'", word);
    }
    return WEFT_OK;
}

// Fills the fields that no word named.
static weft_status read_defaults(const parser *p, weft_error *err) {
    for (const option *o = OPTIONS; o < OPTIONS + N_OPTIONS; o++) {
        if (!(o->scope & p->scope) || p->named[o->offset]) continue;
        const char *value = o->variable ? getenv(o->variable) : NULL;
        if (value && *value)
            WF_TRY(store(p->settings, o, o->variable, value, err));
        else if (o->preset)
            WF_TRY(store(p->settings, o, o->names[0], o->preset, err));
    }
    return WEFT_OK;
}

weft_status parse_command_line(settings *s, const command *c, char *const *words, size_t n_words,
                               weft_error *err) {
    *s = (settings){0};
    parser p = {s, c->scope, c->max_operands, .next = words, .end = words + n_words};
    WF_TRY(read_words(&p, err));
    if (s->help) return WEFT_OK;
    if (s->n_operands < c->min_operands) return usage_error(err, "%s needs %s", c->name, c->operands);
    if (s->models.n > 1 && c->scope != BENCH) return usage_error(err, "%s takes one model", c->name);
    return read_defaults(&p, err);
}

// Ends the word at `*text` in place, without its quotes, and moves past it. False if a quote is left open.
static bool cut_word(char **text) {
    char *in = *text, *out = in, quote = 0;
    for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
        if (*in == quote)
            quote = 0;
        else if (!quote && (*in == '\'' || *in == '"'))
            quote = *in;
        else
            *out++ = *in;
    }
    *text = *in ? in + 1 : in;
    *out = '\0';
    return !quote;
}

weft_status parse_flags(settings *s, unsigned scope, char *text, weft_error *err) {
    char *words[MAX_LIST];
    size_t n = 0;
    for (;;) {
        while (isspace((unsigned char)*text)) text++;
        if (!*text) break;
        if (n == WF_COUNT(words)) return usage_error(err, "more than %zu words", n);
        words[n++] = text;
        if (!cut_word(&text)) return usage_error(err, "a quote is not closed");
    }
    parser p = {s, scope, .next = words, .end = words + n};
    return read_words(&p, err);
}

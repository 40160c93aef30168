#include "cli/options/parse.h"

#include "base/size.h"
#include "cli/options/llama/options.h"
#include "cli/options/options.h"
#include "cli/options/suggest.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    settings *settings;
    unsigned scope;
    size_t max_operands;
    char *const *next, *const *end;
    bool named[sizeof(settings)]; // by the offset of a field
    llama_mentions mentions;
} parser;

static weft_status unknown_option(unsigned scope, const char *word, int n, weft_error *err) {
    if (option_find(~scope, word, (size_t)n) || llama_find(~scope, word, (size_t)n).row)
        return usage_error(err, "%.*s does not apply here", n, word);
    suggestion s = {.typed = word};
    for (const option *o = all_options(); o->scope; o++)
        for (size_t i = 0; i < MAX_SPELLINGS && o->names[i]; i++)
            if (o->scope & scope) suggestion_consider(&s, o->names[i]);
    if (s.nearest) return usage_error(err, "unknown option '%.*s'; did you mean '%s'?", n, word, s.nearest);
    return usage_error(err, "unknown option '%.*s'", n, word);
}

static weft_status name_error(weft_status status, const char *name, weft_error *err) {
    if (status != WEFT_OK) wf_error_prefix(err, "%.*s", (int)strcspn(name, "="), name);
    return status;
}

static bool offers(const option *o, const char *choice) {
    for (const char *const *at = o->choices; at && *at; at++)
        if (strcmp(*at, choice) == 0) return true;
    return false;
}

static weft_status store(parser *p, const option *o, const char *name, const char *text, weft_error *err) {
    bool is_on; // YAML turns a variable's "off" into "false"
    if (llama_truth(&is_on, text, NULL) == WEFT_OK && offers(o, is_on ? "on" : "off"))
        text = is_on ? "on" : "off";
    if (o->once && p->named[o->offset])
        return usage_error(err, "%.*s would replace an earlier flag's value; give only one",
                           (int)strcspn(name, "="), name);
    // The first mention replaces a list, and later ones add to it.
    if (!p->named[o->offset]) option_clear(p->settings, o);
    p->named[o->offset] = true;
    return name_error(option_store(p->settings, o, text, err), name, err);
}

// `text` may be NULL, for a plain switch.
static weft_status store_switch(parser *p, const option *o, const char *name, const char *text,
                                bool is_opposite, weft_error *err) {
    bool is_on = true;
    if (text) WF_TRY(name_error(llama_truth(&is_on, text, err), name, err));
    return store(p, o, name, is_on != is_opposite ? "on" : "off", err);
}

// llama-bench takes its models with commas between them. This cuts `text` in place.
static weft_status store_value(parser *p, const option *o, const char *name, char *text, weft_error *err) {
    const bool is_list =
        p->scope == BENCH && (o->kind == MODEL || o->kind == HUB_MODEL) && access(text, F_OK) != 0;
    for (char *comma; is_list && (comma = strchr(text, ',')); text = comma + 1) {
        *comma = '\0';
        WF_TRY(store(p, o, name, text, err));
    }
    return store(p, o, name, text, err);
}

static bool value_follows(const parser *p) {
    return p->next < p->end && (**p->next != '-' || isdigit((unsigned char)(*p->next)[1]));
}

// Sets `*value` to the last of the option's values, if it has any.
static weft_status take_values(char **value, parser *p, char *word, llama_arity arity, const char *value_name,
                               weft_error *err) {
    const int n = (int)strcspn(word, "=");
    *value = word[n] ? word + n + 1 : NULL;
    if (*value) return arity == NO_VALUE ? usage_error(err, "%.*s takes no value", n, word) : WEFT_OK;
    const ptrdiff_t n_values = arity == MAYBE_VALUE ? value_follows(p) : (ptrdiff_t)arity;
    if (p->end - p->next < n_values)
        return usage_error(err, "%s needs a value: %s %s", word, word, value_name);
    for (ptrdiff_t i = 0; i < n_values; i++) *value = *p->next++;
    return WEFT_OK;
}

static weft_status read_option(parser *p, char *word, weft_error *err) {
    const size_t n = strcspn(word, "=");
    const llama_match theirs = llama_find(p->scope, word, n);
    const option *o = option_find(p->scope, word, n);
    bool is_opposite = false;
    if (!o && theirs.row) o = llama_counterpart(theirs, p->scope, &is_opposite);
    if (!o && !theirs.row) return unknown_option(p->scope, word, (int)n, err);
    char *value;
    const char *value_name = o ? o->value_name : NULL;
    const llama_arity arity = value_name ? ONE_VALUE : theirs.row ? theirs.row->arity : NO_VALUE;
    WF_TRY(take_values(&value, p, word, arity, value_name ? value_name : "VALUE", err));
    if (o)
        return value_name ? store_value(p, o, word, value, err)
                          : store_switch(p, o, word, value, is_opposite, err);
    llama_mention(&p->mentions, theirs, word, n, value);
    return WEFT_OK;
}

static bool only_prints(const settings *s) { return s->help || s->version; }

static weft_status read_words(parser *p, weft_error *err) {
    settings *s = p->settings;
    bool only_operands = false;
    while (p->next < p->end && !only_prints(s)) {
        char *word = *p->next++;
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

static bool is_open(const parser *p, const option *o) { return o->scope & p->scope && !p->named[o->offset]; }

static weft_status refuse_empty_guard(const char *entry, weft_error *err) {
    return usage_error(err, "%.*s is set but empty; give it a value, or unset it", (int)strcspn(entry, "="),
                       entry);
}

static weft_status read_own_variables(parser *p, weft_error *err) {
    for (const option *o = all_options(); o->scope; o++) {
        const char *value = is_open(p, o) && o->variable ? getenv(o->variable) : NULL;
        if (value && !*value && o->is_guard) return refuse_empty_guard(o->variable, err);
        if (value && *value) WF_TRY(store(p, o, o->variable, value, err));
    }
    return WEFT_OK;
}

// From a variable or a preset, where a switch has a value too. `o` is NULL for a row that is not honoured.
static weft_status assign(parser *p, const option *o, llama_match m, bool is_opposite, const char *name,
                          const char *value, weft_error *err) {
    if (o)
        return o->value_name ? store(p, o, name, value, err)
                             : store_switch(p, o, name, value, is_opposite, err);
    if (value && m.row->arity == NO_VALUE) {
        bool is_on;
        WF_TRY(name_error(llama_truth(&is_on, value, err), name, err));
        if (!is_on && !llama_has_negative(m.row)) return WEFT_OK;
        m.is_negative = m.is_negative == is_on;
        value = NULL;
    }
    llama_mention(&p->mentions, m, name, strcspn(name, "="), value);
    return WEFT_OK;
}

static weft_status read_llama_variable(parser *p, llama_match m, weft_error *err) {
    const char *entry = llama_variable(&m);
    if (!entry || llama_is_mentioned(&p->mentions, m.row)) return WEFT_OK;
    const char *value = strchr(entry, '=') + 1;
    bool is_opposite;
    const option *o = llama_counterpart(m, p->scope, &is_opposite);
    if (o && !is_open(p, o)) return WEFT_OK;
    if (!*value) return o && o->is_guard ? refuse_empty_guard(entry, err) : WEFT_OK;
    return assign(p, o, m, is_opposite, entry, m.is_negative ? NULL : value, err);
}

static weft_status read_llama_variables(parser *p, weft_error *err) {
    if (!(p->scope & COMMON)) return WEFT_OK;
    WF_TRY(llama_judge_unknown_variables(p->scope, err));
    for (llama_match m = {0}; llama_next(&m, p->scope);) WF_TRY(read_llama_variable(p, m, err));
    return WEFT_OK;
}

static weft_status read_presets(parser *p, weft_error *err) {
    for (const option *o = all_options(); o->scope; o++)
        if (is_open(p, o) && o->preset) WF_TRY(store(p, o, o->names[0], o->preset, err));
    return WEFT_OK;
}

const command *choose_command(const command *c, char *const *words, size_t n_words) {
    if (!(c->scope & (CHAT | COMPLETE))) return c;
    settings s = {0};
    parser p = {&s, CHAT | COMPLETE, .next = words, .end = words + n_words};
    weft_error ignored; // the real reading reports it
    read_words(&p, &ignored);
    if (s.no_conversation) return &complete_command;
    return s.conversation || s.single_turn ? &chat_command : c;
}

weft_status parse_command_line(settings *s, const command *c, char *const *words, size_t n_words,
                               weft_error *err) {
    *s = (settings){.words = words, .n_words = n_words};
    parser p = {s, c->scope, c->max_operands, .next = words, .end = words + n_words};
    WF_TRY(read_words(&p, err));
    if (only_prints(s)) return WEFT_OK;
    if (c->scope == INFO && s->n_operands && s->models.n) return usage_error(err, "info takes one model");
    WF_TRY(read_own_variables(&p, err));
    WF_TRY(read_llama_variables(&p, err));
    WF_TRY(read_presets(&p, err));
    WF_TRY(llama_refuse(&p.mentions, c->scope, err));
    if (s->n_operands < c->min_operands) return usage_error(err, "%s needs %s", c->name, c->operands);
    if (s->models.n > 1 && !(c->scope & (BENCH | SERVE | BATCH)))
        return usage_error(err, "%s takes one model", c->name);
    WF_TRY(apply_implied(s, err));
    llama_note_idle(&p.mentions, c->scope);
    return WEFT_OK;
}

// Presets

static bool is_for_whole_server(const option *o) {
#define AT(field) offsetof(settings, field)
    static const size_t FIELDS[] = {AT(serve.host),
                                    AT(serve.port),
                                    AT(serve.prefix),
                                    AT(serve.keys),
                                    AT(serve.key_files),
                                    AT(serve.metrics_key),
                                    AT(serve.origins),
                                    AT(serve.hosts),
                                    AT(serve.no_page),
                                    AT(serve.max_queue),
                                    AT(serve.idle_seconds),
                                    AT(serve.models_folder),
                                    AT(serve.preset_file),
                                    AT(serve.max_models),
                                    AT(serve.memory_mib),
                                    AT(serve.no_autoload),
                                    AT(serve.allows_downloads),
                                    AT(hub_token),
                                    AT(offline),
                                    AT(help),
                                    AT(version)};
    for (size_t i = 0; i < WF_COUNT(FIELDS); i++)
        if (o->offset == FIELDS[i]) return true;
    return false;
}

static llama_match find_variable_row(const char *key) {
    for (llama_match m = {0}; llama_next(&m, SERVE);) {
        const char *name = m.row->variables;
        for (size_t n = 0; name && next_listed(&name, &n);)
            if (n == strlen(key) && strncmp(name, key, n) == 0) return m;
    }
    return (llama_match){0};
}

// A key is a flag without its dashes, or a variable of llama.cpp's.
static weft_status read_key(parser *p, const parser *words, const char *key, const char *value,
                            weft_error *err) {
    char flag[128];
    const size_t n = (size_t)snprintf(flag, sizeof flag, "--%.100s", key);
    const option *o = NULL;
    llama_match m = find_variable_row(key);
    for (size_t n_cut = 0; n_cut < 2 && !o && !m.row; n_cut++) {
        o = option_find(SERVE, flag + n_cut, n - n_cut);
        m = llama_find(SERVE, flag + n_cut, n - n_cut);
    }
    bool is_opposite = false;
    if (!o && !m.row) return unknown_option(SERVE, flag, (int)n, err);
    if (!o) o = llama_counterpart(m, SERVE, &is_opposite);
    if (o && is_for_whole_server(o))
        return usage_error(err, "%s is for the whole server; give it on the command line", key);
    const bool is_overridden =
        o && words->named[o->offset] && o->offset != AT(models) && o->offset != AT(hub_file);
    return is_overridden ? WEFT_OK : assign(p, o, m, is_opposite, key, value, err);
}

weft_status parse_preset(settings *s, json_t *section, weft_error *err) {
    settings given = {0};
    parser words = {&given, SERVE | BATCH, MAX_OPERANDS, .next = s->words, .end = s->words + s->n_words};
    parser p = {s, .scope = SERVE};
    WF_TRY(read_words(&words, err));
    for (void *at = json_object_iter(section); at; at = json_object_iter_next(section, at))
        WF_TRY(read_key(&p, &words, json_object_iter_key(at), json_string_value(json_object_iter_value(at)),
                        err));
    WF_TRY(llama_refuse(&p.mentions, SERVE, err));
    llama_note_idle(&p.mentions, SERVE);
    return apply_implied(s, err);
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

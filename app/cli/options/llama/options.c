#include "cli/options/llama/options.h"

#include "base/size.h"
#include "cli/terminal/terminal.h"
#include "format/file.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

extern char **environ;

const llama_program LLAMA_PROGRAMS[] = {
    {"llama-server", "serve", SERVE},
    {"llama-cli", "chat", CHAT},
    {"llama-completion", "complete", COMPLETE},
    {"llama-embedding", "embed", EMBED},
    {"llama-perplexity", "perplexity", PERPLEXITY},
    {"llama-bench", "bench", BENCH},
    {"llama-quantize", "quantize", QUANTIZE},
    {0},
};

static const llama_group *const TABLES[] = {LLAMA_RUNNING, LLAMA_ANSWERS, LLAMA_SERVER};

// Finding rows

static bool step(llama_match *m) {
    if (m->row && (++m->row)->names) return true;
    m->group = m->group ? m->group + 1 : TABLES[0];
    if (!m->group->rows) {
        if (++m->table == WF_COUNT(TABLES)) return false;
        m->group = TABLES[m->table];
    }
    m->row = m->group->rows;
    return true;
}

bool llama_next(llama_match *m, unsigned scope) {
    while (step(m))
        if (m->row->scope & scope) return true;
    return false;
}

bool next_listed(const char **item, size_t *n) {
    if (!*item) return false;
    *item += *n;
    *item += strspn(*item, " /");
    *n = strcspn(*item, " ");
    return *n > 0;
}

bool llama_has_negative(const llama_option *row) { return strchr(row->names, '/') != NULL; }

static bool is_negative(const llama_option *row, const char *name) {
    return memchr(row->names, '/', (size_t)(name - row->names)) != NULL;
}

llama_match llama_find(unsigned scope, const char *word, size_t n_word) {
    for (llama_match m = {0}; llama_next(&m, scope);) {
        const char *name = m.row->names;
        for (size_t n = 0; next_listed(&name, &n);) {
            if (!spells(word, n_word, name, n)) continue;
            m.is_negative = is_negative(m.row, name);
            return m;
        }
    }
    return (llama_match){0};
}

const option *llama_counterpart(llama_match m, unsigned scope, bool *is_opposite) {
    const char *name = m.row->names;
    for (size_t n = 0; next_listed(&name, &n);) {
        const option *o = option_find(scope, name, n);
        *is_opposite = is_negative(m.row, name) != m.is_negative;
        if (o) return o;
    }
    return NULL;
}

weft_status llama_truth(bool *out, const char *text, weft_error *err) {
    static const char *const WORDS[] = {"0", "1", "false", "true", "off", "on", "disabled", "enabled"};
    for (size_t i = 0; i < WF_COUNT(WORDS); i++) {
        *out = i % 2;
        if (strcasecmp(text, WORDS[i]) == 0) return WEFT_OK;
    }
    return usage_error(err, "expected true, false, on, off, 1 or 0, not '%s'", text);
}

// The environment

static const char PREFIX[] = "LLAMA_ARG_", NEGATIVE_PREFIX[] = "LLAMA_ARG_NO_";

static bool assigns(const char *entry, const char *name, size_t n) {
    return strncmp(entry, name, n) == 0 && entry[n] == '=';
}

static bool is_variable_of(const llama_option *row, const char *entry, bool negated) {
    if (negated && !(llama_has_negative(row) && wf_name_starts_with(entry, NEGATIVE_PREFIX))) return false;
    const char *name = row->variables;
    for (size_t n = 0; next_listed(&name, &n);)
        if (negated ? wf_name_starts_with(name, PREFIX) &&
                          assigns(entry + strlen(NEGATIVE_PREFIX), name + strlen(PREFIX), n - strlen(PREFIX))
                    : assigns(entry, name, n))
            return true;
    return false;
}

static const char *find_variable(const llama_option *row, bool negated, bool is_empty) {
    for (char **entry = environ; *entry; entry++)
        if (wf_name_starts_with(*entry, "LLAMA_") && is_variable_of(row, *entry, negated) &&
            !strchr(*entry, '=')[1] == is_empty)
            return *entry;
    return NULL;
}

const char *llama_variable(llama_match *m) {
    const char *entry = find_variable(m->row, true, false);
    m->is_negative = entry != NULL;
    if (!entry) entry = find_variable(m->row, false, false);
    return entry ? entry : find_variable(m->row, false, true);
}

static bool is_known(const char *entry) {
    for (llama_match m = {0}; llama_next(&m, ANYWHERE);)
        if (is_variable_of(m.row, entry, false) || is_variable_of(m.row, entry, true)) return true;
    return false;
}

weft_status llama_judge_unknown_variables(unsigned scope, weft_error *err) {
    for (char **entry = environ; *entry; entry++) {
        if (!wf_name_starts_with(*entry, PREFIX) || is_known(*entry)) continue;
        const int n = (int)strcspn(*entry, "=");
        if (scope == SERVE && wf_name_starts_with(*entry, "LLAMA_ARG_API_KEY"))
            return usage_error(err, "%.*s would guard nothing; the variable for keys is LLAMA_API_KEY", n,
                               *entry);
        note("%.*s has no effect: weft does not know it", n, *entry);
    }
    return WEFT_OK;
}

// Judging what is not honoured

static bool is_same_value(const char *value, const char *listed, size_t n_listed) {
    if (strlen(value) == n_listed && strncmp(value, listed, n_listed) == 0) return true;
    char *value_end, *listed_end;
    const bool are_equal = strtod(value, &value_end) == strtod(listed, &listed_end);
    return are_equal && value_end > value && !*value_end && listed_end == listed + n_listed;
}

static bool is_neutral(const llama_option *row, const char *value) {
    const char *listed = row->neutral;
    for (size_t n = 0; next_listed(&listed, &n);)
        if (is_same_value(value, listed, n)) return true;
    return false;
}

static size_t find_mention(const llama_mentions *list, const llama_option *row) {
    size_t i = 0;
    while (i < list->n && list->items[i].row != row) i++;
    return i;
}

bool llama_is_mentioned(const llama_mentions *list, const llama_option *row) {
    return find_mention(list, row) < list->n;
}

void llama_mention(llama_mentions *list, llama_match m, const char *name, size_t n_name, const char *value) {
    const size_t i = find_mention(list, m.row);
    assert(i < MAX_LLAMA_ROWS);
    if (!value) value = m.is_negative ? "off" : "on";
    list->items[i] = (struct llama_mention){m.group, m.row, name, (int)n_name, is_neutral(m.row, value)};
    list->n = wf_max(list->n, i + 1);
}

// It never quotes a value, which may be a secret.
weft_status llama_refuse(const llama_mentions *list, unsigned scope, weft_error *err) {
    char text[sizeof err->message] = "";
    for (const struct llama_mention *m = list->items; m < list->items + list->n; m++) {
        if (m->is_neutral || m->group->idle_in & scope) continue;
        const size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s%.*s is not supported: %s", used ? ". " : "", m->n_name,
                 m->name, m->group->why_refused);
    }
    return *text ? usage_error(err, "%s", text) : WEFT_OK;
}

void llama_note_idle(const llama_mentions *list, unsigned scope) {
    for (const struct llama_mention *m = list->items; m < list->items + list->n; m++)
        note("%.*s has no effect: %s", m->n_name, m->name,
             m->group->idle_in & scope ? m->group->why_idle : "it asks for what weft does anyway");
}

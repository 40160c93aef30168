// The rules for strings and numbers, and for the values that const and enum list.
#include "text/grammar/number.h"
#include "text/grammar/schema/schema.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_HOSTNAME = 253 };

typedef struct {
    uint32_t min_length, max_length;
    bool has_dfa; // if so, it also holds the least length
    wf_dfa dfa;
} string_rules;

static wf_regex ahead(wf_regexes *r, wf_regex all, int look, wf_regex more) {
    return wf_regex_join(r, WF_REGEX_THEN, all, wf_regex_join(r, look, more, WF_REGEX_EMPTY));
}

static wf_regex exactly(wf_regexes *r, const json_t *string) {
    return wf_regex_exactly(r, json_string_value(string), json_string_length(string));
}

// NULL if there is none. A zero byte becomes an escape.
static const char *pattern_text(wf_arena *arena, const json_t *pattern) {
    const char *source = json_string_value(pattern);
    const size_t n_bytes = json_string_length(pattern);
    if (!source || strlen(source) == n_bytes) return source;
    char *text = wf_arena_new(arena, n_bytes + 1, strlen("\\x00")), *end = text;
    bool is_escaped = false;
    for (size_t i = 0; i < n_bytes; is_escaped = !is_escaped && source[i] == '\\', i++) {
        if (source[i])
            *end++ = source[i];
        else
            end += snprintf(end, sizeof "\\x00", "%sx00", is_escaped ? "" : "\\");
    }
    return text;
}

static wf_regex add_negation(wf_regexes *r, wf_regex all, const json_t *negated) {
    const json_t *pattern = json_object_get(negated, "pattern"), *one = json_object_get(negated, "const");
    const json_t *several = json_object_get(negated, "enum");
    if (pattern)
        return ahead(r, all, WF_REGEX_NOT_AHEAD, wf_regex_search(r, pattern_text(r->arena, pattern)));
    if (one) return ahead(r, all, WF_REGEX_NOT_AHEAD, exactly(r, one));
    for (size_t i = 0; i < json_array_size(several); i++)
        all = ahead(r, all, WF_REGEX_NOT_AHEAD, exactly(r, json_array_get(several, i)));
    return all;
}

// Matches the texts that a quoting without escapes cannot hold.
static wf_regex unquotable(wf_regexes *r, const wf_quoting *q) {
    char source[256];
    size_t n = (size_t)snprintf(source, sizeof source, "%s", q->lacks ? "^$|[\\x00-\\x1f" : "");
    for (const char *c = q->lacks ? q->lacks : q->ends_at; *c; c++)
        n += (size_t)snprintf(source + n, sizeof source - n, "\\x%02x", (unsigned)*c);
    if (q->lacks) snprintf(source + n, sizeof source - n, "]");
    if (q->near_ends) snprintf(source + n, sizeof source - n, "|%s", q->near_ends);
    return wf_regex_search(r, source);
}

// `quoting` may be NULL.
static string_rules read_string_rules(wf_schema *s, const wf_terms *terms, const wf_quoting *quoting) {
    string_rules rules = {0};
    wf_terms_counts(s, terms, "minLength", "maxLength", &rules.min_length, &rules.max_length);
    wf_regexes r;
    wf_regexes_init(&r, &s->scratch);
    wf_regex all = WF_REGEX_EMPTY;
    for (size_t i = 0; i < terms->n; i++) {
        const char *pattern = pattern_text(&s->scratch, wf_keyword(s, terms->at[i], "pattern"));
        if (pattern) all = ahead(&r, all, WF_REGEX_AHEAD, wf_regex_search(&r, pattern));
        // As the standard says, a format that is not known is an annotation.
        const char *format = json_string_value(wf_keyword(s, terms->at[i], "format"));
        const char *meaning = format ? wf_format_pattern(format, pattern) : NULL;
        if (meaning) all = ahead(&r, all, WF_REGEX_AHEAD, wf_regex_search(&r, meaning));
        if (format && meaning && strstr(format, "hostname"))
            rules.max_length = wf_min(rules.max_length, MAX_HOSTNAME);
        all = add_negation(&r, all, wf_plain_not(s, terms->at[i]));
    }
    if (quoting && !wf_has_escapes(quoting))
        all = ahead(&r, all, WF_REGEX_NOT_AHEAD, unquotable(&r, quoting));
    rules.has_dfa = all != WF_REGEX_EMPTY;
    if (rules.has_dfa) rules.dfa = wf_dfa_of_regex(&r, all, rules.min_length);
    return rules;
}

static wf_node quoted_string(wf_schema *s, const wf_terms *terms, wf_quoting_id quoting) {
    wf_json_rules *t = &s->text;
    const string_rules rules = read_string_rules(s, terms, &WF_QUOTINGS[quoting]);
    const wf_node end = wf_json_quote(t, quoting, WF_RETURN);
    return wf_json_quote(t, quoting,
                         rules.has_dfa ? wf_json_chars(t, quoting, &rules.dfa, rules.max_length, end)
                                       : wf_repeat(s->graph, wf_json_any_char(t, quoting), rules.min_length,
                                                   rules.max_length, end));
}

bool wf_pattern_matches(wf_schema *s, const char *pattern, const char *text) {
    wf_words key = {0};
    WF_PUSH(&s->scratch, &key, WF_PATTERN_MEMO);
    wf_key_add_bytes(s, &key, pattern, strlen(pattern));
    uint32_t *number = wf_table_value(&s->memos, wf_memo(s, &key));
    if (!*number) {
        wf_regexes r;
        wf_regexes_init(&r, &s->memory);
        const wf_dfa dfa = wf_dfa_of_regex(&r, wf_regex_search(&r, pattern), 0);
        WF_PUSH(&s->memory, &s->patterns, dfa);
        *number = (uint32_t)s->patterns.n;
    }
    wf_spend(s->job, strlen(text) / 4);
    return wf_dfa_accepts(&s->patterns.at[*number - 1], text, strlen(text));
}

// An object is the schema of a plain `not`, which has one keyword at most.
static void add_to_key(wf_schema *s, wf_words *key, json_t *value) {
    wf_ranges_add(&s->scratch, key, json_typeof(value),
                  (uint32_t)(json_array_size(value) + json_object_size(value)));
    if (json_is_string(value)) wf_key_add_bytes(s, key, json_string_value(value), json_string_length(value));
    if (json_is_real(value)) wf_key_add_bytes(s, key, &(double){json_real_value(value)}, sizeof(double));
    if (json_is_integer(value))
        wf_key_add_bytes(s, key, &(json_int_t){json_integer_value(value)}, sizeof(json_int_t));
    const char *keyword;
    size_t index;
    json_t *part;
    json_array_foreach(value, index, part) add_to_key(s, key, part);
    json_object_foreach(value, keyword, part) {
        wf_key_add_bytes(s, key, keyword, strlen(keyword));
        add_to_key(s, key, part);
    }
}

// Strings or numbers whose keywords are alike share a rule. The list of those ends in NULL.
static wf_node *shared_rule(wf_schema *s, const wf_terms *terms, uint32_t memo, uint32_t variant,
                            const char *const *keywords) {
    wf_words key = {0};
    wf_ranges_add(&s->scratch, &key, memo, variant);
    for (size_t i = 0; i < terms->n; i++)
        for (uint32_t k = 0; keywords[k]; k++) {
            json_t *value = strcmp(keywords[k], "not") == 0 ? wf_plain_not(s, terms->at[i])
                                                            : wf_keyword(s, terms->at[i], keywords[k]);
            if (!value) continue;
            wf_ranges_add(&s->scratch, &key, k, (uint32_t)i);
            add_to_key(s, &key, value);
        }
    return wf_table_value(&s->memos, wf_memo(s, &key));
}

wf_node wf_schema_string(wf_schema *s, const wf_terms *terms) {
    static const char *const LIMITS[] = {"minLength", "maxLength", "pattern", "format", "not", NULL};
    wf_node any = WF_FAIL;
    for (const wf_quoting_id *q = s->text.style->quotings; *q; q++) {
        wf_node *rule = shared_rule(s, terms, WF_STRING_MEMO, *q, LIMITS);
        if (*rule == WF_FAIL) *rule = quoted_string(s, terms, *q);
        any = wf_either(s->graph, any, *rule);
    }
    return any;
}

wf_node wf_schema_word(wf_schema *s, const json_t *value) {
    static const char *const WORDS[][2] = {{"null", "None"}, {"false", "False"}, {"true", "True"}};
    const char *const *word = WORDS[json_is_boolean(value) + json_is_true(value)];
    const wf_node python = s->text.style->has_python_words ? wf_text(s->graph, word[1], WF_RETURN) : WF_FAIL;
    return wf_either(s->graph, wf_text(s->graph, word[0], WF_RETURN), python);
}

static void add_factor(wf_schema *s, wf_number_rules *rules, const json_t *factor, bool is_barred) {
    if (!factor) return;
    const wf_decimal decimal = wf_decimal_of(factor);
    wf_number_divide(s->job, rules, &decimal, is_barred);
}

static bool limits_values(const wf_number_rules *rules) {
    return rules->bounds[0].is_set || rules->bounds[1].is_set || rules->factors[0].divisor ||
           rules->factors[1].divisor;
}

static wf_number_rules read_number_rules(wf_schema *s, const wf_terms *terms) {
    static const char *const BOUNDS[2][2] = {{"minimum", "exclusiveMinimum"},
                                             {"maximum", "exclusiveMaximum"}};
    const unsigned types = wf_terms_types(s, terms);
    wf_number_rules rules = {.is_integer = !(types & WF_TYPE_FRACTION)};
    rules.is_bare = rules.is_integer && s->draft == 4; // where 1.0 is no integer
    if (!(types & WF_TYPE_INTEGER)) wf_number_divide(s->job, &rules, &(wf_decimal){.whole = "1"}, true);
    for (size_t i = 0; i < terms->n; i++) {
        for (int is_upper = 0; is_upper < 2; is_upper++) {
            const json_t *bound = wf_keyword(s, terms->at[i], BOUNDS[is_upper][0]);
            const json_t *exclusive = wf_keyword(s, terms->at[i], BOUNDS[is_upper][1]); // a flag in draft 4
            if (bound || exclusive) wf_spend(s->job, 500);
            if (bound) wf_number_limit(&rules, bound, is_upper, json_is_true(exclusive));
            if (json_is_number(exclusive)) wf_number_limit(&rules, exclusive, is_upper, true);
        }
        add_factor(s, &rules, wf_keyword(s, terms->at[i], "multipleOf"), false);
        add_factor(s, &rules, json_object_get(wf_plain_not(s, terms->at[i]), "multipleOf"), true);
    }
    return rules;
}

static wf_node number(wf_schema *s, const wf_terms *terms) {
    wf_number_rules rules = read_number_rules(s, terms);
    if (!rules.is_integer && !limits_values(&rules)) return s->text.number;
    wf_dfa dfa = wf_dfa_of_number(&s->scratch, &rules);
    const wf_node plain = wf_json_chars(&s->text, WF_NO_QUOTES, &dfa, WF_UNBOUNDED, WF_RETURN);
    if (rules.is_bare || rules.factors[1].divisor) return plain;
    dfa = wf_dfa_of_exponents(&s->scratch, &rules);
    return wf_either(s->graph, plain,
                     wf_json_chars(&s->text, WF_NO_QUOTES, &dfa,
                                   rules.is_integer ? WF_UNBOUNDED : WF_MAX_SCIENTIFIC_BYTES, WF_RETURN));
}

wf_node wf_schema_number(wf_schema *s, const wf_terms *terms) {
    static const char *const LIMITS[] = {
        "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf", "not", NULL};
    wf_node *rule = shared_rule(s, terms, WF_NUMBER_MEMO, wf_terms_types(s, terms) & WF_TYPE_NUMBER, LIMITS);
    if (*rule == WF_FAIL) *rule = number(s, terms);
    return *rule;
}

// An array or an object becomes a schema that only it satisfies, and so meets the other terms.
static wf_node listed_container(wf_schema *s, const wf_terms *terms, json_t *value) {
    json_t *shape = wf_schema_keep(
        s, json_is_array(value) ? json_pack("{ss s[] sI sb}", "type", "array", "prefixItems", "minItems",
                                            (json_int_t)json_array_size(value), "items", false)
                                : json_pack("{ss s{} s[] sb}", "type", "object", "properties", "required",
                                            "additionalProperties", false));
    const char *key;
    size_t index;
    json_t *child;
    json_array_foreach(value, index, child) wf_schema_check(
        s, json_array_append(json_object_get(shape, "prefixItems"), wf_make(s, "{sO}", "const", child)));
    json_object_foreach(value, key, child) {
        wf_spend(s->job, strlen(key) / 2);
        wf_schema_check(s, json_object_set(json_object_get(shape, "properties"), key,
                                           wf_make(s, "{sO}", "const", child)));
        wf_schema_check(s, json_array_append_new(json_object_get(shape, "required"), json_string(key)));
    }
    wf_terms plain = {0};
    for (size_t i = 0; i < terms->n; i++)
        if (wf_kind_of(terms->at[i]) == WF_PLAIN_TERM) WF_PUSH(&s->scratch, &plain, terms->at[i]);
    wf_terms_add(s, &plain, shape, WF_TEST);
    return wf_schema_rule(s, &plain);
}

static wf_node listed_string(wf_schema *s, const string_rules *rules, const json_t *value) {
    const char *text = json_string_value(value);
    const size_t n_bytes = json_string_length(value);
    size_t length = 0;
    wf_spend(s->job, n_bytes / 4);
    for (size_t i = 0; i < n_bytes; i++) length += (text[i] & 0xC0) != 0x80;
    const bool fits = length >= rules->min_length && length <= rules->max_length &&
                      (!rules->has_dfa || wf_dfa_accepts(&rules->dfa, text, n_bytes));
    return fits ? wf_json_string(&s->text, s->text.style, text, n_bytes, WF_RETURN) : WF_FAIL;
}

// Whether it is what the parser kept of an integer past 64 bits. A real such as 6.02e23 has fewer digits.
static bool has_lost_digits(const json_t *number) {
    const double x = json_real_value(number);
    if (fabs(x) < 0x1p63) return false;
    char text[32];
    snprintf(text, sizeof text, "%.12e", x);
    return strtod(text, NULL) != x;
}

static wf_node listed_number(wf_schema *s, const wf_dfa *dfa, bool is_bare, const json_t *value) {
    wf_spend(s->job, json_is_real(value) ? 250 : 30);
    if (has_lost_digits(value)) wf_schema_unsupported(s, "an integer past 64 bits cannot be listed");
    const wf_decimal decimal = wf_decimal_of(value);
    char text[WF_DECIMAL_BYTES];
    wf_decimal_print(text, &decimal);
    if (dfa && !wf_dfa_accepts(dfa, text, strlen(text))) return WF_FAIL;
    return wf_number_spellings(s->graph, &decimal, is_bare);
}

wf_node wf_schema_listed(wf_schema *s, const wf_terms *terms, const json_t *values) {
    unsigned types = 0;
    for (size_t i = 0; i < json_array_size(values); i++) types |= wf_type_of(json_array_get(values, i));
    types &= wf_terms_types(s, terms);
    const string_rules strings =
        types & WF_TYPE_STRING ? read_string_rules(s, terms, NULL) : (string_rules){0};
    wf_number_rules rules = types & WF_TYPE_NUMBER ? read_number_rules(s, terms) : (wf_number_rules){0};
    const wf_dfa numbers = limits_values(&rules) ? wf_dfa_of_number(&s->scratch, &rules) : (wf_dfa){0};
    wf_node any = WF_FAIL;
    wf_spend(s->job, json_array_size(values));
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_t *value = json_array_get(values, i);
        wf_node one;
        switch (wf_type_of(value) & types) {
        case 0: continue;
        case WF_TYPE_NULL:
        case WF_TYPE_BOOLEAN: one = wf_schema_word(s, value); break;
        case WF_TYPE_STRING: one = listed_string(s, &strings, value); break;
        case WF_TYPE_INTEGER:
        case WF_TYPE_FRACTION:
            one = listed_number(s, numbers.n_states ? &numbers : NULL, rules.is_bare, value);
            break;
        default: one = listed_container(s, terms, value);
        }
        any = wf_either(s->graph, any, one);
    }
    return any;
}

// An object has its named properties in the schema's order, and then any others.
#include "text/grammar/schema.h"

#include <stdlib.h>
#include <strings.h>

enum { MAX_PATTERNS = 4, MAX_SHUFFLED = 8 };

typedef struct {
    wf_term term;
    wf_site site;
    const char *source;
    json_t *schema;
    wf_dfa dfa;
} key_pattern;

typedef struct {
    wf_schema *s;
    const wf_terms *terms;
    json_t *names; // each with whether it is required
    key_pattern patterns[MAX_PATTERNS];
    size_t n_patterns;
    wf_terms key; // from propertyNames
} object;

static void read_names(object *o) {
    wf_schema *s = o->s;
    const char *name;
    size_t index;
    json_t *value;
    o->names = wf_schema_keep(s, json_object());
    for (size_t i = 0; i < o->terms->n; i++) {
        json_t *properties = wf_keyword(s, o->terms->at[i], "properties");
        json_object_foreach(properties, name, value) {
            wf_spend(s->job, 20 + strlen(name) / 4);
            wf_schema_check(s, json_object_set(o->names, name, json_false()));
        }
    }
    for (size_t i = 0; i < o->terms->n; i++) {
        const json_t *required = wf_keyword(s, o->terms->at[i], "required");
        json_array_foreach(required, index, value) {
            wf_spend(s->job, 20 + json_string_length(value) / 4);
            if (strlen(json_string_value(value)) < json_string_length(value))
                wf_schema_unsupported(s, "a name holds a zero byte");
            wf_schema_check(s, json_object_set(o->names, json_string_value(value), json_true()));
        }
    }
}

static void read_key_rules(object *o, wf_term term) {
    wf_schema *s = o->s;
    wf_terms_add(s, &o->key, wf_keyword(s, term, "propertyNames"));
    json_t *patterns = wf_keyword(s, term, "patternProperties"), *schema;
    const char *source;
    json_object_foreach(patterns, source, schema) {
        if (o->n_patterns == MAX_PATTERNS)
            wf_schema_unsupported(s, "an object can have at most %d patterns", MAX_PATTERNS);
        wf_regexes r;
        wf_regexes_init(&r, &s->scratch);
        o->patterns[o->n_patterns++] =
            (key_pattern){term, s->site, source, schema, wf_dfa_of_regex(&r, wf_regex_search(&r, source), 0)};
    }
}

// For a key that matches the patterns whose bits are set. `name` is NULL for one that the schema does not
// name.
static wf_terms value_terms(object *o, const char *name, unsigned matched) {
    wf_terms value = {0};
    for (size_t i = 0; i < o->terms->n; i++) {
        const wf_term term = o->terms->at[i];
        json_t *own = name ? wf_property(o->s, term, name) : NULL;
        wf_terms_add(o->s, &value, own);
        bool is_covered = own;
        for (size_t p = 0; p < o->n_patterns; p++)
            if (o->patterns[p].term == term && matched >> p & 1) {
                o->s->site = o->patterns[p].site;
                wf_terms_add(o->s, &value, o->patterns[p].schema);
                is_covered = true;
            }
        if (!is_covered) wf_terms_add(o->s, &value, wf_keyword(o->s, term, "additionalProperties"));
    }
    return value;
}

static wf_terms named_value_terms(object *o, const char *name) {
    unsigned matched = 0;
    for (size_t p = 0; p < o->n_patterns; p++)
        matched |= (unsigned)wf_dfa_accepts(&o->patterns[p].dfa, name, strlen(name)) << p;
    return value_terms(o, name, matched);
}

// Two options of a oneOf may be tried together, and mostly their tags differ. This finds that cheaply.
static bool has_clashing_tags(object *o) {
    const char *name;
    const json_t *is_required;
    json_object_foreach(o->names, name, is_required) {
        if (!json_is_true(is_required)) continue;
        const wf_terms value = named_value_terms(o, name);
        const json_t *values = value.n > 1 ? wf_listed_values(o->s, &value) : NULL;
        if (values && json_array_size(values) == 0) return true;
    }
    return false;
}

static wf_node colon_and_value(wf_schema *s, wf_terms *value) {
    const wf_style *style = s->text.style;
    const wf_node rest = wf_call(s->graph, wf_schema_rule_in(s, style->inner, value),
                                 wf_text(s->graph, style->after_value, WF_RETURN));
    return wf_text(s->graph, style->after_key, wf_json_spaced(&s->text, rest));
}

static wf_node keyed(wf_schema *s, wf_terms *key, wf_node rest) {
    const wf_style *style = s->text.style;
    return wf_text(s->graph, style->before_key,
                   wf_call(s->graph, wf_schema_rule_in(s, style->keys, key), rest));
}

static wf_node named_member(object *o, const char *name) {
    wf_schema *s = o->s;
    wf_terms value = named_value_terms(o, name);
    const wf_node rest = colon_and_value(s, &value);
    const wf_style *style = s->text.style;
    if (o->key.n == 0)
        return wf_text(s->graph, style->before_key,
                       wf_json_string(&s->text, &WF_STYLES[style->keys], name, strlen(name), rest));
    wf_terms key = wf_terms_with(s, &o->key, WF_NO_TERM, wf_schema_keep(s, json_pack("{ss}", "const", name)));
    return keyed(s, &key, rest);
}

static wf_terms other_key_terms(object *o, unsigned matched) {
    wf_schema *s = o->s;
    json_t *names = wf_schema_keep(s, json_array());
    const char *name;
    const json_t *is_required;
    json_object_foreach(o->names, name, is_required) {
        wf_spend(s->job, 20 + strlen(name) / 4);
        wf_schema_check(s, json_array_append_new(names, json_string(name)));
    }
    wf_terms key =
        wf_terms_with(s, &o->key, WF_NO_TERM,
                      wf_schema_keep(s, json_pack("{ss s{sO}}", "type", "string", "not", "enum", names)));
    for (size_t p = 0; p < o->n_patterns; p++) {
        const char *source = o->patterns[p].source;
        wf_spend(s->job, strlen(source) / 4);
        s->site = o->patterns[p].site;
        wf_terms_add(s, &key,
                     wf_schema_keep(s, matched >> p & 1 ? json_pack("{ss}", "pattern", source)
                                                        : json_pack("{s{ss}}", "not", "pattern", source)));
    }
    return key;
}

static wf_node other_member(object *o) {
    wf_node any = WF_FAIL;
    for (unsigned matched = 0; matched < 1u << o->n_patterns; matched++) {
        wf_terms value = value_terms(o, NULL, matched);
        const wf_node rest = colon_and_value(o->s, &value);
        if (rest == WF_FAIL) continue;
        wf_terms key = other_key_terms(o, matched);
        any = wf_either(o->s->graph, any, keyed(o->s, &key, rest));
    }
    return any;
}

// A function fails on an argument that it does not have, whatever its schema leaves unsaid.
static bool is_closed(object *o) {
    static const char *const OPENERS[] = {"additionalProperties", "patternProperties", "propertyNames",
                                          "minProperties"};
    bool lists = false;
    for (size_t i = 0; o->s->manner & WF_CLOSES && i < o->terms->n; i++) {
        for (size_t k = 0; k < WF_COUNT(OPENERS); k++)
            if (wf_keyword(o->s, o->terms->at[i], OPENERS[k])) return false;
        if (wf_keyword(o->s, o->terms->at[i], "properties")) lists = true;
    }
    return lists;
}

typedef struct {
    const char *name;
    wf_node rule;
    bool is_required;
} member;

typedef struct {
    member *named;
    uint32_t n_named, min, max;
    wf_node other;
} members;

// As Jinja's dictsort has it.
static int compare_names(const void *a, const void *b) {
    const char *first = ((const member *)a)->name, *second = ((const member *)b)->name;
    const int order = strcasecmp(first, second);
    return order ? order : strcmp(first, second);
}

static wf_node others_and_end(wf_schema *s, const members *m, uint32_t n_before) {
    return wf_json_items(&s->text, m->other, n_before, m->min, m->max, s->text.style->close);
}

static wf_node in_order(wf_schema *s, const members *m) {
    // rest[i] follows i members, and is rebuilt for each name from the last. Counts past `top` are all alike.
    const uint32_t top = wf_min(m->n_named, m->max == WF_UNBOUNDED ? wf_max(m->min, 1) : m->max);
    wf_node *rest = wf_arena_new(&s->scratch, top + 1, sizeof *rest);
    for (uint32_t count = 0; count <= top; count++) rest[count] = others_and_end(s, m, count);
    for (uint32_t i = m->n_named; i-- > 0;)
        for (uint32_t count = 0; count <= wf_min(top, i); count++) {
            wf_node with =
                count < m->max ? wf_call(s->graph, m->named[i].rule, rest[wf_min(count + 1, top)]) : WF_FAIL;
            if (count > 0) with = wf_json_comma(&s->text, with);
            rest[count] = wf_either(s->graph, with, m->named[i].is_required ? WF_FAIL : rest[count]);
            wf_spend(s->job, 1);
        }
    return rest[0];
}

// This takes a node for each subset of the names.
static wf_node in_any_order(wf_schema *s, const members *m) {
    wf_node after[1 << MAX_SHUFFLED], ends[MAX_SHUFFLED + 1];
    for (uint32_t count = 0; count <= m->n_named; count++) ends[count] = others_and_end(s, m, count);
    wf_node first = WF_FAIL;
    for (uint32_t used = 1u << m->n_named; used-- > 0;) {
        wf_node more = WF_FAIL, end = ends[__builtin_popcount(used)];
        for (uint32_t i = 0; i < m->n_named; i++) {
            if (used >> i & 1) continue;
            more = wf_either(s->graph, more, wf_call(s->graph, m->named[i].rule, after[used | 1u << i]));
            if (m->named[i].is_required) end = WF_FAIL;
        }
        first = after[used] = wf_either(s->graph, used ? wf_json_comma(&s->text, more) : more, end);
    }
    return first;
}

wf_node wf_schema_object(wf_schema *s, const wf_terms *terms) {
    object o = {.s = s, .terms = terms};
    for (size_t i = 0; i < terms->n; i++) read_key_rules(&o, terms->at[i]);
    read_names(&o);
    if (has_clashing_tags(&o)) return WF_FAIL;
    members m = {.named = wf_arena_new(&s->scratch, json_object_size(o.names), sizeof *m.named)};
    uint32_t n_required = 0;
    const char *name;
    const json_t *is_required;
    json_object_foreach(o.names, name, is_required) {
        m.named[m.n_named++] = (member){name, named_member(&o, name), json_is_true(is_required)};
        n_required += json_is_true(is_required);
    }
    if (s->text.style->sorts_keys) qsort(m.named, m.n_named, sizeof *m.named, compare_names);
    m.other = is_closed(&o) ? WF_FAIL : other_member(&o);
    wf_terms_counts(s, terms, "minProperties", "maxProperties", &m.min, &m.max);
    if (m.other != WF_FAIL && m.min > n_required + 1)
        wf_schema_unsupported(
            s, "it cannot be enforced for two or more unnamed properties, whose names might repeat");
    const bool shuffles = s->manner & WF_SHUFFLES && m.n_named <= MAX_SHUFFLED;
    return wf_text(s->graph, s->text.style->open,
                   wf_json_spaced(&s->text, shuffles ? in_any_order(s, &m) : in_order(s, &m)));
}

// An object has the properties that its terms name, and others only if they say so or list none.
#include "text/grammar/members.h"
#include "text/grammar/schema/schema.h"

// With more than a few patterns, a name that the schema does not give may match only one.
enum { FEW_PATTERNS = 4, MAX_PATTERNS = 64 };

typedef struct {
    wf_term term;
    wf_site site;
    const char *source;
    json_t *schema;
} key_pattern;

typedef struct {
    wf_schema *s;
    const wf_terms *terms;
    wf_terms *scopes; // for each term that has unevaluatedProperties, the terms within it
    json_t *names;
    key_pattern patterns[MAX_PATTERNS];
    size_t n_patterns;
    wf_terms key; // from propertyNames
} object;

// What is known of a name, as a number in an object of names.
enum { LISTED = 1, REQUIRED = 2, ALWAYS_REQUIRED = 4, KEEPS_ORDER = LISTED | ALWAYS_REQUIRED };

static void note_name(wf_schema *s, json_t *names, const char *name, json_int_t flags) {
    wf_spend(s->job, 20 + strlen(name) / 4);
    flags |= json_integer_value(json_object_get(names, name));
    wf_schema_check(s, json_object_set_new(names, name, json_integer(flags)));
}

json_t *wf_property_names(wf_schema *s, const wf_terms *terms) {
    const char *name;
    size_t index;
    json_t *names = wf_schema_keep(s, json_object()), *value;
    for (int is_test = 0; is_test < 2; is_test++) // so that the others give the order
        for (size_t i = 0; i < terms->n; i++) {
            if ((terms->at[i] & WF_TEST) != (is_test ? WF_TEST : 0)) continue;
            json_t *properties = wf_keyword(s, terms->at[i], "properties");
            json_object_foreach(properties, name, value) note_name(s, names, name, is_test ? 0 : LISTED);
        }
    for (size_t i = 0; i < terms->n; i++) {
        const json_t *required = wf_keyword(s, terms->at[i], "required");
        json_array_foreach(required, index, value) {
            if (strlen(json_string_value(value)) < json_string_length(value))
                wf_schema_unsupported(s, "a name holds a zero byte");
            // A model learns only as it goes which of an object's optional properties an option requires.
            name = json_string_value(value);
            const unsigned role = wf_term_role(terms->at[i]);
            const bool is_always =
                role == WF_ORDINARY || (role == WF_CONDITIONAL && wf_property(s, terms->at[i], name));
            note_name(s, names, name, REQUIRED | (is_always ? ALWAYS_REQUIRED : 0));
        }
    }
    return names;
}

bool wf_is_silent_on_others(wf_schema *s, const wf_terms *terms) {
    static const char *const ON_OTHERS[] = {"additionalProperties", "unevaluatedProperties", "propertyNames"};
    bool lists = false;
    for (size_t i = 0; i < terms->n; i++) {
        if (terms->at[i] & WF_TEST) continue;
        for (size_t k = 0; k < WF_COUNT(ON_OTHERS); k++)
            if (wf_keyword(s, terms->at[i], ON_OTHERS[k])) return false;
        const json_t *properties = wf_keyword(s, terms->at[i], "properties");
        lists |= json_object_size(properties) > 0 || (properties && s->manner & WF_IS_CALL);
    }
    return lists;
}

static void read_key_rules(object *o, size_t index) {
    wf_schema *s = o->s;
    const wf_term term = o->terms->at[index];
    if (wf_keyword(s, term, "unevaluatedProperties")) o->scopes[index] = wf_terms_within(s, o->terms, term);
    wf_terms_add(s, &o->key, wf_keyword(s, term, "propertyNames"), term & WF_TEST);
    json_t *patterns = wf_keyword(s, term, "patternProperties"), *schema;
    const char *source;
    json_object_foreach(patterns, source, schema) {
        if (o->n_patterns == MAX_PATTERNS)
            wf_schema_unsupported(s, "an object can have at most %d patterns", MAX_PATTERNS);
        o->patterns[o->n_patterns++] = (key_pattern){term, s->site, source, schema};
    }
}

// A key matches the patterns whose bits are set. `name` is NULL for one that the schema does not name.
typedef struct {
    const char *name;
    uint64_t matched;
} key_facts;

static bool covers(object *o, wf_term term, key_facts key) {
    for (size_t p = 0; p < o->n_patterns; p++)
        if (o->patterns[p].term == term && key.matched >> p & 1) return true;
    return key.name && wf_property(o->s, term, key.name);
}

static bool is_evaluated(object *o, const wf_terms *scope, key_facts key) {
    for (size_t i = 0; i < scope->n; i++)
        if (covers(o, scope->at[i], key) || wf_keyword(o->s, scope->at[i], "additionalProperties") ||
            (i > 0 && wf_keyword(o->s, scope->at[i], "unevaluatedProperties")))
            return true;
    return false;
}

static wf_terms value_terms(object *o, key_facts key) {
    wf_schema *s = o->s;
    wf_terms value = {0};
    for (size_t i = 0; i < o->terms->n; i++) {
        const wf_term term = o->terms->at[i];
        if (key.name) wf_terms_add(s, &value, wf_property(s, term, key.name), term & WF_TEST);
        if (!covers(o, term, key))
            wf_terms_add(s, &value, wf_keyword(s, term, "additionalProperties"), term & WF_TEST);
        if (o->scopes[i].n > 0 && !is_evaluated(o, &o->scopes[i], key))
            wf_terms_add(s, &value, wf_keyword(s, term, "unevaluatedProperties"), term & WF_TEST);
    }
    for (size_t p = 0; p < o->n_patterns; p++) {
        s->site = o->patterns[p].site;
        if (key.matched >> p & 1)
            wf_terms_add(s, &value, o->patterns[p].schema, o->patterns[p].term & WF_TEST);
    }
    return value;
}

static wf_terms named_value_terms(object *o, const char *name) {
    key_facts key = {name, 0};
    for (size_t p = 0; p < o->n_patterns; p++) {
        o->s->site = o->patterns[p].site;
        key.matched |= (uint64_t)wf_pattern_matches(o->s, o->patterns[p].source, name) << p;
    }
    return value_terms(o, key);
}

// If no value satisfies a property's own schema, that is a slip, unless it has a `not` or is false.
static void note_lone_values(object *o, const char *name) {
    wf_schema *s = o->s;
    for (size_t i = 0; i < o->terms->n; i++) {
        json_t *schema = o->terms->at[i] & WF_TEST ? NULL : wf_property(s, o->terms->at[i], name);
        if (json_object_size(schema) == 0 || json_object_get(schema, "not")) continue;
        wf_terms own = {0};
        wf_terms_add(s, &own, schema, WF_ORDINARY);
        const wf_lone_value lone = {schema, wf_schema_rule_in(s, s->text.style->inner, &own)};
        WF_PUSH(&s->memory, &s->lone_values, lone);
    }
}

// Models at times leave out a line end around the value, or its closing tag.
static wf_node tagged_value(wf_schema *s, wf_node rule) {
    wf_graph *graph = s->graph;
    const wf_node line_end = wf_text(graph, "\n", WF_RETURN);
    const wf_node tag = wf_text(graph, s->text.style->after_value, wf_call(graph, s->text.space, WF_RETURN));
    const wf_node end = wf_either(graph, line_end, wf_either(graph, tag, wf_text(graph, "\n", tag)));
    const wf_node rest = wf_call(graph, rule, end);
    return wf_text(graph, s->text.style->after_key,
                   wf_either(graph, rest, wf_text(graph, "\n", wf_commit(graph, rest))));
}

static wf_node colon_and_value(wf_schema *s, wf_terms *value) {
    const wf_style *style = s->text.style;
    if (style->is_tagged) return tagged_value(s, wf_schema_rule_in(s, style->inner, value));
    const wf_node rest = wf_call(s->graph, wf_schema_rule_in(s, style->inner, value),
                                 wf_text(s->graph, style->after_value, WF_RETURN));
    return wf_json_spaced(&s->text, wf_text(s->graph, style->after_key, wf_json_spaced(&s->text, rest)));
}

static wf_node keyed(wf_schema *s, wf_terms *key, wf_node rest) {
    const wf_style *style = s->text.style;
    return wf_text(s->graph, style->before_key,
                   wf_call(s->graph, wf_schema_rule_in(s, style->keys, key), rest));
}

static wf_node named_member(object *o, const char *name) {
    wf_schema *s = o->s;
    if (s->is_lax) note_lone_values(o, name);
    wf_terms value = named_value_terms(o, name);
    const wf_node rest = colon_and_value(s, &value);
    const wf_style *style = s->text.style;
    if (o->key.n == 0)
        return wf_text(s->graph, style->before_key,
                       wf_json_string(&s->text, &WF_STYLES[style->keys], name, strlen(name), rest));
    wf_terms key = wf_terms_with(s, &o->key, WF_NO_TERM, wf_make(s, "{ss}", "const", name), WF_ORDINARY);
    return keyed(s, &key, rest);
}

static wf_terms other_key_terms(object *o, uint64_t matched) {
    wf_schema *s = o->s;
    json_t *names = wf_schema_keep(s, json_array());
    const char *name;
    const json_t *flags;
    json_object_foreach(o->names, name, flags) {
        wf_spend(s->job, 20 + strlen(name) / 4);
        wf_schema_check(s, json_array_append_new(names, json_string(name)));
    }
    json_t *unnamed = json_array_size(names) ? wf_make(s, "{s{sO}}", "not", "enum", names) : NULL;
    wf_terms key = wf_terms_with(s, &o->key, WF_NO_TERM, unnamed, WF_ORDINARY);
    wf_terms_add(s, &key, wf_schema_of_types(s, WF_TYPE_STRING), WF_ORDINARY);
    for (size_t p = 0; p < o->n_patterns; p++) {
        wf_spend(s->job, strlen(o->patterns[p].source) / 4);
        s->site = o->patterns[p].site;
        json_t *pattern = wf_make(s, "{ss}", "pattern", o->patterns[p].source);
        wf_terms_add(s, &key, matched >> p & 1 ? pattern : wf_schema_not(s, pattern), WF_ORDINARY);
    }
    return key;
}

// The name and the value also meet those schemas, which may be NULL.
static wf_node other_member(object *o, bool needs_pattern, json_t *name_schema, json_t *value_schema) {
    const bool has_few = o->n_patterns <= FEW_PATTERNS;
    wf_node any = WF_FAIL;
    for (size_t i = needs_pattern; i < (has_few ? 1u << o->n_patterns : o->n_patterns + 1); i++) {
        const uint64_t matched = has_few || i == 0 ? i : UINT64_C(1) << (i - 1);
        wf_terms value = value_terms(o, (key_facts){NULL, matched});
        wf_terms_add(o->s, &value, value_schema, WF_TEST);
        const wf_node rest = colon_and_value(o->s, &value);
        if (rest == WF_FAIL) continue;
        wf_terms key = other_key_terms(o, matched);
        wf_terms_add(o->s, &key, name_schema, WF_TEST);
        any = wf_either(o->s->graph, any, keyed(o->s, &key, rest));
    }
    return any;
}

wf_node wf_schema_object(wf_schema *s, const wf_terms *terms) {
    object o = {.s = s, .terms = terms, .scopes = wf_arena_new(&s->scratch, terms->n, sizeof *o.scopes)};
    for (size_t i = 0; i < terms->n; i++) read_key_rules(&o, i);
    o.names = wf_property_names(s, terms);
    wf_members m = {.named =
                        wf_arena_new(&s->scratch, json_object_size(o.names) + terms->n, sizeof *m.named)};
    uint32_t n_required = 0, n_possible = 0;
    const char *name;
    const json_t *facts;
    json_object_foreach(o.names, name, facts) {
        const json_int_t flags = json_integer_value(facts);
        const wf_member one = {named_member(&o, name), flags & REQUIRED,
                               (flags & KEEPS_ORDER) == KEEPS_ORDER && !(s->manner & WF_SHUFFLES)};
        m.named[m.n_named++] = one;
        n_required += one.is_required;
        n_possible += one.rule != WF_FAIL;
    }
    wf_terms_counts(s, terms, "minProperties", "maxProperties", &m.min, &m.max);
    m.other = other_member(&o, wf_is_silent_on_others(s, terms) && (m.min <= n_possible || o.n_patterns > 0),
                           NULL, NULL);
    bool needs_one = false; // that has no given name
    for (size_t i = 0; i < terms->n; i++) {
        const wf_subschema sub = *wf_subschema_of(s, terms->at[i]);
        if (!sub.some_name) continue;
        m.named[m.n_named++] =
            (wf_member){other_member(&o, false, sub.some_name, sub.some_value), .is_required = true};
        needs_one = true;
    }
    const wf_style *style = s->text.style;
    wf_node members = wf_json_spaced(&s->text, wf_json_members(&s->text, &m, style->close));
    if ((needs_one || m.other != WF_FAIL) && !style->is_tagged) {
        members = wf_note(s->graph, WF_DISTINCT, s->manner & WF_STYLE_BITS, 0, members);
    } else if (needs_one || (m.other != WF_FAIL && m.min > n_required + 1)) {
        wf_terms_counts(s, terms, "minProperties", "maxProperties", &m.min, &m.max); // for the site
        wf_schema_unsupported(s, "it cannot be enforced for unnamed arguments, whose names might repeat");
    }
    return wf_text(s->graph, style->open, members);
}

// An object has its named properties in the schema's order, and then any others.
#include "text/grammar/schema.h"

enum { MAX_PATTERNS = 4 };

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
        json_t *own = name ? json_object_get(wf_keyword(o->s, term, "properties"), name) : NULL;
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

// Every two options of a oneOf are tried together, and mostly their tags differ. This finds that cheaply.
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
    return wf_text(s->graph, ":",
                   wf_call(s->graph, s->text.space, wf_call(s->graph, wf_schema_rule(s, value), WF_RETURN)));
}

static wf_node named_member(object *o, const char *name) {
    wf_schema *s = o->s;
    wf_terms value = named_value_terms(o, name);
    const wf_node rest = colon_and_value(s, &value);
    if (o->key.n == 0) return wf_json_string(&s->text, name, strlen(name), rest);
    wf_terms key = wf_terms_with(s, &o->key, WF_NO_TERM, wf_schema_keep(s, json_pack("{ss}", "const", name)));
    return wf_call(s->graph, wf_schema_rule(s, &key), rest);
}

static wf_terms other_key_terms(object *o, unsigned matched) {
    wf_schema *s = o->s;
    json_t *names = wf_schema_keep(s, json_array());
    const char *name;
    const json_t *is_required;
    json_object_foreach(o->names, name, is_required)
        wf_schema_check(s, json_array_append_new(names, json_string(name)));
    wf_terms key =
        wf_terms_with(s, &o->key, WF_NO_TERM,
                      wf_schema_keep(s, json_pack("{ss s{sO}}", "type", "string", "not", "enum", names)));
    for (size_t p = 0; p < o->n_patterns; p++) {
        const char *source = o->patterns[p].source;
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
        any = wf_either(o->s->graph, any, wf_call(o->s->graph, wf_schema_rule(o->s, &key), rest));
    }
    return any;
}

typedef struct {
    wf_node rule;
    bool is_required;
} member;

wf_node wf_schema_object(wf_schema *s, const wf_terms *terms) {
    object o = {.s = s, .terms = terms};
    for (size_t i = 0; i < terms->n; i++) read_key_rules(&o, terms->at[i]);
    read_names(&o);
    if (has_clashing_tags(&o)) return WF_FAIL;
    member *members = wf_arena_new(&s->scratch, json_object_size(o.names), sizeof *members);
    uint32_t n = 0, n_required = 0, min, max;
    const char *name;
    const json_t *is_required;
    json_object_foreach(o.names, name, is_required) {
        members[n++] = (member){named_member(&o, name), json_is_true(is_required)};
        n_required += json_is_true(is_required);
    }
    const wf_node other = other_member(&o);
    wf_terms_counts(s, terms, "minProperties", "maxProperties", &min, &max);
    if (other != WF_FAIL && min > n_required + 1)
        wf_schema_unsupported(
            s, "it cannot be enforced for two or more unnamed properties, whose names might repeat");

    // rest[i] follows i members, and is rebuilt for each name from the last. Counts past `top` are all alike.
    const uint32_t top = wf_min(n, max == WF_UNBOUNDED ? wf_max(min, 1) : max);
    wf_node *rest = wf_arena_new(&s->scratch, top + 1, sizeof *rest);
    for (uint32_t count = 0; count <= top; count++)
        rest[count] = wf_json_items(&s->text, other, count, min, max, "}");
    for (uint32_t i = n; i-- > 0;)
        for (uint32_t count = 0; count <= wf_min(top, i); count++) {
            wf_node with =
                count < max ? wf_call(s->graph, members[i].rule, rest[wf_min(count + 1, top)]) : WF_FAIL;
            if (count > 0) with = wf_json_comma(&s->text, with);
            rest[count] = wf_either(s->graph, with, members[i].is_required ? WF_FAIL : rest[count]);
            wf_spend(s->job, 1);
        }
    return wf_text(s->graph, "{", wf_call(s->graph, s->text.space, rest[0]));
}

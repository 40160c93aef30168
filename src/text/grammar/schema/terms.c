// From subschemas to terms, through $ref and allOf, and back from a subschema to its path.
#include "text/grammar/schema/schema.h"

#include <stdio.h>

enum { MAX_DEPTH = 64, PATH_BYTES = 400 };

static const char *const CHOICES[WF_N_TERM_KINDS] = {NULL, "const", "enum", "anyOf", "oneOf", "not"};
static const char *const REFERENCES[] = {"$ref", "$dynamicRef", "$recursiveRef"};

wf_term wf_term_of(wf_schema *s, json_t *schema) {
    const uint64_t address = (uintptr_t)schema;
    const uint32_t id =
        wf_table_add(&s->addresses, (uint32_t[]){(uint32_t)address, (uint32_t)(address >> 32)}, 2);
    if (id == s->subschemas.n) {
        const wf_subschema sub = wf_subschema_read(s, schema);
        WF_PUSH(&s->memory, &s->subschemas, sub);
    }
    return id * WF_TERM_UNIT;
}

void wf_key_add_bytes(wf_schema *s, wf_words *key, const void *bytes, size_t n_bytes) {
    WF_PUSH(&s->scratch, key, (uint32_t)n_bytes);
    for (size_t i = 0; i < n_bytes; i += sizeof(uint32_t)) {
        uint32_t word = 0;
        memcpy(&word, (const char *)bytes + i, wf_min(sizeof word, n_bytes - i));
        WF_PUSH(&s->scratch, key, word);
    }
}

void wf_schema_check(wf_schema *s, int result) {
    if (result != 0) wf_job_fail(s->job, WEFT_NO_MEMORY, "out of memory for a schema");
}

json_t *wf_schema_keep(wf_schema *s, json_t *value) {
    wf_schema_check(s, json_array_append_new(s->made, value));
    wf_spend(s->job, 100);
    if (json_object_size(value) > 0) {
        const wf_site origin = s->site;
        const wf_term term = wf_term_of(s, value);
        s->site = wf_subschema_of(s, term)->origin = origin;
    }
    return value;
}

json_t *wf_term_value(wf_schema *s, wf_term term, const char *keyword) {
    const wf_subschema *sub = wf_subschema_of(s, term);
    json_t *value = json_object_get(sub->json, keyword);
    wf_spend(s->job, 1);
    if (value) s->site = sub->origin.schema ? sub->origin : (wf_site){sub->json, keyword};
    return value;
}

json_t *wf_keyword(wf_schema *s, wf_term term, const char *keyword) {
    return wf_kind_of(term) == WF_PLAIN_TERM ? wf_term_value(s, term, keyword) : NULL;
}

json_t *wf_plain_not(wf_schema *s, wf_term term) {
    return wf_subschema_of(s, term)->has_plain_not ? wf_keyword(s, term, "not") : NULL;
}

json_t *wf_property(wf_schema *s, wf_term term, const char *name) {
    const json_t *properties = wf_keyword(s, term, "properties");
    if (properties) wf_spend(s->job, strlen(name) / 16);
    return json_object_get(properties, name);
}

static void add_terms(wf_schema *s, wf_terms *terms, json_t *schema, unsigned role, size_t depth);

// Whether a $ref or an allOf stands before the schema's own properties.
static bool has_bases_first(json_t *schema) {
    const char *keyword;
    const json_t *value;
    if (!json_object_get(schema, "$ref") && !json_object_get(schema, "allOf")) return false;
    json_object_foreach(schema, keyword, value) {
        if (strcmp(keyword, "$ref") == 0 || strcmp(keyword, "allOf") == 0 ||
            strcmp(keyword, "properties") == 0)
            break;
    }
    return strcmp(keyword, "properties") != 0;
}

static void add_own_terms(wf_schema *s, wf_terms *terms, wf_term plain, size_t depth) {
    const wf_subschema sub = *wf_subschema_of(s, plain);
    if (sub.has_plain_keywords || s->has_unevaluated) WF_PUSH(&s->scratch, terms, plain);
    for (uint32_t kind = WF_CONST_TERM; kind < WF_NOT_TERM; kind++)
        if (wf_keyword(s, plain, CHOICES[kind])) WF_PUSH(&s->scratch, terms, plain + kind);
    const json_t *negated = sub.has_plain_not ? NULL : wf_keyword(s, plain, "not");
    if (json_object_size(negated) == 1 && json_object_get(negated, "not"))
        add_terms(s, terms, json_object_get(negated, "not"), wf_term_role(plain) | WF_TEST, depth + 1);
    else if (negated)
        WF_PUSH(&s->scratch, terms, plain + WF_NOT_TERM);
}

static void add_terms(wf_schema *s, wf_terms *terms, json_t *schema, unsigned role, size_t depth) {
    if (depth > MAX_DEPTH)
        wf_schema_unsupported(s, "$ref and allOf lead in a circle, or over %d deep", MAX_DEPTH);
    const wf_term plain = wf_term_of(s, schema) + role;
    // Older drafts pass over what stands beside a $ref. Its writer means it, but in a test it could widen.
    const bool is_only_ref = role & WF_TEST && s->draft <= 7 && json_object_get(schema, "$ref");
    const bool bases_lead = has_bases_first(schema);
    if (!is_only_ref && !bases_lead) add_own_terms(s, terms, plain, depth);
    for (size_t i = 0; i < WF_COUNT(REFERENCES); i++)
        if (wf_keyword(s, plain, REFERENCES[i]))
            add_terms(s, terms, wf_schema_resolve(s, schema, REFERENCES[i]), role, depth + 1);
    if (is_only_ref) return;
    for (size_t i = 0; i < json_array_size(json_object_get(schema, "allOf")); i++)
        add_terms(s, terms, json_array_get(wf_keyword(s, plain, "allOf"), i), role, depth + 1);
    if (bases_lead) add_own_terms(s, terms, plain, depth);
    json_t *conditions = wf_schema_conditions(s, plain);
    if (conditions) add_terms(s, terms, conditions, role | WF_CONDITIONAL, depth + 1);
}

void wf_terms_add(wf_schema *s, wf_terms *terms, json_t *schema, unsigned role) {
    const wf_site site = s->site;
    if (schema) add_terms(s, terms, schema, role, 0);
    s->site = site;
}

wf_terms wf_terms_with(wf_schema *s, const wf_terms *terms, wf_term without, json_t *schema, unsigned role) {
    wf_terms copy = {0};
    wf_spend(s->job, terms->n / 8);
    for (size_t i = 0; i < terms->n; i++) {
        if (terms->at[i] != without) {
            WF_PUSH(&s->scratch, &copy, terms->at[i]);
        } else {
            wf_terms_add(s, &copy, schema, role);
            schema = NULL;
        }
    }
    wf_terms_add(s, &copy, schema, role);
    return copy;
}

// Moves the term of `schema` from `rest` to `found`, if it is there.
static void take_term(wf_schema *s, wf_terms *found, wf_terms *rest, const json_t *schema) {
    wf_spend(s->job, 1 + rest->n / 8);
    for (size_t i = rest->n; schema && i-- > 0;) {
        if (wf_subschema_of(s, rest->at[i])->json != schema) continue;
        WF_PUSH(&s->scratch, found, rest->at[i]);
        rest->at[i] = rest->at[--rest->n];
    }
}

wf_terms wf_terms_within(wf_schema *s, const wf_terms *terms, wf_term term) {
    static const char *const ONE[] = {"if", "then", "else"}, *const LISTS[] = {"allOf", "anyOf", "oneOf"};
    wf_terms found = {0}, rest = wf_terms_with(s, terms, term, NULL, WF_ORDINARY);
    WF_PUSH(&s->scratch, &found, term);
    for (size_t i = 0; i < found.n; i++) {
        const json_t *schema = wf_subschema_of(s, found.at[i])->json, *part;
        const char *name;
        size_t index;
        for (size_t k = 0; k < WF_COUNT(ONE); k++) {
            take_term(s, &found, &rest, json_object_get(schema, ONE[k]));
            json_array_foreach(json_object_get(schema, LISTS[k]), index, part)
                take_term(s, &found, &rest, part);
            if (json_object_get(schema, REFERENCES[k]))
                take_term(s, &found, &rest, wf_schema_resolve(s, schema, REFERENCES[k]));
        }
        json_object_foreach(json_object_get(schema, "dependentSchemas"), name, part)
            take_term(s, &found, &rest, part);
    }
    return found;
}

unsigned wf_terms_types(const wf_schema *s, const wf_terms *terms) {
    unsigned types = WF_TYPE_ANY;
    for (size_t i = 0; i < terms->n; i++) types &= wf_subschema_of(s, terms->at[i])->types;
    return types;
}

static uint32_t count_of(const json_t *number) {
    return json_number_value(number) < WF_UNBOUNDED ? (uint32_t)json_number_value(number) : WF_UNBOUNDED - 1;
}

void wf_terms_counts(wf_schema *s, const wf_terms *terms, const char *min_keyword, const char *max_keyword,
                     uint32_t *min, uint32_t *max) {
    *min = 0;
    *max = WF_UNBOUNDED;
    for (size_t i = 0; i < terms->n; i++) {
        const json_t *upper = wf_keyword(s, terms->at[i], max_keyword),
                     *lower = wf_keyword(s, terms->at[i], min_keyword);
        if (upper) *max = wf_min(*max, count_of(upper));
        if (lower) *min = wf_max(*min, count_of(lower));
    }
}

// Its steps are counted for the sake of another try, and cannot fail this one.
static bool find_path(const wf_schema *s, char *path, size_t n_used, json_t *at) {
    s->job->n_steps += 4;
    if (at == s->site.schema) {
        path[n_used] = '\0';
        return true;
    }
    const size_t n_left = PATH_BYTES - n_used;
    const char *key;
    size_t index;
    json_t *child;
    json_object_foreach(at, key, child) {
        const size_t n = (size_t)snprintf(path + n_used, n_left, "/%.*s", (int)n_left, key);
        if (find_path(s, path, n_used + wf_min(n, n_left - 1), child)) return true;
    }
    json_array_foreach(at, index, child) {
        const size_t n = (size_t)snprintf(path + n_used, n_left, "/%zu", index);
        if (find_path(s, path, n_used + wf_min(n, n_left - 1), child)) return true;
    }
    return false;
}

bool wf_schema_name_site(const wf_schema *s, weft_error *err) {
    char path[PATH_BYTES] = "#";
    if (!s->site.schema || !find_path(s, path, 1, s->document)) return false;
    if (s->site.keyword)
        wf_error_prefix(err, "'%s' at %s", s->site.keyword, path);
    else
        wf_error_prefix(err, "the schema at %s", path);
    return true;
}

// Compares the values that const and enum list.
#include "text/grammar/schema/schema.h"

// As JSON Schema has it, 1 equals 1.0.
static bool are_equal(wf_schema *s, json_t *a, const json_t *b) {
    wf_spend(s->job, 1 + json_string_length(a) / 64);
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return json_number_value(a) == json_number_value(b);
    if (json_typeof(a) != json_typeof(b)) return false;
    if (!json_is_array(a) && !json_is_object(a)) return json_equal(a, b);
    bool all = json_array_size(a) == json_array_size(b) && json_object_size(a) == json_object_size(b);
    const char *key;
    json_t *child;
    for (size_t i = 0; all && i < json_array_size(a); i++)
        all = are_equal(s, json_array_get(a, i), json_array_get(b, i));
    json_object_foreach(a, key, child) {
        wf_spend(s->job, 1 + strlen(key) / 16);
        all = all && json_object_get(b, key) && are_equal(s, child, json_object_get(b, key));
    }
    return all;
}

bool wf_lists_value(wf_schema *s, const json_t *values, size_t n_values, const json_t *value) {
    for (size_t i = 0; i < n_values; i++)
        if (are_equal(s, json_array_get(values, i), value)) return true;
    return false;
}

static json_t *values_of(wf_schema *s, wf_term term) {
    if (wf_kind_of(term) == WF_ENUM_TERM) return wf_term_value(s, term, "enum");
    return wf_kind_of(term) == WF_CONST_TERM ? wf_make(s, "[O]", wf_term_value(s, term, "const")) : NULL;
}

// The table's value for a digest of `value`, which equal values share, and others seldom do.
static uint32_t *entry_of(wf_table *digests, const json_t *value) {
    const double number = json_number_value(value) + 0.0; // -0 becomes 0
    uint64_t hash;
    memcpy(&hash, &number, sizeof hash);
    const char *text = json_string_value(value);
    const size_t n_bytes = json_string_length(value);
    for (size_t i = 0; i < n_bytes; i++) hash = (hash ^ hash >> 29 ^ (uint8_t)text[i]) * 0x9E3779B97F4A7C15;
    wf_spend(digests->arena->job, n_bytes / 8);
    const uint32_t words[] = {json_is_number(value) ? JSON_REAL : json_typeof(value), (uint32_t)hash,
                              (uint32_t)(hash >> 32)};
    return wf_table_value(digests, wf_table_add(digests, words, WF_COUNT(words)));
}

static json_t *intersection(wf_schema *s, const json_t *first, const json_t *second) {
    json_t *both = wf_schema_keep(s, json_array()), *value;
    wf_table places = {.arena = &s->scratch}; // in `second`, counting from 1
    size_t i;
    json_array_foreach(second, i, value) * entry_of(&places, value) = (uint32_t)i + 1;
    json_array_foreach(first, i, value) {
        const uint32_t last = *entry_of(&places, value);
        if (last && (are_equal(s, json_array_get(second, last - 1), value) ||
                     wf_lists_value(s, second, last - 1, value)))
            wf_schema_check(s, json_array_append(both, value));
    }
    return both;
}

json_t *wf_distinct_values(wf_schema *s, const json_t *values) {
    json_t *distinct = wf_schema_keep(s, json_array()), *value;
    wf_table seen = {.arena = &s->scratch};
    size_t i;
    json_array_foreach(values, i, value) {
        if ((*entry_of(&seen, value))++ == 0 || !wf_lists_value(s, values, i, value))
            wf_schema_check(s, json_array_append(distinct, value));
    }
    return distinct;
}

json_t *wf_listed_values(wf_schema *s, const wf_terms *terms) {
    json_t *common = NULL;
    for (size_t i = 0; i < terms->n; i++) {
        json_t *values = values_of(s, terms->at[i]);
        if (values) common = common ? intersection(s, common, values) : values;
    }
    return common;
}

static bool is_required(wf_schema *s, const wf_terms *terms, const json_t *name) {
    for (size_t i = 0; i < terms->n; i++) {
        const json_t *names = wf_keyword(s, terms->at[i], "required");
        if (wf_lists_value(s, names, json_array_size(names), name)) return true;
    }
    return false;
}

// An option's tags are the values that it lists for a property that it must have, or for itself if `name` is
// NULL. NULL if it lists none.
static const json_t *tags_of(wf_schema *s, const wf_terms *option, const json_t *name) {
    if (!name) return wf_listed_values(s, option);
    if (wf_terms_types(s, option) != WF_TYPE_OBJECT || !is_required(s, option, name)) return NULL;
    if (strlen(json_string_value(name)) < json_string_length(name)) return NULL;
    wf_terms value = {0};
    for (size_t i = 0; i < option->n; i++)
        wf_terms_add(s, &value, wf_property(s, option->at[i], json_string_value(name)),
                     option->at[i] & WF_TEST);
    return wf_listed_values(s, &value);
}

// The name of a property whose tags tell two options apart, or NULL.
static const json_t *telling_name(wf_schema *s, const wf_terms *first, const wf_terms *second) {
    for (size_t i = 0; i < first->n; i++) {
        const json_t *names = wf_keyword(s, first->at[i], "required");
        for (size_t k = 0; k < json_array_size(names); k++) {
            const json_t *name = json_array_get(names, k), *own = tags_of(s, second, name);
            const json_t *other = own ? tags_of(s, first, name) : NULL;
            if (other && json_array_size(intersection(s, own, other)) == 0) return name;
        }
    }
    return NULL;
}

const bool *wf_options_apart(wf_schema *s, const wf_terms *options, size_t n_options) {
    enum { FEW = 4 }; // then trying every pair costs less
    bool *is_apart = wf_arena_new(&s->scratch, n_options, sizeof *is_apart);
    if (n_options <= FEW) return is_apart;
    const wf_site site = s->site;
    // Options that are unlike the rest tend to stand first or last.
    const json_t *name = telling_name(s, &options[n_options / 2], &options[n_options / 2 + 1]);
    wf_table owners = {.arena = &s->scratch}; // counting from 1
    for (uint32_t i = 0; i < n_options; i++) {
        const json_t *tags = tags_of(s, &options[i], name);
        is_apart[i] = tags;
        for (size_t t = 0; t < json_array_size(tags); t++) {
            uint32_t *owner = entry_of(&owners, json_array_get(tags, t));
            if (*owner && *owner != i + 1) is_apart[i] = false;
            *owner = i + 1;
        }
    }
    s->site = site;
    return is_apart;
}

// Makes the choices in a conjunction: anyOf, oneOf and not. They multiply, so options that plainly have no
// value are left out early.
#include "text/grammar/schema/schema.h"

enum { LOOK_AHEAD = 4, MAX_JOINED_OPTIONS = 12 };

static bool is_choice(wf_term term) { return wf_kind_of(term) >= WF_ANY_OF_TERM; }

static const json_t *options_of(wf_schema *s, wf_term term) {
    return wf_term_value(s, term, wf_kind_of(term) == WF_ONE_OF_TERM ? "oneOf" : "anyOf");
}

static wf_terms without_choices(wf_schema *s, const wf_terms *terms) {
    wf_terms rest = {0};
    for (size_t i = 0; i < terms->n; i++)
        if (!is_choice(terms->at[i])) WF_PUSH(&s->scratch, &rest, terms->at[i]);
    return rest;
}

static unsigned possible_types(wf_schema *s, const wf_terms *terms, unsigned depth);

static unsigned types_with(wf_schema *s, const wf_terms *terms, json_t *schema, unsigned role,
                           unsigned depth) {
    const wf_terms both = wf_terms_with(s, terms, WF_NO_TERM, schema, role);
    return possible_types(s, &both, depth);
}

static bool is_barred(wf_schema *s, const wf_terms *terms, const json_t *value) {
    for (size_t i = 0; i < terms->n; i++) {
        const json_t *negated = wf_plain_not(s, terms->at[i]), *barred = json_object_get(negated, "enum");
        if (json_equal(json_object_get(negated, "const"), value) ||
            wf_lists_value(s, barred, json_array_size(barred), value))
            return true;
    }
    return false;
}

static unsigned listed_types(wf_schema *s, const wf_terms *terms) {
    const json_t *values = wf_listed_values(s, terms), *value;
    unsigned types = values ? 0 : WF_TYPE_ANY;
    size_t i;
    wf_spend(s->job, json_array_size(values) / 4);
    json_array_foreach(values, i, value) {
        if (!(types & wf_type_of(value)) && !is_barred(s, terms, value)) types |= wf_type_of(value);
    }
    return types;
}

static bool may_have(wf_schema *s, const wf_terms *terms, const char *name, unsigned depth) {
    wf_terms value = {0};
    size_t n_schemas = 0;
    for (size_t i = 0; i < terms->n; i++) {
        json_t *schema = wf_property(s, terms->at[i], name);
        if (!schema && !wf_keyword(s, terms->at[i], "patternProperties"))
            schema = wf_keyword(s, terms->at[i], "additionalProperties");
        if (json_is_false(schema)) return false;
        wf_terms_add(s, &value, schema, terms->at[i] & WF_TEST);
        n_schemas += schema != NULL;
    }
    // One schema alone seldom has no value.
    return n_schemas < 2 || possible_types(s, &value, depth);
}

static bool may_be_object(wf_schema *s, const wf_terms *terms, unsigned depth) {
    for (size_t i = 0; i < terms->n; i++) {
        const json_t *required = wf_keyword(s, terms->at[i], "required"), *name;
        size_t k;
        json_array_foreach(required, k, name) {
            const char *text = json_string_value(name);
            if (strlen(text) == json_string_length(name) && !may_have(s, terms, text, depth)) return false;
        }
    }
    return true;
}

// Returns whether they are all the ways.
static bool ways_out(wf_schema *s, wf_schemas *ways, const wf_terms *plain, wf_term term, unsigned overlap) {
    wf_terms rival = {0};
    wf_terms_add(s, &rival, wf_term_value(s, term, "not"), WF_TEST);
    return wf_ways_to_break(s, ways, plain, &rival, overlap);
}

// Which of `wanted` some option may have.
static unsigned choice_types(wf_schema *s, const wf_terms *plain, wf_term term, unsigned wanted,
                             unsigned depth) {
    wf_schemas options = {0};
    unsigned role = wf_term_role(term), types = 0;
    if (wf_kind_of(term) == WF_NOT_TERM) {
        const wf_site narrowed = s->narrowed;
        const bool is_whole =
            ways_out(s, &options, plain, term,
                     wanted & types_with(s, plain, wf_term_value(s, term, "not"), WF_TEST, depth));
        s->narrowed = narrowed;
        if (!is_whole) return wanted;
        role |= WF_TEST;
    } else {
        const json_t *list = options_of(s, term);
        for (size_t i = 0; i < json_array_size(list); i++)
            WF_PUSH(&s->scratch, &options, json_array_get(list, i));
    }
    for (size_t i = 0; i < options.n && types != wanted; i++)
        types |= wanted & types_with(s, plain, options.at[i], role, depth);
    return types;
}

static unsigned possible_types(wf_schema *s, const wf_terms *terms, unsigned depth) {
    unsigned types = wf_terms_types(s, terms);
    if (!types) return 0;
    wf_words key = {0};
    wf_ranges_add(&s->scratch, &key, WF_TYPES_MEMO, depth);
    wf_ranges_add_all(&s->scratch, &key, terms->at, terms->n);
    key.n = 2 + wf_sort_tuples(s->job, key.at + 2, terms->n, 1);
    const uint32_t memo = wf_memo(s, &key);
    if (*wf_table_value(&s->memos, memo)) return *wf_table_value(&s->memos, memo) - 1;
    types &= listed_types(s, terms);
    if (depth > 0 && types & WF_TYPE_OBJECT && !may_be_object(s, terms, depth - 1))
        types &= ~(unsigned)WF_TYPE_OBJECT;
    const wf_terms plain = without_choices(s, terms);
    for (size_t i = 0; depth > 0 && types && i < terms->n; i++)
        if (is_choice(terms->at[i])) types = choice_types(s, &plain, terms->at[i], types, depth - 1);
    *wf_table_value(&s->memos, memo) = types + 1;
    return types;
}

// It looks only a little way, so it may give too many.
static unsigned types_ahead(wf_schema *s, const wf_terms *terms) {
    const wf_site site = s->site;
    const unsigned types = possible_types(s, terms, LOOK_AHEAD);
    s->site = site;
    return types;
}

// The types of the values that may meet both.
static unsigned overlap_of(wf_schema *s, const wf_terms *terms, json_t *rival) {
    const wf_terms both = wf_terms_with(s, terms, WF_NO_TERM, rival, WF_TEST);
    return types_ahead(s, &both);
}

static wf_node rule_if_possible(wf_schema *s, const wf_terms *terms) {
    return types_ahead(s, terms) ? wf_schema_rule(s, terms) : WF_FAIL;
}

static wf_node any_way_out(wf_schema *s, const wf_terms *terms) {
    const wf_terms plain = without_choices(s, terms);
    wf_terms rest = wf_terms_with(s, &plain, WF_NO_TERM, NULL, WF_ORDINARY);
    wf_term first = WF_NO_TERM;
    unsigned overlap = 0;
    for (size_t i = 0; i < terms->n; i++) {
        const unsigned types =
            is_choice(terms->at[i]) ? overlap_of(s, &plain, wf_term_value(s, terms->at[i], "not")) : 0;
        if (types && overlap) WF_PUSH(&s->scratch, &rest, terms->at[i]);
        if (types && !overlap) first = terms->at[i], overlap = types;
    }
    if (!overlap) return wf_schema_rule(s, &rest);
    wf_schemas ways = {0};
    ways_out(s, &ways, &plain, first, overlap);
    wf_node any = WF_FAIL;
    for (size_t i = 0, n_taken = 0; i < ways.n && n_taken < s->breadth; i++) {
        wf_terms one = wf_terms_with(s, &rest, WF_NO_TERM, ways.at[i], wf_term_role(first) | WF_TEST);
        const wf_node rule = rule_if_possible(s, &one);
        // Only the ways of objects and arrays lead on to more.
        n_taken += rule != WF_FAIL && i > 0 && wf_terms_types(s, &one) & (WF_TYPE_OBJECT | WF_TYPE_ARRAY);
        if (n_taken > 1) wf_schema_may_narrow(s);
        any = wf_either(s->graph, any, rule);
    }
    return any;
}

// The property that OpenAPI's discriminator names is required, even if an option gives it a default.
static json_t *tag_of(wf_schema *s, wf_term term) {
    json_t *name = json_object_get(wf_term_value(s, term, "discriminator"), "propertyName");
    return json_is_string(name) ? wf_make(s, "{s[O]}", "required", name) : NULL;
}

static bool demands_nothing(wf_schema *s, json_t *option) {
    const wf_site site = s->site;
    wf_terms terms = {0};
    wf_terms_add(s, &terms, option, WF_ORDINARY);
    bool is_loose = wf_is_silent_on_others(s, &terms);
    for (size_t i = 0; i < terms.n; i++)
        is_loose &= json_array_size(wf_keyword(s, terms.at[i], "required")) == 0;
    s->site = site;
    return is_loose;
}

// Makes each option of a oneOf break those that it may overlap.
static void keep_apart(wf_schema *s, wf_terms *options, const json_t *list) {
    const size_t n = json_array_size(list);
    const bool *is_apart = wf_options_apart(s, options, n);
    wf_words doubtful = {0};
    for (uint32_t i = 0; i < n; i++)
        if (!is_apart[i]) WF_PUSH(&s->scratch, &doubtful, i);
    for (size_t i = 0; i < n; i++) {
        const wf_terms own = wf_terms_with(s, &options[i], WF_NO_TERM, NULL, WF_ORDINARY);
        for (size_t k = 0; k < (is_apart[i] ? doubtful.n : n); k++) {
            const size_t j = is_apart[i] ? doubtful.at[k] : k;
            const unsigned overlap = j == i ? 0 : overlap_of(s, &own, json_array_get(list, j));
            if (!overlap) continue;
            // A value would need a wrong property of the other option, only so as not to match it.
            if (s->is_lax && overlap & WF_TYPE_OBJECT && demands_nothing(s, json_array_get(list, j)))
                wf_schema_unsupported(s, "option %zu requires nothing, so it overlaps option %zu", j, i);
            wf_terms_add(s, &options[i], wf_schema_not(s, json_array_get(list, j)), WF_TEST);
        }
    }
}

typedef struct {
    wf_terms terms;
    size_t next; // the first option that may still be joined to them
} joint;

static size_t count_names(wf_schema *s, const wf_terms *terms) {
    return json_object_size(wf_property_names(s, terms));
}

// An object may meet several options of an anyOf, and then has the properties that any of them lists.
static wf_node joined_options(wf_schema *s, const wf_terms *options, size_t n_options) {
    WF_LIST(joint) joints = {0};
    for (size_t i = 0; i < n_options; i++)
        if (wf_terms_types(s, &options[i]) & WF_TYPE_OBJECT && wf_is_silent_on_others(s, &options[i]))
            WF_PUSH(&s->scratch, &joints, (joint){options[i], 0});
    const size_t n_single = joints.n;
    for (size_t i = 0; i < n_single; i++) joints.at[i].next = i + 1;
    wf_node any = WF_FAIL;
    for (size_t i = 0; n_single <= MAX_JOINED_OPTIONS && i < joints.n; i++)
        for (size_t k = joints.at[i].next; k < n_single && joints.n + 1 < n_single + s->breadth; k++) {
            const wf_terms one = joints.at[i].terms, other = joints.at[k].terms;
            wf_terms both =
                wf_terms_with(s, &one, WF_NO_TERM, wf_schema_of_types(s, WF_TYPE_OBJECT), WF_ORDINARY);
            wf_ranges_add_all(&s->scratch, &both, other.at, other.n);
            if (!types_ahead(s, &both) ||
                count_names(s, &both) == wf_max(count_names(s, &one), count_names(s, &other)))
                continue;
            wf_schema_may_narrow(s);
            any = wf_either(s->graph, any, wf_schema_rule(s, &both));
            WF_PUSH(&s->scratch, &joints, (joint){both, k + 1});
        }
    return any;
}

static wf_node any_option(wf_schema *s, const wf_terms *terms, wf_term term) {
    const bool is_exclusive = wf_kind_of(term) == WF_ONE_OF_TERM;
    const wf_terms rest = wf_terms_with(s, terms, WF_NO_TERM, is_exclusive ? tag_of(s, term) : NULL,
                                        wf_term_role(term) | WF_CONDITIONAL);
    const json_t *list = options_of(s, term);
    const size_t n = json_array_size(list);
    wf_terms *options = wf_arena_new(&s->scratch, n, sizeof *options);
    for (size_t i = 0; i < n; i++)
        options[i] =
            wf_terms_with(s, &rest, term, json_array_get(list, i), wf_term_role(term) | WF_CONDITIONAL);
    if (is_exclusive) keep_apart(s, options, list);
    wf_node any = is_exclusive ? WF_FAIL : joined_options(s, options, n);
    for (size_t i = 0; i < n; i++) any = wf_either(s->graph, any, rule_if_possible(s, &options[i]));
    return any;
}

bool wf_schema_choice(wf_schema *s, const wf_terms *terms, wf_node *body) {
    bool has_not = false;
    // A `not` comes last, when most is known of the value.
    for (size_t i = 0; i < terms->n; i++) {
        has_not |= wf_kind_of(terms->at[i]) == WF_NOT_TERM;
        if (!is_choice(terms->at[i]) || wf_kind_of(terms->at[i]) == WF_NOT_TERM) continue;
        *body = any_option(s, terms, terms->at[i]);
        return true;
    }
    if (has_not) *body = any_way_out(s, terms);
    return has_not;
}

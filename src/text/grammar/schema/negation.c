// The ways to break a schema, each as a schema of its own. What lies deeper stays under a `not`, to be worked
// out when its turn comes. A way is made only once, so that recursion meets the same terms again.
#include "text/grammar/schema/schema.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_PAIRED_OPTIONS = 6 };

typedef struct {
    wf_schema *s;
    const wf_terms *terms;
    wf_schemas *ways;
    bool is_whole;
} negation;

// Keeps `way`, for values of `types` alone, unless one was made before from the same `name` and `source`.
// `kind` is a text that tells ways with the same source apart.
static json_t *once(wf_schema *s, unsigned types, const char *kind, const char *name, const json_t *source,
                    json_t *way) {
    wf_schema_check(s, json_array_append_new(s->made, way));
    wf_words key = {0};
    wf_ranges_add(&s->scratch, &key, WF_OPTION_MEMO, types);
    wf_key_add_bytes(s, &key, kind, strlen(kind));
    wf_key_add_bytes(s, &key, name, strlen(name));
    wf_key_add_bytes(s, &key, &(uintptr_t){(uintptr_t)source}, sizeof(uintptr_t));
    wf_spend(s->job, 30);
    const uint32_t memo = wf_memo(s, &key), known = *wf_table_value(&s->memos, memo);
    if (known) {
        json_array_remove(s->made, json_array_size(s->made) - 1);
        return wf_subschema_of(s, known - 1)->json;
    }
    wf_spend(s->job, 100);
    const wf_site origin = s->site;
    const wf_term term = wf_term_of(s, way);
    wf_subschema *sub = wf_subschema_of(s, term);
    s->site = sub->origin = origin;
    sub->types &= types;
    sub->has_plain_keywords |= types != WF_TYPE_ANY;
    *wf_table_value(&s->memos, memo) = term + 1;
    return way;
}

static json_t *with_keyword(wf_schema *s, unsigned types, const char *keyword, json_t *value) {
    return once(s, types, keyword, "", value, json_pack("{sO}", keyword, value));
}

json_t *wf_schema_not(wf_schema *s, json_t *schema) { return with_keyword(s, WF_TYPE_ANY, "not", schema); }
json_t *wf_schema_of_types(wf_schema *s, unsigned types) {
    return once(s, types, "", "", NULL, json_object());
}

static void add(negation *n, json_t *way) { WF_PUSH(&n->s->scratch, n->ways, way); }

static void give_up(negation *n) {
    n->is_whole = false;
    n->s->narrowed = n->s->site;
}

static void give_up_on(negation *n, wf_term term, const char *keyword) {
    if (wf_keyword(n->s, term, keyword)) give_up(n);
}

static void break_counts(negation *n, wf_term term, unsigned type, const char *min_keyword,
                         const char *max_keyword) {
    wf_schema *s = n->s;
    uint32_t min, max;
    wf_terms_counts(s, &(wf_terms){.at = &term, .n = 1}, min_keyword, max_keyword, &min, &max);
    const json_t *source = wf_subschema_of(s, term)->json;
    if (min > 0)
        add(n, once(s, type, "fewer", "", source, json_pack("{sI}", max_keyword, (json_int_t)min - 1)));
    if (max != WF_UNBOUNDED)
        add(n, once(s, type, "more", "", source, json_pack("{sI}", min_keyword, (json_int_t)max + 1)));
}

static void break_number(negation *n, wf_term term) {
    static const char *const BOUNDS[2][2] = {{"minimum", "exclusiveMinimum"},
                                             {"maximum", "exclusiveMaximum"}};
    wf_schema *s = n->s;
    for (int side = 0; side < 2; side++) {
        json_t *bound = wf_keyword(s, term, BOUNDS[side][0]),
               *exclusive = wf_keyword(s, term, BOUNDS[side][1]);
        if (bound) add(n, with_keyword(s, WF_TYPE_NUMBER, BOUNDS[!side][!json_is_true(exclusive)], bound));
        if (json_is_number(exclusive)) add(n, with_keyword(s, WF_TYPE_NUMBER, BOUNDS[!side][0], exclusive));
    }
    json_t *factor = wf_keyword(s, term, "multipleOf");
    if (factor) add(n, wf_schema_not(s, with_keyword(s, WF_TYPE_ANY, "multipleOf", factor)));
}

static void break_string(negation *n, wf_term term) {
    wf_schema *s = n->s;
    break_counts(n, term, WF_TYPE_STRING, "minLength", "maxLength");
    json_t *pattern = wf_keyword(s, term, "pattern");
    if (pattern) add(n, wf_schema_not(s, with_keyword(s, WF_TYPE_ANY, "pattern", pattern)));
    const char *format = json_string_value(wf_keyword(s, term, "format"));
    const char *outline = format ? wf_format_outline(format) : NULL;
    if (!outline) return;
    give_up(n);
    add(n, wf_schema_not(
               s, once(s, WF_TYPE_ANY, "format", format, NULL, json_pack("{ss}", "pattern", outline))));
}

// Any items, `n_items` of them.
static json_t *any_tuple(wf_schema *s, size_t n_items) {
    json_t *tuple = wf_schema_keep(s, json_array());
    wf_spend(s->job, n_items);
    while (json_array_size(tuple) < n_items) wf_schema_check(s, json_array_append(tuple, json_true()));
    return tuple;
}

static void break_item(negation *n, const json_t *source, size_t index, json_t *schema) {
    wf_schema *s = n->s;
    json_t *tuple = any_tuple(s, index);
    wf_schema_check(s, json_array_append(tuple, wf_schema_not(s, schema)));
    char place[24];
    snprintf(place, sizeof place, "%zu", index);
    add(n, once(s, WF_TYPE_ARRAY, "item", place, source,
                json_pack("{sO sI}", "prefixItems", tuple, "minItems", (json_int_t)index + 1)));
}

static void break_array(negation *n, wf_term term) {
    wf_schema *s = n->s;
    break_counts(n, term, WF_TYPE_ARRAY, "minItems", "maxItems");
    const json_t *tuple = wf_tuple_of(s, term), *source = wf_subschema_of(s, term)->json;
    for (size_t i = 0; i < json_array_size(tuple); i++) break_item(n, source, i, json_array_get(tuple, i));
    json_t *later = wf_later_items(s, term);
    if (later && json_array_size(tuple) > 0) {
        break_item(n, source, json_array_size(tuple), later);
        if (json_is_object(later)) give_up(n);
    } else if (later) {
        add(n, with_keyword(s, WF_TYPE_ARRAY, "contains", wf_schema_not(s, later)));
    }
    json_t *wanted = wf_keyword(s, term, "contains");
    if (wanted) {
        uint32_t min, max;
        wf_contains_counts(s, term, &min, &max);
        if (min == 1) add(n, with_keyword(s, WF_TYPE_ARRAY, "items", wf_schema_not(s, wanted)));
        if (min > 1)
            add(n, once(s, WF_TYPE_ARRAY, "fewer", "contains", source,
                        json_pack("{sO si sI}", "contains", wanted, "minContains", 0, "maxContains",
                                  (json_int_t)min - 1)));
        if (max != WF_UNBOUNDED)
            add(n, once(s, WF_TYPE_ARRAY, "more", "contains", source,
                        json_pack("{sO sI}", "contains", wanted, "minContains", (json_int_t)max + 1)));
    }
    if (json_is_true(wf_keyword(s, term, "uniqueItems"))) give_up(n);
    give_up_on(n, term, "unevaluatedItems");
}

static json_t *lacking(wf_schema *s, const char *name) {
    return once(s, WF_TYPE_OBJECT, "lacks", name, NULL, json_pack("{s{sb}}", "properties", name, false));
}

static void break_property(negation *n, const char *name, json_t *schema) {
    wf_schema *s = n->s;
    if (!schema || json_is_true(schema)) return;
    json_t *broken = wf_schema_not(s, schema);
    add(n, once(s, WF_TYPE_OBJECT, "has", name, schema,
                json_pack("{s[s] s{sO}}", "required", name, "properties", name, broken)));
}

// A property whose name the value's own terms do not give.
static void add_stranger(negation *n, json_t *name, json_t *value) {
    char number[16];
    snprintf(number, sizeof number, "%u", (unsigned)wf_term_of(n->s, name));
    json_t *way = once(n->s, WF_TYPE_OBJECT, "stranger", number, value, json_object());
    wf_subschema *sub = wf_subschema_of(n->s, wf_term_of(n->s, way));
    sub->some_name = name;
    sub->some_value = value;
    add(n, way);
}

static json_t *matching(wf_schema *s, const char *pattern) {
    return once(s, WF_TYPE_ANY, "matching", pattern, NULL, json_pack("{ss}", "pattern", pattern));
}

static void break_with_strangers(negation *n, wf_term term, json_t *patterns, json_t *others) {
    wf_schema *s = n->s;
    json_t *names = wf_schema_keep(s, json_array()), *unlike = wf_schema_keep(s, json_array()), *schema;
    const char *name;
    json_object_foreach(patterns, name, schema) {
        add_stranger(n, matching(s, name), wf_schema_not(s, schema));
        wf_schema_check(s, json_array_append(unlike, wf_schema_not(s, matching(s, name))));
    }
    if (!others) return;
    json_object_foreach(wf_keyword(s, term, "properties"), name, schema) {
        wf_spend(s->job, 20 + strlen(name) / 4);
        wf_schema_check(s, json_array_append_new(names, json_string(name)));
    }
    json_t *uncovered = once(s, WF_TYPE_ANY, "uncovered", "", wf_subschema_of(s, term)->json,
                             json_pack("{sO s{sO}}", "allOf", unlike, "not", "enum", names));
    add_stranger(n, uncovered, wf_schema_not(s, others));
}

static bool may_have_strangers(negation *n) {
    bool may = !wf_is_silent_on_others(n->s, n->terms);
    for (size_t i = 0; i < n->terms->n; i++) {
        if (wf_keyword(n->s, n->terms->at[i], "patternProperties")) return true;
        may &= !json_is_false(wf_keyword(n->s, n->terms->at[i], "additionalProperties"));
    }
    return may;
}

static void break_unlisted(negation *n, wf_term term) {
    wf_schema *s = n->s;
    json_t *patterns = wf_keyword(s, term, "patternProperties"),
           *others = wf_keyword(s, term, "additionalProperties");
    if (!patterns && (!others || json_is_true(others))) return;
    give_up(n);
    json_t *names = wf_property_names(s, n->terms), *flags, *schema;
    const char *name, *pattern;
    json_object_foreach(names, name, flags) {
        bool is_covered = wf_property(s, term, name);
        wf_keyword(s, term, patterns ? "patternProperties" : "additionalProperties"); // for the site
        json_object_foreach(patterns, pattern, schema) {
            if (!wf_pattern_matches(s, pattern, name)) continue;
            break_property(n, name, schema);
            is_covered = true;
        }
        if (!is_covered) break_property(n, name, others);
    }
    if (may_have_strangers(n)) break_with_strangers(n, term, patterns, others);
}

// NULL past the last.
static const char *required_name(wf_schema *s, wf_term term, size_t index) {
    const json_t *name = json_array_get(wf_keyword(s, term, "required"), index);
    if (name && strlen(json_string_value(name)) < json_string_length(name))
        wf_schema_unsupported(s, "a name holds a zero byte");
    return json_string_value(name);
}

static void break_object(negation *n, wf_term term) {
    wf_schema *s = n->s;
    const char *name;
    for (size_t i = 0; (name = required_name(s, term, i)); i++) add(n, lacking(s, name));
    break_counts(n, term, WF_TYPE_OBJECT, "minProperties", "maxProperties");
    break_unlisted(n, term);
    json_t *properties = wf_keyword(s, term, "properties"), *schema;
    json_object_foreach(properties, name, schema) break_property(n, name, schema);
    give_up_on(n, term, "propertyNames");
    json_t *names = wf_keyword(s, term, "propertyNames");
    if (names) add_stranger(n, wf_schema_not(s, names), NULL);
    give_up_on(n, term, "unevaluatedProperties");
}

// A name that the rival requires, and that is not generated anyway. Then no other way is needed for an
// object.
static const char *absent_name(negation *n, const wf_terms *rival) {
    wf_schema *s = n->s;
    if (!wf_is_silent_on_others(s, n->terms)) return NULL;
    for (size_t i = 0; i < n->terms->n; i++)
        if (wf_keyword(s, n->terms->at[i], "patternProperties")) return NULL;
    const json_t *names = wf_property_names(s, n->terms);
    const char *name;
    for (size_t i = 0; i < rival->n; i++)
        for (size_t k = 0; (name = required_name(s, rival->at[i], k)); k++)
            if (!json_object_get(names, name)) return name;
    return NULL;
}

static int compare_numbers(const void *a, const void *b) {
    const json_t *x = *(void *const *)a, *y = *(void *const *)b;
    if (json_is_integer(x) && json_is_integer(y))
        return (json_integer_value(x) > json_integer_value(y)) -
               (json_integer_value(x) < json_integer_value(y));
    return (json_number_value(x) > json_number_value(y)) - (json_number_value(x) < json_number_value(y));
}

// The numbers between those that are listed.
static void break_numbers(negation *n, const json_t *source, wf_schemas *numbers) {
    if (numbers->n == 0) return;
    qsort((void *)numbers->at, numbers->n, sizeof *numbers->at, compare_numbers);
    for (size_t i = 0; i <= numbers->n; i++) {
        json_t *below = i > 0 ? numbers->at[i - 1] : NULL, *above = i < numbers->n ? numbers->at[i] : NULL;
        add(n, once(n->s, WF_TYPE_NUMBER, "gap", "", above ? above : source,
                    json_pack("{sO* sO*}", "exclusiveMinimum", below, "exclusiveMaximum", above)));
    }
}

static void break_list(negation *n, wf_term term) {
    wf_schema *s = n->s;
    const json_t *values = wf_listed_values(s, &(wf_terms){.at = &term, .n = 1});
    const json_t *source = wf_term_value(s, term, wf_kind_of(term) == WF_ENUM_TERM ? "enum" : "const");
    json_t *strings = wf_schema_keep(s, json_array()), *value;
    wf_schemas numbers = {0};
    unsigned types = 0;
    size_t i, n_items = 0, n_members = 0;
    json_array_foreach(values, i, value) {
        wf_spend(s->job, 2);
        types |= json_is_number(value) ? WF_TYPE_NUMBER : wf_type_of(value);
        n_items = wf_max(n_items, json_array_size(value));
        n_members = wf_max(n_members, json_object_size(value));
        if (json_is_string(value)) wf_schema_check(s, json_array_append(strings, value));
        if (json_is_number(value)) WF_PUSH(&s->scratch, &numbers, value);
    }
    add(n, wf_schema_of_types(s, WF_TYPE_ANY & ~types));
    if (types & WF_TYPE_STRING)
        add(n, once(s, WF_TYPE_STRING, "unlisted", "", source, json_pack("{s{sO}}", "not", "enum", strings)));
    for (int truth = 0; truth < 2 && types & WF_TYPE_BOOLEAN; truth++)
        if (!wf_lists_value(s, values, json_array_size(values), json_boolean(truth)))
            add(n, with_keyword(s, WF_TYPE_BOOLEAN, "const", json_boolean(truth)));
    break_numbers(n, wf_subschema_of(s, term)->json, &numbers);
    // An array or an object differs for certain only if it is larger.
    if (types & WF_TYPE_ARRAY)
        add(n, once(s, WF_TYPE_ARRAY, "larger", "", source,
                    json_pack("{sI}", "minItems", (json_int_t)n_items + 1)));
    if (types & WF_TYPE_OBJECT)
        add(n, once(s, WF_TYPE_OBJECT, "larger", "", source,
                    json_pack("{sI}", "minProperties", (json_int_t)n_members + 1)));
    if (n_items + n_members > 0) give_up(n);
}

// A value meets none of the options, or two of a oneOf's.
static void break_choice(negation *n, wf_term term) {
    wf_schema *s = n->s;
    const bool is_exclusive = wf_kind_of(term) == WF_ONE_OF_TERM;
    const json_t *options = wf_term_value(s, term, is_exclusive ? "oneOf" : "anyOf");
    json_t *none = wf_schema_keep(s, json_array()), *option;
    size_t i;
    json_array_foreach(options, i, option)
        wf_schema_check(s, json_array_append(none, wf_schema_not(s, option)));
    add(n, once(s, WF_TYPE_ANY, "none", "", options, json_pack("{sO}", "allOf", none)));
    if (!is_exclusive) return;
    if (json_array_size(options) > MAX_PAIRED_OPTIONS) give_up(n);
    for (i = 0; i < wf_min(json_array_size(options), MAX_PAIRED_OPTIONS); i++)
        for (size_t k = 0; k < i; k++)
            add(n,
                once(s, WF_TYPE_ANY, "both", (char[]){(char)('0' + i), (char)('0' + k), 0}, options,
                     json_pack("{s[OO]}", "allOf", json_array_get(options, i), json_array_get(options, k))));
}

static void break_plain(negation *n, wf_term term, unsigned types) {
    if (types & WF_TYPE_NUMBER) break_number(n, term);
    if (types & WF_TYPE_STRING) break_string(n, term);
    if (types & WF_TYPE_ARRAY) break_array(n, term);
    if (types & WF_TYPE_OBJECT) break_object(n, term);
    json_t *negated = wf_plain_not(n->s, term);
    if (negated) add(n, negated);
}

bool wf_ways_to_break(wf_schema *s, wf_schemas *ways, const wf_terms *terms, const wf_terms *rival,
                      unsigned overlap) {
    negation n = {s, terms, ways, true};
    add(&n, wf_schema_of_types(s, WF_TYPE_ANY & ~overlap));
    const char *absent = overlap & WF_TYPE_OBJECT ? absent_name(&n, rival) : NULL;
    if (absent) {
        add(&n, lacking(s, absent));
        overlap &= ~(unsigned)WF_TYPE_OBJECT;
        n.is_whole = false;
    }
    for (size_t i = 0; overlap && i < rival->n; i++) {
        const wf_term term = rival->at[i];
        switch (wf_kind_of(term)) {
        case WF_PLAIN_TERM: break_plain(&n, term, overlap); break;
        case WF_CONST_TERM:
        case WF_ENUM_TERM: break_list(&n, term); break;
        case WF_NOT_TERM: add(&n, wf_term_value(s, term, "not")); break;
        default: break_choice(&n, term);
        }
    }
    return n.is_whole;
}

#include "text/grammar/schema.h"

enum { MAX_UNIQUE_VALUES = 12 };

// Before draft 2020, a tuple was an array under `items`.
static json_t *tuple_of(wf_schema *s, wf_term term) {
    json_t *items = wf_keyword(s, term, "items");
    return json_is_array(items) ? items : wf_keyword(s, term, "prefixItems");
}

static wf_terms item_terms(wf_schema *s, const wf_terms *terms, size_t index) {
    wf_terms item = {0};
    for (size_t i = 0; i < terms->n; i++) {
        json_t *schema = json_array_get(tuple_of(s, terms->at[i]), index);
        if (!schema) schema = wf_keyword(s, terms->at[i], "items");
        if (schema && schema == tuple_of(s, terms->at[i]))
            schema = wf_keyword(s, terms->at[i], "additionalItems");
        wf_terms_add(s, &item, schema);
    }
    return item;
}

static wf_node item_rule(wf_schema *s, wf_terms *terms) {
    return wf_schema_rule_in(s, s->text.style->inner, terms);
}

// What follows `n_before` items when the next one comes from `item`: a comma and that, or perhaps the end.
static wf_node item_or_end(wf_schema *s, wf_node item, uint32_t n_before, uint32_t min, uint32_t max) {
    if (n_before >= max) item = WF_FAIL;
    const wf_node end = wf_json_items(&s->text, WF_FAIL, n_before, min, max, "]");
    return wf_either(s->graph, end, n_before ? wf_json_comma(&s->text, item) : item);
}

// Only items from a short list can be kept apart, with a node for each subset that has been used.
static wf_node unique_items(wf_schema *s, const wf_terms *terms, size_t n_tuple, uint32_t min, uint32_t max) {
    const wf_site site = s->site;
    const wf_terms item = item_terms(s, terms, 0);
    const json_t *values = wf_listed_values(s, &item);
    const size_t n = json_array_size(values);
    s->site = site;
    if (!values || n > MAX_UNIQUE_VALUES || n_tuple > 0)
        wf_schema_unsupported(s, "it can be enforced only for items from an enum of up to %d values",
                              MAX_UNIQUE_VALUES);
    wf_node rules[MAX_UNIQUE_VALUES];
    for (size_t i = 0; i < n; i++) {
        json_t *value = json_array_get(values, i);
        wf_terms one =
            wf_terms_with(s, &item, WF_NO_TERM, wf_schema_keep(s, json_pack("{sO}", "const", value)));
        rules[i] = wf_lists_value(s, values, i, value) ? WF_FAIL : item_rule(s, &one);
    }
    wf_node *after = wf_arena_new(&s->scratch, (size_t)1 << n, sizeof *after);
    for (uint32_t used = 1u << n; used-- > 0;) {
        wf_node any = WF_FAIL;
        for (size_t i = 0; i < n; i++)
            if (!(used >> i & 1))
                any = wf_either(s->graph, any, wf_call(s->graph, rules[i], after[used | 1u << i]));
        after[used] = item_or_end(s, any, (uint32_t)__builtin_popcount(used), min, max);
    }
    return after[0];
}

static wf_node any_items(wf_schema *s, const wf_terms *terms, uint32_t n_tuple, uint32_t min, uint32_t max) {
    wf_terms item = item_terms(s, terms, n_tuple);
    wf_node rest =
        wf_json_items(&s->text, n_tuple < max ? item_rule(s, &item) : WF_FAIL, n_tuple, min, max, "]");
    for (uint32_t i = n_tuple; i-- > 0;) {
        item = item_terms(s, terms, i);
        rest = item_or_end(s, wf_call(s->graph, item_rule(s, &item), rest), i, min, max);
    }
    return rest;
}

wf_node wf_schema_array(wf_schema *s, const wf_terms *terms) {
    uint32_t min, max, n_tuple = 0;
    wf_terms_counts(s, terms, "minItems", "maxItems", &min, &max);
    for (size_t i = 0; i < terms->n; i++)
        n_tuple = wf_max(n_tuple, json_array_size(tuple_of(s, terms->at[i])));
    bool is_unique = false;
    for (size_t i = 0; i < terms->n && max > 1 && !is_unique; i++)
        is_unique = json_is_true(wf_keyword(s, terms->at[i], "uniqueItems"));
    const wf_node items =
        is_unique ? unique_items(s, terms, n_tuple, min, max) : any_items(s, terms, n_tuple, min, max);
    return wf_text(s->graph, "[", wf_call(s->graph, s->text.space, items));
}

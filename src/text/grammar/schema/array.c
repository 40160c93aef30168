#include "text/grammar/members.h"
#include "text/grammar/schema/schema.h"

// With more than a few `contains`, an item counts for one of them or for all.
enum { FEW_CONTAINS = 4, MAX_CONTAINS = 10, MAX_COUNTED_ITEMS = 256 };

// A `contains`, and how many items must meet it.
typedef struct {
    json_t *schema;
    uint32_t min, max;
} quota;

typedef struct {
    wf_schema *s;
    const wf_terms *terms;
    uint32_t n_tuple, min, max;
    quota quotas[MAX_CONTAINS];
    size_t n_quotas;
} array;

// Before draft 2020, a tuple was an array under `items`.
json_t *wf_tuple_of(wf_schema *s, wf_term term) {
    json_t *items = wf_keyword(s, term, "items");
    return json_is_array(items) ? items : wf_keyword(s, term, "prefixItems");
}

json_t *wf_later_items(wf_schema *s, wf_term term) {
    json_t *items = wf_keyword(s, term, "items");
    return json_is_array(items) ? wf_keyword(s, term, "additionalItems") : items;
}

// The item meets the quotas whose bits are set in `hits`.
static bool is_evaluated(const array *a, wf_term term, size_t index, unsigned hits) {
    wf_schema *s = a->s;
    const wf_terms scope = wf_terms_within(s, a->terms, term);
    for (size_t i = 0; i < scope.n; i++) {
        if (index < json_array_size(wf_tuple_of(s, scope.at[i])) || wf_later_items(s, scope.at[i]) ||
            (i > 0 && wf_keyword(s, scope.at[i], "unevaluatedItems")))
            return true;
        for (size_t q = 0; q < a->n_quotas; q++)
            if (hits >> q & 1 && a->quotas[q].schema == wf_keyword(s, scope.at[i], "contains")) return true;
    }
    return false;
}

static wf_terms item_terms(const array *a, size_t index, unsigned hits) {
    wf_schema *s = a->s;
    wf_terms item = {0};
    for (size_t i = 0; i < a->terms->n; i++) {
        const wf_term term = a->terms->at[i];
        json_t *schema = json_array_get(wf_tuple_of(s, term), index);
        wf_terms_add(s, &item, schema ? schema : wf_later_items(s, term), term & WF_TEST);
        if (wf_keyword(s, term, "unevaluatedItems") && !is_evaluated(a, term, index, hits))
            wf_terms_add(s, &item, wf_keyword(s, term, "unevaluatedItems"), term & WF_TEST);
    }
    for (size_t q = 0; q < a->n_quotas; q++) {
        const quota *one = &a->quotas[q];
        if (hits >> q & 1 || one->max != WF_UNBOUNDED)
            wf_terms_add(s, &item, hits >> q & 1 ? one->schema : wf_schema_not(s, one->schema), WF_TEST);
    }
    return item;
}

static wf_node item_rule(const array *a, size_t index, unsigned hits) {
    wf_terms item = item_terms(a, index, hits);
    return wf_schema_rule_in(a->s, a->s->text.style->inner, &item);
}

// What follows `n_before` items when the next one comes from `item`: a comma and that, or perhaps the end.
static wf_node item_or_end(const array *a, wf_node item, uint32_t n_before, bool may_end) {
    wf_json_rules *t = &a->s->text;
    if (n_before >= a->max) item = WF_FAIL;
    const wf_node end = may_end ? wf_json_items(t, WF_FAIL, n_before, a->min, a->max) : WF_FAIL;
    return wf_either(t->graph, end, n_before ? wf_json_comma(t, item) : item);
}

static wf_node listed_set(const array *a, const wf_terms *item, const json_t *values) {
    wf_schema *s = a->s;
    wf_members m = {.named = wf_arena_new(&s->scratch, json_array_size(values), sizeof *m.named),
                    .min = a->min,
                    .max = a->max};
    wf_terms rest = {0}; // without the lists, which would be searched again for each value
    for (size_t i = 0; i < item->n; i++)
        if (wf_kind_of(item->at[i]) != WF_ENUM_TERM) WF_PUSH(&s->scratch, &rest, item->at[i]);
    for (; m.n_named < json_array_size(values); m.n_named++) {
        wf_terms one =
            wf_terms_with(s, &rest, WF_NO_TERM,
                          wf_make(s, "{sO}", "const", json_array_get(values, m.n_named)), WF_ORDINARY);
        m.named[m.n_named].rule = wf_schema_rule_in(s, s->text.style->inner, &one);
    }
    return wf_json_members(&s->text, &m, "]");
}

static wf_node any_items(const array *a) {
    wf_schema *s = a->s;
    wf_node rest = wf_json_items(&s->text, a->n_tuple < a->max ? item_rule(a, a->n_tuple, 0) : WF_FAIL,
                                 a->n_tuple, a->min, a->max);
    for (uint32_t i = a->n_tuple; i-- > 0;)
        rest = item_or_end(a, wf_call(s->graph, item_rule(a, i, 0), rest), i, true);
    return rest;
}

// A tally has a digit for each quota. Counts past this one are all alike, or too many.
static uint32_t top_of(const quota *q) { return q->max == WF_UNBOUNDED ? q->min : q->max; }

// WF_UNBOUNDED if the item would be one too many.
static uint32_t tally_after(const array *a, uint32_t tally, unsigned hits) {
    for (uint32_t q = 0, unit = 1; q < a->n_quotas; unit *= top_of(&a->quotas[q++]) + 1) {
        if (!(hits >> q & 1)) continue;
        if (tally / unit % (top_of(&a->quotas[q]) + 1) < top_of(&a->quotas[q]))
            tally += unit;
        else if (a->quotas[q].max != WF_UNBOUNDED)
            return WF_UNBOUNDED;
    }
    return tally;
}

static bool meets_quotas(const array *a, uint32_t tally) {
    for (size_t q = 0; q < a->n_quotas; tally /= top_of(&a->quotas[q++]) + 1)
        if (tally % (top_of(&a->quotas[q]) + 1) < a->quotas[q].min) return false;
    return true;
}

// It has a node for each number of items and each tally. Without a maximum, numbers past `top` are all alike.
static wf_node counted_items(array *a) {
    wf_schema *s = a->s;
    if (a->max != WF_UNBOUNDED) a->max = wf_min(a->max, wf_max(a->min, MAX_COUNTED_ITEMS));
    const size_t top = a->max != WF_UNBOUNDED ? a->max : wf_max(wf_max(a->min, a->n_tuple), 1);
    size_t n_tallies = 1;
    for (size_t q = 0; q < a->n_quotas; q++) wf_spend(s->job, n_tallies *= (size_t)top_of(&a->quotas[q]) + 1);
    wf_node *nodes = wf_arena_new(&s->scratch, top + 1, n_tallies * sizeof *nodes), items[1 << MAX_CONTAINS];
    for (size_t i = 0; i < (top + 1) * n_tallies; i++) nodes[i] = wf_hole(s->graph);
    for (uint32_t n = 0; n <= top; n++)
        for (uint32_t tally = 0; tally < n_tallies; tally++) {
            wf_node any = WF_FAIL;
            for (unsigned hits = 0; hits < 1u << a->n_quotas; hits++) {
                if (a->n_quotas > FEW_CONTAINS && hits & (hits - 1) && hits + 1 < 1u << a->n_quotas) continue;
                if (tally == 0 && n <= a->n_tuple) items[hits] = item_rule(a, n, hits);
                const uint32_t next = tally_after(a, tally, hits);
                if (next != WF_UNBOUNDED)
                    any = wf_either(
                        s->graph, any,
                        wf_call(s->graph, items[hits], nodes[wf_min(n + 1, top) * n_tallies + next]));
            }
            wf_fill(s->graph, nodes[n * n_tallies + tally], item_or_end(a, any, n, meets_quotas(a, tally)));
        }
    return nodes[0];
}

void wf_contains_counts(wf_schema *s, wf_term term, uint32_t *min, uint32_t *max) {
    wf_terms_counts(s, &(wf_terms){.at = &term, .n = 1}, "minContains", "maxContains", min, max);
    if (!wf_keyword(s, term, "minContains")) *min = 1;
}

static void read_quota(array *a, wf_term term) {
    wf_schema *s = a->s;
    quota q = {.schema = wf_keyword(s, term, "contains")};
    if (!q.schema) return;
    if (a->n_quotas == MAX_CONTAINS) wf_schema_unsupported(s, "an array can have at most %d", MAX_CONTAINS);
    wf_contains_counts(s, term, &q.min, &q.max);
    a->quotas[a->n_quotas++] = q;
}

// The values that an item may have, if they can be listed. Some may yet be ruled out.
static const json_t *few_values(wf_schema *s, const wf_terms *item) {
    const json_t *listed = wf_listed_values(s, item);
    if (listed) return wf_distinct_values(s, listed);
    const unsigned types = wf_terms_types(s, item);
    if (!(types & ~(WF_TYPE_NULL | WF_TYPE_BOOLEAN))) return wf_make(s, "[bbn]", true, false);
    return NULL;
}

wf_node wf_schema_array(wf_schema *s, const wf_terms *terms) {
    array a = {.s = s, .terms = terms};
    wf_terms_counts(s, terms, "minItems", "maxItems", &a.min, &a.max);
    bool is_set = false;
    for (size_t i = 0; i < terms->n; i++) {
        a.n_tuple = wf_max(a.n_tuple, json_array_size(wf_tuple_of(s, terms->at[i])));
        is_set |= a.max > 1 && json_is_true(wf_keyword(s, terms->at[i], "uniqueItems"));
        read_quota(&a, terms->at[i]);
    }
    const bool may_be_listed = is_set && a.n_tuple == 0 && a.n_quotas == 0;
    const wf_terms item = may_be_listed ? item_terms(&a, 0, 0) : (wf_terms){0};
    const json_t *values = may_be_listed ? few_values(s, &item) : NULL;
    wf_node items = values ? listed_set(&a, &item, values) : a.n_quotas ? counted_items(&a) : any_items(&a);
    items = wf_call(s->graph, s->text.space, items);
    if (is_set && !values) items = wf_note(s->graph, WF_DISTINCT, s->manner & WF_STYLE_BITS, 0, items);
    return wf_text(s->graph, "[", items);
}

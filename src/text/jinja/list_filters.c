// The filters that take sequences. Where Jinja gives a generator, so do these, although they work at once:
// a template can tell, since a generator is always true, has no length, and serves only once.
#include "base/size.h"
#include "text/jinja/builtins.h"

static wj_value generator(wj_list *items) { return wj_of_list(WJ_GENERATOR, items); }

wj_value wj_path_step(wj_run *r, wj_string *text) {
    for (size_t i = 0; i < text->n_bytes; i++)
        if (wj_digit_value(text->bytes[i]) > 9) return wj_of_string(text);
    return text->n_bytes ? wj_parse_int(r, text, 10) : wj_of_string(text);
}

// How a filter gets from an item to what it looks at.
typedef struct {
    wj_value path;     // such as "function.name", or a key; none or absent for the item itself
    wj_value fallback; // for what is undefined
    bool ignores_case;
} picker;

static wj_value pick_step(wj_run *r, const picker *p, wj_value item, wj_value step) {
    item = wj_get_item(r, item, step);
    return item.type == WJ_UNDEFINED && wj_is_given(p->fallback) ? p->fallback : item;
}

static wj_value pick(wj_run *r, const picker *p, wj_value item) {
    if (p->path.type == WJ_STRING) {
        const wj_list *steps = wj_split(r, p->path.string, ".");
        for (size_t i = 0; i < steps->n; i++)
            item = pick_step(r, p, item, wj_path_step(r, wj_at(steps, i).string));
    } else if (wj_is_given(p->path)) {
        item = pick_step(r, p, item, p->path);
    }
    return p->ignores_case && item.type == WJ_STRING ? wj_of_string(wj_change_case(r, item.string, WJ_LOWER))
                                                     : item;
}

static wj_list *pick_all(wj_run *r, const picker *p, const wj_list *items) {
    wj_list *picked = wj_list_new(r);
    for (size_t i = 0; i < items->n; i++) wj_push(r, picked, pick(r, p, wj_at(items, i)));
    return picked;
}

static wj_list *sorted_by(wj_run *r, const wj_list *items, const wj_list *keys, bool descending) {
    wj_entry *entries = wj_allocate(r, items->n, sizeof *entries);
    for (size_t i = 0; i < items->n; i++) entries[i] = (wj_entry){wj_at(keys, i), wj_at(items, i)};
    wj_sort(r, entries, items->n, descending);
    return wj_dict_view(r, &(wj_dict){.entries = entries, .n = items->n}, WJ_VALUES);
}

static wj_value length(wj_run *r, const wj_call *c) { return wj_int((int64_t)wj_length(r, c->self)); }
static wj_value list(wj_run *r, const wj_call *c) { return wj_of_list(WJ_LIST, wj_iterate(r, c->self)); }

static wj_value first(wj_run *r, const wj_call *c) {
    if (c->self.type == WJ_STRING && wj_is_true(c->self)) return wj_get_item(r, c->self, wj_int(0));
    const wj_list *items = wj_iterate(r, c->self);
    if (items->n == 0) return wj_undefined(r, "No first item, sequence was empty.");
    if (c->self.type == WJ_GENERATOR) *c->self.list = *wj_list_view(r, items, 1, items->n - 1, 1);
    return wj_at(items, 0);
}

static wj_value last(wj_run *r, const wj_call *c) {
    if (!wj_is_iterable(c->self) || c->self.type == WJ_GENERATOR)
        wj_fail(r, "'%s' object is not reversible", wj_type_name(c->self));
    if (!wj_is_true(c->self)) return wj_undefined(r, "No last item, sequence was empty.");
    return wj_get_item(r, c->self.type == WJ_STRING ? c->self : list(r, c), wj_int(-1));
}

static wj_value reverse(wj_run *r, const wj_call *c) {
    if (c->self.type == WJ_STRING) return wj_get_slice(r, c->self, wj_none(), wj_none(), wj_int(-1));
    if (!wj_is_iterable(c->self)) wj_fail(r, "argument must be iterable");
    return wj_of_list(c->self.type == WJ_GENERATOR ? WJ_LIST : WJ_GENERATOR,
                      wj_reversed(r, wj_iterate(r, c->self)));
}

static wj_value items_of(wj_run *r, const wj_call *c) {
    if (c->self.type == WJ_UNDEFINED) return generator(wj_list_new(r));
    if (c->self.type != WJ_DICT) wj_fail(r, "Can only get item pairs from a mapping.");
    return generator(wj_dict_view(r, c->self.dict, WJ_ITEMS));
}

static wj_value join(wj_run *r, const wj_call *c) {
    const wj_string *separator = c->at[0].type != WJ_ABSENT ? wj_str(r, c->at[0]) : wj_literal(r, "");
    return wj_of_string(
        wj_join(r, separator, pick_all(r, &(picker){.path = c->at[1]}, wj_iterate(r, c->self))));
}

static wj_value sum(wj_run *r, const wj_call *c) {
    const wj_list *terms = pick_all(r, &(picker){.path = c->at[0]}, wj_iterate(r, c->self));
    wj_value total = c->at[1].type != WJ_ABSENT ? c->at[1] : wj_int(0);
    for (size_t i = 0; i < terms->n; i++) total = wj_compute(r, WJ_ADD, total, wj_at(terms, i));
    return total;
}

static wj_list *pick_keys(wj_run *r, const wj_list *items, wj_value case_sensitive, wj_value path) {
    return pick_all(r, &(picker){.path = path, .ignores_case = !wj_is_true(case_sensitive)}, items);
}

// The variant is the comparison that a better item wins.
static wj_value extreme(wj_run *r, const wj_call *c) {
    const wj_list *items = wj_iterate(r, c->self), *keys = pick_keys(r, items, c->at[0], c->at[1]);
    if (items->n == 0) return wj_undefined(r, "No aggregated item, sequence was empty.");
    size_t best = 0;
    for (size_t i = 1; i < items->n; i++)
        if (wj_compare(r, c->variant, wj_at(keys, i), wj_at(keys, best))) best = i;
    return wj_at(items, best);
}

static wj_value unique(wj_run *r, const wj_call *c) {
    const wj_list *items = wj_iterate(r, c->self), *keys = pick_keys(r, items, c->at[0], c->at[1]);
    wj_dict *firsts = wj_dict_new(r);
    for (size_t i = 0; i < items->n; i++)
        if (wj_dict_find(r, firsts, wj_at(keys, i)).type == WJ_ABSENT)
            wj_dict_set(r, firsts, wj_at(keys, i), wj_at(items, i));
    return generator(wj_dict_view(r, firsts, WJ_VALUES));
}

// The attribute may be several paths, with commas between them.
static wj_value sort(wj_run *r, const wj_call *c) {
    const wj_list *items = wj_iterate(r, c->self);
    const wj_list *paths = c->at[2].type == WJ_STRING ? wj_split(r, c->at[2].string, ",") : NULL;
    wj_list *keys = wj_list_new(r);
    for (size_t i = 0; i < items->n; i++) {
        wj_list *key = wj_list_new(r);
        for (size_t j = 0; j < (paths ? paths->n : 1); j++) {
            const picker p = {.path = paths ? wj_at(paths, j) : c->at[2],
                              .ignores_case = !wj_is_true(c->at[1])};
            wj_push(r, key, pick(r, &p, wj_at(items, i)));
        }
        wj_push(r, keys, wj_of_list(WJ_LIST, key));
    }
    return wj_of_list(WJ_LIST, sorted_by(r, items, keys, wj_is_true(c->at[0])));
}

static wj_value dictsort(wj_run *r, const wj_call *c) {
    const bool by_value = wj_is_word(c->at[1], "value");
    if (c->at[1].type != WJ_ABSENT && !by_value && !wj_is_word(c->at[1], "key"))
        wj_fail(r, "You can only sort by either \"key\" or \"value\"");
    wj_require_defined(r, c->self);
    if (c->self.type != WJ_DICT) wj_fail(r, "'%s' object has no attribute 'items'", wj_type_name(c->self));
    const wj_list *items = wj_dict_view(r, c->self.dict, WJ_ITEMS);
    return wj_of_list(
        WJ_LIST, sorted_by(r, items, pick_keys(r, items, c->at[0], wj_int(by_value)), wj_is_true(c->at[2])));
}

static wj_value groupby(wj_run *r, const wj_call *c) {
    const picker key = {c->at[0], c->at[1], !wj_is_true(c->at[2])}, label = {c->at[0], c->at[1], false};
    const wj_list *unsorted = wj_iterate(r, c->self);
    const wj_list *items = sorted_by(r, unsorted, pick_all(r, &key, unsorted), false),
                  *keys = pick_all(r, &key, items);
    wj_list *groups = wj_list_new(r);
    for (size_t start = 0, end = 0; start < items->n; start = end) {
        while (++end < items->n && wj_equal(r, wj_at(keys, start), wj_at(keys, end))) {
        }
        const wj_value members = wj_of_list(WJ_LIST, wj_list_view(r, items, (int64_t)start, end - start, 1));
        wj_value group = wj_pair(r, pick(r, &label, wj_at(items, start)), members);
        group.flavour = WJ_GROUP;
        wj_push(r, groups, group);
    }
    return wj_of_list(WJ_LIST, groups);
}

// The variant says whether the number is that of the rows (`slice`), or their length (`batch`).
static wj_value make_rows(wj_run *r, const wj_call *c) {
    const wj_list *items = wj_iterate(r, c->self);
    if (wj_require_integer(r, c->at[0]) < 1) wj_fail(r, "the count must be positive");
    const size_t count = (size_t)c->at[0].integer, n_rows = c->variant ? count : wf_div_up(items->n, count);
    const size_t n_filled = c->variant ? items->n / count + 1 : count;
    wj_list *rows = wj_list_new(r);
    for (size_t next = 0; rows->n < n_rows;) {
        const size_t n =
            c->variant ? n_filled - (rows->n >= items->n % count) : wf_min(count, items->n - next);
        wj_list *row = wj_list_new(r);
        while (row->n < n) wj_push(r, row, wj_at(items, next++));
        while (wj_is_given(c->at[1]) && row->n < n_filled) wj_push(r, row, c->at[1]);
        wj_push(r, rows, wj_of_list(WJ_LIST, row));
    }
    return generator(rows);
}

// Applies the filter or test that positional argument `at` names, with the arguments after it.
static wj_value apply(wj_run *r, const wj_call *c, size_t at, bool is_test, wj_value item) {
    const wj_string *name = wj_str(r, wj_at(c->positional, at));
    const wj_builtin *builtin = is_test ? wj_find_test(name) : wj_find_filter(name);
    if (!builtin) wj_fail(r, "No %s named '%.*s'.", is_test ? "test" : "filter", WJ_SHOW(name));
    wj_arguments rest = {*c->positional, (wj_dict *)c->named};
    rest.positional.start += (int64_t)at + 1;
    rest.positional.n -= at + 1;
    wj_charge(r, 8);
    return wj_call_builtin(r, builtin, item, &rest);
}

static wj_value map(wj_run *r, const wj_call *c) {
    wj_list *results = wj_list_new(r);
    if (!wj_is_true(c->self)) return generator(results);
    const wj_list *items = wj_iterate(r, c->self);
    if (c->positional->n == 0) {
        const picker p = {wj_field(r, c->named, "attribute"), wj_field(r, c->named, "default"), false};
        if (p.path.type == WJ_ABSENT) wj_fail(r, "map requires a filter argument");
        return generator(pick_all(r, &p, items));
    }
    for (size_t i = 0; i < items->n; i++) wj_push(r, results, apply(r, c, 0, false, wj_at(items, i)));
    return generator(results);
}

enum { REJECTS = 1, BY_ATTRIBUTE = 2 };

static wj_value choose(wj_run *r, const wj_call *c) {
    wj_list *chosen = wj_list_new(r);
    if (!wj_is_true(c->self)) return generator(chosen);
    const size_t test_at = c->variant & BY_ATTRIBUTE ? 1 : 0;
    if (c->positional->n < test_at) wj_fail(r, "Missing parameter for attribute name");
    const picker p = {.path = test_at ? wj_at(c->positional, 0) : wj_none()};
    const wj_list *items = wj_iterate(r, c->self);
    for (size_t i = 0; i < items->n; i++, wj_charge(r, 1)) {
        wj_value verdict = pick(r, &p, wj_at(items, i));
        if (c->positional->n > test_at) verdict = apply(r, c, test_at, true, verdict);
        if (wj_is_true(verdict) != (c->variant & REJECTS)) wj_push(r, chosen, wj_at(items, i));
    }
    return generator(chosen);
}

const wj_builtin wj_list_filters[] = {
    {"batch", make_rows, "linecount fill_with?", false},
    {"count", length, "", 0},
    {"dictsort", dictsort, "case_sensitive? by? reverse?", 0},
    {"first", first, "", 0},
    {"groupby", groupby, "attribute default? case_sensitive?", 0},
    {"items", items_of, "", 0},
    {"join", join, "d? attribute?", 0},
    {"last", last, "", 0},
    {"length", length, "", 0},
    {"list", list, "", 0},
    {"map", map, WJ_ANY, 0},
    {"max", extreme, "case_sensitive? attribute?", WJ_GREATER},
    {"min", extreme, "case_sensitive? attribute?", WJ_LESS},
    {"reject", choose, WJ_ANY, REJECTS},
    {"rejectattr", choose, WJ_ANY, REJECTS | BY_ATTRIBUTE},
    {"reverse", reverse, "", 0},
    {"select", choose, WJ_ANY, 0},
    {"selectattr", choose, WJ_ANY, BY_ATTRIBUTE},
    {"slice", make_rows, "slices fill_with?", true},
    {"sort", sort, "reverse? case_sensitive? attribute?", 0},
    {"sum", sum, "attribute? start?", 0},
    {"unique", unique, "case_sensitive? attribute?", 0},
    {0},
};

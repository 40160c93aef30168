// The global functions, and the methods of lists and dicts.
#include "text/jinja/builtins.h"
#include "text/utf8.h"

#include <string.h>

enum { MAX_RANGE = 100000, MAX_TIME_BYTES = 1024 };

size_t wj_count_range(int64_t start, int64_t stop, int64_t step) {
    if (step > 0 ? start >= stop : start <= stop) return 0;
    const uint64_t distance = (uint64_t)stop - (uint64_t)start;
    return step > 0 ? (distance - 1) / (uint64_t)step + 1 : (-distance - 1) / -(uint64_t)step + 1;
}

static wj_value range(wj_run *r, const wj_call *c) {
    const bool has_start = c->at[1].type != WJ_ABSENT;
    const int64_t start = has_start ? wj_require_integer(r, c->at[0]) : 0;
    const int64_t stop = wj_require_integer(r, c->at[has_start]), step = wj_integer_or(r, c->at[2], 1);
    if (step == 0) wj_fail(r, "range() arg 3 must not be zero");
    const size_t n = wj_count_range(start, stop, step);
    if (n > MAX_RANGE)
        wj_fail(r, "Range too big. The sandbox blocks ranges larger than MAX_RANGE (%d).", MAX_RANGE);
    return wj_of_list(WJ_RANGE, WJ_NEW(r, wj_list, .n = n, .start = start, .step = step));
}

// The variant is the type.
static wj_value make_dict(wj_run *r, const wj_call *c) {
    if (c->positional->n > 1) wj_fail(r, "dict expected at most 1 argument, got %zu", c->positional->n);
    wj_dict *d = wj_dict_new(r);
    const wj_value first = c->positional->n ? wj_at(c->positional, 0) : wj_absent();
    wj_require_defined(r, first);
    if (first.type == WJ_DICT) {
        wj_dict_update(r, d, first.dict);
    } else if (first.type != WJ_ABSENT) {
        const wj_list *pairs = wj_iterate(r, first);
        for (size_t i = 0; i < pairs->n; i++) {
            const wj_list *pair = wj_unpack(r, wj_at(pairs, i), 2);
            wj_dict_set(r, d, wj_at(pair, 0), wj_at(pair, 1));
        }
    }
    wj_dict_update(r, d, c->named);
    return (wj_value){.type = c->variant, .dict = d};
}

static wj_value raise_exception(wj_run *r, const wj_call *c) {
    const wj_string *message = wj_str(r, c->at[0]);
    wj_fail(r, "%.*s", WJ_SHOW(message));
}

// Python's clock knows no zone, and ours has no microseconds.
static wj_value strftime_now(wj_run *r, const wj_call *c) {
    wj_builder format = {0};
    for (const char *p = wj_terminated(r, wj_require_string(r, c->at[0])); *p; p++) {
        const bool is_directive = *p == '%' && p[1];
        if (is_directive && strchr("fzZ", p[1]))
            wj_add_text(r, &format, p[1] == 'f' ? "000000" : "");
        else
            wj_add_bytes(r, &format, p, 1 + is_directive, false);
        p += is_directive;
    }
    char *text = wj_allocate(r, MAX_TIME_BYTES, 1);
    const size_t n_bytes = strftime(text, MAX_TIME_BYTES, wj_terminated(r, wj_built(r, &format)), &r->now);
    wj_string *result = wj_string_new(r, text, wf_utf8_valid_prefix(text, n_bytes));
    const wj_string *given = c->at[0].string;
    const bool is_marked = given->marks && memchr(given->marks, true, given->n_bytes);
    return wj_of_string(is_marked ? wj_marked(r, result) : result);
}

// A joiner's state is a pair: what it gives next, and its separator.
static wj_value call_joiner(wj_run *r, const wj_call *c) {
    (void)r;
    wj_value *state = c->self.list->items;
    const wj_value next = state[0];
    state[0] = state[1];
    return next;
}

static wj_value joiner(wj_run *r, const wj_call *c) {
    static const wj_builtin CALL = {"joiner", call_joiner, "", 0};
    return wj_bind(r, &CALL,
                   wj_pair(r, wj_word(r, ""), c->at[0].type != WJ_ABSENT ? c->at[0] : wj_word(r, ", ")));
}

// A cycler is a namespace. Its methods keep a pair: the namespace, and the items.
static wj_value move_cycler(wj_run *r, const wj_call *c) {
    wj_dict *d = wj_at(c->self.list, 0).dict;
    const wj_list *items = wj_at(c->self.list, 1).list;
    const wj_value current = wj_field(r, d, "current");
    const size_t next =
        c->variant ? ((size_t)wj_require_integer(r, wj_field(r, d, "pos")) + 1) % items->n : 0;
    wj_set_field(r, d, "pos", wj_int((int64_t)next));
    wj_set_field(r, d, "current", wj_at(items, next));
    return c->variant ? current : wj_none();
}

static wj_value cycler(wj_run *r, const wj_call *c) {
    static const wj_builtin NEXT = {"next", move_cycler, "", true}, RESET = {"reset", move_cycler, "", false};
    if (c->positional->n == 0) wj_fail(r, "at least one item has to be provided");
    const wj_value self = {.type = WJ_NAMESPACE, .dict = wj_dict_new(r)};
    const wj_value state =
        wj_pair(r, self, wj_of_list(WJ_TUPLE, wj_list_join(r, wj_list_new(r), c->positional)));
    wj_set_field(r, self.dict, NEXT.name, wj_bind(r, &NEXT, state));
    wj_set_field(r, self.dict, RESET.name, wj_bind(r, &RESET, state));
    move_cycler(r, &(wj_call){.self = state});
    return self;
}

const wj_builtin wj_globals[] = {
    {"cycler", cycler, WJ_ANY, 0},
    {"dict", make_dict, WJ_ANY, WJ_DICT},
    {"joiner", joiner, "sep?", 0},
    {"namespace", make_dict, WJ_ANY, WJ_NAMESPACE},
    {"raise_exception", raise_exception, "message", 0},
    {"range", range, "start stop? step?", 0},
    {"strftime_now", strftime_now, "format", 0},
    {0},
};

// Nothing can change a list or a dict, so a copy may be the same one.
static wj_value copy(wj_run *r, const wj_call *c) {
    (void)r;
    return c->self;
}

// The variant says whether to count, or to stop at the first.
static wj_value search_list(wj_run *r, const wj_call *c) {
    int64_t n_found = 0;
    for (size_t i = 0; i < c->self.list->n; i++) {
        n_found += wj_equal(r, wj_at(c->self.list, i), c->at[0]);
        if (n_found && !c->variant) return wj_int((int64_t)i);
    }
    if (c->variant) return wj_int(n_found);
    const wj_string *item = wj_repr(r, c->at[0]);
    wj_fail(r, "%.*s is not in list", WJ_SHOW(item));
}

const wj_builtin wj_list_methods[] = {
    {"copy", copy, "", 0},
    {"count", search_list, "value", true},
    {"index", search_list, "value", false},
    {.name = "append"},
    {.name = "clear"},
    {.name = "extend"},
    {.name = "insert"},
    {.name = "pop"},
    {.name = "remove"},
    {.name = "reverse"},
    {.name = "sort"},
    {0},
};

static wj_value get(wj_run *r, const wj_call *c) {
    const wj_value found = wj_dict_find(r, c->self.dict, c->at[0]);
    return found.type != WJ_ABSENT ? found : c->at[1].type != WJ_ABSENT ? c->at[1] : wj_none();
}

static wj_value view(wj_run *r, const wj_call *c) {
    return wj_of_list(c->variant, wj_dict_view(r, c->self.dict, c->variant));
}

static wj_value fromkeys(wj_run *r, const wj_call *c) {
    const wj_list *keys = wj_iterate(r, c->at[0]);
    wj_dict *d = wj_dict_new(r);
    for (size_t i = 0; i < keys->n; i++)
        wj_dict_set(r, d, wj_at(keys, i), c->at[1].type != WJ_ABSENT ? c->at[1] : wj_none());
    return wj_of_dict(d);
}

const wj_builtin wj_dict_class_methods[] = {{"fromkeys", fromkeys, "iterable value?", 0}, {0}};

const wj_builtin wj_dict_methods[] = {
    {"copy", copy, "", 0},
    {"get", get, "key default?", 0},
    {"items", view, "", WJ_ITEMS},
    {"keys", view, "", WJ_KEYS},
    {"values", view, "", WJ_VALUES},
    {.name = "clear"},
    {.name = "pop"},
    {.name = "popitem"},
    {.name = "setdefault"},
    {.name = "update"},
    {0},
};

// What all values have, and lists.
#include "text/jinja/value.h"

#include <inttypes.h>

const char *wj_type_name(wj_value v) {
    static const char *const NAMES[] = {[WJ_ABSENT] = "NoneType",
                                        [WJ_UNDEFINED] = "Undefined",
                                        [WJ_NONE] = "NoneType",
                                        [WJ_BOOL] = "bool",
                                        [WJ_INT] = "int",
                                        [WJ_FLOAT] = "float",
                                        [WJ_STRING] = "str",
                                        [WJ_LIST] = "list",
                                        [WJ_TUPLE] = "tuple",
                                        [WJ_RANGE] = "range",
                                        [WJ_KEYS] = "dict_keys",
                                        [WJ_VALUES] = "dict_values",
                                        [WJ_ITEMS] = "dict_items",
                                        [WJ_GENERATOR] = "generator",
                                        [WJ_DICT] = "dict",
                                        [WJ_NAMESPACE] = "Namespace",
                                        [WJ_LOOP] = "LoopContext",
                                        [WJ_MACRO] = "Macro",
                                        [WJ_FUNCTION] = "builtin_function_or_method",
                                        [WJ_HUGE] = "huge number"};
    return v.flavour == WJ_SAFE ? "Markup" : NAMES[v.type];
}

wj_value wj_undefined(wj_run *r, const char *message) {
    return (wj_value){.type = WJ_UNDEFINED, .flavour = WJ_EXPLAINED, .string = wj_literal(r, message)};
}

void wj_require_defined(wj_run *r, wj_value v) {
    if (v.type != WJ_UNDEFINED) return;
    const char *owner = v.owner == WJ_NONE ? "None" : wj_type_name((wj_value){.type = v.owner});
    const char *object = v.owner == WJ_NONE ? "" : " object";
    if (v.flavour == WJ_NO_ELEMENT) wj_fail(r, "%s%s has no element %" PRId64, owner, object, v.integer);
    if (v.flavour == WJ_EXPLAINED) wj_fail(r, "%.*s", WJ_SHOW(v.string));
    const wj_string *name = wj_repr(r, wj_of_string(v.string));
    if (v.flavour == WJ_NO_VARIABLE) wj_fail(r, "%.*s is undefined", WJ_SHOW(name));
    if (v.flavour == WJ_NO_ARGUMENT) wj_fail(r, "parameter %.*s was not provided", WJ_SHOW(name));
    if (v.flavour == WJ_UNSAFE)
        wj_fail(r, "access to attribute %.*s of '%s' object is unsafe.", WJ_SHOW(name), owner);
    wj_fail(r, "'%s%s' has no attribute %.*s", owner, object, WJ_SHOW(name));
}

int64_t wj_require_integer(wj_run *r, wj_value v) {
    if (!wj_is_integer(v)) wj_fail(r, "'%s' object cannot be interpreted as an integer", wj_type_name(v));
    return v.integer;
}

bool wj_is_true(wj_value v) {
    if (wj_is_number(v)) return wj_real(v) != 0;
    if (v.type == WJ_STRING) return v.string->n_bytes > 0;
    if (v.type == WJ_DICT) return v.dict->n > 0;
    if (wj_has_list(v)) return v.type == WJ_GENERATOR || v.list->n > 0;
    return v.type > WJ_NONE;
}

bool wj_is_iterable(wj_value v) {
    return wj_has_list(v) || v.type == WJ_STRING || v.type == WJ_DICT || v.type == WJ_UNDEFINED;
}

size_t wj_length(wj_run *r, wj_value v) {
    if (v.type == WJ_LOOP) return (size_t)wj_get_member(r, v, wj_literal(r, "length")).integer;
    if (!wj_is_iterable(v) || v.type == WJ_GENERATOR)
        wj_fail(r, "object of type '%s' has no len()", wj_type_name(v));
    if (v.type == WJ_STRING) return wj_count_chars(r, v.string);
    return v.type == WJ_DICT ? v.dict->n : v.type == WJ_UNDEFINED ? 0 : v.list->n;
}

wj_list *wj_iterate(wj_run *r, wj_value v) {
    if (!wj_is_iterable(v)) wj_fail(r, "'%s' object is not iterable", wj_type_name(v));
    if (v.type == WJ_DICT) return wj_dict_view(r, v.dict, WJ_KEYS);
    if (v.type == WJ_GENERATOR) {
        wj_list *rest = wj_list_view(r, v.list, 0, v.list->n, 1);
        v.list->n = 0;
        return rest;
    }
    if (wj_has_list(v)) return v.list;
    wj_list *chars = wj_list_new(r);
    for (size_t at = 0; v.type == WJ_STRING && at < v.string->n_bytes;) {
        const size_t start = at;
        wj_next_char(v.string, &at);
        wj_push(r, chars, wj_of_string(wj_substring(r, v.string, start, at)));
    }
    return chars;
}

wj_list *wj_unpack(wj_run *r, wj_value v, size_t n) {
    if (!wj_is_iterable(v)) wj_fail(r, "cannot unpack non-iterable %s object", wj_type_name(v));
    wj_list *items = wj_iterate(r, v);
    if (items->n > n) wj_fail(r, "too many values to unpack (expected %zu)", n);
    if (items->n < n) wj_fail(r, "not enough values to unpack (expected %zu, got %zu)", n, items->n);
    return items;
}

wj_list *wj_list_new(wj_run *r) { return WJ_NEW(r, wj_list, .step = 1); }

void wj_push(wj_run *r, wj_list *l, wj_value item) {
    wj_charge(r, 1);
    l->items = wj_grow(r, l->items, l->n, &l->capacity, sizeof item);
    l->items[l->n++] = item;
}

// The result takes over the room after `a`, so that a list which grows in a loop is seldom copied.
wj_list *wj_list_join(wj_run *r, wj_list *a, const wj_list *b) {
    wj_list *joined = wj_list_new(r);
    if (a->capacity) {
        *joined = *a;
        a->capacity = 0;
    } else {
        for (size_t i = 0; i < a->n; i++) wj_push(r, joined, wj_at(a, i));
    }
    for (size_t i = 0; i < b->n; i++) wj_push(r, joined, wj_at(b, i));
    return joined;
}

wj_list *wj_list_view(wj_run *r, const wj_list *l, int64_t first, size_t n, int64_t step) {
    // Unsigned, because a step may be huge where it is never taken.
    return WJ_NEW(r, wj_list, .items = l->items, .n = n,
                  .start = (int64_t)((uint64_t)l->start + (uint64_t)first * (uint64_t)l->step),
                  .step = (int64_t)((uint64_t)l->step * (uint64_t)step));
}

wj_list *wj_reversed(wj_run *r, const wj_list *l) { return wj_list_view(r, l, (int64_t)l->n - 1, l->n, -1); }

wj_value wj_pair(wj_run *r, wj_value first, wj_value second) {
    const wj_value items[] = {first, second};
    return wj_of_list(WJ_TUPLE,
                      WJ_NEW(r, wj_list, .items = wj_duplicate(r, items, sizeof items), .n = 2, .step = 1));
}

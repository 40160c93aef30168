// The tests, as in `x is string`.
#include "text/jinja/builtins.h"

#define TYPE(type) (1 << (type))

enum {
    NUMBERS = TYPE(WJ_BOOL) | TYPE(WJ_INT) | TYPE(WJ_FLOAT) | TYPE(WJ_HUGE),
    SEQUENCES = TYPE(WJ_UNDEFINED) | TYPE(WJ_STRING) | TYPE(WJ_LIST) | TYPE(WJ_TUPLE) | TYPE(WJ_RANGE) |
                TYPE(WJ_DICT),
    ITERABLES =
        SEQUENCES | TYPE(WJ_KEYS) | TYPE(WJ_VALUES) | TYPE(WJ_ITEMS) | TYPE(WJ_GENERATOR) | TYPE(WJ_LOOP),
    CALLABLES = TYPE(WJ_UNDEFINED) | TYPE(WJ_LOOP) | TYPE(WJ_MACRO) | TYPE(WJ_FUNCTION),
};

static wj_value has_type(wj_run *r, const wj_call *c) {
    (void)r;
    return wj_bool(c->variant & TYPE(c->self.type));
}

static wj_value is_bool(wj_run *r, const wj_call *c) {
    (void)r;
    return wj_bool(c->self.type == WJ_BOOL && c->self.integer == c->variant);
}

static wj_value is_escaped(wj_run *r, const wj_call *c) {
    (void)r;
    return wj_bool(c->self.flavour == WJ_SAFE);
}

static wj_value is_same(wj_run *r, const wj_call *c) {
    const wj_value a = c->self, b = c->at[0];
    if (a.type != b.type || a.type == WJ_UNDEFINED) return wj_bool(false);
    return wj_bool(a.type <= WJ_STRING ? wj_equal(r, a, b) : a.list == b.list);
}

static wj_value compare(wj_run *r, const wj_call *c) {
    return wj_bool(wj_compare(r, c->variant, c->self, c->at[0]));
}

// The variant is the remainder.
static wj_value leaves(wj_run *r, const wj_call *c) {
    const wj_value divisor = c->at[0].type != WJ_ABSENT ? c->at[0] : wj_int(2);
    return wj_bool(wj_equal(r, wj_compute(r, WJ_MODULO, c->self, divisor), wj_int(c->variant)));
}

// The variant says whether it should name a test, or a filter.
static wj_value names_builtin(wj_run *r, const wj_call *c) {
    return wj_bool((c->variant ? wj_find_test : wj_find_filter)(wj_str(r, c->self)));
}

const wj_builtin wj_tests[] = {
    {"boolean", has_type, "", TYPE(WJ_BOOL)},
    {"callable", has_type, "", CALLABLES},
    {"defined", has_type, "", ~TYPE(WJ_UNDEFINED)},
    {"float", has_type, "", TYPE(WJ_FLOAT)},
    {"integer", has_type, "", TYPE(WJ_INT)},
    {"iterable", has_type, "", ITERABLES},
    {"mapping", has_type, "", TYPE(WJ_DICT)},
    {"none", has_type, "", TYPE(WJ_NONE)},
    {"number", has_type, "", NUMBERS},
    {"sequence", has_type, "", SEQUENCES},
    {"string", has_type, "", TYPE(WJ_STRING)},
    {"undefined", has_type, "", TYPE(WJ_UNDEFINED)},
    {"true", is_bool, "", true},
    {"false", is_bool, "", false},
    {"escaped", is_escaped, "", 0},
    {"sameas", is_same, "other", 0},
    {"lower", wj_has_case_builtin, "", WJ_LOWER},
    {"upper", wj_has_case_builtin, "", WJ_UPPER},
    {"divisibleby", leaves, "num", 0},
    {"even", leaves, "", 0},
    {"odd", leaves, "", 1},
    {"filter", names_builtin, "", false},
    {"test", names_builtin, "", true},
    {"in", compare, "seq", WJ_IN},
    {"==", compare, "other", WJ_EQUAL},
    {"eq", compare, "other", WJ_EQUAL},
    {"equalto", compare, "other", WJ_EQUAL},
    {"!=", compare, "other", WJ_UNEQUAL},
    {"ne", compare, "other", WJ_UNEQUAL},
    {"<", compare, "other", WJ_LESS},
    {"lt", compare, "other", WJ_LESS},
    {"lessthan", compare, "other", WJ_LESS},
    {"<=", compare, "other", WJ_AT_MOST},
    {"le", compare, "other", WJ_AT_MOST},
    {">", compare, "other", WJ_GREATER},
    {"gt", compare, "other", WJ_GREATER},
    {"greaterthan", compare, "other", WJ_GREATER},
    {">=", compare, "other", WJ_AT_LEAST},
    {"ge", compare, "other", WJ_AT_LEAST},
    {0},
};

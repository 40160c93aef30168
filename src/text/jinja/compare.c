// Equality, order and membership.
#include "base/size.h"
#include "text/jinja/value.h"

#include <string.h>

typedef enum { BEFORE, SAME, AFTER, UNORDERED } order;

const char *wj_operator_symbol(wj_operator op) {
    static const char *const SYMBOLS[] = {"==", "!=", "<", "<=", ">", ">=", "in", "not in",
                                          "+",  "-",  "~", "*",  "/", "//", "%",  "**"};
    return SYMBOLS[op];
}

static order order_integers(int64_t a, int64_t b) { return a < b ? BEFORE : a > b ? AFTER : SAME; }

static order order_numbers(wj_value a, wj_value b) {
    if (wj_is_integer(a) && wj_is_integer(b)) return order_integers(a.integer, b.integer);
    const double x = wj_real(a), y = wj_real(b);
    return x < y ? BEFORE : x > y ? AFTER : x == y ? SAME : UNORDERED;
}

static size_t count_equal(wj_run *r, const wj_list *a, const wj_list *b) {
    size_t i = 0;
    while (i < a->n && i < b->n && wj_equal(r, wj_at(a, i), wj_at(b, i))) i++;
    return i;
}

static bool contains(wj_run *r, wj_value whole, wj_value part) {
    if (whole.type == WJ_STRING) {
        if (part.type != WJ_STRING)
            wj_fail(r, "'in <string>' requires string as left operand, not %s", wj_type_name(part));
        return wj_find(r, whole.string, part.string, 0) != WJ_NOWHERE;
    }
    if (whole.type == WJ_DICT) return wj_dict_find(r, whole.dict, part).type != WJ_ABSENT;
    if (!wj_is_iterable(whole)) wj_fail(r, "argument of type '%s' is not iterable", wj_type_name(whole));
    const wj_list *items = wj_iterate(r, whole);
    for (size_t i = 0; i < items->n; i++) {
        if (!wj_equal(r, wj_at(items, i), part)) continue;
        if (whole.type == WJ_GENERATOR)
            *whole.list = *wj_list_view(r, items, (int64_t)i + 1, items->n - i - 1, 1);
        return true;
    }
    return false;
}

static bool equal_contents(wj_run *r, wj_value a, wj_value b) {
    if (wj_length(r, a) != wj_length(r, b)) return false;
    if (wj_is_indexed(a)) return count_equal(r, a.list, b.list) == a.list->n;
    for (size_t i = 0; i < wj_length(r, a); i++) {
        const wj_entry *e = a.type == WJ_DICT ? &a.dict->entries[i] : NULL;
        if (e ? !wj_equal(r, e->value, wj_dict_find(r, b.dict, e->key)) : !contains(r, b, wj_at(a.list, i)))
            return false;
    }
    return true;
}

bool wj_equal(wj_run *r, wj_value a, wj_value b) {
    wj_charge(r, 1);
    if (wj_is_number(a) && wj_is_number(b)) return order_numbers(a, b) == SAME;
    if (a.type != b.type) return false;
    if (a.type == WJ_STRING)
        return a.string->n_bytes == b.string->n_bytes && wj_has_at(r, a.string, 0, b.string);
    if (a.type <= WJ_NONE || a.list == b.list) return true;
    if (!wj_is_indexed(a) && a.type != WJ_DICT && a.type != WJ_KEYS && a.type != WJ_ITEMS) return false;
    wj_enter(r);
    const bool is_equal = equal_contents(r, a, b);
    wj_leave(r);
    return is_equal;
}

static order order_values(wj_run *r, wj_operator op, wj_value a, wj_value b) {
    wj_charge(r, 1);
    if (wj_is_number(a) && wj_is_number(b)) return order_numbers(a, b);
    if (a.type == WJ_STRING && b.type == WJ_STRING) {
        const size_t n_shared = wf_min(a.string->n_bytes, b.string->n_bytes);
        wj_charge_bytes(r, n_shared);
        const int difference = memcmp(a.string->bytes, b.string->bytes, n_shared);
        return difference ? order_integers(difference, 0)
                          : order_integers((int64_t)a.string->n_bytes, (int64_t)b.string->n_bytes);
    }
    wj_require_defined(r, a);
    wj_require_defined(r, b);
    if (a.type != b.type || (a.type != WJ_LIST && a.type != WJ_TUPLE))
        wj_fail(r, "'%s' not supported between instances of '%s' and '%s'", wj_operator_symbol(op),
                wj_type_name(a), wj_type_name(b));
    const size_t i = count_equal(r, a.list, b.list);
    if (i == a.list->n || i == b.list->n) return order_integers((int64_t)a.list->n, (int64_t)b.list->n);
    wj_enter(r);
    const order result = order_values(r, op, wj_at(a.list, i), wj_at(b.list, i));
    wj_leave(r);
    return result;
}

bool wj_compare(wj_run *r, wj_operator op, wj_value a, wj_value b) {
    if (op == WJ_EQUAL || op == WJ_UNEQUAL) return wj_equal(r, a, b) == (op == WJ_EQUAL);
    if (op == WJ_IN || op == WJ_NOT_IN) return contains(r, b, a) == (op == WJ_IN);
    const order o = order_values(r, op, a, b);
    if (o == SAME) return op == WJ_AT_MOST || op == WJ_AT_LEAST;
    return o == (op == WJ_LESS || op == WJ_AT_MOST ? BEFORE : AFTER);
}

// qsort is not stable, and a failing comparison could not jump out of it.
static void merge_sort(wj_run *r, wj_entry *entries, wj_entry *scratch, size_t n, bool descending) {
    if (n < 2) return;
    const size_t half = n / 2;
    merge_sort(r, entries, scratch, half, descending);
    merge_sort(r, entries + half, scratch, n - half, descending);
    memcpy(scratch, entries, half * sizeof *entries);
    for (size_t left = 0, right = half, i = 0; left < half; i++) {
        const bool takes_right =
            right < n && (descending ? wj_compare(r, WJ_LESS, scratch[left].key, entries[right].key)
                                     : wj_compare(r, WJ_LESS, entries[right].key, scratch[left].key));
        entries[i] = takes_right ? entries[right++] : scratch[left++];
    }
}

void wj_sort(wj_run *r, wj_entry *entries, size_t n, bool descending) {
    merge_sort(r, entries, wj_allocate(r, n / 2, sizeof *entries), n, descending);
}

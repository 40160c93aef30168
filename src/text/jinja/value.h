// The values that a template sees, and Python's operations on them. Failures have Python's messages.
#pragma once

#include "text/jinja/text.h"

// clang-format off
typedef enum {
    WJ_ABSENT, // an argument that was not given, or a key that was not found. Templates never see it
    WJ_UNDEFINED, WJ_NONE, WJ_BOOL, WJ_INT, WJ_FLOAT, WJ_STRING,
    WJ_LIST, WJ_TUPLE, WJ_RANGE, WJ_KEYS, WJ_VALUES, WJ_ITEMS, WJ_GENERATOR, // these hold a list
    WJ_DICT, WJ_NAMESPACE,                                                   // these hold a dict
    WJ_LOOP, WJ_MACRO, WJ_FUNCTION,
    WJ_HUGE, // a number from JSON that 64 bits cannot hold. It can only be printed, as its `string`
} wj_type;
// clang-format on

typedef enum {
    WJ_PLAIN,
    WJ_SAFE,         // a string that went through `safe`, and escapes what is added to it
    WJ_GROUP,        // a tuple from `groupby`, whose items have names
    WJ_NO_VARIABLE,  // undefined; `string` is the name
    WJ_NO_ARGUMENT,  // undefined; `string` is the name of a parameter
    WJ_NO_ATTRIBUTE, // undefined; `string` is the name, which an `owner` lacks
    WJ_NO_ELEMENT,   // undefined; `integer` is the index, which an `owner` lacks
    WJ_UNSAFE,       // undefined; `string` names a method that would change its `owner`
    WJ_EXPLAINED,    // undefined; `string` is the whole message
} wj_flavour;

typedef struct wj_list wj_list;
typedef struct wj_dict wj_dict;

typedef struct {
    wj_type type;
    uint8_t flavour, owner;
    union {
        int64_t integer; // of a bool too
        double real;
        wj_string *string;
        wj_list *list;
        wj_dict *dict;
        struct wj_loop *loop;
        const struct wj_macro *macro;
        const struct wj_function *function;
    };
} wj_value;

// Slices share their items, and a range has none.
struct wj_list {
    wj_value *items;
    size_t n;
    size_t capacity; // belongs to one of the lists that share the items, which may add to them
    int64_t start, step;
};

typedef struct {
    wj_value key, value;
} wj_entry;

// In the order of insertion.
struct wj_dict {
    wj_entry *entries;
    size_t n, capacity;
    uint32_t *slots; // a large dict's hash table, of twice the capacity: an entry's index + 1, or 0
};

static inline wj_value wj_absent(void) { return (wj_value){.type = WJ_ABSENT}; }
static inline wj_value wj_none(void) { return (wj_value){.type = WJ_NONE}; }
static inline wj_value wj_bool(bool b) { return (wj_value){.type = WJ_BOOL, .integer = b}; }
static inline wj_value wj_int(int64_t i) { return (wj_value){.type = WJ_INT, .integer = i}; }
static inline wj_value wj_float(double x) { return (wj_value){.type = WJ_FLOAT, .real = x}; }
static inline wj_value wj_of_string(wj_string *s) { return (wj_value){.type = WJ_STRING, .string = s}; }
static inline wj_value wj_of_list(wj_type type, wj_list *l) { return (wj_value){.type = type, .list = l}; }
static inline wj_value wj_of_dict(wj_dict *d) { return (wj_value){.type = WJ_DICT, .dict = d}; }
static inline wj_value wj_word(wj_run *r, const char *text) { return wj_of_string(wj_literal(r, text)); }

static inline bool wj_is_integer(wj_value v) { return v.type == WJ_INT || v.type == WJ_BOOL; }
static inline bool wj_is_number(wj_value v) { return wj_is_integer(v) || v.type == WJ_FLOAT; }
static inline bool wj_has_list(wj_value v) { return v.type >= WJ_LIST && v.type <= WJ_GENERATOR; }
static inline bool wj_is_indexed(wj_value v) { return v.type >= WJ_LIST && v.type <= WJ_RANGE; }
static inline bool wj_is_given(wj_value v) { return v.type != WJ_ABSENT && v.type != WJ_NONE; }
static inline bool wj_is_word(wj_value v, const char *s) {
    return v.type == WJ_STRING && wj_equals_text(v.string, s);
}
static inline double wj_real(wj_value number) {
    return number.type == WJ_FLOAT ? number.real : (double)number.integer;
}
static inline wj_value wj_at(const wj_list *l, size_t i) {
    const int64_t position = (int64_t)((uint64_t)l->start + i * (uint64_t)l->step);
    return l->items ? l->items[position] : wj_int(position);
}

// value.c

const char *wj_type_name(wj_value v);
wj_value wj_undefined(wj_run *r, const char *message);
// Says why `v` is undefined, if it is.
void wj_require_defined(wj_run *r, wj_value v);
int64_t wj_require_integer(wj_run *r, wj_value v);
bool wj_is_true(wj_value v);
bool wj_is_iterable(wj_value v);
size_t wj_length(wj_run *r, wj_value v);
// What a loop over `v` would visit. This uses a generator up.
wj_list *wj_iterate(wj_run *r, wj_value v);
// The same, for an assignment to `n` names.
wj_list *wj_unpack(wj_run *r, wj_value v, size_t n);

wj_list *wj_list_new(wj_run *r);
void wj_push(wj_run *r, wj_list *l, wj_value item);
wj_list *wj_list_join(wj_run *r, wj_list *a, const wj_list *b);
// `n` items from `first`, `step` apart.
wj_list *wj_list_view(wj_run *r, const wj_list *l, int64_t first, size_t n, int64_t step);
wj_list *wj_reversed(wj_run *r, const wj_list *l);
wj_value wj_pair(wj_run *r, wj_value first, wj_value second);

// dict.c

wj_dict *wj_dict_new(wj_run *r);
wj_value wj_dict_find(wj_run *r, const wj_dict *d, wj_value key);
void wj_dict_set(wj_run *r, wj_dict *d, wj_value key, wj_value value);
// The same two, by name. `d` may be NULL for the first.
wj_value wj_field(wj_run *r, const wj_dict *d, const char *name);
void wj_set_field(wj_run *r, wj_dict *d, const char *name, wj_value value);
// `other` may be NULL.
void wj_dict_update(wj_run *r, wj_dict *d, const wj_dict *other);
// `view` is WJ_KEYS, WJ_VALUES or WJ_ITEMS.
wj_list *wj_dict_view(wj_run *r, const wj_dict *d, wj_type view);

// compare.c and arithmetic.c

// clang-format off
typedef enum {
    WJ_EQUAL, WJ_UNEQUAL, WJ_LESS, WJ_AT_MOST, WJ_GREATER, WJ_AT_LEAST, WJ_IN, WJ_NOT_IN,
    WJ_ADD, WJ_SUBTRACT, WJ_JOIN, WJ_MULTIPLY, WJ_DIVIDE, WJ_FLOOR_DIVIDE, WJ_MODULO, WJ_POWER,
} wj_operator;
// clang-format on

const char *wj_operator_symbol(wj_operator op);
bool wj_equal(wj_run *r, wj_value a, wj_value b);
bool wj_compare(wj_run *r, wj_operator op, wj_value a, wj_value b);
// Stable, by key.
void wj_sort(wj_run *r, wj_entry *entries, size_t n, bool descending);
wj_value wj_compute(wj_run *r, wj_operator op, wj_value a, wj_value b);
wj_value wj_apply_sign(wj_run *r, wj_operator op, wj_value v);
double wj_floor(double x);
int64_t wj_truncate(wj_run *r, double x);

// access.c

// `owner.name` prefers a method to an item, and `owner[key]` an item to a method.
wj_value wj_get_attribute(wj_run *r, wj_value owner, wj_string *name);
wj_value wj_get_item(wj_run *r, wj_value owner, wj_value key);
// Never an item.
wj_value wj_get_member(wj_run *r, wj_value owner, wj_string *name);
wj_value wj_get_slice(wj_run *r, wj_value owner, wj_value start, wj_value stop, wj_value step);

// print.c, json.c and format.c

wj_string *wj_str(wj_run *r, wj_value v);
wj_string *wj_repr(wj_run *r, wj_value v);
// For HTML, unless `v` is safe already.
wj_string *wj_escape(wj_run *r, wj_value v);

typedef struct {
    const wj_string *indent, *comma, *colon; // or NULL
    bool ensure_ascii, sort_keys;
} wj_json_style;

wj_string *wj_to_json(wj_run *r, wj_value v, wj_json_style style);
// With every string marked. A `text` that is not JSON fails, and is named by `what`; or if that is NULL, is
// absent.
wj_value wj_from_json(wj_run *r, const wj_string *text, const char *what);

// The `%` operator, and str.format.
wj_string *wj_interpolate(wj_run *r, wj_value format, wj_value operand);
wj_string *wj_format(wj_run *r, wj_value format, const wj_list *positional, const wj_dict *named);

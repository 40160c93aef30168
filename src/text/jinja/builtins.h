// Filters, tests, methods and global functions. Each is a row in a table.
#pragma once

#include "text/jinja/value.h"

enum { WJ_MAX_PARAMETERS = 4 };

// `positional` may be on the caller's stack.
typedef struct {
    wj_list positional;
    wj_dict *named; // or NULL
} wj_arguments;

typedef struct {
    wj_value self;                  // a filter's or a test's input, or a method's owner
    wj_value at[WJ_MAX_PARAMETERS]; // by parameter, absent if not given
    const wj_list *positional;      // as given, for WJ_ANY. Copy it to keep it
    const wj_dict *named;
    int variant;
} wj_call;

typedef struct wj_builtin {
    const char *name;
    wj_value (*fn)(wj_run *r, const wj_call *c); // NULL for a method that the sandbox forbids
    const char *parameters; // such as "old new count?", where the last is optional; or WJ_ANY
    int variant;            // tells apart the rows that share a function
} wj_builtin;

#define WJ_ANY "*"

typedef struct wj_function {
    const wj_builtin *builtin;
    wj_value self;
} wj_function;

// Each ends with a row of zeros.
extern const wj_builtin wj_text_filters[], wj_number_filters[], wj_list_filters[], wj_tests[], wj_globals[],
    wj_string_methods[], wj_list_methods[], wj_dict_methods[], wj_dict_class_methods[], wj_loop_methods[];

// NULL if there is none.
const wj_builtin *wj_find_filter(const wj_string *name);
const wj_builtin *wj_find_test(const wj_string *name);
const wj_builtin *wj_find_global(const wj_string *name);
const wj_builtin *wj_find_method(wj_value owner, const wj_string *name);

wj_value wj_bind(wj_run *r, const wj_builtin *builtin, wj_value self);
wj_value wj_call_builtin(wj_run *r, const wj_builtin *builtin, wj_value self, const wj_arguments *arguments);

static inline int64_t wj_integer_or(wj_run *r, wj_value argument, int64_t usual) {
    return wj_is_given(argument) ? wj_require_integer(r, argument) : usual;
}
wj_string *wj_require_string(wj_run *r, wj_value argument);
// `s`, and safe if `like` is.
static inline wj_value wj_string_like(wj_value like, wj_string *s) {
    return (wj_value){
        .type = WJ_STRING, .flavour = like.flavour == WJ_SAFE ? WJ_SAFE : WJ_PLAIN, .string = s};
}

// What several tables share.

size_t wj_count_range(int64_t start, int64_t stop, int64_t step);
// A part of a path such as "rows.0.name": a number if it spells one.
wj_value wj_path_step(wj_run *r, wj_string *text);
wj_string *wj_join(wj_run *r, const wj_string *separator, const wj_list *items);
// A negative count is no limit.
wj_string *wj_replace(wj_run *r, const wj_string *s, const wj_string *old, const wj_string *new,
                      int64_t count);
wj_list *wj_split(wj_run *r, const wj_string *s, const char *separator);
wj_list *wj_split_lines(wj_run *r, const wj_string *s, bool keeps_ends);
wj_string *wj_center(wj_run *r, wj_string *s, int64_t width);
// These take the input as a string, so they serve as filters and as methods.
wj_value wj_case_builtin(wj_run *r, const wj_call *c);
wj_value wj_strip_builtin(wj_run *r, const wj_call *c);
wj_value wj_has_case_builtin(wj_run *r, const wj_call *c);

// 36 for what is no digit in any base.
int wj_digit_value(char c);
// The base that "0b", "0o" or "0x" announces, or 0.
int wj_prefix_base(const char *bytes, size_t n_bytes);
// As Python's int and float read them, or absent. Base 0 goes by the prefix.
wj_value wj_parse_int(wj_run *r, const wj_string *text, int64_t base);
wj_value wj_parse_float(wj_run *r, const wj_string *text);

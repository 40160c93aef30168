// Regular expressions as trees, in the dialect of JSON Schema, which is ECMAScript's. Several trees share one
// store, and a tree is the number of its root.
#pragma once

#include "text/grammar/ranges.h"
#include "text/grammar/table.h"

typedef uint32_t wf_regex;
enum { WF_REGEX_EMPTY, WF_REGEX_START, WF_REGEX_END }; // trees that every store has, and also their kinds
enum {
    WF_REGEX_SET = WF_REGEX_END + 1, // one character of set number `a`
    WF_REGEX_THEN,                   // `a` and then `b`. Long lists nest in `a`
    WF_REGEX_OR,                     // the same
    WF_REGEX_REPEAT,                 // `a`, `min` to `max` times
    WF_REGEX_AHEAD,                  // `a` matches from here
    WF_REGEX_NOT_AHEAD,
    WF_REGEX_BEHIND, // the character before is in the set `behind.at[a]`
};

typedef struct {
    uint8_t kind;
    uint32_t a, b, min, max;
    uint32_t n_positions; // sets in it, with repeats written out
} wf_regex_node;

typedef struct {
    wf_arena *arena;
    WF_LIST(wf_regex_node) nodes;
    wf_table sets;
    wf_words behind; // the sets that are looked back at
} wf_regexes;

enum { WF_MAX_BEHIND_SETS = 8 };

void wf_regexes_init(wf_regexes *r, wf_arena *arena);
wf_regex wf_regex_join(wf_regexes *r, int kind, wf_regex a, wf_regex b);
// Both match at the start of a text: the first if `pattern` occurs anywhere in it, the second if it is
// `text`.
wf_regex wf_regex_search(wf_regexes *r, const char *pattern);
wf_regex wf_regex_exactly(wf_regexes *r, const char *text, size_t n_bytes);

// The pattern for a value of JSON Schema's `format`, or NULL. With `is_lax`, a time needs no offset.
const char *wf_format_pattern(const char *name, bool is_lax);
// A pattern that every text in the format has, even those that the one above leaves out; or NULL.
const char *wf_format_outline(const char *name);

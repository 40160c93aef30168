// How models write tool calls. A reply's calls are
//
//     open head ARGUMENTS tail (between head ARGUMENTS tail)* close
//
// Those are patterns, from which the grammar is built and by which the text is read. Besides plain text, in
// which a marker may be a token, they have:
//
//     a space   up to WF_MAX_GAP bytes of white space, or none
//     %n        a tool's name
//     %i        an id of letters and digits
//     %( %)     an optional part; these do not nest
//     %!        from here on it is a call, and no longer free text
//     %?        the same in reasoning, where a marker may be merely named. A head that has it overrules %!
#pragma once

#include "chat/calls/calls.h"
#include "text/grammar/styles.h"

enum { WF_MAX_GAP = 8, WF_MAX_CALL_ID = 32 };

struct wf_call_syntax {
    const char *sign; // in what a template writes for a request with tools and a call
    const char *open, *head, *tail, *close;
    const char *between; // NULL if a turn has only one call
    bool is_list;        // `close` cannot be empty, and rules out another call
    wf_style_id style;
    const char *marker; // the token that opens a call, if any
    bool is_addressed;  // a call is a message of its own, which reasoning.c finds
    bool has_short_ids; // the template wants ids of nine characters
};

// For models whose template shows no tools, or writes calls in some other way.
extern const wf_call_syntax WF_PLAIN_CALLS;

// The syntax of a prompt that holds a call of the tool `name`.
const wf_call_syntax *wf_call_syntax_in(const char *prompt, size_t n_bytes, const char *name);

typedef enum { WF_NO_MATCH, WF_MATCH_SO_FAR, WF_MATCH } wf_match;

typedef struct {
    const char *const *names;
    size_t n_names;
    const char *end; // of the text
    bool stops_at_commit;
    // A match sets these.
    const char *after;
    size_t name;
} wf_pattern_search;

// Whether the text at `at` starts with `pattern` and then `sequel`.
wf_match wf_pattern_match(wf_pattern_search *search, const char *pattern, const char *sequel, const char *at);

static inline bool wf_is_gap(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

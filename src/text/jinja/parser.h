// What the parsers of expressions and of statements share.
#pragma once

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

typedef struct {
    wj_run *r;
    const wj_token *token;
    wj_dict *variables;
    unsigned reads; // the special variables that the current macro has named
    bool is_in_loop;
} wj_parser;

// Starts zeroed.
typedef struct {
    wj_node *first, *last;
} wj_chain;

static inline void wj_link(wj_chain *chain, wj_node *n) {
    *(chain->last ? &chain->last->next : &chain->first) = n;
    chain->last = n;
}

// Whether the token is that name or symbol.
static inline bool wj_token_is(const wj_token *t, const char *text) {
    return (t->kind == WJ_TOKEN_NAME || t->kind == WJ_TOKEN_SYMBOL) && wj_equals_text(t->value.string, text);
}

bool wj_accept(wj_parser *p, const char *text);
void wj_expect(wj_parser *p, const char *text);
wj_value wj_expect_name(wj_parser *p);
// On the line of the last token taken.
wj_node *wj_node_new(wj_parser *p, wj_node_kind kind, wj_node *a);
wj_node *wj_variable_node(wj_parser *p, wj_value name);

wj_node *wj_parse_expression(wj_parser *p);
// An expression with no `if` at its top.
wj_node *wj_parse_or(wj_parser *p);
wj_node *wj_parse_primary(wj_parser *p);
// One item, or a tuple of them without brackets.
wj_node *wj_parse_tuple(wj_parser *p, wj_node *(*parse_item)(wj_parser *p));
// What follows a "|".
wj_node *wj_parse_filter(wj_parser *p, wj_node *input);

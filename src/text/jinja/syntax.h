// The syntax tree. Rendering never changes it.
#pragma once

#include "text/jinja/value.h"

// A plural names a chain through `next`. Anything in brackets may be NULL.
typedef enum {
    WJ_NODE_CONSTANT,     // value
    WJ_NODE_NAME,         // value, variable; a parameter has its default in [a]
    WJ_NODE_LIST,         // items a
    WJ_NODE_TUPLE,        // items a
    WJ_NODE_DICT,         // keys and values a, in turn
    WJ_NODE_ATTRIBUTE,    // a.value
    WJ_NODE_ITEM,         // a[b]
    WJ_NODE_SLICE,        // a[[b]:[c]:[d]]
    WJ_NODE_CALL,         // a(arguments b)
    WJ_NODE_FILTER,       // a | value(arguments b), which is [builtin]
    WJ_NODE_TEST,         // a is value(arguments b), which is [builtin]
    WJ_NODE_NAMED,        // the argument value=a
    WJ_NODE_SPREAD,       // the argument *a
    WJ_NODE_SPREAD_NAMED, // the argument **a
    WJ_NODE_NOT,          // not a
    WJ_NODE_SIGN,         // op a
    WJ_NODE_AND,          // a and b
    WJ_NODE_OR,           // a or b
    WJ_NODE_BINARY,       // a op b
    WJ_NODE_COMPARE,      // a, then operands b
    WJ_NODE_OPERAND,      // op a
    WJ_NODE_CONDITIONAL,  // b if a else [c]
    WJ_NODE_CAPTURE,      // the text that `body` prints
    WJ_NODE_MACRO,        // named value, with parameters a, `body`, and `reads`

    WJ_NODE_PRINT, // a
    WJ_NODE_SET,   // a = b
    WJ_NODE_IF,    // if a, statements b, else statements c
    WJ_NODE_FOR,   // for a in b if [c], `body`, else statements d
    WJ_NODE_WITH,  // assignments a, `body`
    WJ_NODE_BREAK,
    WJ_NODE_CONTINUE,
} wj_node_kind;

// Variables are numbered by name, and these come first.
enum { WJ_LOOP_VARIABLE, WJ_CALLER, WJ_VARARGS, WJ_KWARGS, WJ_N_SPECIAL_VARIABLES };

typedef struct wj_node {
    wj_node_kind kind;
    wj_operator op;
    uint32_t line, variable;
    unsigned reads; // a bit for each special variable
    bool is_recursive;
    wj_value value;
    const struct wj_builtin *builtin;
    struct wj_node *a, *b, *c, *d, *next;
    struct wj_node *body; // statements, with a scope of their own
} wj_node;

typedef struct {
    const wj_node *statements;
    const wj_dict *variables; // from name to number, in order
} wj_template;

// The template lives in `r`, and any number of other runs may render it at once.
const wj_template *wj_parse(wj_run *r, const wj_string *source);
wj_string *wj_render(wj_run *r, const wj_template *t, const wj_dict *variables);

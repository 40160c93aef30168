// The state of a rendering, shared by the files that walk the tree.
#pragma once

#include "text/jinja/builtins.h"
#include "text/jinja/syntax.h"

// Each pass of a loop has a scope, and so has each call of a macro; `if` has none. NULL is the outermost.
typedef struct wj_scope {
    struct wj_scope *parent;
    struct wj_binding *bindings;
    bool is_captured; // by a macro, which may outlive it
} wj_scope;

typedef enum { WJ_NO_JUMP, WJ_BREAK, WJ_CONTINUE } wj_jump;

typedef struct {
    wj_run *r;
    wj_value *globals; // by variable
    wj_scope *scope;
    wj_builder *out;
    wj_jump jump; // that is under way
    // For reuse, so that a long loop takes no memory.
    wj_scope *spare_scopes;
    struct wj_binding *spare_bindings;
} wj_machine;

typedef struct wj_macro {
    const wj_node *definition;
    wj_scope *scope;
} wj_macro;

// scope.c

// Makes a new scope under `parent` current, and returns the one to hand to wj_close_scope.
wj_scope *wj_open_scope(wj_machine *m, wj_scope *parent);
void wj_close_scope(wj_machine *m, wj_scope *previous);
wj_scope *wj_capture_scope(wj_machine *m);
wj_value wj_look_up(wj_machine *m, const wj_node *name);
void wj_define(wj_machine *m, uint32_t variable, wj_value value);
void wj_assign(wj_machine *m, const wj_node *target, wj_value value);

// evaluate.c and execute.c

wj_value wj_evaluate(wj_machine *m, const wj_node *n);
void wj_execute(wj_machine *m, const wj_node *statements);
// What the statements print.
wj_value wj_capture(wj_machine *m, const wj_node *statements);
wj_value wj_call_macro(wj_machine *m, const wj_macro *macro, const wj_arguments *arguments);

// loop.c

void wj_execute_for(wj_machine *m, const wj_node *n);
wj_value wj_call_loop(wj_machine *m, const struct wj_loop *loop, const wj_arguments *arguments);
// Or absent.
wj_value wj_loop_member(wj_run *r, struct wj_loop *loop, const wj_string *name);

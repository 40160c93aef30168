// Statements and macros.
#include "text/jinja/machine.h"

static void execute_with(wj_machine *m, const wj_node *n) {
    wj_scope *outer = wj_open_scope(m, m->scope), *inner = m->scope;
    for (const wj_node *assignment = n->a; assignment; assignment = assignment->next) {
        m->scope = outer;
        const wj_value value = wj_evaluate(m, assignment->b);
        m->scope = inner;
        wj_assign(m, assignment->a, value);
    }
    wj_execute(m, n->body);
    wj_close_scope(m, outer);
}

static void print_or_set(wj_machine *m, const wj_node *n) {
    const wj_value value = wj_evaluate(m, n->kind == WJ_NODE_SET ? n->b : n->a);
    m->r->line = n->line;
    if (m->jump) return; // out of a block, whose text is lost
    if (n->kind == WJ_NODE_SET)
        wj_assign(m, n->a, value);
    else
        wj_add(m->r, m->out, wj_str(m->r, value));
}

void wj_execute(wj_machine *m, const wj_node *statements) {
    wj_enter(m->r);
    for (const wj_node *n = statements; n && !m->jump; n = n->next) {
        m->r->line = n->line;
        switch (n->kind) {
        case WJ_NODE_IF: wj_execute(m, wj_is_true(wj_evaluate(m, n->a)) ? n->b : n->c); break;
        case WJ_NODE_FOR: wj_execute_for(m, n); break;
        case WJ_NODE_WITH: execute_with(m, n); break;
        case WJ_NODE_BREAK: m->jump = WJ_BREAK; break;
        case WJ_NODE_CONTINUE: m->jump = WJ_CONTINUE; break;
        default: print_or_set(m, n);
        }
    }
    wj_leave(m->r);
}

wj_value wj_capture(wj_machine *m, const wj_node *statements) {
    wj_builder text = {0}, *outer = m->out;
    m->out = &text;
    wj_execute(m, statements);
    m->out = outer;
    return wj_of_string(wj_built(m->r, &text));
}

static bool reads(const wj_node *macro, unsigned variable) { return macro->reads >> variable & 1; }

// The positional arguments from `first` on go to `varargs`.
static void define_varargs(wj_machine *m, const wj_node *macro, const wj_list *positional, size_t first) {
    if (!reads(macro, WJ_VARARGS)) {
        if (first >= positional->n) return;
        const wj_string *name = wj_repr(m->r, macro->value);
        wj_fail(m->r, "macro %.*s takes not more than %zu argument(s)", WJ_SHOW(name), first);
    }
    wj_list *rest = wj_list_new(m->r);
    for (size_t i = first; i < positional->n; i++) wj_push(m->r, rest, wj_at(positional, i));
    wj_define(m, WJ_VARARGS, wj_of_list(WJ_TUPLE, rest));
}

// The named arguments that none of the parameters from `unfilled` on takes go to `caller` and `kwargs`.
static void define_kwargs(wj_machine *m, const wj_node *macro, const wj_dict *named,
                          const wj_node *unfilled) {
    wj_run *r = m->r;
    wj_dict *rest = reads(macro, WJ_KWARGS) ? wj_dict_new(r) : NULL;
    if (rest) wj_define(m, WJ_KWARGS, wj_of_dict(rest));
    if (reads(macro, WJ_CALLER)) wj_define(m, WJ_CALLER, wj_undefined(r, "No caller defined"));
    for (size_t i = 0; named && i < named->n; i++) {
        const wj_entry *e = &named->entries[i];
        const wj_node *parameter = unfilled;
        while (parameter && !wj_equal(r, parameter->value, e->key)) parameter = parameter->next;
        if (parameter) continue;
        if (reads(macro, WJ_CALLER) && wj_is_word(e->key, "caller")) {
            wj_define(m, WJ_CALLER, e->value);
        } else if (rest) {
            wj_dict_set(r, rest, e->key, e->value);
        } else {
            const wj_string *name = wj_repr(r, macro->value), *key = wj_repr(r, e->key);
            wj_fail(r, "macro %.*s takes no keyword argument %.*s", WJ_SHOW(name), WJ_SHOW(key));
        }
    }
}

static wj_value not_provided(const wj_node *parameter) {
    return (wj_value){.type = WJ_UNDEFINED, .flavour = WJ_NO_ARGUMENT, .string = parameter->value.string};
}

static void define_parameters(wj_machine *m, const wj_node *macro, const wj_arguments *arguments) {
    const wj_node *parameter = macro->a;
    size_t n_filled = 0;
    for (; parameter && n_filled < arguments->positional.n; parameter = parameter->next)
        wj_define(m, parameter->variable, wj_at(&arguments->positional, n_filled++));
    define_kwargs(m, macro, arguments->named, parameter);
    define_varargs(m, macro, &arguments->positional, n_filled);
    for (; parameter; parameter = parameter->next) {
        wj_value value =
            arguments->named ? wj_dict_find(m->r, arguments->named, parameter->value) : wj_absent();
        if (value.type == WJ_ABSENT)
            value = parameter->a ? wj_evaluate(m, parameter->a) : not_provided(parameter);
        wj_define(m, parameter->variable, value);
    }
}

wj_value wj_call_macro(wj_machine *m, const wj_macro *macro, const wj_arguments *arguments) {
    wj_scope *outer = wj_open_scope(m, macro->scope);
    define_parameters(m, macro->definition, arguments);
    const wj_value text = wj_capture(m, macro->definition->body);
    wj_close_scope(m, outer);
    return text;
}

wj_string *wj_render(wj_run *r, const wj_template *t, const wj_dict *variables) {
    wj_machine m = {.r = r, .globals = wj_allocate(r, t->variables->n, sizeof(wj_value))};
    for (size_t i = 0; i < t->variables->n; i++) {
        const wj_value name = t->variables->entries[i].key, given = wj_dict_find(r, variables, name);
        const wj_builtin *function = given.type == WJ_ABSENT ? wj_find_global(name.string) : NULL;
        m.globals[i] = function ? wj_bind(r, function, wj_none()) : given;
    }
    wj_string *text = wj_capture(&m, t->statements).string;
    r->line = 0;
    return text;
}

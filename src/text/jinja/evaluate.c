// Expressions.
#include "text/jinja/machine.h"

// Keeps the frames of the recursion small.
#define OUT_OF_LINE __attribute__((noinline))

static wj_value evaluate_optional(wj_machine *m, const wj_node *n) {
    return n ? wj_evaluate(m, n) : wj_absent();
}

static OUT_OF_LINE wj_value evaluate_list(wj_machine *m, const wj_node *n) {
    wj_list *items = wj_list_new(m->r);
    for (const wj_node *item = n->a; item; item = item->next) wj_push(m->r, items, wj_evaluate(m, item));
    return wj_of_list(n->kind == WJ_NODE_LIST ? WJ_LIST : WJ_TUPLE, items);
}

static OUT_OF_LINE wj_value evaluate_dict(wj_machine *m, const wj_node *n) {
    wj_dict *d = wj_dict_new(m->r);
    for (const wj_node *item = n->a; item; item = item->next->next) {
        const wj_value key = wj_evaluate(m, item);
        wj_dict_set(m->r, d, key, wj_evaluate(m, item->next));
    }
    return wj_of_dict(d);
}

static OUT_OF_LINE void add_argument(wj_run *r, wj_arguments *arguments, const wj_node *n, wj_value v) {
    if (n->kind == WJ_NODE_NAMED || n->kind == WJ_NODE_SPREAD_NAMED) {
        if (!arguments->named) arguments->named = wj_dict_new(r);
        if (n->kind == WJ_NODE_NAMED)
            wj_dict_set(r, arguments->named, n->value, v);
        else if (v.type == WJ_DICT)
            wj_dict_update(r, arguments->named, v.dict);
        else
            wj_fail(r, "argument after ** must be a mapping, not %s", wj_type_name(v));
    } else if (n->kind == WJ_NODE_SPREAD) {
        const wj_list *items = wj_iterate(r, v);
        for (size_t i = 0; i < items->n; i++) wj_push(r, &arguments->positional, wj_at(items, i));
    } else {
        wj_push(r, &arguments->positional, v);
    }
}

// A call, a filter or a test.
static OUT_OF_LINE wj_value evaluate_call(wj_machine *m, const wj_node *n) {
    wj_run *r = m->r;
    const wj_value subject = wj_evaluate(m, n->a);
    wj_value first_few[WJ_MAX_PARAMETERS];
    wj_arguments arguments = {.positional = {.items = first_few, .capacity = WJ_MAX_PARAMETERS, .step = 1}};
    for (const wj_node *a = n->b; a; a = a->next) {
        const bool is_wrapped = a->kind >= WJ_NODE_NAMED && a->kind <= WJ_NODE_SPREAD_NAMED;
        add_argument(r, &arguments, a, wj_evaluate(m, is_wrapped ? a->a : a));
    }
    r->line = n->line;
    if (n->builtin) return wj_call_builtin(r, n->builtin, subject, &arguments);
    if (n->kind != WJ_NODE_CALL)
        wj_fail(r, "No %s named '%.*s' found.", n->kind == WJ_NODE_TEST ? "test" : "filter",
                WJ_SHOW(n->value.string));
    wj_require_defined(r, subject);
    if (subject.type == WJ_MACRO) return wj_call_macro(m, subject.macro, &arguments);
    if (subject.type == WJ_LOOP) return wj_call_loop(m, subject.loop, &arguments);
    if (subject.type != WJ_FUNCTION) wj_fail(r, "'%s' object is not callable", wj_type_name(subject));
    return wj_call_builtin(r, subject.function->builtin, subject.function->self, &arguments);
}

static OUT_OF_LINE wj_value evaluate_comparison(wj_machine *m, const wj_node *n) {
    wj_value left = wj_evaluate(m, n->a);
    for (const wj_node *operand = n->b; operand; operand = operand->next) {
        const wj_value right = wj_evaluate(m, operand->a);
        m->r->line = operand->line;
        if (!wj_compare(m->r, operand->op, left, right)) return wj_bool(false);
        left = right;
    }
    return wj_bool(true);
}

static OUT_OF_LINE wj_value evaluate_slice(wj_machine *m, const wj_node *n) {
    const wj_value owner = wj_evaluate(m, n->a), start = evaluate_optional(m, n->b);
    const wj_value stop = evaluate_optional(m, n->c), step = evaluate_optional(m, n->d);
    m->r->line = n->line;
    return wj_get_slice(m->r, owner, start, stop, step);
}

static OUT_OF_LINE wj_value evaluate_operation(wj_machine *m, const wj_node *n) {
    const wj_value a = wj_evaluate(m, n->a), b = evaluate_optional(m, n->b);
    m->r->line = n->line;
    switch (n->kind) {
    case WJ_NODE_ATTRIBUTE: return wj_get_attribute(m->r, a, n->value.string);
    case WJ_NODE_ITEM: return wj_get_item(m->r, a, b);
    case WJ_NODE_NOT: return wj_bool(!wj_is_true(a));
    case WJ_NODE_SIGN: return wj_apply_sign(m->r, n->op, a);
    default: return wj_compute(m->r, n->op, a, b);
    }
}

static wj_value evaluate_choice(wj_machine *m, const wj_node *n) {
    const wj_value first = wj_evaluate(m, n->a);
    const bool is_true = wj_is_true(first);
    if (n->kind != WJ_NODE_CONDITIONAL)
        return is_true == (n->kind == WJ_NODE_OR) ? first : wj_evaluate(m, n->b);
    if (is_true || n->c) return wj_evaluate(m, is_true ? n->b : n->c);
    return wj_undefined(m->r, "the inline if-expression evaluated to false and no else section was defined.");
}

static wj_value evaluate_capture(wj_machine *m, const wj_node *n) {
    wj_scope *outer = wj_open_scope(m, m->scope);
    const wj_value text = wj_capture(m, n->body);
    wj_close_scope(m, outer);
    return text;
}

static OUT_OF_LINE wj_value make_macro(wj_machine *m, const wj_node *n) {
    return (wj_value){.type = WJ_MACRO, .macro = WJ_NEW(m->r, wj_macro, n, wj_capture_scope(m))};
}

static wj_value dispatch(wj_machine *m, const wj_node *n) {
    switch (n->kind) {
    case WJ_NODE_CONSTANT: return n->value;
    case WJ_NODE_NAME: return wj_look_up(m, n);
    case WJ_NODE_LIST:
    case WJ_NODE_TUPLE: return evaluate_list(m, n);
    case WJ_NODE_DICT: return evaluate_dict(m, n);
    case WJ_NODE_SLICE: return evaluate_slice(m, n);
    case WJ_NODE_CALL:
    case WJ_NODE_FILTER:
    case WJ_NODE_TEST: return evaluate_call(m, n);
    case WJ_NODE_AND:
    case WJ_NODE_OR:
    case WJ_NODE_CONDITIONAL: return evaluate_choice(m, n);
    case WJ_NODE_COMPARE: return evaluate_comparison(m, n);
    case WJ_NODE_CAPTURE: return evaluate_capture(m, n);
    case WJ_NODE_MACRO: return make_macro(m, n);
    default: return evaluate_operation(m, n);
    }
}

wj_value wj_evaluate(wj_machine *m, const wj_node *n) {
    wj_enter(m->r);
    const wj_value v = dispatch(m, n);
    wj_leave(m->r);
    return v;
}

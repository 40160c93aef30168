// `for`, and its variable `loop`.
#include "text/jinja/machine.h"

// A loop's condition is tested as late as possible, because templates end loops by changing what it reads.
typedef struct wj_loop {
    wj_machine *m;
    const wj_node *node;
    wj_scope *scope;     // around the loop
    wj_list *candidates; // NULL once the loop has ended
    size_t n_tested;
    wj_list *items; // that have passed
    size_t index, depth;
    wj_value last_changed;
} wj_loop;

static bool has_item(wj_loop *l, size_t index) {
    wj_machine *m = l->m;
    while (index >= l->items->n && l->candidates && l->n_tested < l->candidates->n) {
        const wj_value item = wj_at(l->candidates, l->n_tested++);
        wj_scope *outer = wj_open_scope(m, l->scope);
        wj_assign(m, l->node->a, item);
        if (wj_is_true(wj_evaluate(m, l->node->c))) wj_push(m->r, l->items, item);
        wj_close_scope(m, outer);
    }
    return index < l->items->n;
}

// For the loop's body, which may make the list of items grow.
static bool looks_ahead(wj_loop *l, size_t index) {
    const size_t capacity = l->items->capacity;
    const bool is_there = has_item(l, index);
    l->m->r->n_escapes += l->items->capacity != capacity;
    return is_there;
}

// Gives back the memory of a pass that has kept nothing, so that loops within loops need no more than one.
static void run_pass(wj_machine *m, wj_loop *l) {
    wj_run *r = m->r;
    const wj_memory before = r->memory;
    const size_t n_escapes = r->n_escapes, out_capacity = m->out->capacity;
    wj_scope *outer = wj_open_scope(m, l->scope);
    r->line = l->node->line;
    wj_define(m, WJ_LOOP_VARIABLE, (wj_value){.type = WJ_LOOP, .loop = l});
    wj_assign(m, l->node->a, wj_at(l->items, l->index));
    wj_execute(m, l->node->body);
    wj_close_scope(m, outer);
    if (r->n_escapes == n_escapes && m->out->capacity == out_capacity) wj_rewind(r, before);
}

static void run_loop(wj_machine *m, const wj_node *n, wj_scope *scope, wj_value iterable, size_t depth) {
    m->r->line = n->line;
    wj_list *all = wj_iterate(m->r, iterable);
    wj_loop *l = WJ_NEW(m->r, wj_loop, .m = m, .node = n, .scope = scope, .candidates = n->c ? all : NULL,
                        .items = n->c ? wj_list_new(m->r) : all, .depth = depth);
    bool has_completed_a_pass = false; // which is what `else` asks in Jinja
    for (size_t i = 0; m->jump != WJ_BREAK && has_item(l, i); i++) {
        l->index = i;
        run_pass(m, l);
        has_completed_a_pass |= !m->jump;
        if (m->jump == WJ_CONTINUE) m->jump = WJ_NO_JUMP;
    }
    m->jump = WJ_NO_JUMP;
    l->candidates = NULL;
    if (has_completed_a_pass) return;
    wj_scope *outer = wj_open_scope(m, scope);
    wj_execute(m, n->d);
    wj_close_scope(m, outer);
}

void wj_execute_for(wj_machine *m, const wj_node *n) {
    run_loop(m, n, n->is_recursive ? wj_capture_scope(m) : m->scope, wj_evaluate(m, n->b), 0);
}

wj_value wj_call_loop(wj_machine *m, const wj_loop *l, const wj_arguments *arguments) {
    if (!l->node->is_recursive)
        wj_fail(m->r, "The loop must have the 'recursive' marker to be called recursively.");
    if (arguments->positional.n != 1 || arguments->named) wj_fail(m->r, "loop() takes one argument");
    wj_builder text = {0}, *outer = m->out;
    m->out = &text;
    run_loop(m, l->node, l->scope, wj_at(&arguments->positional, 0), l->depth + 1);
    m->out = outer;
    return wj_of_string(wj_built(m->r, &text));
}

static wj_value cycle(wj_run *r, const wj_call *c) {
    if (c->positional->n == 0) wj_fail(r, "no items for cycling given");
    return wj_at(c->positional, c->self.loop->index % c->positional->n);
}

static wj_value changed(wj_run *r, const wj_call *c) {
    const wj_value before = c->self.loop->last_changed;
    r->n_escapes++;
    c->self.loop->last_changed = wj_of_list(WJ_TUPLE, wj_list_join(r, wj_list_new(r), c->positional));
    return wj_bool(!wj_equal(r, before, c->self.loop->last_changed));
}

const wj_builtin wj_loop_methods[] = {{"cycle", cycle, WJ_ANY, 0}, {"changed", changed, WJ_ANY, 0}, {0}};

wj_value wj_loop_member(wj_run *r, wj_loop *l, const wj_string *name) {
    const size_t i = l->index;
    if (wj_equals_text(name, "index0")) return wj_int((int64_t)i);
    if (wj_equals_text(name, "index")) return wj_int((int64_t)i + 1);
    if (wj_equals_text(name, "first")) return wj_bool(i == 0);
    if (wj_equals_text(name, "last")) return wj_bool(!looks_ahead(l, i + 1));
    if (wj_equals_text(name, "depth0")) return wj_int((int64_t)l->depth);
    if (wj_equals_text(name, "depth")) return wj_int((int64_t)l->depth + 1);
    if (wj_equals_text(name, "previtem"))
        return i ? wj_at(l->items, i - 1) : wj_undefined(r, "there is no previous item");
    if (wj_equals_text(name, "nextitem"))
        return looks_ahead(l, i + 1) ? wj_at(l->items, i + 1) : wj_undefined(r, "there is no next item");
    const bool is_length = wj_equals_text(name, "length"), is_from_zero = wj_equals_text(name, "revindex0");
    if (!is_length && !is_from_zero && !wj_equals_text(name, "revindex")) return wj_absent();
    looks_ahead(l, SIZE_MAX);
    return wj_int((int64_t)(l->items->n - (is_length ? 0 : i + is_from_zero)));
}

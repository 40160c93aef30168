// Variables.
#include "text/jinja/machine.h"

struct wj_binding {
    struct wj_binding *next;
    uint32_t variable;
    wj_value value;
};

// It is kept for reuse, beyond the pass of a loop that needed it.
static void *allocate_spare(wj_run *r, size_t n_bytes) {
    r->n_escapes++;
    return wj_allocate(r, 1, n_bytes);
}

wj_scope *wj_open_scope(wj_machine *m, wj_scope *parent) {
    wj_scope *previous = m->scope, *s = m->spare_scopes;
    if (s)
        m->spare_scopes = s->parent;
    else
        s = allocate_spare(m->r, sizeof *s);
    *s = (wj_scope){.parent = parent};
    m->scope = s;
    return previous;
}

void wj_close_scope(wj_machine *m, wj_scope *previous) {
    wj_scope *s = m->scope;
    m->scope = previous;
    if (s->is_captured) return;
    while (s->bindings) {
        struct wj_binding *b = s->bindings;
        s->bindings = b->next;
        b->next = m->spare_bindings;
        m->spare_bindings = b;
    }
    s->parent = m->spare_scopes;
    m->spare_scopes = s;
}

wj_scope *wj_capture_scope(wj_machine *m) {
    for (wj_scope *s = m->scope; s && !s->is_captured; s = s->parent) s->is_captured = true;
    return m->scope;
}

static wj_value *find(wj_run *r, const wj_scope *s, uint32_t variable) {
    struct wj_binding *b = s->bindings;
    size_t n_passed = 0;
    for (; b && b->variable != variable; b = b->next) n_passed++;
    wj_charge(r, 1 + n_passed / 8);
    return b ? &b->value : NULL;
}

wj_value wj_look_up(wj_machine *m, const wj_node *name) {
    for (const wj_scope *s = m->scope; s; s = s->parent) {
        const wj_value *local = find(m->r, s, name->variable);
        if (local) return *local;
    }
    const wj_value global = m->globals[name->variable];
    if (global.type != WJ_ABSENT) return global;
    return (wj_value){.type = WJ_UNDEFINED, .flavour = WJ_NO_VARIABLE, .string = name->value.string};
}

void wj_define(wj_machine *m, uint32_t variable, wj_value value) {
    if (!m->scope) {
        m->globals[variable] = value;
        return;
    }
    wj_value *existing = find(m->r, m->scope, variable);
    if (existing) {
        *existing = value;
        return;
    }
    struct wj_binding *b = m->spare_bindings;
    if (b)
        m->spare_bindings = b->next;
    else
        b = allocate_spare(m->r, sizeof *b);
    *b = (struct wj_binding){m->scope->bindings, variable, value};
    m->scope->bindings = b;
}

void wj_assign(wj_machine *m, const wj_node *target, wj_value value) {
    if (target->kind == WJ_NODE_NAME) {
        wj_define(m, target->variable, value);
    } else if (target->kind == WJ_NODE_ATTRIBUTE) {
        const wj_value owner = wj_look_up(m, target->a);
        if (owner.type != WJ_NAMESPACE) wj_fail(m->r, "cannot assign attribute on non-namespace object");
        const size_t capacity = owner.dict->capacity;
        wj_dict_set(m->r, owner.dict, target->value, value);
        m->r->n_escapes +=
            owner.dict->capacity != capacity || (value.type != WJ_NONE && !wj_is_number(value));
    } else {
        size_t n = 0, i = 0;
        for (const wj_node *item = target->a; item; item = item->next) n++;
        const wj_list *values = wj_unpack(m->r, value, n);
        for (const wj_node *item = target->a; item; item = item->next) wj_assign(m, item, wj_at(values, i++));
    }
}

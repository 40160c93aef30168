// Finds built-ins, and matches arguments to their parameters.
#include "text/jinja/builtins.h"

#include <string.h>

static const wj_builtin *find(const wj_builtin *table, const wj_string *name) {
    for (; table->name; table++)
        if (wj_equals_text(name, table->name)) return table;
    return NULL;
}

const wj_builtin *wj_find_filter(const wj_string *name) {
    const wj_builtin *filter = find(wj_text_filters, name);
    if (!filter) filter = find(wj_list_filters, name);
    return filter ? filter : find(wj_number_filters, name);
}

const wj_builtin *wj_find_test(const wj_string *name) { return find(wj_tests, name); }
const wj_builtin *wj_find_global(const wj_string *name) { return find(wj_globals, name); }

const wj_builtin *wj_find_method(wj_value owner, const wj_string *name) {
    if (owner.type == WJ_STRING) return find(wj_string_methods, name);
    if (owner.type == WJ_DICT) return find(wj_dict_methods, name);
    if (owner.type == WJ_LIST || owner.type == WJ_TUPLE) return find(wj_list_methods, name);
    if (owner.type == WJ_FUNCTION && strcmp(owner.function->builtin->name, "dict") == 0)
        return find(wj_dict_class_methods, name);
    return owner.type == WJ_LOOP ? find(wj_loop_methods, name) : NULL;
}

wj_value wj_bind(wj_run *r, const wj_builtin *builtin, wj_value self) {
    return (wj_value){.type = WJ_FUNCTION, .function = WJ_NEW(r, wj_function, builtin, self)};
}

static void match_arguments(wj_run *r, const wj_builtin *builtin, wj_call *c) {
    size_t i = 0, n_named = 0;
    for (const char *p = builtin->parameters; *p; p += strspn(p, "? "), i++) {
        wj_string name = {.bytes = p, .n_bytes = strcspn(p, "? "), .n_chars = WJ_NOWHERE};
        p += name.n_bytes;
        if (i < c->positional->n) {
            c->at[i] = wj_at(c->positional, i);
        } else if (c->named) {
            c->at[i] = wj_dict_find(r, c->named, wj_of_string(&name));
            n_named += c->at[i].type != WJ_ABSENT;
        }
        if (c->at[i].type == WJ_ABSENT && *p != '?')
            wj_fail(r, "%s() lacks the argument '%.*s'", builtin->name, WJ_SHOW(&name));
    }
    if (c->positional->n > i)
        wj_fail(r, "%s() takes at most %zu argument(s), and got %zu", builtin->name, i, c->positional->n);
    if (c->named && c->named->n > n_named)
        wj_fail(r, "%s() got an unexpected keyword argument; it takes (%s)", builtin->name,
                builtin->parameters);
}

wj_value wj_call_builtin(wj_run *r, const wj_builtin *builtin, wj_value self, const wj_arguments *arguments) {
    wj_call c = {.self = self,
                 .positional = &arguments->positional,
                 .named = arguments->named,
                 .variant = builtin->variant};
    if (*builtin->parameters != *WJ_ANY) match_arguments(r, builtin, &c);
    wj_enter(r);
    const wj_value result = builtin->fn(r, &c);
    wj_leave(r);
    return result;
}

wj_string *wj_require_string(wj_run *r, wj_value argument) {
    if (argument.type != WJ_STRING) wj_fail(r, "must be str, not %s", wj_type_name(argument));
    return argument.string;
}

#include "chat/template/messages.h"

wf_role wf_role_of(wj_run *r, const wj_dict *message) {
    static const char *const NAMES[] = {"system", "developer", "user", "assistant", "tool"};
    const wj_value name = wj_field(r, message, "role");
    wf_role role = WF_ROLE_SYSTEM;
    while (role < WF_ROLE_OTHER && !wj_is_word(name, NAMES[role])) role++;
    return role;
}

wj_list *wf_calls_of(wj_run *r, const wj_dict *message) {
    const wj_value calls = wj_field(r, message, "tool_calls");
    return calls.type == WJ_LIST ? calls.list : wj_list_new(r);
}

wj_value wf_function_of(wj_run *r, wj_value call) {
    const wj_value function = wj_field(r, call.type == WJ_DICT ? call.dict : NULL, "function");
    return function.type == WJ_DICT ? function : call;
}

wj_dict *wf_last_message(const wj_list *messages) {
    return messages->n ? wj_at(messages, messages->n - 1).dict : NULL;
}

wj_string *wf_as_json(wj_run *r, wj_value v) { return wj_marked(r, wj_to_json(r, v, (wj_json_style){0})); }

wj_string *wf_text_in(wj_run *r, const wj_dict *owner, const char *field) {
    const wj_value v = wj_field(r, owner, field);
    return v.type == WJ_STRING ? v.string : wj_is_given(v) ? wf_as_json(r, v) : wj_literal(r, "");
}

void wf_set_text(wj_run *r, wj_dict *owner, const char *field, wj_string *text) {
    wj_set_field(r, owner, field, wj_of_string(text));
}

wj_string *wf_joined(wj_run *r, wj_string *first, const char *gap, wj_string *second) {
    if (first->n_bytes && second->n_bytes) first = wj_concatenate(r, first, wj_literal(r, gap));
    return wj_concatenate(r, first, second);
}

bool wf_is_listed(wj_run *r, wj_value name, const char *words) {
    wj_charge(r, 1);
    for (size_t n; name.type == WJ_STRING && (n = strcspn(++words, " ")); words += n)
        if (n == name.string->n_bytes && memcmp(words, name.string->bytes, n) == 0) return true;
    return false;
}

wj_dict *wf_new_message(wj_run *r, const char *role, wj_string *content) {
    wj_dict *message = wj_dict_new(r);
    wj_set_field(r, message, "role", wj_word(r, role));
    wf_set_text(r, message, "content", content);
    return message;
}

wj_dict *wf_without(wj_run *r, const wj_dict *owner, const char *words) {
    wj_dict *copy = wj_dict_new(r);
    for (size_t i = 0; i < owner->n; i++) {
        const wj_entry *e = &owner->entries[i];
        if (!wf_is_listed(r, e->key, words)) wj_dict_set(r, copy, e->key, e->value);
    }
    return copy;
}

wj_list *wf_list_of(wj_run *r, wj_value item) {
    wj_list *list = wj_list_new(r);
    wj_push(r, list, item);
    return list;
}

wj_list *wf_with_first(wj_run *r, wj_dict *message, const wj_list *messages) {
    return wj_list_join(r, wf_list_of(r, wj_of_dict(message)), messages);
}

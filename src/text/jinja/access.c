// Attributes, items and slices.
#include "text/jinja/builtins.h"
#include "text/jinja/machine.h"

static wj_value missing(wj_value owner, wj_flavour flavour, wj_string *name) {
    return (wj_value){.type = WJ_UNDEFINED, .flavour = flavour, .owner = owner.type, .string = name};
}

// Or absent.
static wj_value find_member(wj_run *r, wj_value owner, wj_string *name) {
    if (owner.type == WJ_NAMESPACE) return wj_dict_find(r, owner.dict, wj_of_string(name));
    if (owner.type == WJ_MACRO && wj_equals_text(name, "name")) return owner.macro->definition->value;
    if (owner.flavour == WJ_GROUP && wj_equals_text(name, "grouper")) return wj_at(owner.list, 0);
    if (owner.flavour == WJ_GROUP && wj_equals_text(name, "list")) return wj_at(owner.list, 1);
    const wj_builtin *method = wj_find_method(owner, name);
    if (method) return method->fn ? wj_bind(r, method, owner) : missing(owner, WJ_UNSAFE, name);
    return owner.type == WJ_LOOP ? wj_loop_member(r, owner.loop, name) : wj_absent();
}

wj_value wj_get_member(wj_run *r, wj_value owner, wj_string *name) {
    wj_require_defined(r, owner);
    const wj_value member = find_member(r, owner, name);
    return member.type != WJ_ABSENT ? member : missing(owner, WJ_NO_ATTRIBUTE, name);
}

wj_value wj_get_attribute(wj_run *r, wj_value owner, wj_string *name) {
    const wj_value member = wj_get_member(r, owner, name);
    if (owner.type != WJ_DICT || member.flavour != WJ_NO_ATTRIBUTE) return member;
    const wj_value item = wj_dict_find(r, owner.dict, wj_of_string(name));
    return item.type != WJ_ABSENT ? item : member;
}

static wj_string *characters(wj_run *r, wj_string *s, size_t start, size_t end) {
    return wj_substring(r, s, wj_char_offset(r, s, start), wj_char_offset(r, s, end));
}

// Or absent.
static wj_value find_item(wj_run *r, wj_value owner, wj_value key) {
    if (owner.type == WJ_DICT && key.type != WJ_LIST && key.type != WJ_DICT)
        return wj_dict_find(r, owner.dict, key);
    if (!wj_is_integer(key) || (!wj_is_indexed(owner) && owner.type != WJ_STRING)) return wj_absent();
    const size_t n = wj_length(r, owner), index = (size_t)key.integer + (key.integer < 0 ? n : 0);
    if (index >= n) return wj_absent();
    if (owner.type != WJ_STRING) return wj_at(owner.list, index);
    owner.string = characters(r, owner.string, index, index + 1);
    return owner;
}

wj_value wj_get_item(wj_run *r, wj_value owner, wj_value key) {
    wj_require_defined(r, owner);
    const wj_value item = find_item(r, owner, key);
    if (item.type != WJ_ABSENT) return item;
    if (key.type == WJ_STRING) return wj_get_member(r, owner, key.string);
    if (key.type == WJ_INT)
        return (wj_value){
            .type = WJ_UNDEFINED, .flavour = WJ_NO_ELEMENT, .owner = owner.type, .integer = key.integer};
    wj_builder message = {0};
    wj_add_printed(r, &message, false, "%s object has no element ", wj_type_name(owner));
    wj_add(r, &message, wj_repr(r, key));
    return missing(owner, WJ_EXPLAINED, wj_built(r, &message));
}

static int64_t slice_integer(wj_run *r, wj_value v) {
    if (!wj_is_integer(v)) wj_fail(r, "slice indices must be integers or None or have an __index__ method");
    return v.integer == INT64_MIN ? -INT64_MAX : v.integer;
}

static int64_t slice_bound(wj_run *r, wj_value v, int64_t usual, int64_t n, bool is_backwards) {
    if (!wj_is_given(v)) return usual;
    int64_t index = slice_integer(r, v);
    if (index < 0) index += n;
    return index < 0 ? -is_backwards : index >= n ? n - is_backwards : index;
}

wj_value wj_get_slice(wj_run *r, wj_value owner, wj_value start, wj_value stop, wj_value step) {
    wj_require_defined(r, owner);
    if (owner.type == WJ_DICT) wj_fail(r, "unhashable type: 'slice'");
    if (!wj_is_indexed(owner) && owner.type != WJ_STRING)
        wj_fail(r, "'%s' object is not subscriptable", wj_type_name(owner));
    const int64_t n = (int64_t)wj_length(r, owner), stride = wj_is_given(step) ? slice_integer(r, step) : 1;
    if (stride == 0) wj_fail(r, "slice step cannot be zero");
    const bool is_backwards = stride < 0;
    const int64_t first = slice_bound(r, start, is_backwards ? n - 1 : 0, n, is_backwards);
    const int64_t end = slice_bound(r, stop, is_backwards ? -1 : n, n, is_backwards);
    const size_t count = wj_count_range(first, end, stride);
    if (owner.type != WJ_STRING)
        return wj_of_list(owner.type, wj_list_view(r, owner.list, first, count, stride));
    if (stride == 1) {
        owner.string = characters(r, owner.string, (size_t)first, (size_t)first + count);
        return owner;
    }
    const wj_list *chars = wj_list_view(r, wj_iterate(r, owner), first, count, stride);
    owner.string = wj_join(r, wj_literal(r, ""), chars);
    return owner;
}

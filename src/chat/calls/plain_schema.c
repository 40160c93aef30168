// Says what a JSON Schema says in the few keywords that every template's own code understands.
#include "chat/template/steps.h"

// References that branch may write out to any size.
enum { MAX_GROWTH = 4, MIN_BUDGET = 256 };

typedef struct ancestor {
    const wj_dict *schema;
    const struct ancestor *parent;
} ancestor;

typedef struct {
    wj_run *r;
    wj_value root;
    size_t n_left; // of the schemas that may still be written out
    bool keeps_reference;
} planer;

static wj_dict *plain(planer *p, wj_value schema, const ancestor *parent);

static wj_dict *dict_in(wj_run *r, wj_dict *owner, const char *name) {
    if (wj_field(r, owner, name).type != WJ_DICT) wj_set_field(r, owner, name, wj_of_dict(wj_dict_new(r)));
    return wj_field(r, owner, name).dict;
}

static void require(wj_run *r, wj_dict *schema, const wj_list *names) {
    const wj_value before = wj_field(r, schema, "required");
    wj_list *all = wj_list_join(r, before.type == WJ_LIST ? before.list : wj_list_new(r), names);
    wj_set_field(r, schema, "required", wj_of_list(WJ_LIST, all));
}

// Both are plain.
static void merge(wj_run *r, wj_dict *into, const wj_dict *from);

static void merge_properties(wj_run *r, wj_dict *into, const wj_dict *properties) {
    wj_dict *all = dict_in(r, into, "properties");
    for (size_t i = 0; i < properties->n; i++) {
        const wj_entry *e = &properties->entries[i];
        const wj_value known = wj_dict_find(r, all, e->key);
        if (known.type == WJ_DICT)
            merge(r, known.dict, e->value.dict);
        else
            wj_dict_set(r, all, e->key, e->value);
    }
}

// Two lists of options, say, cannot be made one.
static void keep_apart(wj_run *r, wj_dict *into, const wj_entry *keyword) {
    wj_dict *apart = wj_dict_new(r);
    wj_dict_set(r, apart, keyword->key, keyword->value);
    const wj_value others = wj_field(r, into, "allOf");
    wj_list *all = wf_list_of(r, wj_of_dict(apart));
    if (others.type == WJ_LIST) all = wj_list_join(r, others.list, all);
    wj_set_field(r, into, "allOf", wj_of_list(WJ_LIST, all));
}

static void merge(wj_run *r, wj_dict *into, const wj_dict *from) {
    wj_enter(r);
    for (size_t i = 0; i < from->n; i++) {
        const wj_entry *e = &from->entries[i];
        const wj_value known = wj_dict_find(r, into, e->key);
        if (wj_is_word(e->key, "properties")) {
            merge_properties(r, into, e->value.dict);
        } else if (wj_is_word(e->key, "required")) {
            require(r, into, e->value.list);
        } else if (known.type == WJ_DICT || known.type == WJ_LIST) {
            if (!wj_equal(r, known, e->value)) keep_apart(r, into, e);
        } else {
            wj_dict_set(r, into, e->key, e->value);
        }
    }
    wj_leave(r);
}

// Follows a JSON Pointer through objects. NULL if it leads nowhere.
static wj_dict *target_of(const planer *p, const wj_string *reference) {
    wj_run *r = p->r;
    wj_value at = p->root;
    if (!wj_equals_text(reference, "#") && !wj_has_at(r, reference, 0, wj_literal(r, "#/"))) return NULL;
    for (size_t start = 2, end; start <= reference->n_bytes && at.type == WJ_DICT; start = end + 1) {
        end = wj_find(r, reference, wj_literal(r, "/"), start);
        if (end == WJ_NOWHERE) end = reference->n_bytes;
        at = wj_dict_find(r, at.dict, wj_of_string(wj_substring(r, reference, start, end)));
    }
    return at.type == WJ_DICT ? at.dict : NULL;
}

static void add_reference(planer *p, wj_dict *out, wj_value reference, const ancestor *parent) {
    wj_dict *target = p->n_left ? target_of(p, reference.string) : NULL;
    for (const ancestor *a = parent; a && target; a = a->parent)
        if (a->schema == target) target = NULL;
    if (target) {
        merge(p->r, out, plain(p, wj_of_dict(target), parent));
    } else {
        wj_set_field(p->r, out, "$ref", reference);
        p->keeps_reference = true;
    }
}

static wj_list *plain_list(planer *p, const wj_list *schemas, const ancestor *parent) {
    wj_list *out = wj_list_new(p->r);
    for (size_t i = 0; i < schemas->n; i++)
        wj_push(p->r, out, wj_of_dict(plain(p, wj_at(schemas, i), parent)));
    return out;
}

// `options` are schemas or the names of types. Gives the one that is not null, if there is only one.
static wj_value sole_option(wj_run *r, wj_dict *out, const wj_list *options) {
    wj_value sole = wj_absent();
    for (size_t i = 0; i < options->n; i++) {
        const wj_value option = wj_at(options, i);
        if (wj_is_word(option.type == WJ_DICT ? wj_field(r, option.dict, "type") : option, "null")) continue;
        if (sole.type != WJ_ABSENT) return wj_absent();
        sole = option;
    }
    if (sole.type != WJ_ABSENT && options->n > 1) wj_set_field(r, out, "nullable", wj_bool(true));
    return sole;
}

static void add_properties(planer *p, wj_dict *own, const wj_dict *properties, const ancestor *parent) {
    wj_run *r = p->r;
    wj_dict *all = dict_in(r, own, "properties");
    for (size_t i = 0; i < properties->n; i++) {
        const wj_entry *e = &properties->entries[i];
        wj_dict_set(r, all, e->key, wj_of_dict(plain(p, e->value, parent)));
        const wj_value flag = wj_field(r, e->value.type == WJ_DICT ? e->value.dict : NULL, "required");
        if (flag.type == WJ_BOOL && flag.integer) require(r, own, wf_list_of(r, e->key));
    }
}

// Keywords that bring in other schemas are merged into `out` at once. The others go to `own`.
static void add_list(planer *p, wj_dict *out, wj_dict *own, const wj_entry *e, const ancestor *parent) {
    wj_run *r = p->r;
    if (wj_is_word(e->key, "required")) {
        require(r, own, e->value.list);
    } else if (wj_is_word(e->key, "type")) {
        const wj_value sole = sole_option(r, own, e->value.list);
        wj_dict_set(r, own, e->key, sole.type == WJ_STRING ? sole : e->value);
    } else if (wf_is_listed(r, e->key, " allOf anyOf oneOf items prefixItems ")) {
        wj_list *parts = plain_list(p, e->value.list, parent);
        const wj_value sole =
            wf_is_listed(r, e->key, " anyOf oneOf ") ? sole_option(r, own, parts) : wj_absent();
        if (sole.type == WJ_DICT) parts = wf_list_of(r, sole);
        if (sole.type == WJ_DICT || wj_is_word(e->key, "allOf"))
            for (size_t i = 0; i < parts->n; i++) merge(r, out, wj_at(parts, i).dict);
        else
            wj_dict_set(r, own, e->key, wj_of_list(WJ_LIST, parts));
    } else if (wj_is_word(e->key, "properties")) {
        if (e->value.list->n) wj_set_field(r, own, "listedProperties", e->value);
    } else if (!wj_is_word(e->key, "description")) {
        wj_dict_set(r, own, e->key, e->value);
    }
}

static void add_keyword(planer *p, wj_dict *out, wj_dict *own, const wj_entry *e, const ancestor *parent) {
    wj_run *r = p->r;
    const wj_type type = e->value.type;
    if (wf_is_listed(r, e->key, " $defs definitions $schema ")) return;
    if (type == WJ_LIST) {
        add_list(p, out, own, e, parent);
    } else if (type == WJ_STRING && wj_is_word(e->key, "$ref")) {
        add_reference(p, out, e->value, parent);
    } else if (type == WJ_DICT && wj_is_word(e->key, "properties")) {
        add_properties(p, own, e->value.dict, parent);
    } else if (type == WJ_DICT && wf_is_listed(r, e->key, " items additionalProperties ")) {
        wj_dict_set(r, own, e->key, wj_of_dict(plain(p, e->value, parent)));
    } else if (wj_is_word(e->key, "const")) {
        wj_set_field(r, own, "enum", wj_of_list(WJ_LIST, wf_list_of(r, e->value)));
    } else if (wf_is_listed(r, e->key, " type description ")
                   ? type == WJ_STRING
                   : type != WJ_NONE &&
                         !wf_is_listed(r, e->key, " properties required items enum allOf anyOf oneOf ")) {
        wj_dict_set(r, own, e->key, e->value);
        p->keeps_reference |= type == WJ_DICT &&
                              wj_find(r, wf_as_json(r, e->value), wj_literal(r, "\"$ref\""), 0) != WJ_NOWHERE;
    }
}

// Templates choose by the type what else to show.
static const char *implied_type(wj_run *r, const wj_dict *schema) {
    if (wj_is_given(wj_field(r, schema, "properties"))) return "object";
    if (wj_is_given(wj_field(r, schema, "items"))) return "array";
    const wj_value values = wj_field(r, schema, "enum");
    for (size_t i = 0; values.type == WJ_LIST && i < values.list->n; i++)
        if (wj_at(values.list, i).type != WJ_STRING) return NULL;
    return wj_is_true(values) ? "string" : NULL;
}

static wj_dict *plain(planer *p, wj_value schema, const ancestor *parent) {
    wj_run *r = p->r;
    wj_dict *out = wj_dict_new(r), *own = wj_dict_new(r);
    if (schema.type == WJ_STRING) wj_set_field(r, out, "type", schema);
    if (schema.type != WJ_DICT) return out;
    p->n_left -= p->n_left > 0;
    wj_enter(r);
    const ancestor self = {schema.dict, parent};
    for (size_t i = 0; i < schema.dict->n; i++) add_keyword(p, out, own, &schema.dict->entries[i], &self);
    wj_leave(r);
    merge(r, out, own);
    const char *type = implied_type(r, out);
    if (type && !wj_is_given(wj_field(r, out, "type"))) wj_set_field(r, out, "type", wj_word(r, type));
    return out;
}

static size_t count_objects(wj_run *r, wj_value v) {
    size_t n = v.type == WJ_DICT;
    wj_enter(r);
    for (size_t i = 0; v.type == WJ_DICT && i < v.dict->n; i++)
        n += count_objects(r, v.dict->entries[i].value);
    for (size_t i = 0; v.type == WJ_LIST && i < v.list->n; i++) n += count_objects(r, wj_at(v.list, i));
    wj_leave(r);
    return n;
}

// A template that finds no properties says that the tool takes no arguments.
static void hoist_options(wj_run *r, wj_dict *root, wj_value options) {
    wj_dict *all = dict_in(r, root, "properties");
    for (size_t i = 0; options.type == WJ_LIST && i < options.list->n; i++) {
        const wj_value own = wj_field(r, wj_at(options.list, i).dict, "properties");
        for (size_t k = 0; own.type == WJ_DICT && k < own.dict->n; k++)
            if (wj_dict_find(r, all, own.dict->entries[k].key).type == WJ_ABSENT)
                wj_dict_set(r, all, own.dict->entries[k].key, own.dict->entries[k].value);
    }
}

wj_dict *wf_plain_schema(wj_run *r, wj_value schema) {
    planer p = {r, schema, MIN_BUDGET + MAX_GROWTH * count_objects(r, schema), false};
    wj_dict *root = plain(&p, schema, NULL);
    if (p.n_left == 0) root = plain(&p, schema, NULL); // with no reference written out
    hoist_options(r, root, wj_field(r, root, "anyOf"));
    hoist_options(r, root, wj_field(r, root, "oneOf"));
    require(r, root, wj_list_new(r));
    for (size_t i = 0; p.keeps_reference && i < schema.dict->n; i++) {
        const wj_entry *e = &schema.dict->entries[i];
        if (wf_is_listed(r, e->key, " $defs definitions ")) wj_dict_set(r, root, e->key, e->value);
    }
    return root;
}

#include "chat/template/steps.h"
#include "chat/template/tags.h"

// A name is traced by a character of its own in place of its first, so that it keeps its length. These are
// printable, and so rare that the schema will not have them.
enum { FIRST_TRACER = 0x20000, MAX_TRACERS = 40000 };

typedef enum { KEEP_NAMES, TRACE_NAMES, DISGUISE_NAMES } renaming;

typedef struct {
    wj_run *r;
    renaming names;
    const char *values; // the keywords whose values are traced
    size_t n_tracers;
} copier;

static wj_value traced(copier *c, wj_value v) {
    wj_builder b = {0};
    wj_add_char(c->r, &b, FIRST_TRACER + (int32_t)(c->n_tracers++ % MAX_TRACERS), true);
    if (v.type == WJ_STRING && v.string->n_bytes) {
        size_t second = 0;
        wj_next_char(v.string, &second);
        wj_add_part(c->r, &b, v.string, second, v.string->n_bytes);
    }
    return wj_of_string(wj_built(c->r, &b));
}

static wj_value traced_values(copier *c, wj_value v) {
    if (v.type != WJ_LIST) return traced(c, v);
    wj_list *all = wj_list_new(c->r);
    for (size_t i = 0; i < v.list->n; i++)
        wj_push(c->r, all, wj_is_given(wj_at(v.list, i)) ? traced(c, wj_at(v.list, i)) : wj_none());
    return wj_of_list(WJ_LIST, all);
}

static wj_value copied(copier *c, wj_value schema);

static wj_value renamed(copier *c, wj_value name) {
    if (c->names == DISGUISE_NAMES) return wj_of_string(wf_disguised_name(c->r, name.string));
    return c->names == TRACE_NAMES ? traced(c, name) : name;
}

static void copy_properties(copier *c, wj_dict *copy, const wj_dict *properties, wj_value required) {
    wj_run *r = c->r;
    wj_dict *all = wj_dict_new(r), *new_names = wj_dict_new(r);
    for (size_t i = 0; i < properties->n; i++) {
        const wj_entry *e = &properties->entries[i];
        const wj_value name = renamed(c, e->key);
        wj_dict_set(r, new_names, e->key, name);
        wj_dict_set(r, all, name, copied(c, e->value));
    }
    wj_set_field(r, copy, "properties", wj_of_dict(all));
    if (required.type != WJ_LIST) return;
    wj_list *names = wj_list_new(r);
    for (size_t i = 0; i < required.list->n; i++) {
        const wj_value name = wj_at(required.list, i);
        const wj_value other = name.type == WJ_STRING ? wj_dict_find(r, new_names, name) : wj_absent();
        wj_push(r, names, other.type == WJ_STRING ? other : name);
    }
    wj_set_field(r, copy, "required", wj_of_list(WJ_LIST, names));
}

// A definition, or a parameter whose author left out `properties`.
static bool is_named_schema(wj_run *r, const wj_entry *e) {
    return e->value.type == WJ_DICT && wj_field(r, e->value.dict, "type").type == WJ_STRING &&
           !wf_is_listed(
               r, e->key,
               " function parameters return response properties default const items additionalItems "
               "additionalProperties propertyNames contains not if then else ");
}

static wj_dict *copied_keywords(copier *c, const wj_dict *schema) {
    wj_run *r = c->r;
    wj_dict *copy = wj_dict_new(r);
    for (size_t i = 0; i < schema->n; i++) {
        const wj_entry *e = &schema->entries[i];
        const bool stays = wf_is_listed(r, e->key, " properties default examples enum const ");
        wj_dict_set(r, copy, c->names == TRACE_NAMES && is_named_schema(r, e) ? traced(c, e->key) : e->key,
                    wf_is_listed(r, e->key, c->values) ? traced_values(c, e->value)
                    : stays                            ? e->value
                                                       : copied(c, e->value));
    }
    const wj_value properties = wj_field(r, schema, "properties");
    if (properties.type == WJ_LIST && c->names != DISGUISE_NAMES)
        wj_set_field(r, copy, "properties", traced_values(c, properties));
    if (properties.type == WJ_DICT)
        copy_properties(c, copy, properties.dict, wj_field(r, schema, "required"));
    return copy;
}

static wj_value copied(copier *c, wj_value schema) {
    wj_enter(c->r);
    if (schema.type == WJ_DICT) {
        schema.dict = copied_keywords(c, schema.dict);
    } else if (schema.type == WJ_LIST) {
        wj_list *all = wj_list_new(c->r);
        for (size_t i = 0; i < schema.list->n; i++) wj_push(c->r, all, copied(c, wj_at(schema.list, i)));
        schema.list = all;
    }
    wj_leave(c->r);
    return schema;
}

typedef struct {
    wj_run *r;
    const wf_dialect *d;
} fitter;

// NULL if the template trips over it.
static wj_string *prompt_with(const fitter *f, wj_value tool) {
    wj_run *r = f->r;
    const wf_conversation c = {.messages =
                                   wf_list_of(r, wj_of_dict(wf_new_message(r, "user", wj_literal(r, "?")))),
                               .variables = wj_dict_new(r),
                               .has_tools = true};
    wj_set_field(r, c.variables, "tools", wj_of_list(WJ_LIST, wf_list_of(r, tool)));
    wj_set_field(r, c.variables, "documents", wj_none());
    wj_set_field(r, c.variables, "add_generation_prompt", wj_bool(true));
    return wf_dialect_try(r, f->d, &c);
}

static bool has_tracers(wj_run *r, const wj_string *prompt, size_t n_tracers) {
    if (n_tracers > MAX_TRACERS) return false;
    bool *is_seen = memset(wj_allocate(r, n_tracers + 1, sizeof *is_seen), 0, n_tracers + 1);
    wj_charge_bytes(r, prompt->n_bytes);
    for (size_t at = 0; at < prompt->n_bytes;) {
        const size_t tracer = (size_t)(wj_next_char(prompt, &at) - FIRST_TRACER);
        if (tracer < n_tracers) is_seen[tracer] = true;
    }
    return memchr(is_seen, false, n_tracers) == NULL;
}

typedef enum { TRIPS, HIDES, SHOWS } verdict;

// Tracing shows what the template passes over by its place. What it passes over by its name, as Gemma 4 does
// with `description`, makes the prompt shorter than the traced one.
static verdict judge_shown(const fitter *f, wj_value tool, const char *values) {
    wj_run *r = f->r;
    if (!prompt_with(f, tool)) return TRIPS;
    copier tracing = {r, TRACE_NAMES, values, 0}, keeping = {r, KEEP_NAMES, values, 0};
    wj_string *all = prompt_with(f, copied(&tracing, tool));
    if (!all || !has_tracers(r, all, tracing.n_tracers)) return HIDES;
    wj_string *named = prompt_with(f, copied(&keeping, tool));
    return named && wj_count_chars(r, named) >= wj_count_chars(r, all) ? SHOWS : HIDES;
}

static verdict judge(const fitter *f, wj_value tool, const char *values) {
    const wj_memory before = f->r->memory;
    const verdict v = judge_shown(f, tool, values);
    wj_rewind(f->r, before);
    return v;
}

static wj_value tool_of(wj_run *r, wj_string *name, wj_string *description, const wj_dict *keywords) {
    wj_dict *tool = wj_dict_new(r), *function = wj_dict_new(r), *schema = wj_dict_new(r);
    wj_set_field(r, schema, "type", wj_word(r, "object"));
    wj_set_field(r, schema, "properties", wj_of_dict(wj_dict_new(r)));
    wj_set_field(r, schema, "required", wj_of_list(WJ_LIST, wj_list_new(r)));
    wj_dict_update(r, schema, keywords);
    wf_set_text(r, function, "name", name);
    wf_set_text(r, function, "description", description);
    wj_set_field(r, function, "parameters", copied(&(copier){r, DISGUISE_NAMES, " ", 0}, wj_of_dict(schema)));
    wj_set_field(r, tool, "type", wj_word(r, "function"));
    wj_set_field(r, tool, "function", wj_of_dict(function));
    return wj_of_dict(tool);
}

// The last two are what could not be made plain, and so must be shown as it is.
static verdict judge_keywords(const fitter *f, const wj_dict *keywords) {
    return judge(f, tool_of(f->r, wj_literal(f->r, "f"), wj_literal(f->r, "d"), keywords),
                 " enum const $ref listedProperties ");
}

static verdict judge_parameter(const fitter *f, wj_value name, wj_dict *schema) {
    wj_dict *properties = wj_dict_new(f->r), *keywords = wj_dict_new(f->r);
    wj_dict_set(f->r, properties, name, wj_of_dict(schema));
    wj_set_field(f->r, keywords, "properties", wj_of_dict(properties));
    return judge_keywords(f, keywords);
}

static wj_string *with_schema(wj_run *r, wj_string *description, wj_dict *schema) {
    wj_string *note = wj_concatenate(r, wj_literal(r, "JSON Schema: "), wf_as_json(r, wj_of_dict(schema)));
    return wf_joined(r, description, " ", note);
}

static wj_dict *fitted_parameter(const fitter *f, wj_value name, const wj_dict *plain) {
    wj_run *r = f->r;
    wj_dict *schema = wf_without(r, plain, " ");
    wj_string *description = wf_text_in(r, plain, "description");
    wf_set_text(r, schema, "description", description);
    const verdict v = judge_parameter(f, name, schema);
    if (v == SHOWS) return schema;
    if (v == TRIPS) {
        schema = wj_dict_new(r);
        wf_set_text(r, schema, "description", description);
        if (wj_field(r, plain, "type").type == WJ_STRING)
            wj_set_field(r, schema, "type", wj_field(r, plain, "type"));
        if (judge_parameter(f, name, schema) == TRIPS) schema = wf_without(r, schema, " type ");
    }
    wf_set_text(r, schema, "description", with_schema(r, description, wf_without(r, plain, " description ")));
    return schema;
}

static wj_value fitted_tool(const fitter *f, wj_value tool) {
    wj_run *r = f->r;
    const wj_dict *function = wf_function_of(r, tool).dict;
    const wj_dict *root = wf_plain_schema(r, wj_field(r, function, "parameters"));
    wj_string *description = wf_text_in(r, function, "description");
    wj_dict *keywords = wf_without(r, root, " type properties required ");
    if (keywords->n && judge_keywords(f, keywords) != SHOWS) {
        description = with_schema(r, description, keywords);
        keywords = wj_dict_new(r);
    }
    const wj_dict *plain = wj_field(r, root, "properties").dict;
    wj_dict *properties = wj_dict_new(r);
    for (size_t i = 0; i < plain->n; i++) {
        const wj_entry *e = &plain->entries[i];
        wj_dict_set(r, properties, e->key, wj_of_dict(fitted_parameter(f, e->key, e->value.dict)));
    }
    wj_set_field(r, keywords, "properties", wj_of_dict(properties));
    wj_set_field(r, keywords, "required", wj_field(r, root, "required"));
    return tool_of(r, wf_text_in(r, function, "name"), description, keywords);
}

void wf_fit_tools(wj_run *r, const wf_dialect *d, wf_conversation *c) {
    const fitter f = {r, d};
    const wj_list *given = wj_field(r, c->variables, "tools").list;
    wj_list *tools = wj_list_new(r);
    for (size_t i = 0; i < given->n; i++) {
        const wj_value tool = wj_at(given, i);
        // Some templates have tools of other kinds, which have no name.
        const bool is_function = wj_is_given(wj_field(r, wf_function_of(r, tool).dict, "name"));
        wj_push(r, tools,
                is_function && judge(&f, tool, " enum const ") != SHOWS ? fitted_tool(&f, tool) : tool);
    }
    wj_set_field(r, c->variables, "tools", wj_of_list(WJ_LIST, tools));
}

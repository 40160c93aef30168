// The form that a reply must have, under the names that each server gives it.
#include "request/lark.h"
#include "request/request.h"
#include "text/grammar/grammar.h"

#include <ctype.h>

typedef enum {
    TEXT,
    ANY_OBJECT,
    SCHEMA,
    GRAMMAR,
    PATTERN,
    CHOICES,
    JSON_OR_SCHEMA, // Ollama's
    TYPED,          // an object whose `type` says which
} form_kind;

typedef struct {
    form_kind kind;
    wf_field value;
} form;

static const struct {
    const char *path;
    form_kind kind;
} FORMS[] = {
    {"response_format", TYPED},
    {"json_schema", SCHEMA},
    {"grammar", GRAMMAR},
    {"structured_outputs.json", SCHEMA},
    {"structured_outputs.json_object", ANY_OBJECT},
    {"structured_outputs.grammar", GRAMMAR},
    {"structured_outputs.regex", PATTERN},
    {"structured_outputs.choice", CHOICES},
    {"guided_json", SCHEMA},
    {"guided_grammar", GRAMMAR},
    {"guided_regex", PATTERN},
    {"guided_choice", CHOICES},
    {"ebnf", GRAMMAR},
    {"regex", PATTERN},
    {"grammar_string", GRAMMAR},
    {"regex_pattern", PATTERN},
    {"format", JSON_OR_SCHEMA},
};

// Compiling

static bool compile(weft_request *r, wf_grammar_syntax syntax, const char *source, wf_field origin) {
    weft_error err;
    weft_grammar_free(r->grammar); // that of the defaults
    r->grammar = NULL;
    if (wf_grammar_new(&r->grammar, r->model->tokenizer, syntax, source, &err) != WEFT_OK)
        return fail_error(origin.error, origin.path, &err);
    r->plan.grammar = r->grammar;
    return true;
}

// vLLM and SGLang also take a schema's text.
static bool compile_schema(weft_request *r, wf_field schema) {
    const char *given = "";
    if (json_is_string(schema.json))
        return wf_read_string(schema, &given) && compile(r, WF_JSON_SCHEMA, given, schema);
    if (!json_is_object(schema.json) && !json_is_boolean(schema.json))
        return refuse_type(schema, "an object");
    char *text = wf_json_dump(schema.json, JSON_COMPACT | JSON_ENCODE_ANY);
    const bool is_compiled = text ? compile(r, WF_JSON_SCHEMA, text, schema) : fail_memory(schema.error);
    free(text);
    return is_compiled;
}

static bool spell_choices(wf_held_text *pattern, wf_field choices) {
    TRY(wf_expect_array(choices));
    if (json_array_size(choices.json) == 0) return refuse_field(choices, "must not be empty");
    bool fits = wf_held_add(pattern, "", 0, NULL) == WEFT_OK;
    for (size_t i = 0; fits && i < json_array_size(choices.json); i++) {
        const char *text = "";
        TRY(wf_require_field(wf_field_item(choices, i)) && wf_read_string(wf_field_item(choices, i), &text));
        fits = wf_held_add(pattern, "|", i > 0, NULL) == WEFT_OK;
        for (; fits && *text; text++)
            fits = wf_held_add(pattern, "\\", ispunct((unsigned char)*text) != 0, NULL) == WEFT_OK &&
                   wf_held_add(pattern, text, 1, NULL) == WEFT_OK;
    }
    return fits || fail_memory(choices.error);
}

static bool compile_spelled(weft_request *r, wf_field value,
                            bool (*spell)(wf_held_text *pattern, wf_field value)) {
    wf_held_text pattern = {0};
    const bool is_compiled = spell(&pattern, value) && compile(r, WF_PATTERN, pattern.bytes, value);
    free(pattern.bytes);
    return is_compiled;
}

static bool compile_form(weft_request *r, form f) {
    const char *text = "";
    switch (f.kind) {
    case ANY_OBJECT: return compile(r, WF_JSON_SCHEMA, "{\"type\":\"object\"}", f.value);
    case SCHEMA: return compile_schema(r, f.value);
    case CHOICES: return compile_spelled(r, f.value, spell_choices);
    case PATTERN: return wf_read_string(f.value, &text) && compile(r, WF_PATTERN, text, f.value);
    case GRAMMAR:
        TRY(wf_read_string(f.value, &text));
        if (!strstr(text, "::=") && strstr(text, "start"))
            return compile_spelled(r, f.value, wf_lark_to_pattern);
        return compile(r, WF_GBNF, text, f.value);
    default: return true;
    }
}

// Reading

// OpenAI's `response_format`. The last three types, and the names beside `schema`, are other servers'.
static bool read_typed(form *f) {
    static const form_kind KINDS[] = {TEXT, ANY_OBJECT, SCHEMA, ANY_OBJECT, PATTERN, GRAMMAR};
    const wf_field format = f->value, type = wf_field_member(format, "type");
    const wf_field wrapper = wf_field_member(format, "json_schema");
    int index = 0;
    TRY(wf_expect_object(format) && wf_expect_object(wrapper));
    if (json_object_size(format.json)) TRY(wf_require_field(type));
    TRY(wf_read_choice(type, NAMES("text", "json_object", "json_schema", "json", "regex", "grammar"),
                       &index));
    f->kind = KINDS[index];
    const wf_field inner =
        json_object_size(wrapper.json)
            ? wf_field_member(wrapper, "schema")
            : wf_field_any(format, NAMES("value", "schema", "pattern", "regex", "grammar"));
    if (f->kind == ANY_OBJECT && (inner.json || json_object_size(wrapper.json))) f->kind = SCHEMA;
    if (f->kind == TEXT || f->kind == ANY_OBJECT) return true;
    f->value = inner;
    if (inner.json || f->kind != SCHEMA) return wf_require_field(inner);
    return wf_require_field(wrapper.json ? wf_field_member(wrapper, "schema") : wrapper);
}

// Leaves one of the kinds that can be compiled.
static bool simplify(form *f) {
    if (!f->value.json || wf_field_is(f->value, "")) f->kind = TEXT;
    if (f->kind == TYPED || (f->kind == GRAMMAR && json_is_object(f->value.json))) return read_typed(f);
    if (f->kind == ANY_OBJECT && !json_is_true(f->value.json)) {
        f->kind = TEXT;
        return wf_read_bool(f->value, &(bool){false});
    }
    if (f->kind != JSON_OR_SCHEMA) return true;
    int is_json = 0;
    if (!json_is_object(f->value.json)) TRY(wf_read_choice(f->value, NAMES("text", "json"), &is_json));
    f->kind = json_is_object(f->value.json) ? SCHEMA : is_json ? ANY_OBJECT : TEXT;
    return true;
}

// A client that serves several servers says the same under several names.
static bool merge(form *chosen, const form *f, const char *chosen_name, const char *name) {
    if (f->kind == chosen->kind && (f->kind == ANY_OBJECT || json_equal(f->value.json, chosen->value.json)))
        return true;
    if (f->kind == ANY_OBJECT && chosen->kind == SCHEMA) return true;
    if (chosen->kind != TEXT && (chosen->kind != ANY_OBJECT || f->kind != SCHEMA))
        return refuse(f->value.error, name, "cannot be given with '%s'", chosen_name);
    *chosen = *f;
    return true;
}

bool wf_read_form(weft_request *r, wf_field body) {
    form chosen = {TEXT, body};
    const char *chosen_name = "";
    TRY(wf_expect_object(wf_field_member(body, "structured_outputs")));
    for (size_t i = 0; i < WF_COUNT(FORMS); i++) {
        form f = {FORMS[i].kind, wf_field_at(body, FORMS[i].path)};
        TRY(simplify(&f));
        if (f.kind == TEXT) continue;
        TRY(merge(&chosen, &f, chosen_name, FORMS[i].path));
        chosen_name = FORMS[i].path;
    }
    return compile_form(r, chosen);
}

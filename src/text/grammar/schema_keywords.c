// Which keywords exist, and what their values must be. As the standard says, any other is an annotation.
#include "text/grammar/schema.h"

enum { COUNT = 128, SCHEMA = WF_TYPE_OBJECT | WF_TYPE_BOOLEAN };

typedef struct {
    const char *name;
    unsigned takes;
    bool is_plain;
} keyword;

static const keyword KEYWORDS[] = {
    {"type", WF_TYPE_STRING | WF_TYPE_ARRAY, true},
    {"not", SCHEMA, true},
    {"$ref", WF_TYPE_STRING, false},
    {"allOf", WF_TYPE_ARRAY, false},
    {"anyOf", WF_TYPE_ARRAY, false},
    {"oneOf", WF_TYPE_ARRAY, false},
    {"enum", WF_TYPE_ARRAY, false},

    {"minLength", COUNT, true},
    {"maxLength", COUNT, true},
    {"pattern", WF_TYPE_STRING, true},
    {"format", WF_TYPE_STRING, true},

    {"minimum", WF_TYPE_NUMBER, true},
    {"maximum", WF_TYPE_NUMBER, true},
    {"exclusiveMinimum", WF_TYPE_NUMBER | WF_TYPE_BOOLEAN, true},
    {"exclusiveMaximum", WF_TYPE_NUMBER | WF_TYPE_BOOLEAN, true},
    {"multipleOf", WF_TYPE_NUMBER, true},

    {"prefixItems", WF_TYPE_ARRAY, true},
    {"items", SCHEMA | WF_TYPE_ARRAY, true},
    {"additionalItems", SCHEMA, true},
    {"minItems", COUNT, true},
    {"maxItems", COUNT, true},
    {"uniqueItems", WF_TYPE_BOOLEAN, true},

    {"properties", WF_TYPE_OBJECT, true},
    {"patternProperties", WF_TYPE_OBJECT, true},
    {"additionalProperties", SCHEMA, true},
    {"propertyNames", SCHEMA, true},
    {"required", WF_TYPE_ARRAY, true},
    {"minProperties", COUNT, true},
    {"maxProperties", COUNT, true},
};

static const char *const UNENFORCED[] = {"if",
                                         "contains",
                                         "dependencies",
                                         "dependentRequired",
                                         "dependentSchemas",
                                         "unevaluatedItems",
                                         "unevaluatedProperties",
                                         "$dynamicRef",
                                         "$recursiveRef"};

static const struct {
    const char *name;
    unsigned types;
} TYPES[] = {{"object", WF_TYPE_OBJECT}, {"array", WF_TYPE_ARRAY},     {"string", WF_TYPE_STRING},
             {"number", WF_TYPE_NUMBER}, {"integer", WF_TYPE_INTEGER}, {"boolean", WF_TYPE_BOOLEAN},
             {"null", WF_TYPE_NULL}};

unsigned wf_type_of(const json_t *value) {
    const double x = json_number_value(value);
    switch (json_typeof(value)) {
    case JSON_OBJECT: return WF_TYPE_OBJECT;
    case JSON_ARRAY: return WF_TYPE_ARRAY;
    case JSON_STRING: return WF_TYPE_STRING;
    case JSON_NULL: return WF_TYPE_NULL;
    case JSON_TRUE:
    case JSON_FALSE: return WF_TYPE_BOOLEAN;
    default:
        return x <= -0x1p53 || x >= 0x1p53 || x == (double)(int64_t)x ? WF_TYPE_INTEGER : WF_TYPE_FRACTION;
    }
}

static void check_value(wf_schema *s, const keyword *k, const json_t *value) {
    const unsigned type = wf_type_of(value);
    if (k->takes == COUNT) {
        if (type != WF_TYPE_INTEGER || json_number_value(value) < 0)
            wf_schema_malformed(s, "it must be a whole number, 0 or more");
        return;
    }
    for (size_t i = 0; !(type & k->takes); i++)
        if (TYPES[i].types & k->takes) wf_schema_malformed(s, "it must be a JSON %s", TYPES[i].name);
    if (type == WF_TYPE_STRING && strlen(json_string_value(value)) != json_string_length(value))
        wf_schema_unsupported(s, "it holds a zero byte");
}

static unsigned types_named(wf_schema *s, const json_t *name) {
    if (!json_is_string(name)) wf_schema_malformed(s, "a type must be a JSON string");
    for (size_t i = 0; i < WF_COUNT(TYPES); i++)
        if (strcmp(json_string_value(name), TYPES[i].name) == 0) return TYPES[i].types;
    wf_schema_malformed(s, "'%s' is not a type", json_string_value(name));
}

static unsigned read_types(wf_schema *s, const json_t *type) {
    unsigned types = json_is_array(type) ? 0 : types_named(s, type);
    for (size_t i = 0; i < json_array_size(type); i++) types |= types_named(s, json_array_get(type, i));
    return types;
}

static bool has_only_strings(const json_t *array) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i))) return false;
    return json_is_array(array);
}

// The types that can pass a `not`. Strings are then checked further.
static unsigned read_not(wf_schema *s, const json_t *negated) {
    if (json_is_false(negated)) return WF_TYPE_ANY;
    if (json_object_size(negated) == 0) return 0;
    if (json_object_size(negated) == 1) {
        const json_t *type = json_object_get(negated, "type");
        if (json_is_string(json_object_get(negated, "pattern"))) return WF_TYPE_STRING;
        if (json_is_string(json_object_get(negated, "const")) ||
            has_only_strings(json_object_get(negated, "enum")))
            return WF_TYPE_ANY;
        if (type && (read_types(s, type) & WF_TYPE_NUMBER) != WF_TYPE_INTEGER)
            return WF_TYPE_ANY & ~read_types(s, type);
    }
    wf_schema_unsupported(
        s, "it can be enforced only for {}, a type other than integer, a pattern, or listed strings");
}

static void read_keyword(wf_schema *s, wf_subschema *sub, const char *name, const json_t *value) {
    for (size_t i = 0; i < WF_COUNT(UNENFORCED); i++)
        if (strcmp(name, UNENFORCED[i]) == 0) wf_schema_unsupported(s, "it cannot be enforced");
    for (const keyword *k = KEYWORDS; k < KEYWORDS + WF_COUNT(KEYWORDS); k++) {
        if (strcmp(name, k->name) != 0) continue;
        check_value(s, k, value);
        sub->has_plain_keywords |= k->is_plain;
    }
    if (strcmp(name, "type") == 0) sub->types &= read_types(s, value);
    if (strcmp(name, "not") == 0) sub->types &= read_not(s, value);
    if (strcmp(name, "required") == 0 && !has_only_strings(value))
        wf_schema_malformed(s, "it must list strings");
    if (strcmp(name, "multipleOf") == 0 && json_number_value(value) <= 0)
        wf_schema_malformed(s, "it must be over 0");
    if (strcmp(name, "$id") == 0 && sub->json != s->document && json_is_string(value) &&
        json_string_value(value)[0] != '#')
        s->inner_id = s->site;
}

wf_subschema wf_subschema_read(wf_schema *s, json_t *json) {
    if (!(wf_type_of(json) & SCHEMA)) wf_schema_malformed(s, "a schema must be an object, true or false");
    wf_subschema sub = {.json = json,
                        .types = json_is_false(json) ? 0 : WF_TYPE_ANY,
                        .has_plain_keywords = json_is_false(json)};
    const char *name;
    const json_t *value;
    json_object_foreach(json, name, value) {
        s->site = (wf_site){json, name};
        wf_spend(s->job, 10);
        read_keyword(s, &sub, name, value);
    }
    return sub;
}

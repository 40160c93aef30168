// Which keywords exist, and what their values must be. As the standard says, any other is an annotation.
#include "text/grammar/schema/schema.h"

enum { COUNT = 128, SCHEMA = WF_TYPE_OBJECT | WF_TYPE_BOOLEAN };

typedef struct {
    const char *name;
    unsigned takes;
    bool is_plain;
} keyword;

static const keyword KEYWORDS[] = {
    {"type", WF_TYPE_STRING | WF_TYPE_ARRAY, true},
    {"not", SCHEMA, false},
    {"if", SCHEMA, false},
    {"then", SCHEMA, false},
    {"else", SCHEMA, false},
    {"$ref", WF_TYPE_STRING, false},
    {"$dynamicRef", WF_TYPE_STRING, false},
    {"$recursiveRef", WF_TYPE_STRING, false},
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
    {"contains", SCHEMA, true},
    {"minContains", COUNT, true},
    {"maxContains", COUNT, true},
    {"unevaluatedItems", SCHEMA, true},

    {"properties", WF_TYPE_OBJECT, true},
    {"patternProperties", WF_TYPE_OBJECT, true},
    {"additionalProperties", SCHEMA, true},
    {"propertyNames", SCHEMA, true},
    {"required", WF_TYPE_ARRAY, true},
    {"minProperties", COUNT, true},
    {"maxProperties", COUNT, true},
    {"unevaluatedProperties", SCHEMA, true},
    {"dependencies", WF_TYPE_OBJECT, false},
    {"dependentRequired", WF_TYPE_OBJECT, false},
    {"dependentSchemas", WF_TYPE_OBJECT, false},
};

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

static const keyword *keyword_named(const char *name) {
    for (const keyword *k = KEYWORDS; k < KEYWORDS + WF_COUNT(KEYWORDS); k++)
        if (strcmp(name, k->name) == 0) return k;
    return NULL;
}

bool wf_is_keyword(const char *name) { return keyword_named(name) || strcmp(name, "const") == 0; }

bool wf_is_among(const char *word, const char *const *words) {
    while (*words && strcmp(word, *words) != 0) words++;
    return *words;
}

static bool takes(const keyword *k, const json_t *value) {
    const unsigned type = wf_type_of(value);
    return k->takes == COUNT ? type == WF_TYPE_INTEGER && json_number_value(value) >= 0 : type & k->takes;
}

bool wf_keyword_takes(const char *name, const json_t *value) {
    const keyword *k = keyword_named(name);
    return !k || takes(k, value);
}

static void check_value(wf_schema *s, const keyword *k, const json_t *value) {
    const unsigned type = wf_type_of(value);
    if (k->takes == COUNT) {
        if (!takes(k, value)) wf_schema_malformed(s, "it must be a whole number, 0 or more");
        return;
    }
    for (size_t i = 0; !(type & k->takes); i++)
        if (TYPES[i].types & k->takes) wf_schema_malformed(s, "it must be a JSON %s", TYPES[i].name);
    if (type == WF_TYPE_STRING && strcmp(k->name, "pattern") != 0 &&
        strlen(json_string_value(value)) != json_string_length(value))
        wf_schema_unsupported(s, "it holds a zero byte");
}

unsigned wf_types_named(const char *name) {
    for (size_t i = 0; i < WF_COUNT(TYPES); i++)
        if (strcmp(name, TYPES[i].name) == 0) return TYPES[i].types;
    return 0;
}

static unsigned types_named(wf_schema *s, const json_t *name) {
    if (!json_is_string(name)) wf_schema_malformed(s, "a type must be a JSON string");
    const unsigned types = wf_types_named(json_string_value(name));
    if (!types) wf_schema_malformed(s, "'%s' is not a type", json_string_value(name));
    return types;
}

static unsigned read_types(wf_schema *s, const json_t *type) {
    unsigned types = json_is_array(type) ? 0 : types_named(s, type);
    for (size_t i = 0; i < json_array_size(type); i++) types |= types_named(s, json_array_get(type, i));
    return types;
}

bool wf_has_only_strings(const json_t *array) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i))) return false;
    return json_is_array(array);
}

// Whether a `not` needs no choice. If so, `*types` are those that can pass it.
static bool is_plain_not(wf_schema *s, const json_t *negated, unsigned *types) {
    const json_t *type = json_object_get(negated, "type");
    *types = json_is_false(negated) ? WF_TYPE_ANY : 0;
    if (json_object_size(negated) != 1) return json_object_size(negated) == 0;
    if (type) *types = WF_TYPE_ANY & ~read_types(s, type);
    if (json_is_string(json_object_get(negated, "pattern"))) *types = WF_TYPE_STRING;
    if (json_number_value(json_object_get(negated, "multipleOf")) > 0) *types = WF_TYPE_NUMBER;
    if (json_is_string(json_object_get(negated, "const")) ||
        wf_has_only_strings(json_object_get(negated, "enum")))
        *types = WF_TYPE_ANY;
    return *types || type;
}

static void read_keyword(wf_schema *s, wf_subschema *sub, const char *name, const json_t *value) {
    const keyword *k = keyword_named(name);
    if (!k) return;
    check_value(s, k, value);
    sub->has_plain_keywords |= k->is_plain;
    s->has_unevaluated |= wf_scan(&(const char *){name}, "unevaluated");
    if (strcmp(name, "type") == 0) sub->types &= read_types(s, value);
    unsigned types;
    if (strcmp(name, "not") == 0 && is_plain_not(s, value, &types)) {
        sub->types &= types;
        sub->has_plain_not = sub->has_plain_keywords = true;
    }
    if (strcmp(name, "required") == 0 && !wf_has_only_strings(value))
        wf_schema_malformed(s, "it must list strings");
    if (strcmp(name, "multipleOf") == 0 && json_number_value(value) <= 0)
        wf_schema_malformed(s, "it must be over 0");
}

unsigned wf_draft_of(const json_t *document) {
    const char *uri = json_string_value(json_object_get(document, "$schema"));
    const char *number = uri ? strstr(uri, "draft-0") : NULL;
    return !number ? 2020 : number[strlen("draft-0")] <= '4' ? 4 : 7;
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

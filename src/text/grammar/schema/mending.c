// Tools' schemas are often written by hand or by a model, and no API checks them unless they are strict.
#include "text/grammar/schema/schema.h"

#include <strings.h>

static const char *const TYPE_NAMES[][8] = {
    {"string", "str", "text", "char"},
    {"integer", "int", "long", "int32", "int64"},
    {"number", "float", "double", "decimal"},
    {"boolean", "bool"},
    {"array", "list", "tuple", "set", "arraylist"},
    {"object", "dict", "map", "hashmap", "dictionary"},
    {"null", "none", "nonetype"},
};

// The standard's name for a type such as "String" or "List[int]", or NULL.
static const char *type_meant(const json_t *name) {
    const char *text = json_is_null(name) ? "null" : json_string_value(name);
    const size_t n_bytes = text ? strcspn(text, "[<") : 0;
    if (n_bytes > 0 && strcmp(text + n_bytes, "[]") == 0) return "array";
    for (size_t i = 0; text && i < WF_COUNT(TYPE_NAMES); i++)
        for (const char *const *alias = TYPE_NAMES[i]; *alias; alias++)
            if (strlen(*alias) == n_bytes && strncasecmp(text, *alias, n_bytes) == 0) return TYPE_NAMES[i][0];
    return NULL;
}

// Each of these returns false if memory ran out.

static bool mend_type(json_t *schema) {
    const json_t *type = json_object_get(schema, "type");
    const size_t n = json_is_array(type) ? json_array_size(type) : type && !json_is_null(type);
    json_t *names = json_array();
    bool is_ok = names, is_known = n > 0;
    for (size_t i = 0; is_ok && is_known && i < n; i++) {
        const char *name = type_meant(json_is_array(type) ? json_array_get(type, i) : type);
        is_known = name;
        if (name) is_ok = json_array_append_new(names, json_string(name)) == 0;
    }
    // OpenAPI's way to allow null.
    if (is_ok && json_is_true(json_object_get(schema, "nullable"))) {
        json_t *values = json_object_get(schema, "enum");
        is_ok = json_array_append_new(names, json_string("null")) == 0 &&
                (!json_is_array(values) || json_array_append(values, json_null()) == 0);
    }
    if (is_ok && is_known) is_ok = json_object_set(schema, "type", names) == 0;
    if (!is_known) json_object_del(schema, "type");
    json_decref(names);
    return is_ok;
}

// An enum with no value of the type is meant for the items of an array, or else the type is wrong.
static bool mend_enum(json_t *schema) {
    json_t *values = json_object_get(schema, "enum"), *each;
    unsigned types = 0, listed = 0;
    size_t i;
    json_array_foreach(json_object_get(schema, "type"), i, each) types |=
        wf_types_named(json_string_value(each));
    json_array_foreach(values, i, each) listed |= wf_type_of(each);
    if (!types || !listed || types & listed) return true;
    if (types != WF_TYPE_ARRAY) return json_object_del(schema, "type") == 0;
    return json_object_set_new(schema, "items", json_pack("{sO}", "enum", values)) == 0 &&
           json_object_del(schema, "enum") == 0;
}

static void drop_misfits(json_t *schema) {
    const char *keyword;
    json_t *value;
    void *next;
    json_object_foreach_safe(schema, next, keyword, value) {
        // No value could meet an empty enum, anyOf or oneOf.
        const bool is_empty =
            json_is_array(value) && json_array_size(value) == 0 && strcmp(keyword, "const") != 0;
        if (is_empty || !wf_keyword_takes(keyword, value)) json_object_del(schema, keyword);
    }
    json_t *required = json_object_get(schema, "required");
    for (size_t i = json_array_size(required); i-- > 0;) {
        const json_t *name = json_array_get(required, i);
        if (!json_is_string(name) || strlen(json_string_value(name)) < json_string_length(name))
            json_array_remove(required, i);
    }
}

static bool require(json_t *schema, json_t *name) {
    if (!json_is_array(json_object_get(schema, "required")))
        return json_object_set_new(schema, "required", json_pack("[o]", name)) == 0;
    return json_array_append_new(json_object_get(schema, "required"), name) == 0;
}

// "required": "a" on the object, and "required": true on a property, as in draft 3.
static bool mend_required(json_t *schema) {
    json_t *one = json_object_get(schema, "required"), *properties = json_object_get(schema, "properties"),
           *property;
    bool is_ok = !json_is_string(one) || !json_object_get(properties, json_string_value(one)) ||
                 require(schema, json_incref(one));
    const char *name;
    json_object_foreach(properties, name, property) {
        if (is_ok && json_is_true(json_object_get(property, "required")))
            is_ok = require(schema, json_string(name));
    }
    return is_ok;
}

static bool mend(json_t *schema);

// What should stand in the place of a subschema, as a new reference; NULL if memory ran out.
static json_t *mended(json_t *part) {
    if (json_is_string(part) && type_meant(part)) return json_pack("{ss}", "type", type_meant(part));
    if (json_is_object(part)) return mend(part) ? json_incref(part) : NULL;
    return json_boolean(!json_is_false(part));
}

static bool mend_parts(json_t *schema) {
    static const char *const SINGLE[] = {
        "items", "additionalItems",  "additionalProperties", "propertyNames", "contains", "not", "if", "then",
        "else",  "unevaluatedItems", "unevaluatedProperties"};
    static const char *const LISTS[] = {"items", "prefixItems", "allOf", "anyOf", "oneOf"};
    static const char *const MAPS[] = {"properties", "patternProperties", "dependentSchemas", "$defs",
                                       "definitions"};
    bool is_ok = true;
    const char *name;
    size_t index;
    json_t *part;
    for (size_t i = 0; i < WF_COUNT(SINGLE); i++) {
        part = json_object_get(schema, SINGLE[i]);
        if (json_is_object(part) || json_is_string(part))
            is_ok &= json_object_set_new(schema, SINGLE[i], mended(part)) == 0;
    }
    for (size_t i = 0; i < WF_COUNT(LISTS); i++) {
        json_t *list = json_object_get(schema, LISTS[i]);
        json_array_foreach(list, index, part) is_ok &= json_array_set_new(list, index, mended(part)) == 0;
    }
    for (size_t i = 0; i < WF_COUNT(MAPS); i++) {
        json_t *map = json_object_get(schema, MAPS[i]);
        json_object_foreach(map, name, part) is_ok &= json_object_set_new(map, name, mended(part)) == 0;
    }
    return is_ok;
}

static bool mend(json_t *schema) {
    // PHP writes an empty object so.
    const json_t *properties = json_object_get(schema, "properties");
    if (json_is_array(properties) && json_array_size(properties) == 0 &&
        json_object_set_new(schema, "properties", json_object()) != 0)
        return false;
    if (!mend_required(schema) || !mend_parts(schema) || !mend_type(schema) || !mend_enum(schema))
        return false;
    drop_misfits(schema);
    return true;
}

weft_status wf_mend_schema(json_t *schema, weft_error *err) {
    // Whatever it says, the arguments are an object.
    const char *type = type_meant(json_object_get(schema, "type"));
    if (type && strcmp(type, "object") != 0) json_object_del(schema, "type");
    return mend(schema) ? WEFT_OK : wf_fail_memory(err, "compiling a tool's schema");
}

// What people give in place of a schema. Read as one, it would allow anything.
#include "text/grammar/schema/schema.h"

// Each of these may hold a schema, or another wrapper.
static const char *const INNER[] = {"schema",        "json_schema", "response_format", "text",
                                    "output_config", "format",      "function",        "parameters",
                                    "input_schema",  NULL};

static bool is_wrapper(json_t *object) {
    static const char *const TYPES[] = {"json_schema", "json_object", "function", NULL};
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        const bool is_own = strcmp(key, "type") == 0
                                ? json_is_string(value) && wf_is_among(json_string_value(value), TYPES)
                                : strcmp(key, "format") == 0 && json_is_object(value);
        if (!is_own && wf_is_keyword(key)) return false;
    }
    return true;
}

json_t *wf_schema_unwrap(json_t *document) {
    for (const char *const *key = INNER; *key; key++) {
        json_t *inner = json_object_get(document, *key);
        if (json_is_object(inner) && is_wrapper(document)) return wf_schema_unwrap(inner);
    }
    return document;
}

const char *wf_stray_member(json_t *document) {
    static const char *const ANNOTATIONS[] = {"id",        "title",           "description",      "default",
                                              "examples",  "definitions",     "deprecated",       "readOnly",
                                              "writeOnly", "contentEncoding", "contentMediaType", NULL};
    const char *key, *stray = NULL;
    const json_t *value;
    json_object_foreach(document, key, value) {
        if (wf_is_keyword(key) || strcmp(key, "$schema") == 0) return NULL;
        if (!stray && *key != '$' && !wf_is_among(key, ANNOTATIONS)) stray = key;
    }
    return stray;
}

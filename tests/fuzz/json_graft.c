#include "json_graft.h"

#include "json_mutator.h"

#include <string.h>

// clang-format off
const char SCHEMA_STOCK[] = JSON([
    {"type": "object", "properties": {"a": {"type": "integer"}, "é\"": {}}, "required": ["a"],
     "additionalProperties": false, "minProperties": 1, "maxProperties": 2},
    {"patternProperties": {"^a+$": {"type": "null"}}, "propertyNames": {"maxLength": 2},
     "additionalProperties": {"type": ["boolean", "number"]}},
    {"type": "array", "items": {"enum": [1, 2.5, "a", null, [true], {"b": 0}]}, "uniqueItems": true,
     "prefixItems": [true, {"const": "x"}], "additionalItems": false, "minItems": 1, "maxItems": 3},
    {"type": "string", "minLength": 2, "maxLength": 5, "pattern": "^(?!b)[a-c\\d]{2,3}(x|\\u00e9)*$",
     "format": "ipv4", "not": {"enum": ["ab"]}},
    {"type": "number", "minimum": -1.5, "maximum": 120, "exclusiveMinimum": 0, "exclusiveMaximum": true,
     "multipleOf": 0.25, "not": {"type": "null"}},
    {"$ref": "#", "$id": "a", "if": {}, "$defs": {"d": {"items": [{"$ref": "#/$defs/d"}]}}},
    {"anyOf": [{"$ref": "#/properties/a"}, false], "allOf": [{"not": {"pattern": "a"}}],
     "oneOf": [{"const": {"k": 1}}, {"type": "string"}], "discriminator": {"propertyName": "k"}}]);
// clang-format on

size_t graft_json(uint8_t *data, size_t size, size_t max_size, unsigned seed, const char *stock) {
    const size_t start = strnlen((const char *)data, size) + 1;
    if (start >= size || start >= max_size || seed % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
    uint8_t *json = data + start;
    const size_t room = max_size - start, n_bytes = size - start;
    const size_t n_changed =
        seed % 3 == 1 ? json_mutate(json, room, json, n_bytes, seed)
                      : json_cross(json, room, json, n_bytes, (const uint8_t *)stock, strlen(stock), seed);
    return n_changed ? start + n_changed : LLVMFuzzerMutate(data, size, max_size);
}

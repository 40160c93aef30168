#!/usr/bin/env python3
"""Small schemas with every keyword, each after a value to walk by."""

import json
from typing import Any

from text_seeds import write

TREE = {"type": "object", "properties": {"k": {"type": "array", "items": {"$ref": "#/$defs/a~1b"}}}}
TAGGED = [{"properties": {"k": {"const": k}}, "type": "object"} for k in "abcde"]
CASES: list[tuple[Any, Any]] = [
    ({"a": [1.5e3, None, "é\n😀"]}, {}),
    ({"a": 1, "b": True}, {"properties": {"a": {"type": "integer"}, "b": {}}, "required": ["a"]}),
    ({"a": 1}, {"properties": {"a": {}}, "additionalProperties": False, "maxProperties": 1}),
    ({"xa": 1}, {"patternProperties": {"^x": {"type": "number"}}, "propertyNames": {"maxLength": 3}}),
    ([1, "a"], {"prefixItems": [{"type": "number"}], "items": {"type": "string"}, "minItems": 2}),
    ([2, "a"], {"items": {"enum": [1, 2, "a", [0], {"b": None}]}, "uniqueItems": True, "maxItems": 3}),
    ("abc", {"type": "string", "minLength": 2, "maxLength": 20}),
    ("ab-12", {"type": "string", "pattern": "^(?<n>[a-c]+?|\\s)[\\-\\x41]\\d{1,3}(?=$)(?!\\u{1F600})"}),
    ("aé", {"pattern": "[^\\W\\cA]\\ud83d\\ude00|a.", "maxLength": 4}),
    ("😀", {"type": "string", "pattern": "^\\p{Zs}$"}),
    ("2024-02-29", {"type": "string", "format": "date"}),
    ("a@b.c", {"type": "string", "format": "email"}),
    ("b", {"type": "string", "not": {"enum": ["a", "ab"]}}),
    (-0.75, {"type": "number", "minimum": -1.5, "exclusiveMaximum": 1e3, "multipleOf": 0.25}),
    (12, {"allOf": [{"multipleOf": 4}, {"multipleOf": 6, "enum": [12.0, 5]}, {"const": 12}]}),
    ({"k": [{"k": []}]}, {"$ref": "#/$defs/a~1b", "$defs": {"a/b": TREE}}),
    ({"k": "b"}, {"oneOf": TAGGED, "discriminator": {"propertyName": "k"}}),
    (2, {"oneOf": [{"const": 1}, {"enum": [2, "a"]}, {"const": [1]}, {"const": [2]}, {"type": "null"}]}),
    (None, {"anyOf": [{"type": ["null", "boolean"]}, {"not": {"type": "string"}}]}),
    ([["a"], [1.0, {"b": 0}]], {"items": {"uniqueItems": True}, "uniqueItems": True}),
    (3e-5, {"type": "number", "exclusiveMinimum": 0, "maximum": 1, "not": {"multipleOf": 0.5}}),
    ({"a": 1, "b": 2}, {"if": {"required": ["a"]}, "then": {"minProperties": 2}, "else": False}),
    ({"a": 1, "b": 2}, {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"b": {"maxProperties": 2}}}),
    ({"b": 1}, {"not": {"patternProperties": {"a": False}, "additionalProperties": {"enum": [0, "a", [1]]}}}),
    ({"a": 1}, {"anyOf": [{"properties": {n: {}}} for n in "ab"], "unevaluatedProperties": False}),
    ([1, "a"], {"contains": {"type": "string"}, "maxContains": 2, "unevaluatedItems": {"minimum": 1}}),
    ([[]], {"$id": "a://b/c/d", "$dynamicAnchor": "t", "items": {"$id": "../e", "$dynamicRef": "c/d#t"}}),
    ("A b", {"name": "wrapped", "schema": {"pattern": "(?i)a\\b.(?<![x-z])b"}}),
]

write((json.dumps(value), json.dumps(schema)) for value, schema in CASES)

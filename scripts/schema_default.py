"""Which valid values weft leaves out by default: those with a property that their schema does not list.

It is worked out with the jsonschema package, and does not ask weft.
"""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import jsonschema

Schema = dict[str, Any]
ON_OTHERS = {"additionalProperties", "unevaluatedProperties", "propertyNames"}


def without_ids(part: Any) -> Any:
    """With one, jsonschema could take even a path for the address of something to fetch."""
    if isinstance(part, dict):
        return {k: without_ids(v) for k, v in part.items() if not (k in ("id", "$id") and isinstance(v, str))}
    return [without_ids(item) for item in part] if isinstance(part, list) else part


class Document:
    def __init__(self, root: Any) -> None:
        self.root = without_ids(root)
        self.validator = jsonschema.validators.validator_for(root, jsonschema.Draft202012Validator)(self.root)

    def target(self, ref: str) -> Any:
        target = self.root
        for step in unquote(ref.partition("#")[2]).split("/")[1:]:
            target = target[
                int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")
            ]
        return target

    def holds(self, schema: Any, value: Any) -> bool:
        return bool(self.validator.evolve(schema=schema).is_valid(value))

    def applying(self, schema: Any, value: Any) -> Iterator[Schema]:
        """A schema, and each part of it that describes this same value."""
        if not isinstance(schema, dict):
            return
        yield schema
        options = schema.get("anyOf", []) + schema.get("oneOf", [])
        parts = schema.get("allOf", []) + [option for option in options if self.holds(option, value)]
        if "$ref" in schema:
            parts.append(self.target(schema["$ref"]))
        if "if" in schema:
            parts.append(schema.get("then" if self.holds(schema["if"], value) else "else"))
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, part in schema.get(keyword, {}).items():
                if isinstance(value, dict) and name in value:
                    parts += [{"required": [name]}, {"required": part} if isinstance(part, list) else part]
        for part in parts:
            yield from self.applying(part, value)

    def has_unlisted(self, schemas: list[Any], value: Any) -> bool:
        found = [part for schema in schemas for part in self.applying(schema, value)]
        if isinstance(value, list):
            return any(
                self.has_unlisted([item_schema(s, i) for s in found], item) for i, item in enumerate(value)
            )
        if not isinstance(value, dict):
            return False
        is_closed = any(s.get("properties") for s in found) and not any(ON_OTHERS & set(s) for s in found)
        for name, item in value.items():
            if is_closed and not any(
                property_schemas(s, name) or name in s.get("required", []) for s in found
            ):
                return True
            others = ("additionalProperties", "unevaluatedProperties")
            parts = [part for s in found for part in property_schemas(s, name) or map(s.get, others)]
            if self.has_unlisted(parts, item):
                return True
        return False


def property_schemas(schema: Schema, name: str) -> list[Any]:
    found = [
        part for pattern, part in schema.get("patternProperties", {}).items() if re.search(pattern, name)
    ]
    return found + ([schema["properties"][name]] if name in schema.get("properties", {}) else [])


def item_schema(schema: Schema, index: int) -> Any:
    items = schema.get("items", True)
    first, rest = (
        (items, schema.get("additionalItems", True))
        if isinstance(items, list)
        else (schema.get("prefixItems", []), items)
    )
    return first[index] if index < len(first) else rest


def is_ruled_out_by_default(schema: Any, value: Any) -> bool:
    """False also if it cannot be told."""
    # jsonschema would fetch what another reference names.
    if re.search(r'"\$(ref|dynamicRef)": "(?!#["/])', json.dumps(schema)):
        return False
    try:
        return Document(schema).has_unlisted([schema], value)
    except (re.error, LookupError):
        return False

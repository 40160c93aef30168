"""Describes a Python function as one of OpenAI's tools."""

import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

JSON_TYPES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    Sequence: "array",
    dict: "object",
    Mapping: "object",
}


def describe(function: Callable[..., object]) -> dict[str, Any]:
    if not inspect.isroutine(function):
        raise TypeError(f"each of the tools must be a dict or a function, not {function!r}")
    hints = get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        where = f"the parameter {name!r} of the tool {function.__name__!r}"
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{where} cannot be passed by name")
        properties[name] = _schema(hints.get(name, Any), where)
        if parameter.default is parameter.empty:
            required.append(name)
    parameters = {"type": "object", "properties": properties, "required": required}
    return {
        "type": "function",
        "function": {
            "name": function.__name__,
            "description": inspect.getdoc(function) or "",
            "parameters": parameters | {"additionalProperties": False},
        },
    }


def _schema(hint: Any, where: str) -> dict[str, Any]:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind is Any:
        return {}
    if kind is Annotated:
        texts = [part for part in parts[1:] if isinstance(part, str)]
        return _schema(parts[0], where) | ({"description": " ".join(texts)} if texts else {})
    if kind is Literal:
        kinds = {_schema(type(part), where)["type"] for part in parts}
        return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": list(parts)}
    if kind in (Union, types.UnionType):
        return {"anyOf": [_schema(part, where) for part in parts]}
    if kind not in JSON_TYPES:
        raise TypeError(f"{where} has the type {hint!r}, which JSON lacks; give this tool as a dict")
    schema: dict[str, Any] = {"type": JSON_TYPES[kind]}
    if parts:
        schema["items" if schema["type"] == "array" else "additionalProperties"] = _schema(parts[-1], where)
    return schema

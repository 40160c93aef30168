"""What a tool's schema allows in a call, in each way to write one; and schemas with slips in them."""

import json
import random

import pytest

from call_syntaxes import TEMPLATES, tool
from test_calls import CLOSERS, PROBE, ask, joined, pythonic, read, tagged  # noqa: F401 (fixtures)
from test_schemas import INTEGER, STRING, a_set, having, ones

# ruff: noqa: F811 (fixtures)

pytestmark = pytest.mark.skipif(not PROBE.exists(), reason="needs a build with the tests")


def gemma_value(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{gemma_value(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(gemma_value, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value)


WRITERS = {
    "hermes": lambda a: f'<tool_call>\n{{"name": "tide", "arguments": {json.dumps(a)}}}\n</tool_call>',
    "lfm2": lambda a: pythonic(", ".join(f"{name}={value!r}" for name, value in a.items())),
    "gemma": lambda a: f"<|tool_call>call:tide{gemma_value(a)}<tool_call|>",
    "tagged": lambda a: tagged(**{k: v if isinstance(v, str) else json.dumps(v) for k, v in a.items()}),
}


@pytest.fixture
def allows(read):
    def verdict(schema, arguments, syntax="hermes", **fields):
        reading = read(syntax, WRITERS[syntax](arguments), [{"name": "tide", "parameters": schema, **fields}])
        assert reading is None or reading[2] == [("tide", arguments)]
        return reading is not None

    return verdict


@pytest.mark.parametrize("syntax", WRITERS)
@pytest.mark.parametrize("is_strict", [False, True])
def test_arguments_come_in_any_order_at_any_depth(allows, syntax, is_strict):
    names = [f"p{i}" for i in range(40)]
    schema = having(names, names)
    schema["properties"]["range"] = having(["from", "to"], ["from", "to"])
    backwards = ones(reversed(names))
    assert allows(schema, {"range": {"to": 9, "from": 1}} | backwards, syntax, strict=is_strict)
    assert not allows(schema, {"range": {"to": 9, "from": 1, "by": 2}} | backwards, syntax, strict=is_strict)
    assert not allows(schema, ones(names[1:]), syntax, strict=is_strict)


@pytest.mark.parametrize("syntax", WRITERS)
def test_a_set_has_no_repeats_in_any_syntax(allows, syntax):
    schema = {"properties": {"s": a_set({}), "t": {}}}
    items = ["a", "ab", "<a", "it's", {"k": "a", "n": None}, {"k": "b", "n": None}, True, 1]
    assert allows(schema, {"s": items, "t": ["a", "a"]}, syntax)
    for again in ("ab", "<a", "it's", {"n": None, "k": "a"}, True, 1.0):
        assert not allows(schema, {"s": [*items, again]}, syntax)


@pytest.mark.parametrize("syntax", ["hermes", "lfm2", "gemma"])
def test_a_name_that_the_schema_does_not_give_comes_once(read, syntax):
    tools = [{"name": "tide", "parameters": having("a") | {"additionalProperties": INTEGER}}]
    call = WRITERS[syntax]({"x1": 1, "a": 2, "x2": 3})
    assert read(syntax, call, tools)[2] == [("tide", {"x1": 1, "a": 2, "x2": 3})]
    assert read(syntax, call.replace("x2", "x1"), tools) is None


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"properties": {"a": STRING | {"required": True}}}, {"a": "x"}, {}),
        ({"properties": {"a": having("b", "b") | {"required": True}}}, {"a": ones("b")}, {}),
        ({"properties": {"a": STRING | {"required": False}}, "required": None}, {}, {"a": 1}),
        ({"type": "object", "properties": []}, {}, {"a": 1}),
        ({"properties": {"a": {"type": "object", "properties": []}}}, {"a": ones("b")}, {"a": 1}),
        ({"type": "dict", "properties": {"a": {"type": "str"}}, "required": "a"}, {"a": ""}, {"a": 1}),
        ({"type": "OBJECT", "properties": {"a": {"type": ["float", None]}}}, {"a": 0.5}, {"a": ""}),
        ({"properties": {"a": {"type": "List[int]", "items": "int"}}}, {"a": [1]}, {"a": [""]}),
        ({"properties": {"a": "string", "b": None, "c": {"type": "any"}}}, {"b": 1, "c": []}, {"a": 1}),
        ({"properties": {"a": STRING | {"nullable": True, "maxLength": "3"}}}, {"a": None}, {"a": 1}),
        ({"properties": {"a": STRING | {"enum": [1, 2]}}}, {"a": 1}, {"a": 3}),
        ({"properties": {"a": {"type": "array", "enum": ["x"]}}}, {"a": ["x"]}, {"a": ["y"]}),
        ({"properties": {"a": STRING | {"enum": [], "anyOf": []}}}, {"a": "x"}, {"a": 1}),
        ({"properties": {"a": {"$ref": "#/$defs/Gone"}, "b": STRING}}, {"a": 1}, {"b": 1}),
        ({"properties": {"a": {"$ref": "#/properties/a"}, "b": STRING}}, {"a": 1}, {"b": 1}),
        ({"properties": {"a": INTEGER | {"minimum": 2, "maximum": 1}, "b": STRING}}, {"a": 1}, {"b": 1}),
        ({"properties": {"a": STRING | {"pattern": "(ab"}}}, {"a": "x"}, {"a": 1}),
        ({"properties": {"a": INTEGER | {"multipleOf": 0}}}, {"a": 1}, {"a": ""}),
        ({"type": "array", "properties": {"a": STRING}}, {"a": "x"}, {"a": 1}),
        ({"oneOf": [having("a"), having("b")]}, {"a": 1}, {"a": ""}),
        ({"a": STRING}, {"a": "x"}, None),
        ({"properties": [{"name": "a"}]}, {"a": "x"}, None),
        (None, {}, {"a": 1}),
        ([], {}, {"a": 1}),
    ],
)
def test_a_slip_is_read_as_it_was_meant(allows, schema, good, bad):
    assert allows(schema, good)
    assert bad is None or not allows(schema, bad)


def test_no_schema_gets_a_lax_tool_refused(ask):
    rng = random.Random(1)
    keywords = """type properties required items enum const anyOf oneOf allOf not if then $ref $id pattern
        format minimum maxLength multipleOf additionalProperties patternProperties dependencies contains
        uniqueItems minProperties"""
    leaves: list[object] = [
        None,
        True,
        False,
        0,
        -1,
        2.5,
        "",
        "a",
        "#",
        "#/a",
        "(",
        "a\0",
        "object",
        "string",
        [],
        {},
    ]

    def junk(depth):
        kind = rng.randrange(5) if depth else 0
        if kind == 1:
            return [junk(depth - 1) for _ in range(2)]
        return (
            {rng.choice(keywords.split()): junk(depth - 1) for _ in range(3)} if kind else rng.choice(leaves)
        )

    for syntax in TEMPLATES:
        tools = [tool(f"t{i}", ("a",), a=junk(3)) for i in range(12)]
        tools += [{"name": f"u{i}", "parameters": junk(4)} for i in range(12)]
        samples = ask(syntax, tools=tools, needs_call=True, n_samples=1, closers=dict.fromkeys(CLOSERS))[
            "samples"
        ]
        assert all(joined(pieces)[2] for pieces in samples)


def test_lax_tools_that_are_too_large_together_take_any_object(ask):
    large = {"properties": {"a": {"enum": ["a" * 300000]}}}
    relaxed = ask("hermes", tools=[{"name": f"t{i}", "parameters": large} for i in range(6)])["relaxed"]
    assert relaxed[-1].startswith("t5: the whole schema")

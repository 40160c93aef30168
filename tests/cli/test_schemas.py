"""Which texts a schema allows: its properties, their order, the spelling of values, and each keyword."""

import itertools
import json
import re
from decimal import Decimal

import pytest

from test_grammars import PROBE, accepted, ask

pytestmark = pytest.mark.skipif(not PROBE.exists(), reason="needs a build with the tests")

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
PERSON = {"type": "object", "properties": {"name": STRING, "age": INTEGER}, "required": ["name", "age"]}
CARLA = {"name": "Carla", "age": 54}


def having(names, required=""):
    return {"type": "object", "properties": dict.fromkeys(names, INTEGER), "required": list(required)}


def ones(names):
    return dict.fromkeys(names, 1)


def expect(schema, good, bad):
    """Values are written as JSON, and bytes are taken as they are."""
    good, bad = (
        [v.decode() if isinstance(v, bytes) else json.dumps(v) for v in some] for some in (good, bad)
    )
    assert accepted(good + bad, schema=schema) == good


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (PERSON, [CARLA], [CARLA | {"city": "Lima"}]),
        (
            PERSON | {"additionalProperties": True},
            [CARLA | {"city": "Lima"}],
            [b'{"name":"","age":1,"a":1,"a":2}'],
        ),
        ({"items": PERSON}, [[CARLA]], [[CARLA | {"city": "Lima"}]]),
        ({"type": "object", "properties": {}}, [ones("x")], []),
        ({"required": ["a"]}, [ones("xa")], [ones("x")]),
        (having("a", "b"), [ones("ab"), ones("ba")], [ones("abx"), ones("a")]),
        ({"allOf": [having("a"), having("b")]}, [ones("ab")], [ones("abx")]),
        ({"$ref": "#/$defs/A", "$defs": {"A": having("a")}} | having("b"), [ones("ab")], [ones("x")]),
        (having("a") | {"allOf": [{"additionalProperties": True}]}, [ones("ax")], []),
        (
            having("c") | {"anyOf": [having("a", "a"), having("b", "b")]},
            [ones("ac"), ones("b"), ones("abc")],
            [ones("ax"), ones("c"), {"a": 1, "b": ""}],
        ),
        (having("a") | {"patternProperties": {"^x": INTEGER}}, [ones("ax")], [ones("ay")]),
        (having("ab") | {"minProperties": 1}, [ones("b")], [{}, ones("x")]),
        (having("a") | {"minProperties": 3}, [ones("axy")], [ones("ax"), b'{"a":1,"x":1,"\\u0078":1}']),
        # What only tests a value closes nothing, and is itself never closed.
        ({"not": having("a", "a")}, [ones("x"), {"a": "", "x": 1}], [ones("ax")]),
        ({"if": having("a", "a"), "then": {"required": ["b"]}}, [ones("abx"), ones("x")], [ones("ax")]),
        ({"oneOf": [having("ab", "a"), having("b", "b")]}, [ones("a"), ones("b")], [ones("ab"), ones("ax")]),
    ],
)
def test_only_listed_properties_are_generated(schema, good, bad):
    expect(schema, good, bad)


@pytest.mark.parametrize("limits", [{}, {"minProperties": 3}, {"maxProperties": 3}])
def test_required_properties_keep_their_order_and_others_go_anywhere(limits):
    def fits(names):
        is_counted = limits.get("minProperties", 0) <= len(names) <= limits.get("maxProperties", 4)
        return is_counted and len(set(names)) == len(names) and re.search("b.*d", names)

    texts = {
        "{" + ",".join(f'"{name}":1' for name in names) + "}": "".join(names)
        for n in range(5)
        for names in itertools.product("abcd", repeat=n)
    }
    schema = having("abcd", "db") | limits
    assert accepted(list(texts), schema=schema) == [text for text, names in texts.items() if fits(names)]
    assert all(fits("".join(json.loads(text))) for text in ask(schema=schema, n_samples=20)["samples"])


def test_an_optional_property_that_was_passed_over_can_follow():
    expect({"properties": {"range": having(["from", "to"])}}, [{"range": {"to": 9, "from": 1}}], [])
    names = [f"p{i}" for i in range(100)]
    expect(having(names), [ones(reversed(names))], [b'{"p70":1,"p3":1,"p70":1}'])


def test_parts_of_a_schema_give_their_properties_in_the_order_that_they_stand_in():
    first, base = {"$ref": "#/$defs/B"}, {"$defs": {"B": having("b", "b")}}
    pair = {"prefixItems": [first, {"allOf": [having("a", "a"), first]}]} | base
    expect(pair, [[ones("b"), ones("ab")]], [[ones("b"), ones("ba")]])
    expect(first | having("a", "a") | base, [ones("ba")], [ones("ab")])


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "number", "minimum": 0},
        {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
        {"type": "number", "minimum": -2.5e-3, "exclusiveMaximum": 250},
        {"type": "number", "exclusiveMinimum": -30, "maximum": -0.025},
        {"type": "number", "multipleOf": 0.25, "maximum": 3000},
        {"type": "number", "multipleOf": 60},
        {"type": "integer"},
        {"type": "integer", "minimum": 3, "exclusiveMaximum": 2500, "multipleOf": 2.5},
        {"enum": [3e-5, 2500, -0.25, 1]},
    ],
)
def test_a_number_may_have_an_exponent_under_any_keyword(schema):
    def fits(text):
        n, limit = Decimal(text), {k: Decimal(str(v)) for k, v in schema.items() if k not in ("type", "enum")}
        return (
            limit.get("minimum", n) <= n <= limit.get("maximum", n)
            and limit.get("exclusiveMinimum", n - 1) < n < limit.get("exclusiveMaximum", n + 1)
            and not ("multipleOf" in limit and n % limit["multipleOf"])
            and not (schema.get("type") == "integer" and n % 1)
            and n in [Decimal(str(value)) for value in schema.get("enum", [n])]
        )

    mantissas = ["1", "3", "1.0", "2.5", "2.50", "2.49", "2.51", "25", "1.2"]
    exponents = ["", "e0", "E1", "e+2", "e3", "e03", "e12"]
    if schema.get("type") == "integer":
        mantissas = ["1", "3", "1.0", "25", "24", "250.0"]
    else:
        exponents += ["e-1", "e-2", "E-3", "e-4", "e-05"]
    if schema.get("type") == "number":
        mantissas += ["0", "0.25", "0.03", "250", "12.5"]
    texts = ["".join(parts) for parts in itertools.product(["", "-"], mantissas, exponents)]
    assert accepted(texts, schema=schema) == list(filter(fits, texts))


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"minimum": 0}, [b"3e-5", b"6.02214076e23", b"1e300"], [b"-3e-5", b"1e400"]),
        (INTEGER, [b"1e3", b"5.0", b"25.0e2", b"12345.00"], [b"2.5", b"1e-1", b"4.5e1", b"1e400"]),
        (INTEGER | {"$schema": "http://json-schema.org/draft-04/schema#"}, [5], [b"5.0", b"1e3"]),
        (INTEGER | {"maximum": 2**63 - 1}, [2**63 - 1], [2**63, b"9223372036854775807.0"]),
        (INTEGER | {"minimum": 1, "maximum": 2**64 - 1}, [1, 2**63], [0, 2**64]),
        ({"const": 1e20}, [10**20], [10**20 + 1]),
        ({"const": 2**53 + 1}, [2**53 + 1], [b"9007199254740993.0"]),
        ({"enum": ["a/b<é"]}, [b'"a\\/b\\u003c\\u00E9"', '"a/b<é"'.encode()], []),
        ({"format": "uri"}, [b'"https:\\/\\/[::1]\\/?a=1\\u0026b"'], ["a b"]),
        ({"const": {"a": 1, "b": [2]}}, [b'{"b" : [ 2.0 ] , "a":1}'], [{"a": 1}]),
    ],
)
def test_values_in_other_spellings(schema, good, bad):
    expect(schema, good, bad)


def a_set(items):
    return {"type": "array", "items": items, "uniqueItems": True}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (STRING | {"format": "sha1"}, ["da39"], [1]),
        ({"format": "regex"}, ["^[a-z]+(-\\d{1,3})?$"], ["(a", "[a", "*"]),
        ({"format": "iri"}, ["https://example.org/é"], ["é"]),
        ({"format": "uri-template"}, ["/a/{b}{?c,d*}"], ["/a/{b"]),
        ({"pattern": "^[^\0]$"}, ["a"], ["\0"]),
        ({"items": {"$ref": "#n"}, "$defs": {"a": INTEGER | {"$anchor": "n"}}}, [[1]], [[""]]),
        (
            {
                "$id": "https://example.org/a/top.json",
                "items": {"$ref": "../b/n.json"},
                "$defs": {
                    "n": STRING,
                    "b": {"$id": "/b/n.json", "$ref": "#/$defs/n", "$defs": {"n": INTEGER}},
                },
            },
            [[1]],
            [[""]],
        ),
        ({"$dynamicAnchor": "t", "type": "array", "items": {"$dynamicRef": "#t"}}, [[[]]], [[[1]]]),
        (having("ab") | {"dependentRequired": {"b": ["a"]}}, [{}, ones("a"), ones("ba")], [ones("b")]),
        (having("a") | {"dependencies": {"a": having("b", "b")}}, [{}, ones("ab")], [ones("a")]),
        ({"if": {"minimum": 10}, "then": {"multipleOf": 5}, "else": {"const": 3}}, [3, 15], [4, 11]),
        ({"oneOf": [INTEGER, {"type": "number", "minimum": 2}]}, [1, 2.5], [2, b"3.0", 1.5]),
        ({"oneOf": [{"multipleOf": n} for n in (3, 5, 7)]}, [9, 10, 14], [15, 21, 2, ""]),
        (STRING | {"oneOf": [{"format": "ipv4"}, {"format": "ipv6"}]}, ["1.2.3.4", "::1"], ["a"]),
        (having("ab") | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, [ones("b")], [ones("ab"), {}]),
        ({"not": {"enum": [1, True, "a"]}}, [2, 0.5, False, "b", []], [1, b"1.0", True, "a"]),
        ({"not": {"propertyNames": {"pattern": "^a"}}}, [ones("ab")], [ones("a"), {}]),
        ({"contains": STRING, "maxContains": 2, "maxItems": 3}, [[1, "a"], ["a", 1, "b"]], [[1], ["a"] * 3]),
        ({"allOf": [having("a")], "unevaluatedProperties": STRING}, [{"a": 1, "b": ""}], [ones("ab")]),
        ({"allOf": [{"unevaluatedProperties": False}, having("a")]}, [{}], [ones("a")]),
        ({"allOf": [{"prefixItems": [INTEGER]}], "unevaluatedItems": False}, [[1]], [[1, 2]]),
        (
            {"patternProperties": {f"^{c}": {"const": c} for c in "abcdef"}},
            [{"f": "f", "z": 1}],
            [{"f": "a"}],
        ),
        (
            a_set(STRING),
            [[], ["apple", "avocado", "app", "", "apples"], ["a,", '"a']],
            [["a", "b", "a"], ["", ""], '["é😀","\\u00e9\\ud83d\\ude00"]'.encode()],
        ),
        (a_set({"type": "number"}), [[1, 10, 1.5, 2**60, 2**60 + 1]], [[1, 1.0], b"[100,1e2]", b"[0,-0]"]),
        (a_set({"enum": list(range(50))}), [list(range(50))[::-1]], [[40, 1, 40]]),
        (
            a_set({}),
            [[ones("ab"), ones("a"), [1, 2], [2, 1], {"a": [1]}, {"a": [2]}, True, 1, "1"]],
            [[ones("ab"), ones("ba")], b"[[1, 2],[1,2]]", b'[{"a":1},{"a":2,"a":1}]'],
        ),
        (a_set(a_set(INTEGER)), [[[1, 2], [2, 1], [1]]], [[[1], [1]], [[1], [2, 2]]]),
    ],
)
def test_keywords_are_enforced(schema, good, bad):
    expect(schema, good, bad)


@pytest.mark.parametrize(
    "items",
    [
        INTEGER | {"minimum": 0, "maximum": 3},
        STRING | {"pattern": "^[aé]{1,2}$"},
        {
            "type": "object",
            "properties": {"a": {"type": "boolean"}, "b": {"enum": [1, "x"]}},
            "required": ["a", "b"],
        },
    ],
)
def test_a_set_of_few_values_has_no_dead_end(items):
    answer = ask(schema=a_set(items) | {"minItems": 4}, n_samples=8)
    assert "error" not in answer
    for values in map(json.loads, answer["samples"]):
        assert len(values) >= 4
        assert all(a != b for a, b in itertools.combinations(values, 2))


@pytest.mark.parametrize(
    "wrapper",
    [
        {"name": "person", "strict": True, "schema": PERSON},
        {"type": "json_schema", "json_schema": {"name": "person", "schema": PERSON}},
        {"model": "m", "text": {"format": {"type": "json_schema", "schema": PERSON}}},
        {"type": "function", "function": {"name": "f", "parameters": PERSON}},
    ],
)
def test_a_schema_is_found_in_its_wrapper(wrapper):
    expect(wrapper, [CARLA], [{}])


def test_an_example_is_not_taken_for_a_schema():
    assert "'name' is not a keyword" in ask(schema={"name": "string", "age": "integer"})["error"]
    expect({"title": "Anything"}, [1], [])

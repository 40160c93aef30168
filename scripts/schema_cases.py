"""Schemas for check_schemas.py: written ones, some in the shapes that Zod emits, and random ones."""

import itertools
import json
import random
import re
from dataclasses import dataclass, field
from typing import Any

Schema = dict[str, Any]


@dataclass
class Case:
    schema: Any
    documents: list[Any] = field(default_factory=list)  # valid ones

    @property
    def is_lax(self) -> bool:
        """jsonschema passes more than it should: it checks few formats in full, and no discriminator."""
        return any(f'"{keyword}"' in json.dumps(self.schema) for keyword in ("format", "discriminator"))

    @property
    def is_open(self) -> bool:
        """A random walk may then invent names for ever, and never hit on one that is required."""
        return bool(re.search(r'"additionalProperties": (\{|true)', json.dumps(self.schema)))


def string(**keywords: Any) -> Schema:
    return {"type": "string", **keywords}


def closed(**properties: Any) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


SAFE_INTEGER = {"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1}
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 7))
EMAIL = r"^(?!\.)(?!.*\.\.)[A-Za-z0-9_'+.-]*[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9-]*\.)+[A-Za-z]{2,}$"
FORMATS = {
    "date": ["2024-02-29", "2000-02-29", "1999-12-31"],
    "date-time": ["2026-01-31T23:59:59Z", "2024-02-29T08:15:00.250+01:00"],
    "duration": ["P3W", "P1Y2M3DT4H5M6S", "PT5M"],
    "email": ["first.last+tag@mail.example.org"],
    "hostname": ["example.org", "a-1"],
    "ipv4": ["192.0.2.255"],
    "ipv6": ["::", "2001:db8::1", "1:2:3:4:5:6:7:8", "::ffff:192.0.2.1"],
    "json-pointer": ["", "/a/~0b/0"],
    "uri": ["https://me@example.org:8080/a%20b?q=1#top", "urn:isbn:0451450523"],
    "uri-reference": ["../a?b", "https://example.org"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
}

WRITTEN = [
    *(Case(string(format=name), list(documents)) for name, documents in FORMATS.items()),
    Case(True, [None, {"a": [1, {"b": "c"}]}]),
    Case({"type": "object", "properties": {}}, [{}, {"a": 1}]),
    Case(closed(), [{}]),
    Case(closed(text=string(maxLength=300000)), [{"text": 'é\\"\t😀\x00'}]),
    Case(string(pattern=EMAIL), ["o'neil+x@a-b.example.org"]),
    Case(string(pattern=EMAIL, format="email", minLength=8, maxLength=10), ["ab@cd.org"]),
    Case(string(pattern="^(abc)+$", minLength=4, maxLength=10), ["abcabc", "abcabcabc"]),
    Case(string(pattern="^((?!ab)[a-c])*$"), ["", "cbacb"]),
    Case(string(pattern="^(?=[a-z0-9]*[0-9])(?=[a-z0-9]*[a-z])[a-z0-9]{4,8}$"), ["abc1"]),
    Case(string(pattern="b|^a"), ["a.", "..b"]),
    Case(string(pattern='^[é-ü"\\\\\\t😀-😏]{1,3}$'), ['é"😁', "\\\t"]),
    Case(string(**{"not": {"enum": ["", "a", "ab"]}}, maxLength=2), ["b", "aa"]),
    Case({"not": {"type": ["object", "array", "number"]}}, ["a", None]),
    Case(SAFE_INTEGER, [0, 2**53 - 1, 1 - 2**53]),
    Case(
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, [5e-324, 1e-7, 0.9999999999999999]
    ),
    Case({"type": "number", "minimum": -1.5e300, "maximum": -0.001}, [-0.001, -1.5e300]),
    Case(
        {"type": "integer", "multipleOf": 6, "allOf": [{"multipleOf": 4}, {"minimum": -30}]}, [-24, 0, 1200]
    ),
    Case(
        {"$schema": DRAFT_4, "type": "integer", "minimum": 1, "exclusiveMinimum": True, "maximum": 3}, [2, 3]
    ),
    Case(
        {"enum": [1, 2.5, "a\n", None, True, [1, {"a": 2}], {"b": []}]},
        [1, 2.5, "a\n", [1, {"a": 2}], {"b": []}],
    ),
    Case(
        {"type": ["string", "integer"], "enum": ["a", "long", 1, 9, 1.5, None], "maxLength": 2, "maximum": 5},
        ["a", 1],
    ),
    Case({"allOf": [{"enum": [1, 2, [3]]}, {"enum": [2.0, [3.0], 4]}]}, [2, [3]]),
    Case(
        {"$schema": DRAFT_7, "type": "array", "items": [string(), SAFE_INTEGER], "additionalItems": False},
        [["a", 1], []],
    ),
    Case(
        {"type": "array", "items": {"enum": ["a", "b", "c", "a"]}, "uniqueItems": True, "minItems": 2},
        [["c", "a"]],
    ),
    Case(
        {"type": "object", "propertyNames": string(maxLength=3), "additionalProperties": SAFE_INTEGER},
        [{"abc": 1}],
    ),
    Case(
        {"type": "object", "propertyNames": {"enum": ["a", "b"]}, "required": ["a"], "properties": {"c": {}}},
        [{"a": 1, "b": 2}],
    ),
    Case(
        {
            "type": "object",
            "properties": {"x1": {"maximum": 3}},
            "patternProperties": {"^x": {"type": "integer"}, "1": {"minimum": 0}},
            "additionalProperties": False,
        },
        [{"x1": 3, "x": -1, "1": "a"}],
    ),
    Case({"type": "object", "properties": {"never": {"not": {}}, 'é"': {"const": 1}}}, [{'é"': 1}]),
    Case(
        closed(name=string(), children={"type": "array", "items": {"$ref": "#"}}),
        [{"name": "a", "children": [{"name": "b", "children": []}]}],
    ),
    Case(
        {"$ref": "#/$defs/a~1b%20c", "maximum": 4, "$defs": {"a/b c": {"type": "integer", "minimum": 2}}},
        [2, 4],
    ),
    Case(
        {
            "oneOf": [
                closed(kind={"const": "a"}, n=SAFE_INTEGER),
                closed(kind={"const": "b"}),
                {"type": "null"},
            ]
        },
        [{"kind": "b"}],
    ),
    Case({"type": "number", "oneOf": [{"exclusiveMaximum": 0}, {"minimum": 0, "maximum": 1}]}, [-1, 0, 0.5]),
]

PATTERNS = [
    "^[a-z]+$",
    "^[A-Z]{2}-[0-9]{1,4}$",
    "a",
    "^(ab|c)*$",
    "^[^0-9]*$",
    "[0-9][.]",
    "^a?b*?(c|d){2,}$",
    "^(?!a)[a-c]{1,9}$",
]


class RandomSchemas:
    """Each can be satisfied. No two objects share a property's name, so that their orders never conflict."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.names = (f"{stem}{n}" for n in itertools.count() for stem in ("p", "name", "größe"))

    def some(self, **keywords: Any) -> Schema:
        return {name: value for name, value in keywords.items() if self.rng.random() < 0.6}

    def number(self) -> Schema:
        rng = self.rng
        kind, scale = rng.choice(["integer", "number"]), rng.choice([1, 4, 100])
        low = rng.randint(-3, 3) * rng.choice([1, 33, 1000]) / scale
        high = low + rng.choice([8, 97.5, 10000])
        bounds = {
            rng.choice(["minimum", "exclusiveMinimum"]): low,
            rng.choice(["maximum", "exclusiveMaximum"]): high,
        }
        if rng.random() < 0.3:
            return {"type": kind, "multipleOf": rng.choice([2, 7, 0.5, 0.25]), **bounds}
        return {"type": kind, **self.some(**bounds)}

    def string(self) -> Schema:
        low = self.rng.randint(0, 4)
        return string(
            **self.some(pattern=self.rng.choice(PATTERNS), minLength=low, maxLength=self.rng.randint(4, 20))
        )

    def listed(self) -> Schema:
        return {"enum": self.rng.sample([None, False, 0.5, -3, 12, 120, "", "a", "ab", "ü", [], [2]], 4)}

    def array(self, depth: int) -> Schema:
        prefix = [self.any(depth) for _ in range(self.rng.randint(1, 2))]
        low = self.rng.randint(0, 3)
        counts = self.some(prefixItems=prefix, minItems=low, maxItems=low + self.rng.randint(0, 2))
        return {"type": "array", "items": self.any(depth), **counts}

    def object(self, depth: int) -> Schema:
        rng = self.rng
        properties = {next(self.names): self.any(depth) for _ in range(rng.randint(1, 4))}
        required = rng.sample(list(properties), rng.randrange(len(properties)))
        others = self.some(additionalProperties=rng.choice([False, self.any(0)]))
        counts = self.some(minProperties=len(required) + 1, maxProperties=len(required) + rng.randint(1, 2))
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            **others,
            **rng.choice([{}, counts]),
        }

    def any(self, depth: int) -> Schema:
        leaves = [self.number, self.string, self.listed, lambda: {"type": ["boolean", "null"]}]
        nested = [
            lambda: self.array(depth - 1),
            lambda: self.object(depth - 1),
            lambda: self.object(depth - 1),
            lambda: {"anyOf": [self.any(depth - 1), self.any(depth - 1)]},
            lambda: {"oneOf": [self.string(), self.number(), self.array(depth - 1)]},
            lambda: {
                "allOf": [
                    {"type": "object", "properties": {next(self.names): self.any(depth - 1)}} for _ in "ab"
                ]
            },
        ]
        return self.rng.choice(nested + leaves[:2] if depth > 0 else leaves)()


def random_cases(n: int, seed: int) -> list[Case]:
    schemas = RandomSchemas(seed)
    return [Case(schemas.any(i % 4)) for i in range(n)]

"""Random schemas that mix all keywords over a few names and values, so that their parts often meet."""

import random
from typing import Any

from schema_cases import Schema

NAMES = ["a", "b", "c"]
SCALARS = [None, True, False, 0, 1, 2, 3, 6, -1, 0.5, 2.5, "", "a", "b", "ab", "abc"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


class TangledSchemas:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def value(self, depth: int = 2) -> Any:
        rng = self.rng
        kind = rng.randrange(3) if depth > 0 else 0
        if kind == 1:
            return [self.value(depth - rng.randint(1, 2)) for _ in range(rng.randint(0, 3))]
        if kind == 2:
            return {name: self.value(depth - rng.randint(1, 2)) for name in self.names(0, 3)}
        return rng.choice(SCALARS)

    def names(self, fewest: int, most: int) -> list[str]:
        return sorted(self.rng.sample(NAMES, self.rng.randint(fewest, most)))

    def leaf(self) -> Schema:
        rng = self.rng
        bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
        counts = [side + what for side in ("min", "max") for what in ("Length", "Items", "Properties")]
        leaves: list[Schema] = [
            {"type": rng.choice(TYPES)},
            {"type": rng.sample(TYPES, 3)},
            {"enum": [self.value(rng.choice([0, 0, 0, 1])) for _ in range(3)]},
            {"const": rng.choice(SCALARS)},
            {rng.choice(bounds): rng.choice([0, 1, 2.5])},
            {rng.choice(counts): rng.randint(1, 2)},
            {"multipleOf": rng.choice([2, 3, 0.5])},
            {"pattern": rng.choice(["^a", "b", "^.$"])},
            {"required": self.names(1, 2)},
            {"uniqueItems": True},
            {"dependentRequired": {rng.choice(NAMES): self.names(1, 2)}},
        ]
        return rng.choice(leaves)

    def branch(self, depth: int) -> Schema:
        rng = self.rng

        def part() -> Any:
            return rng.random() < 0.5 if rng.random() < 0.1 else self.schema(depth - 1)

        def properties() -> Schema:
            return {"properties": {name: part() for name in self.names(1, 2)}}

        others = ["additionalProperties", "unevaluatedProperties", "propertyNames"]
        return rng.choice(
            [
                lambda: {
                    rng.choice(["allOf", "anyOf", "oneOf", "oneOf"]): [
                        part() for _ in range(rng.randint(2, 3))
                    ]
                },
                lambda: {rng.choice(["anyOf", "oneOf"]): [properties() | self.leaf() for _ in range(2)]},
                lambda: {"not": part()},
                lambda: {"if": part(), "then": part(), "else": part()},
                properties,
                lambda: properties() | {rng.choice(others): rng.choice([False, part()])},
                lambda: {"patternProperties": {"^[ab]": part()}},
                lambda: {"dependentSchemas": {rng.choice(NAMES): part()}},
                lambda: {rng.choice(["items", "unevaluatedItems"]): part(), "prefixItems": [part()]},
                lambda: {"items": rng.choice([part(), {"$ref": "#"}])},
                lambda: {"contains": part(), rng.choice(["minContains", "maxContains"]): rng.randint(1, 2)},
            ]
        )()

    def schema(self, depth: int) -> Schema:
        whole: Schema = {}
        for _ in range(self.rng.randint(1, 2)):
            whole |= self.branch(depth) if depth > 0 and self.rng.random() < 0.75 else self.leaf()
        return whole

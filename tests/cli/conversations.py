"""Random conversations in OpenAI's chat format, each with the words that its prompt must have."""

import json
import random
from typing import Any

# Names that mean something to JSON Schema, or to Jinja's dicts.
ODD_NAMES = ("description", "type", "properties", "required", "nullable", "items", "enum", "default", "keys")
SCALARS = ("string", "integer", "number", "boolean")
HUGE = "12345678901234567890"


class Conversation:
    """`request` is the body, `words` are its texts and names, and `prefill` is what the model continues."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.words: list[str] = []
        self.definitions: dict[str, Any] = {}
        self.prefill: str | None = None
        tools = [self.tool() for _ in range(self.random.choice((0, 1, 1, 2)))]
        self.names = [tool["function"]["name"] for tool in tools] or ["gone"]
        messages = [m for _ in range(self.random.randint(1, 7)) for m in self.turn()]
        if self.chance(0.25):
            messages.append({"role": "assistant", "content": self.begun_answer()})
        elif messages[-1]["role"] == "assistant" and "tool_calls" not in messages[-1]:
            self.prefill = ""
        self.request: dict[str, Any] = {"messages": messages} | ({"tools": tools} if tools else {})
        if self.chance(0.3):
            self.request["chat_template_kwargs"] = {"enable_thinking": self.chance(0.5)}

    def chance(self, odds: float) -> bool:
        return self.random.random() < odds

    def word(self) -> str:
        self.words.append(f"w{len(self.words)}x")
        return self.words[-1]

    def content(self) -> Any:
        odd = self.random.choice(("", "", "", " é🦉\n", ' "a" \\', " <|channel|>final<|message|>", " ~^1~"))
        return self.one_of(
            *[lambda: self.word() + odd] * 5,
            lambda: "",
            lambda: " \n",
            lambda: [{"type": "text", "text": text} for text in (self.word(), "", self.word())],
            lambda: f"<tool_response>{self.word()}</tool_response>",
        )

    def one_of(self, *makers: Any) -> Any:
        return self.random.choice(makers)()

    def begun_answer(self) -> str:
        self.prefill = self.random.choice(("", "<think>\n", "<think>")) + self.word() + ","
        return self.prefill

    def arguments(self) -> str:
        self.words += [HUGE] * (is_huge := self.chance(0.15))
        value = f'{{"id": {HUGE}, ' if is_huge else "{"
        return self.one_of(
            *[lambda: f'{value}"{self.word()}": "{self.word()}"}}'] * 3,
            lambda: f'{value}"{self.word()}": {{"a": [1.5, null, true, "{self.word()}"]}}}}',
            lambda: (
                f'{value}"text": "{self.word()}'
                + self.random.choice(("", "\\", "\\u00", "\\ud83e", '"', '",'))
            ),
            lambda: f'{value}"a": [{{"{self.word()}' + self.random.choice(("", '"', '":', '": tr', '": 1.')),
            lambda: self.random.choice(("", "{}", "null", "[]")) + HUGE * is_huge,
            lambda: f"{value} {self.word()}"[1:],
        )

    def call(self) -> dict[str, Any]:
        function = {"name": self.random.choice(self.names), "arguments": self.arguments()}
        return {"id": f"call_{self.random.getrandbits(40):x}", "type": "function", "function": function}

    def calling_turn(self) -> list[dict[str, Any]]:
        calls = [self.call() for _ in range(self.random.choice((1, 1, 2, 3)))]
        turn = {
            "role": "assistant",
            "content": self.content() if self.chance(0.5) else None,
            "tool_calls": calls,
        }
        answered = self.random.sample(calls, len(calls) if self.chance(0.9) else 0)
        results = [{"role": "tool", "tool_call_id": c["id"], "content": self.content()} for c in answered]
        if results and self.chance(0.15):
            image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
            results.append(results[-1] | {"content": [{"type": "text", "text": self.word()}, image]})
            self.words.append("An image was left out")
        return [turn | ({"reasoning_content": "Hm."} if self.chance(0.3) else {}), *results]

    def turn(self) -> list[dict[str, Any]]:
        role = self.random.choice(
            ("user",) * 4 + ("assistant", "calls") * 3 + ("system", "developer", "tool")
        )
        if role == "calls":
            return self.calling_turn()
        return [
            {"role": role, "content": self.content()} | ({"tool_call_id": "lost"} if role == "tool" else {})
        ]

    def properties(self, depth: int) -> dict[str, Any]:
        """One with an odd name is known by its description."""
        listed = {self.word(): self.schema(depth) for _ in range(self.random.randint(1, 3))}
        if depth == 0 and self.chance(0.3):
            listed[self.random.choice(ODD_NAMES)] = {"type": "string", "description": self.word()}
        return listed

    def object(self, depth: int) -> dict[str, Any]:
        listed = self.properties(depth)
        required = [name for name in listed if self.chance(0.5)]
        return {"type": "object", "properties": listed} | ({"required": required} if self.chance(0.7) else {})

    def reference(self, depth: int) -> dict[str, Any]:
        target = self.object(depth + 1)
        name = f"D{len(self.definitions)}"
        self.definitions[name] = target
        if self.chance(0.3):
            target["properties"][self.word()] = {"type": "array", "items": {"$ref": f"#/$defs/{name}"}}
        return {"$ref": f"#/$defs/{name}"}

    def schema(self, depth: int) -> Any:
        scalar = {"type": self.random.choice(SCALARS)}
        leaves = [
            lambda: scalar,
            lambda: scalar | {"description": "Some value.", "default": self.random.choice((None, 1, "a"))},
            lambda: {"type": [scalar["type"], "null"]},
            lambda: {"enum": [self.word(), self.word()]},
            lambda: {"type": "string", "enum": [self.word()], "default": None},
            lambda: {"type": "integer", "enum": [1, 2], "default": 1},
            lambda: {"const": self.word()},
            lambda: self.random.choice(({}, True, {"type": "object"}, {"type": "array"})),
            # Sloppy ones
            lambda: scalar | {"required": True, "description": None},
            lambda: {"type": "object", "properties": [], "required": self.chance(0.5)},
        ]
        inner = [
            lambda: self.object(depth + 1),
            lambda: {"type": "array", "items": self.schema(depth + 1)},
            lambda: {"type": "array", "prefixItems": [self.schema(depth + 1)]},
            lambda: {"type": "object", "additionalProperties": self.schema(depth + 1)},
            lambda: {"anyOf": [self.schema(depth + 1), {"type": "null"}], "default": None},
            lambda: {
                self.random.choice(("anyOf", "oneOf")): [self.object(depth + 1), self.object(depth + 1)]
            },
            lambda: {"allOf": [self.reference(depth)], "description": "One."},
            lambda: self.reference(depth),
        ]
        return self.one_of(*leaves, *inner * (depth < 3))

    def tool(self) -> dict[str, Any]:
        self.definitions = {}
        parameters = self.one_of(
            *[lambda: self.object(0)] * 10,
            lambda: self.reference(0),
            lambda: {"type": "object", "anyOf": [self.object(1), self.object(1)]},
            lambda: self.random.choice(({}, {"type": "object", "properties": []})),
            lambda: {self.word(): {"type": "string"}},
            lambda: {"type": "object", "properties": [{"name": self.word(), "type": "string"}]},
        ) | ({"$defs": self.definitions} if self.definitions else {})
        function = {"name": self.word()} | ({"description": self.word()} if self.chance(0.8) else {})
        return {"type": "function", "function": function | ({"parameters": parameters} if parameters else {})}

    def __str__(self) -> str:
        return json.dumps(self.request)

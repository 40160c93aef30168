"""What a model gives back."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal


@dataclass(frozen=True)
class Logprob:
    """A token, and its log-probability by the model's own logits. `top` has the likeliest in its place."""

    token: int
    text: str
    logprob: float
    top: tuple["Logprob", ...] = ()


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks for. Running it is up to the program."""

    id: str
    name: str
    arguments_json: str

    @property
    def arguments(self) -> dict[str, Any]:
        """Raises ValueError if the reply was cut short inside them."""
        try:
            return dict(json.loads(self.arguments_json))
        except json.JSONDecodeError:
            raise ValueError(f"the reply was cut short inside the arguments of {self.name!r}") from None


@dataclass(frozen=True)
class Chunk:
    """A piece of a stream: text, reasoning or a whole tool call. `index` tells the `n` replies apart."""

    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    logprobs: tuple[Logprob, ...] = ()
    index: int = 0

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Completion:
    """What a model wrote."""

    text: str
    reasoning: str
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: Literal["stop", "length", "tool_calls"]
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    seed: int
    tokens: tuple[int, ...] = field(default=(), repr=False)
    logprobs: tuple[Logprob, ...] = field(default=(), repr=False)
    prompt_logprobs: tuple[Logprob, ...] = field(default=(), repr=False)
    # These two depend on the timing of the passes.
    drafted_tokens: int = field(default=0, repr=False, compare=False)
    accepted_tokens: int = field(default=0, repr=False, compare=False)
    _others: tuple["Completion", ...] = field(default=(), repr=False)
    _schema: Any = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def choices(self) -> list["Completion"]:
        """All `n` replies, of which this is the first."""
        return [self, *self._others]

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's turn in OpenAI's form, to append to the conversation."""
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments_json}}
                for c in self.tool_calls
            ]
        return message

    @cached_property
    def parsed(self) -> Any:
        """The text as JSON, or as an instance of the Pydantic class that was the schema."""
        if self.finish_reason == "length":
            raise ValueError("the reply was cut short by max_tokens or by the end of the context")
        if self.tool_calls:
            raise ValueError("the reply is a tool call, and has no answer to parse")
        return self._schema.model_validate_json(self.text) if self._schema else json.loads(self.text)


@dataclass(frozen=True)
class Prompt:
    """What a chat becomes."""

    text: str
    tokens: tuple[int, ...]

    def __str__(self) -> str:
        return self.text

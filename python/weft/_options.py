"""Turns keyword arguments into a request's JSON. The library knows the fields, and checks them."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from . import _arguments as arguments
from ._tools import describe


class Options(TypedDict, total=False):
    """The usual keywords of `Model.generate` and `Model.chat`, for type checkers. None is the default.

    At run time, every field of a request is accepted.
    """

    max_tokens: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool | None
    n: int | None
    seed: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    typical_p: float | None
    repeat_penalty: float | None
    repeat_last_n: int | None
    frequency_penalty: float | None
    presence_penalty: float | None
    dry_multiplier: float | None
    dry_base: float | None
    dry_allowed_length: int | None
    dry_penalty_last_n: int | None
    dry_sequence_breakers: Sequence[str] | None
    logit_bias: Mapping[int, float] | None
    logprobs: bool | int | None
    top_logprobs: int | None
    json_schema: Mapping[str, Any] | str | type | None
    response_format: Mapping[str, Any] | type | None
    grammar: str | None
    regex: str | None
    cache_prompt: bool | None
    cache_salt: str | None


class GenerateOptions(Options, total=False):
    """Those of `Model.generate`."""

    echo: bool | None


class ChatOptions(Options, total=False):
    """Those of `Model.chat`."""

    system: str | None
    tools: Sequence[Mapping[str, Any] | Callable[..., object]] | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    reasoning_effort: str | None
    reasoning_budget: int | None
    chat_template_kwargs: Mapping[str, Any] | None
    documents: Sequence[Mapping[str, Any]] | None
    add_generation_prompt: bool | None
    continue_final_message: bool | None


class Fields:
    """The keywords of one call, which all requests of a batch share."""

    def __init__(self, options: Mapping[str, object]) -> None:
        self.schema: Any = None  # a Pydantic class
        self._members = [
            _member(name, self._translate(name, value))
            for name, value in options.items()
            if value is not None
        ]

    def json(self, name: str, value: object) -> bytes:
        """The request that has this prompt, or these messages."""
        return b"{%b}" % b",".join([*self._members, _member(name, value)])

    def _translate(self, name: str, value: Any) -> object:
        if name in ("prompt", "messages"):
            raise TypeError(f"unexpected keyword argument {name!r}")
        if name in ("json_schema", "response_format") and hasattr(value, "model_json_schema"):
            self.schema, schema = value, value.model_json_schema()
            return (
                schema
                if name == "json_schema"
                else {"type": "json_schema", "json_schema": {"schema": schema}}
            )
        if name == "tools":
            tools = arguments.items(name, value, "a list of dicts and functions")
            return [describe(tool) if callable(tool) else tool for tool in tools]
        if name == "stop" and arguments.is_collection(value):
            return list(value)
        if name == "seed" and isinstance(value, numbers.Integral) and int(value) >= 2**63:
            return str(value)
        if name == "logit_bias" and isinstance(value, Mapping):
            biases = {key: False if bias == -math.inf else bias for key, bias in value.items()}
            return biases if all(isinstance(key, str) for key in biases) else list(biases.items())
        return value


def _member(name: str, value: object) -> bytes:
    return arguments.json_text(name, name) + b":" + arguments.json_text(name, value)

"""The options of a generation, checked and put in weft.h's terms."""

import math
import os
from collections.abc import Mapping, Sequence
from ctypes import c_char_p
from typing import Any, TypedDict

from . import _arguments as arguments
from . import _native as native
from ._arguments import FLOAT_MAX, FLOAT_MIN


class Options(TypedDict, total=False):
    """The keyword arguments that `Model.generate` and `Model.chat` share. None is the default."""

    max_tokens: int | None
    stop: str | Sequence[str] | None
    seed: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    frequency_penalty: float | None
    presence_penalty: float | None
    logit_bias: Mapping[int, float] | None
    json_schema: Mapping[str, Any] | str | None
    grammar: str | None


RANGES = {
    "temperature": (0, FLOAT_MAX),
    "top_p": (0, 1),
    "min_p": (0, 1),
    "repeat_penalty": (FLOAT_MIN, FLOAT_MAX),
    "frequency_penalty": (-FLOAT_MAX, FLOAT_MAX),
    "presence_penalty": (-FLOAT_MAX, FLOAT_MAX),
}


class Request:
    def __init__(self, options: Options, defaults: native.weft_sampling, vocab_size: int) -> None:
        for name in options:
            if name not in Options.__annotations__:
                known = ", ".join(Options.__annotations__)
                raise TypeError(f"unexpected keyword argument {name!r}; the options are {known}")
        given = {name: value for name, value in options.items() if value is not None}
        self.max_tokens = (
            arguments.integer("max_tokens", given["max_tokens"]) if "max_tokens" in given else math.inf
        )
        self.sampling = native.weft_sampling.from_buffer_copy(defaults)
        _set_numbers(self.sampling, given)
        _set_biases(self.sampling, given.get("logit_bias", {}), vocab_size)
        self.stream = _stream_options(given.get("stop", ()))
        self.constraint = native.weft_constraint_options()
        self.grammar = _grammar(given.get("json_schema"), given.get("grammar"))

    def answer(self, chat_prompt: bytes, reasoning_budget: int | None) -> None:
        self.stream.chat_prompt = self.constraint.chat_prompt = chat_prompt
        if reasoning_budget is not None:
            self.constraint.limits_reasoning = True
            self.constraint.reasoning_budget = arguments.integer("reasoning_budget", reasoning_budget)


def _set_numbers(sampling: native.weft_sampling, given: Mapping[str, object]) -> None:
    for name, (least, most) in RANGES.items():
        if name in given:
            setattr(sampling, name, arguments.real(name, given[name], least, most))
    # A share of 0 keeps one token, but the library reads it as no filter.
    sampling.top_p = max(sampling.top_p, FLOAT_MIN)
    sampling.top_k = arguments.integer("top_k", given.get("top_k", sampling.top_k))
    seed = given["seed"] if "seed" in given else int.from_bytes(os.urandom(4), "little") >> 1
    sampling.seed = arguments.integer("seed", seed, 0, 2**64 - 1)


def _set_biases(sampling: native.weft_sampling, biases: object, vocab_size: int) -> None:
    if not isinstance(biases, Mapping):
        raise arguments.wrong_type("logit_bias", "a dict from token ids to numbers", biases)
    pairs = [
        native.weft_logit_bias(
            arguments.integer("a token id in logit_bias", token, 0, vocab_size - 1),
            arguments.real("a bias in logit_bias", bias, -math.inf, FLOAT_MAX),
        )
        for token, bias in biases.items()
    ]
    sampling.biases, sampling.n_biases = (native.weft_logit_bias * len(pairs))(*pairs), len(pairs)


def _stream_options(stop: object) -> native.weft_stream_options:
    texts = [stop] if isinstance(stop, str) else arguments.items("stop", stop, "a str or a list of them")
    stops = [arguments.c_string("a stop string", text) for text in texts]
    if b"" in stops:
        raise ValueError("a stop string is empty")
    return native.weft_stream_options(stops=(c_char_p * len(stops))(*stops), n_stops=len(stops))


def _grammar(schema: object, gbnf: object) -> tuple[Any, bytes] | None:
    """The function that compiles it, and its source."""
    if schema is None:
        return (
            None if gbnf is None else (native.lib.weft_grammar_from_gbnf, arguments.c_string("grammar", gbnf))
        )
    if gbnf is not None:
        raise ValueError("give json_schema or grammar, not both")
    if not isinstance(schema, str | Mapping):
        raise arguments.wrong_type("json_schema", "a dict or a str", schema)
    encode = arguments.c_string if isinstance(schema, str) else arguments.json_text
    return native.lib.weft_grammar_from_schema, encode("json_schema", schema)

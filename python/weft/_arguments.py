"""Checks on what callers pass. ctypes itself would wrap a number around, and cut a string at a NUL."""

import json
import numbers
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Tokens: TypeAlias = "Sequence[int] | NDArray[np.integer]"
FLOAT_MIN, FLOAT_MAX = 2.0**-126, (2 - 2.0**-23) * 2.0**127
T = TypeVar("T")


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__}")


def integer(name: str, value: object, least: int = 0, most: int = sys.maxsize) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(name, "an int", value)
    if not least <= int(value) <= most:
        raise ValueError(f"{name} is {value}; it must be from {least} to {most}")
    return int(value)


def real(name: str, value: object, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, "a number", value)
    try:
        if least <= float(value) <= most:
            return float(value)
    except OverflowError:
        pass
    raise ValueError(f"{name} is {value}; it must be from {least:g} to {most:g}")


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong_type(name, "a bool", value)
    return bool(value)


def choice(name: str, value: object, choices: Mapping[str, T]) -> T:
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return choices[value]


def utf8(name: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"{name} has the lone surrogate {value[error.start]!r}") from None


def c_string(name: str, value: object) -> bytes:
    if b"\0" in (encoded := utf8(name, value)):
        raise ValueError(f"{name} has a NUL character")
    return encoded


def json_text(name: str, value: object) -> bytes:
    def as_dict(item: object) -> dict[object, object]:
        if not isinstance(item, Mapping):
            raise wrong_type(f"each value in {name}", "one that JSON has", item)
        return dict(item)

    return utf8(name, json.dumps(value, ensure_ascii=False, allow_nan=False, default=as_dict))


def items(name: str, value: object, expected: str) -> list[object]:
    if isinstance(value, str | bytes | bytearray | Mapping) or not isinstance(value, Iterable):
        raise wrong_type(name, expected, value)
    return list(value)


def texts(name: str, value: object) -> list[bytes]:
    return [utf8(f"{name}[{i}]", text) for i, text in enumerate(items(name, value, "a list of str"))]


def conversation(messages: object, template_kwargs: object) -> bytes:
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    listed = items("messages", messages, "a str or a list of dicts")
    for i, message in enumerate(listed):
        if not isinstance(message, Mapping):
            raise wrong_type(f"messages[{i}]", "a dict", message)
    if not isinstance(template_kwargs, Mapping | None):
        raise wrong_type("chat_template_kwargs", "a dict", template_kwargs)
    return json_text("the chat", {"messages": listed, "chat_template_kwargs": template_kwargs or {}})


def token_ids(name: str, value: object, vocab_size: int, expected: str = "a list of token ids") -> list[int]:
    if isinstance(value, np.ndarray):
        if value.ndim != 1:
            raise ValueError(f"{name} must have one dimension, not the shape {value.shape}")
        value = value.tolist()
    label = f"a token id in {name}"
    return [integer(label, token, 0, vocab_size - 1) for token in items(name, value, expected)]


def model_path(path: "str | os.PathLike[str]") -> bytes:
    name = os.fsdecode(path)
    try:
        os.stat(name)
    except FileNotFoundError as error:
        if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?", name) and not name.lower().endswith(".gguf"):
            repo = name.partition(":")[0]
            advice = (
                f"weft.Model downloads nothing. If this is a model on Hugging Face, pass it the result of "
                f"huggingface_hub.snapshot_download({repo!r}), or of hf_hub_download({repo!r}, 'FILE.gguf'). "
                f"{error.strerror}"
            )
            raise FileNotFoundError(error.errno, advice, name) from None
        raise
    return os.fsencode(name)

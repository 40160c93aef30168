"""Brings arguments into C's types. ctypes itself would wrap a number around, and cut a string at a NUL."""

import itertools
import json
import numbers
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__}")


def integer(name: str, value: object, least: int = 0, most: int = sys.maxsize) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(name, "an int", value)
    if not least <= int(value) <= most:
        raise ValueError(f"{name} is {value}; it must be from {least} to {most}")
    return int(value)


def plain(value: Any) -> Any:
    """NumPy's arrays and scalars as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def flag(name: str, value: object) -> bool:
    if not isinstance(plain(value), bool):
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
    def convert(item: object) -> object:
        if hasattr(item, "tolist"):
            return plain(item)
        if isinstance(item, numbers.Real):
            return float(item)
        if isinstance(item, Mapping):
            return dict(item)
        raise wrong_type("each value", "one that JSON has", item)

    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=convert)
    except (TypeError, ValueError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{name}: {error}") from None
    return utf8(name, text)


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray | Mapping)


def items(name: str, value: Any, expected: str) -> list[object]:
    if not is_collection(value := plain(value)):
        raise wrong_type(name, expected, value)
    return list(value)


def texts(name: str, value: object) -> list[bytes]:
    return [utf8(f"{name}[{i}]", text) for i, text in enumerate(items(name, value, "a list of str"))]


def token_ids(name: str, value: object, expected: str = "a list of token ids") -> list[int]:
    label = f"a token id in {name}"
    return [integer(label, token, 0, 2**31 - 1) for token in items(name, value, expected)]


def prompt(value: object) -> object:
    return value if isinstance(value, str) else token_ids("prompt", value, "a str or a list of token ids")


def messages(value: object) -> object:
    if isinstance(value, str):
        return [{"role": "user", "content": value}]
    listed = items("messages", value, "a str or a list of dicts")
    for i, message in enumerate(listed):
        if not isinstance(message, Mapping):
            raise wrong_type(f"messages[{i}]", "a dict", message)
    return listed


def as_batch(value: Any) -> tuple[Any, bool]:
    """The value, and whether it holds prompts or conversations, as opposed to tokens or messages."""
    if not is_collection(value := plain(value)):
        return value, False
    first = list(itertools.islice(rest := iter(value), 1))
    return itertools.chain(first, rest), all(isinstance(item, str) or is_collection(item) for item in first)

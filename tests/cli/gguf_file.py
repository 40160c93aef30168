"""Reads and writes GGUF with the standard library, checking nothing, so that tests can build odd files."""

import io
import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Types of metadata values.
U8, I8, U16, I16, U32, I32, FLOAT, BOOL, STRING, ARRAY, U64, I64, DOUBLE = range(13)
FORMATS = dict(enumerate("BbHhIif?  Qqd"))

# Types of tensors, and for each the values and the bytes in a block.
F32, F16, Q8_0, BF16 = 0, 1, 8, 30
BLOCKS = {F32: (1, 4), F16: (1, 2), Q8_0: (32, 34), BF16: (1, 2)}


@dataclass
class Value:
    type: int  # of the elements, if `data` is a list
    data: Any


@dataclass
class Tensor:
    dims: tuple[int, ...]  # innermost first
    type: int
    data: bytes

    @staticmethod
    def of(dims: tuple[int, ...], values: Iterable[float], type: int = F32) -> "Tensor":
        """An F32 or F16 tensor."""
        code = {F32: "f", F16: "e"}[type]
        return Tensor(dims, type, struct.pack(f"<{math.prod(dims)}{code}", *values))

    def values(self) -> list[float]:
        """Those of an F32 or F16 tensor."""
        code = {F32: "f", F16: "e"}[self.type]
        return list(struct.unpack(f"<{math.prod(self.dims)}{code}", self.data))


@dataclass
class Gguf:
    metadata: dict[str, Value] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    version: int = 3

    @property
    def alignment(self) -> int:
        return self.metadata.get("general.alignment", Value(U32, 32)).data

    def write(self, path: Path, pad_end: bool = True) -> Path:
        with path.open("wb") as out:
            out.write(b"GGUF" + struct.pack("<IQQ", self.version, len(self.tensors), len(self.metadata)))
            for key, value in self.metadata.items():
                out.write(_pack(STRING, key) + _pack_value(value))
            offset = 0
            for name, t in self.tensors.items():
                out.write(_pack(STRING, name))
                out.write(struct.pack(f"<I{len(t.dims)}QIQ", len(t.dims), *t.dims, t.type, offset))
                offset += len(t.data) + -len(t.data) % self.alignment
            for t in self.tensors.values():
                out.write(bytes(-out.tell() % self.alignment))
                out.write(t.data)
            if pad_end:
                out.write(bytes(-out.tell() % self.alignment))
        return path

    def write_split(self, stem: Path, n_parts: int) -> list[Path]:
        """Writes STEM-00001-of-0000N.gguf and its siblings, laid out as llama-gguf-split does."""
        items = list(self.tensors.items())
        paths = []
        for i in range(n_parts):
            keys = {
                "split.no": Value(U16, i),
                "split.count": Value(U16, n_parts),
                "split.tensors.count": Value(I32, len(items)),
            }
            share = dict(items[len(items) * i // n_parts : len(items) * (i + 1) // n_parts])
            part = Gguf(self.metadata | keys if i == 0 else keys, share)
            paths.append(part.write(Path(f"{stem}-{i + 1:05}-of-{n_parts:05}.gguf")))
        return paths


def read(path: Path) -> Gguf:
    raw = path.read_bytes()
    stream = io.BytesIO(raw)
    assert stream.read(4) == b"GGUF"
    model = Gguf(version=_unpack(stream, U32))
    n_tensors, n_keys = _unpack(stream, U64), _unpack(stream, U64)
    for _ in range(n_keys):
        key = _unpack(stream, STRING)
        model.metadata[key] = _unpack_value(stream)
    table = []
    for _ in range(n_tensors):
        name = _unpack(stream, STRING)
        dims = tuple(_unpack(stream, U64) for _ in range(_unpack(stream, U32)))
        table.append((name, dims, _unpack(stream, U32), _unpack(stream, U64)))
    start = stream.tell() + -stream.tell() % model.alignment
    for name, dims, type, offset in table:
        n_values, n_bytes = BLOCKS[type]
        size = math.prod(dims) // n_values * n_bytes
        model.tensors[name] = Tensor(dims, type, raw[start + offset : start + offset + size])
    return model


def _pack(type: int, data: Any) -> bytes:
    if type != STRING:
        return struct.pack("<" + FORMATS[type], data)
    raw = data.encode(errors="surrogateescape")
    return _pack(U64, len(raw)) + raw


def _pack_value(value: Value) -> bytes:
    if not isinstance(value.data, list):
        return _pack(U32, value.type) + _pack(value.type, value.data)
    head = struct.pack("<IIQ", ARRAY, value.type, len(value.data))
    return head + b"".join(_pack(value.type, item) for item in value.data)


def _unpack(stream: io.BytesIO, type: int) -> Any:
    if type == STRING:
        return stream.read(_unpack(stream, U64)).decode(errors="surrogateescape")
    layout = struct.Struct("<" + FORMATS[type])
    return layout.unpack(stream.read(layout.size))[0]


def _unpack_value(stream: io.BytesIO) -> Value:
    type = _unpack(stream, U32)
    if type != ARRAY:
        return Value(type, _unpack(stream, type))
    type = _unpack(stream, U32)
    return Value(type, [_unpack(stream, type) for _ in range(_unpack(stream, U64))])

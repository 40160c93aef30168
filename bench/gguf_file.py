"""Reads and writes GGUF with the standard library, checking nothing, so that odd files can be built too."""

import math
import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

# Types of metadata values.
U8, I8, U16, I16, U32, I32, FLOAT, BOOL, STRING, ARRAY, U64, I64, DOUBLE = range(13)
FORMATS = dict(enumerate("BbHhIif?  Qqd"))

# Types of tensors, and for each the values and the bytes in a block.
F32, F16, Q8_0, BF16 = 0, 1, 8, 30
TOKEN_IDS = 27  # I64, which is no type of weights
BLOCKS = {
    F32: (1, 4),
    F16: (1, 2),
    BF16: (1, 2),
    Q8_0: (32, 34),
    2: (32, 18),  # Q4_0
    3: (32, 20),  # Q4_1
    6: (32, 22),  # Q5_0
    7: (32, 24),  # Q5_1
    20: (32, 18),  # IQ4_NL
    39: (32, 17),  # MXFP4
    10: (256, 84),  # Q2_K
    11: (256, 110),  # Q3_K
    12: (256, 144),  # Q4_K
    13: (256, 176),  # Q5_K
    14: (256, 210),  # Q6_K
    23: (256, 136),  # IQ4_XS
    21: (256, 110),  # IQ3_S
    18: (256, 98),  # IQ3_XXS
    22: (256, 82),  # IQ2_S
    17: (256, 74),  # IQ2_XS
    16: (256, 66),  # IQ2_XXS
    19: (256, 50),  # IQ1_S
    29: (256, 56),  # IQ1_M
}


@dataclass
class Value:
    type: int  # of the elements, if `data` is a list
    data: Any


class Entry(NamedTuple):
    """A row of the file's table of tensors."""

    name: str
    dims: tuple[int, ...]
    type: int
    n_bytes: int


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

    def write_header(self, out: BinaryIO, table: list[Entry]) -> None:
        out.write(b"GGUF" + struct.pack("<IQQ", self.version, len(table), len(self.metadata)))
        for key, value in self.metadata.items():
            out.write(_pack(STRING, key) + _pack_value(value))
        offset = 0
        for name, dims, type, n_bytes in table:
            out.write(_pack(STRING, name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, type, offset))
            offset += n_bytes + -n_bytes % self.alignment

    def pad(self, out: BinaryIO) -> None:
        out.write(bytes(-out.tell() % self.alignment))

    def write(self, path: Path, pad_end: bool = True) -> Path:
        with path.open("wb") as out:
            self.write_header(
                out, [Entry(name, t.dims, t.type, len(t.data)) for name, t in self.tensors.items()]
            )
            for t in self.tensors.values():
                self.pad(out)
                out.write(t.data)
            if pad_end:
                self.pad(out)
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


def byte_size(dims: tuple[int, ...], type: int) -> int:
    n_values, n_bytes = (1, 8) if type == TOKEN_IDS else BLOCKS[type]
    return math.prod(dims) // n_values * n_bytes


def read_header(stream: BinaryIO) -> tuple[Gguf, list[Entry]]:
    """The metadata and the table, for tensors of any type; `stream` is left at the first one.

    The entries are in the order of their data, and each size includes the padding after it.
    """
    if stream.read(4) != b"GGUF":
        raise ValueError("not a GGUF file")
    model = Gguf(version=_unpack(stream, U32))
    n_tensors, n_keys = _unpack(stream, U64), _unpack(stream, U64)
    for _ in range(n_keys):
        key = _unpack(stream, STRING)
        model.metadata[key] = _unpack_value(stream)
    rows = []
    for _ in range(n_tensors):
        name = _unpack(stream, STRING)
        dims = tuple(_unpack(stream, U64) for _ in range(_unpack(stream, U32)))
        type = _unpack(stream, U32)
        rows.append((_unpack(stream, U64), name, dims, type))
    rows.sort()
    start = stream.tell() + -stream.tell() % model.alignment
    ends = [row[0] for row in rows[1:]] + [stream.seek(0, os.SEEK_END) - start]
    stream.seek(start)
    return model, [Entry(*row[1:], end - row[0]) for row, end in zip(rows, ends, strict=False)]


def read(path: Path) -> Gguf:
    with path.open("rb") as stream:
        model, table = read_header(stream)
        for name, dims, type, n_bytes in table:
            model.tensors[name] = Tensor(dims, type, stream.read(n_bytes)[: byte_size(dims, type)])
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


def _unpack(stream: BinaryIO, type: int) -> Any:
    if type == STRING:
        return stream.read(_unpack(stream, U64)).decode(errors="surrogateescape")
    layout = struct.Struct("<" + FORMATS[type])
    return layout.unpack(stream.read(layout.size))[0]


def _unpack_value(stream: BinaryIO) -> Value:
    type = _unpack(stream, U32)
    if type != ARRAY:
        return Value(type, _unpack(stream, type))
    type = _unpack(stream, U32)
    return Value(type, [_unpack(stream, type) for _ in range(_unpack(stream, U64))])

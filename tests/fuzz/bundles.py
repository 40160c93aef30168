"""Writes the inputs of the targets for model files; see bundle.h."""

import io
import json
import sys
from pathlib import Path
from typing import Any

from gguf_file import BOOL, Entry, Gguf, Value
from synth_model import typed


def gguf_header(keys: dict[str, Any], table: list[Entry]) -> bytes:
    def value(data: Any) -> Value:
        if isinstance(data, Value):
            return data
        return Value(BOOL, data) if isinstance(data, bool) else typed(data)

    out = io.BytesIO()
    Gguf({key: value(data) for key, data in keys.items()}).write_header(out, table)
    return out.getvalue()


def write(
    seed: str, files: dict[str, Any], model: int = 0, engine: int = 0, tokenizer: int = 0, filling: int = 0
) -> None:
    """A file's content is bytes, or a value to write as JSON. The main file comes first."""
    with (Path(sys.argv[1]) / seed).open("wb") as out:
        for name, content in (files | {"options": bytes([0, filling, model, engine, 2, tokenizer])}).items():
            if not isinstance(content, bytes):
                content = json.dumps(content, separators=(",", ":"), ensure_ascii=False).encode()
            out.write(f"\n--- {name}\n".encode() + content)

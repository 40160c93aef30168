"""What an F32 GGUF file says about its network, in a form small enough to record."""

import hashlib
from typing import Any

from gguf_file import Gguf
from harness import FIXTURES

CONVERTED = FIXTURES / "converted.json"  # written by scripts/compare_llama_cpp.py --record


def keys(model: Gguf) -> dict[str, Any]:
    """The architecture's own keys without its name, and that name."""
    name = model.metadata["general.architecture"].data
    own = {key: value.data for key, value in model.metadata.items() if key.startswith(f"{name}.")}
    return {"architecture": name} | {key.removeprefix(f"{name}."): value for key, value in own.items()}


def tensors_digest(model: Gguf) -> str:
    """Of names, shapes and each value's upper 16 bits: the last bit of a computed value may differ."""
    digest = hashlib.sha256()
    for name, tensor in sorted(model.tensors.items()):
        digest.update(f"{name} {tensor.dims}".encode() + tensor.data[2::4] + tensor.data[3::4])
    return digest.hexdigest()[:16]

"""The tiny encoders, and `weft embed` on their reference texts."""

import hashlib
import json
from pathlib import Path
from typing import Any

from harness import FIXTURES, run

FOLDERS = FIXTURES / "encoders"
NAMES = sorted(path.parent.name for path in FOLDERS.glob("*/reference.json"))
DIGESTS = FOLDERS / "digests.json"


def reference(name: str) -> dict[str, Any]:
    return json.loads((FOLDERS / name / "reference.json").read_text())


def lines(name: str = "bert") -> str:
    return "\n".join(reference(name)["texts"]) + "\n"


def embed(model: Path, *flags: object, text: str | None = None) -> list[list[float]]:
    command = ("embed", "-m", model, "--stdin", "--truncate", "--embd-output-format", "array")
    return json.loads(run(*command, *flags, stdin=lines() if text is None else text).stdout)


def digest(model: Path, *flags: object) -> str:
    """Of the embeddings, or of a classifier's scores. Their nine digits hold every bit."""
    query = ("--query", "When?") if "reranker" in model.name else ()
    return hashlib.sha256(json.dumps(embed(model, *query, *flags)).encode()).hexdigest()[:16]


def record_digests(scratch: Path) -> None:
    digests = {}
    for name in NAMES:
        run("quantize", FOLDERS / name, scratch / name, "Q8_0")
        models = {"F32": FOLDERS / name, "Q8_0": scratch / name}
        digests[name] = {kind: digest(path, "--isa", "generic", "-t", 1) for kind, path in models.items()}
    DIGESTS.write_text(json.dumps(digests, indent=2) + "\n")

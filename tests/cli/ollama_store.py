"""Writes models into a folder as Ollama stores them."""

import hashlib
import json
from pathlib import Path
from typing import Any

LIBRARY = "registry.ollama.ai/library"


def layer(store: Path, kind: str, content: Any) -> dict[str, Any]:
    """`content` is a file, a text, or JSON."""
    if isinstance(content, Path):
        data = content.read_bytes()
    else:
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
    digest = hashlib.sha256(data).hexdigest()
    (store / "blobs").mkdir(parents=True, exist_ok=True)
    if not (blob := store / "blobs" / f"sha256-{digest}").exists():
        blob.write_bytes(data)
    return {
        "mediaType": f"application/vnd.ollama.image.{kind}",
        "digest": f"sha256:{digest}",
        "size": len(data),
    }


def add(store: Path, name: str, *more: Any, config: Any = None, **layers: Any) -> Path:
    """add(store, f"{LIBRARY}/tiny/latest", model=path, system="Be brief."). `more` are finished layers."""
    manifest = store / "manifests" / name
    manifest.parent.mkdir(parents=True, exist_ok=True)
    listed = [*(layer(store, kind, content) for kind, content in layers.items()), *more]
    manifest.write_text(json.dumps({"config": layer(store, "config", config or {}), "layers": listed}))
    return manifest

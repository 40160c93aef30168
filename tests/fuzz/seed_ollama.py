#!/usr/bin/env python3
"""Manifests of Ollama's store, each with the one blob that all its layers name."""

import json

from text_seeds import write


def seed(blob: str, *kinds: str) -> tuple[str, str]:
    layer = {"digest": "sha256:" + "0" * 64, "size": len(blob)}
    layers = [layer | {"mediaType": f"application/vnd.ollama.image.{kind}"} for kind in kinds]
    return json.dumps({"config": layer if "params" in kinds else {}, "layers": layers}), blob


write(
    [
        seed("GGUF", "model", "template", "system", "license", "projector"),
        seed('{"stop": ["<end>"], "renderer": "a", "temperature": 0.5}', "model", "params"),
        seed('[{"role": "user", "content": "Hi"}]', "model", "messages"),
        seed("GGUF", "model", "adapter"),
        seed("GGUF", "model", "model", "tensor"),
        seed(""),
    ]
)

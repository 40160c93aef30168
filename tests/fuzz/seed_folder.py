#!/usr/bin/env python3
"""The fixtures' folders, with the headers of their weights and a tokenizer of a few tokens."""

import json
from pathlib import Path
from typing import Any

from bundles import write

FIXTURES = Path(__file__).parent.parent / "fixtures"
VOCAB = 11
TOKENIZER = {
    "pre_tokenizer": {"type": "Metaspace", "replacement": "\u2581"},
    "model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["a", -1]]},
}


def read_header(path: Path, n_vocab: int) -> dict[str, Any]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        del tensor["data_offsets"]
        if tensor["shape"][:1] == [n_vocab] and any(part in name for part in ("embed", "wte", "lm_head")):
            tensor["shape"][0] = VOCAB
    return header


for index, path in enumerate(
    sorted([*FIXTURES.glob("*/config.json"), *FIXTURES.glob("encoders/*/config.json")])
):
    folder, config = path.parent, json.loads(path.read_text())
    text = config.get("text_config", config)
    n_vocab = text["vocab_size"]
    text |= {key: VOCAB for key in text if key.startswith("vocab_size")}
    files = {"config.json": config, "tokenizer.json": TOKENIZER}
    for other in sorted(folder.rglob("*.json")):
        if not other.name.startswith(("tokenizer", "reference", "model.")) and other != path:
            files[str(other.relative_to(folder))] = json.loads(other.read_text())
    tensors = [
        item for part in sorted(folder.glob("*.safetensors")) for item in read_header(part, n_vocab).items()
    ]
    if folder.name == "tiny-qwen2":  # a tied pair, stored under both names
        config["tie_word_embeddings"] = True
        tensors.append(("lm_head.weight", dict(tensors)["model.embed_tokens.weight"]))
    if (folder / "model.safetensors").exists():
        files["model.safetensors"] = dict(tensors)
    else:
        shards = {"a.safetensors": dict(tensors[::2]), "b.safetensors": dict(tensors[1::2])}
        weight_map = {name: shard for shard, header in shards.items() for name in header}
        files |= shards | {"model.safetensors.index.json": {"weight_map": weight_map}}
    write(folder.name, files, model=index % 2, engine=index % 2)

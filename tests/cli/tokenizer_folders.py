"""Folders that are just enough of a model to have their tokenizer read, and written as GGUF."""

import json
import math
import struct
from pathlib import Path
from typing import Any

RECORD = Path(__file__).resolve().parents[1] / "fixtures" / "added_tokens.json"
WIDTH, N_VOCAB = 2, 400


def write_folder(folder: Path, tokenizer: dict[str, Any] | None) -> Path:
    shapes = {"embed_tokens": [N_VOCAB, WIDTH], "norm": [WIDTH]}
    shapes |= {f"layers.0.{name}_layernorm": [WIDTH] for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": [WIDTH, WIDTH] for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": [WIDTH, WIDTH] for name in ("gate", "up", "down")}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        header[f"model.{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    config = {"model_type": "llama", "vocab_size": N_VOCAB, "tie_word_embeddings": True}
    config |= {
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    folder.mkdir()
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(end))
    (folder / "config.json").write_text(json.dumps(config))
    if tokenizer:
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder

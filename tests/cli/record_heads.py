#!/usr/bin/env python3
"""Record what llama.cpp generates and accepts with the trained heads: record_heads.py LLAMA_SERVER.

Run it with PYTHONPATH=bench.
"""

import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import gguf_file
from gguf_file import F16, Tensor
from harness import FIXTURES
from serving import Server

FOLDER = FIXTURES / "heads"
RECORD = FOLDER / "llama-server.json"
SYMBOLS = range(15, 79)
# weft ends a draft at the edge of a page, so no text comes near position 64.
PROMPTS = [random.Random(n).choices(SYMBOLS, k=n) for n in (*range(10, 34, 2), *range(65, 73))]
N_TOKENS = 24
# Draft lengths, and whether the head is blurred. The heads were trained for three drafts.
TRIALS = {"1": (1, False), "3": (3, False), "6": (6, False), "3, blurred": (3, True)}


class Head(NamedTuple):
    model: str
    spec_type: str
    file: str
    blur: float


HEADS = {
    "mtp": Head("qwen35-bare.gguf", "draft-mtp", "mtp-qwen35.gguf", 1.7),
    "eagle3": Head("qwen3.gguf", "draft-eagle3", "eagle3-qwen3.gguf", 0.8),
    "dflash": Head("qwen3.gguf", "draft-dflash", "dflash-qwen3.gguf", 1.3),
    "assistant": Head("gemma4.gguf", "draft-mtp", "mtp-gemma4.gguf", 1.2),
}


def blurred(head: Head, folder: Path) -> Path:
    """A sure head hides small faults. With noise in its weights, they change which drafts are right."""
    model, rng = gguf_file.read(FOLDER / head.file), random.Random(0)
    for name, tensor in model.tensors.items():
        if tensor.type == F16 and name != "token_embd.weight":
            values = (value * (1 + rng.uniform(-head.blur, head.blur)) for value in tensor.values())
            model.tensors[name] = Tensor.of(tensor.dims, values, F16)
    return model.write(folder / head.file)


def drafting(spec_type: str, length: int) -> list[object]:
    """Drafts of one length, whatever the clock says."""
    return ["--spec-type", spec_type, "--spec-draft-n-min", length, "--spec-draft-n-max", length]


def flags(head: Head, trial: str, folder: Path) -> list[object]:
    length, is_blurred = TRIALS[trial]
    file = blurred(head, folder) if is_blurred else FOLDER / head.file
    return ["-m", FOLDER / head.model, "-md", file, *drafting(head.spec_type, length)]


def generate(*flags: object, **options: Any) -> dict[str, Any]:
    body = {"n_predict": N_TOKENS, "temperature": 0, "cache_prompt": False}
    with Server(*flags, "-c", 256, "-np", 1, **options) as server:
        answers = [server.post("/completion", body | {"prompt": prompt}) for prompt in PROMPTS]
    return {
        "texts": [answer["content"] for answer in answers],
        "drafted": [answer["timings"].get("draft_n", 0) for answer in answers],
        "accepted": [answer["timings"].get("draft_n_accepted", 0) for answer in answers],
    }


def main() -> None:
    start = [sys.argv[1], "--host", "127.0.0.1", "--port", "0", "-t", "1", "--offline"]
    record = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, head in HEADS.items():
            record[name] = generate("-m", FOLDER / head.model, start=start)["texts"]
            for trial in TRIALS:
                result = generate(*flags(head, trial, Path(folder)), "--spec-draft-p-min", 0, start=start)
                assert result.pop("texts") == record[name]
                record[f"{name}: {trial}"] = result
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Check the tiny encoders against llama.cpp, as compare_llama_cpp.py does the decoders.

Each figure is the largest error as a share of the range of the reference's values, or of 1 if that is more:

    converted  weft, on the converter's file
    F32, Q8_0  llama-embedding, on the files that weft writes

Needs torch and transformers.
"""

import argparse
import importlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / folder) for folder in ("bench", "tests/cli")]

import encoders  # noqa: E402
import gguf_file  # noqa: E402
import harness  # noqa: E402

# llama.cpp's GELU is the tanh approximation, from a table in F16.
BOUNDS = {"converted": 1e-4, "F32": 2e-3, "Q8_0": 3e-2}
FLAGS = ("-ctk", "f32", "-ctv", "f32", "--embd-normalize", -1, "-t", 1)
Rows = list[list[float]]


def convert(folder: Path, out: Path) -> Path:
    conversion = importlib.import_module("conversion")
    # Through transformers, Nomic's published settings would gain the defaults of another model.
    settings = json.loads((folder / "config.json").read_text())
    converter = conversion.get_model_class(
        conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
    )
    conversion.TextModel.get_vocab_base_pre = lambda *_: "gpt-2"  # it knows only published vocabularies
    converter(folder, conversion.base.gguf.LlamaFileType.ALL_F32, out, eager=True, hparams=settings).write()
    return out


def quantize(folder: Path, out: Path, weight_type: str) -> Path:
    harness.run("quantize", folder, out, weight_type)
    return out


def run_weft(model: Path, texts: list[str], *flags: object) -> Rows:
    return encoders.embed(model, *FLAGS, *flags, text="\n".join(texts))


def run_llama_cpp(binary: Path, model: Path, texts: list[str], n_values: int) -> Rows:
    command = [
        binary,
        "-m",
        model,
        "-p",
        "\n".join(texts),
        *FLAGS,
        "-fa",
        "off",
        "--embd-output-format",
        "raw",
    ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"llama.cpp did not run {model.name}:\n{done.stderr[-1000:]}")
    return [list(map(float, line.split()))[:n_values] for line in done.stdout.splitlines() if line.strip()]


def error(got: Rows, want: Rows) -> float:
    expected = torch.tensor(want)
    return float((torch.tensor(got) - expected).abs().max() / max(expected.max() - expected.min(), 1))


def report(name: str, figures: dict[str, float]) -> bool:
    passed = all(value <= BOUNDS[kind] for kind, value in figures.items())
    print(
        f"{'ok' if passed else 'FAILED':6} {name:24}",
        *(f"{k} {v:8.1e} " for k, v in figures.items()),
        flush=True,
    )
    return passed


def without_what_llama_cpp_drops(folder: Path, copy: Path) -> Path:
    """It has no bias after the experts, and gives both texts of a pair the first token type."""
    shutil.copytree(folder, copy)
    weights = safetensors.torch.load_file(copy / "model.safetensors")
    for name, tensor in weights.items():
        if name.endswith("experts.bias"):
            tensor.zero_()
        if "token_type_embeddings" in name:
            tensor[1:] = tensor[0]
    safetensors.torch.save_file(weights, copy / "model.safetensors")
    return copy


def check(binary: Path, name: str, scratch: Path) -> bool:
    """The reference is weft on the folder, which the tests hold to transformers."""
    known = encoders.reference(name)
    texts = [text for text, n in zip(known["texts"], known["lengths"], strict=True) if n < 100]
    if "scores" in known:
        texts = [f"{known['queries'][0]}\t{text}" for text in texts]
    folder = without_what_llama_cpp_drops(encoders.FOLDERS / name, scratch / "folder")
    want, converted = run_weft(folder, texts), convert(folder, scratch / "converted.gguf")
    if name == "bert-reranker":  # the converter leaves out its pooler, so only the layers can be compared
        got, expected = (run_weft(model, texts, "--pooling", "cls") for model in (converted, folder))
        figures = {"converted": error(got, expected)}
    else:
        figures = {"converted": error(run_weft(converted, texts), want)}
    for kind in ("F32", "Q8_0"):
        written = quantize(folder, scratch / f"{kind}.gguf", kind)
        figures[kind] = error(run_llama_cpp(binary, written, texts, len(want[0])), want)
    return report(name, figures)


def check_qwen3_reranker(binary: Path, scratch: Path) -> bool:
    """weft reads this one only as the converter writes it, so llama.cpp is the reference."""
    folder = shutil.copytree(encoders.FOLDERS / "qwen3", scratch / "qwen3-reranker")
    (folder / "modules.json").unlink()
    settings: dict[str, Any] = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(settings | {"tie_word_embeddings": True}))
    model = gguf_file.read(convert(folder, scratch / "converted.gguf"))
    model.metadata["tokenizer.ggml.add_eos_token"] = gguf_file.Value(gguf_file.BOOL, False)  # as published
    path, pairs = model.write(scratch / "converted.gguf"), ["When?\tAt six.", "Who?\tThe owl did.", "a\tb"]
    got, want = run_weft(path, pairs), run_llama_cpp(binary, path, pairs, 1)
    return report("qwen3 reranker", {"converted": error(got, want)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("converter", type=Path, help="llama.cpp's convert_hf_to_gguf.py, in its source tree")
    parser.add_argument("binary", type=Path, help="llama-embedding")
    args = parser.parse_args()
    sys.path.append(str(args.converter.resolve().parent))
    results = []
    for name in encoders.NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(check(args.binary, name, Path(scratch)))
            if name == "qwen3":
                results.append(check_qwen3_reranker(args.binary, Path(scratch)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Check the tiny decoders against llama.cpp, so that no mistake can cancel out between weft's own two sides.

    view      the folder has the keys, tensor names, shapes and values of the converter's file
    logits    on the converter's file, weft's largest error as a share of the range of transformers' logits
    F32, Q8_0 on the files that weft writes, llama.cpp's perplexity over weft's, less 1

A fixture with settings that llama.cpp drops gets a second row without them, and only that row has figures.
Needs torch, transformers, and the shared library: cmake --build build --target weft_shared
"""

import argparse
import contextlib
import importlib
import io
import json
import logging
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

from compare_logits import ROOT, weft_logits

sys.path += [str(ROOT / folder) for folder in ("bench", "tests/cli", "tests/fixtures")]

import gguf_file  # noqa: E402
import harness  # noqa: E402
import make_decoders  # noqa: E402
import views  # noqa: E402
from decoder_configs import DECODERS  # noqa: E402

# In Q8_0 the two round activations differently, which can also change a router's choice.
BOUNDS = {"logits": 1e-4, "F32": 1e-3, "Q8_0": 2e-2}


def convert(folder: Path, out: Path, own: gguf_file.Gguf) -> None:
    conversion = importlib.import_module("conversion")
    settings = conversion.ModelBase.load_hparams(folder, False)
    converter = conversion.get_model_class(
        conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
    )
    converter.no_mtp = True
    # The converter knows published vocabularies by their hashes, and some families' by their files.
    if own.metadata["tokenizer.ggml.model"].data == "gpt2":
        conversion.TextModel.get_vocab_base_pre = lambda *_: own.metadata["tokenizer.ggml.pre"].data
    model = converter(folder, conversion.base.gguf.LlamaFileType.ALL_F32, out, eager=True)
    model = getattr(model, "impl", model)
    if own.metadata["tokenizer.ggml.model"].data == "gpt2":
        model.set_vocab = model._set_vocab_gpt2
    model.hparams.setdefault(
        "n_ctx", settings.get("n_positions")
    )  # transformers 5 no longer saves it for GPT-2
    with contextlib.redirect_stderr(io.StringIO()):  # progress bars
        model.write()


def differences(own: gguf_file.Gguf, theirs: gguf_file.Gguf) -> list[str]:
    own_keys = views.keys(own)
    found = [f"{k}: {own_keys.get(k)} for {v}" for k, v in views.keys(theirs).items() if own_keys.get(k) != v]
    found += sorted(own.tensors.keys() ^ theirs.tensors.keys())
    for name in own.tensors.keys() & theirs.tensors.keys():
        a, b = own.tensors[name], theirs.tensors[name]
        if a.dims != b.dims or not torch.allclose(
            torch.tensor(a.values()), torch.tensor(b.values()), 1e-6, 0
        ):
            found.append(name)
    return found


def logits_error(library: Path, model: Path, reference: Path) -> float:
    data = reference.read_bytes()
    n_tokens, n_positions, n_vocab = struct.unpack_from("<3i", data)
    words = struct.unpack_from(f"<{n_tokens + n_positions}i{n_positions * n_vocab}f", data, 12)
    want = torch.tensor(words[n_tokens + n_positions :]).view(n_positions, n_vocab)
    ends = words[n_tokens : n_tokens + n_positions]  # each start on its own, as LongRoPE needs
    got = torch.stack([weft_logits(library, model, list(words[: end + 1]))[-1] for end in ends])
    return float(((got - want).abs().amax(1) / (want.amax(1) - want.amin(1))).max())


def perplexity_gap(binaries: Path, model: Path) -> float:
    flags = ["-m", model, "-f", harness.TEXT, "-c", 150, "--chunks", 1, "-t", 1, "-ctk", "f32", "-ctv", "f32"]
    command = [binaries / "llama-perplexity", *flags, "-b", 150, "-fa", "off", "--no-warmup"]
    own = json.loads(harness.run("perplexity", *flags, "-o", "json").stdout)["perplexity"]
    for _ in range(5):  # on a busy machine, it can exit before its log is written
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            break
        if found := re.search(r"PPL = ([\d.]+)", result.stdout + result.stderr):
            return float(found[1]) / own - 1
    raise RuntimeError(f"llama.cpp did not run {model.name}:\n{result.stderr[-1000:]}")


def check(
    args: argparse.Namespace, folder: Path, scratch: Path, has_figures: bool
) -> tuple[bool, gguf_file.Gguf]:
    written = {name: scratch / f"{name}.gguf" for name in ("F32", "Q8_0")}
    harness.run("quantize", folder, written["F32"], "F32", "--allow-requantize")
    harness.run("quantize", folder, written["Q8_0"], "Q8_0")  # MXFP4 experts stay as they are
    own, converted = gguf_file.read(written["F32"]), scratch / "converted.gguf"
    convert(folder, converted, own)
    if any(t.type != gguf_file.F32 for t in gguf_file.read(converted).tensors.values()):
        packed = converted.rename(scratch / "packed.gguf")  # MXFP4 products would round their activations
        harness.run("quantize", packed, converted, "F32", "--allow-requantize")
    theirs = gguf_file.read(converted)
    unequal = differences(own, theirs)
    figures = {name: perplexity_gap(args.binaries, path) for name, path in written.items()}
    figures = {"logits": logits_error(args.library, converted, folder / "reference.bin")} | figures
    passed = not unequal and (not has_figures or all(abs(figures[name]) <= BOUNDS[name] for name in BOUNDS))
    text = "  ".join(f"{name} {value:8.1e}" for name, value in figures.items()) if has_figures else "runs"
    print(
        f"{'ok' if passed else 'FAILED':6} {folder.name:24} view {'; '.join(unequal) or 'same'}  {text}",
        flush=True,
    )
    return passed, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("converter", type=Path, help="llama.cpp's convert_hf_to_gguf.py, in its source tree")
    parser.add_argument("binaries", type=Path, help="the folder with llama-perplexity")
    parser.add_argument("fixtures", nargs="*", default=[*harness.MODELS, *DECODERS])
    parser.add_argument("--library", type=Path, default=ROOT / "build" / "libweft.so")
    parser.add_argument("--record", action="store_true", help=f"update {views.CONVERTED.name}")
    args = parser.parse_intermixed_args()
    # For some families AutoTokenizer would add published tokens to the fixtures' vocabulary.
    transformers.AutoTokenizer.from_pretrained = transformers.PreTrainedTokenizerFast.from_pretrained
    logging.disable(logging.WARNING)
    sys.path.append(str(args.converter.resolve().parent))

    recorded, results = json.loads(views.CONVERTED.read_text()), []
    for name in args.fixtures:
        with tempfile.TemporaryDirectory() as temporary:
            scratch, decoder = Path(temporary), DECODERS.get(name)
            is_within = not decoder or not decoder.within_llama_cpp
            passed, theirs = check(args, harness.FIXTURES / name, scratch, is_within)
            results.append(passed)
            recorded[name] = {"tensors": views.tensors_digest(theirs), "keys": views.keys(theirs)}
            if decoder and not is_within:
                plain = scratch / f"{name}, plain"
                make_decoders.write(plain, decoder, decoder.settings | decoder.within_llama_cpp)
                results.append(check(args, plain, scratch, True)[0])
    if args.record:
        lines = [f"{json.dumps(name)}: {json.dumps(view)}" for name, view in recorded.items()]
        views.CONVERTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()

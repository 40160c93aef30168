#!/usr/bin/env python3
"""Time `weft embed` on the first sentences of a text, beside llama-embedding and ONNX Runtime.

Each round runs every engine once, in rotating order. A time covers loading the model, tokenising and
embedding. weft and llama.cpp are timed as whole processes; Python's start and imports are left out of ONNX
Runtime's. Needs numpy, and for --onnx, onnxruntime and tokenizers.
"""

import argparse
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from comparison import paired_ratio, table

ROOT = Path(__file__).resolve().parents[1]


def first_sentences(path: Path, count: int) -> list[str]:
    parts = (part.strip() for part in re.split(r"(?<=[.?!]) (?=[A-Z])|\n", path.read_text(encoding="utf-8")))
    sentences = [part for part in parts if part.endswith((".", "?", "!")) and 4 <= len(part.split()) <= 80]
    if len(sentences) < count:
        raise SystemExit(f"{path} has only {len(sentences)} sentences")
    return sentences[:count]


def run(*command: object) -> None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[-1000:]}")


def onnx_engine(args: argparse.Namespace, sentences: list[str], out: Path) -> Callable[[], None]:
    """As sentence-transformers would run it: in batches of similar length, with a mean over the tokens."""
    import onnxruntime
    from tokenizers import Tokenizer

    def embed() -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = args.threads
        session = onnxruntime.InferenceSession(args.onnx[0], options)
        tokenizer = Tokenizer.from_file(args.onnx[1])
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokens = [encoding.ids for encoding in tokenizer.encode_batch(sentences)]
        order, rows = np.argsort([len(ids) for ids in tokens]), []
        for first in range(0, len(order), args.onnx_batch):
            batch = [tokens[i] for i in order[first : first + args.onnx_batch]]
            ids = np.array([ids + [0] * (len(batch[-1]) - len(ids)) for ids in batch])
            mask = (np.arange(ids.shape[1]) < np.array([[len(ids)] for ids in batch])).astype(np.int64)
            hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[
                0
            ]
            rows.append((mask[:, None, :].astype(np.float32) @ hidden)[:, 0])
        sums = np.concatenate(rows)[order.argsort()]
        np.save(out, sums / np.linalg.norm(sums, axis=1, keepdims=True))

    return embed


def measure(engines: dict[str, Callable[[], None]], n_rounds: int) -> dict[str, list[float]]:
    names = list(engines)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for i in range(n_rounds):
        for name in names[i % len(names) :] + names[: i % len(names)]:
            start = time.perf_counter()
            engines[name]()
            seconds[name].append(time.perf_counter() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("text", type=Path, help="English prose")
    parser.add_argument("--weft", default=str(ROOT / "build" / "weft"))
    parser.add_argument(
        "--peer",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "COMMAND"),
        help="llama-embedding, with flags",
    )
    parser.add_argument("--onnx", nargs=2, metavar=("MODEL", "TOKENIZER_JSON"))
    parser.add_argument("--onnx-batch", type=int, default=16)
    parser.add_argument("-n", "--sentences", type=int, default=1000)
    parser.add_argument("-t", "--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    sentences = first_sentences(args.text, args.sentences)
    with tempfile.TemporaryDirectory() as folder:
        lines, ours, theirs = (Path(folder) / name for name in ("lines.txt", "weft.npy", "onnx.npy"))
        lines.write_text("\n".join(sentences), encoding="utf-8")
        flags = ("-m", args.model, "-f", lines, "-t", args.threads)
        engines: dict[str, Callable[[], None]] = {
            "weft": partial(run, args.weft, "embed", *flags, "-o", ours)
        }
        for name, command in args.peer:  # it prints nothing for a format that it does not know
            engines[name] = partial(run, *shlex.split(command), *flags, "--embd-output-format", "silent")
        if args.onnx:
            engines["ONNX Runtime"] = onnx_engine(args, sentences, theirs)
        seconds = measure(engines, args.rounds)
        cosines = (np.load(ours) * np.load(theirs)).sum(1) if args.onnx else None

    rows = [
        [
            name,
            " ".join(f"{s:.2f}" for s in own),
            f"{len(sentences) / fmean(own):.0f}",
            "" if name == "weft" else paired_ratio(own, seconds["weft"]).format(".2f"),
        ]
        for name, own in seconds.items()
    ]
    print(table(["engine", "seconds", "sentences/s", "weft / engine (95% interval)"], rows))
    if cosines is not None:
        print(f"\nONNX Runtime's cosine with weft: least {cosines.min():.4f}, mean {cosines.mean():.4f}.")


if __name__ == "__main__":
    main()

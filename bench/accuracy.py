#!/usr/bin/env python3
"""Measure the error that an engine's arithmetic adds to a quantised model, apart from that of its weights.

Each model is quantised, and the result is decoded to F32 and run in floats. The table has the mean KL
divergence from that run, in nats, of weft and of a peer on the quantised file.

    accuracy.py TEXT MODEL... [--types Q8_0,Q4_K_M] [--peer PATH/llama-perplexity]

Give the peer a native build without BLAS, which would run prompts in floats.
"""

import argparse
import json
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

CONTEXT = 512


def run(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise SystemExit(f"{shlex.join(map(str, command))} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def peer_divergence(peer: str, model: Path, base: Path) -> float:
    flags = ("-m", model, "-c", CONTEXT, "-b", CONTEXT, "--kl-divergence-base", base, "--kl-divergence")
    output = run(*shlex.split(peer), *flags)
    found = re.search(r"Mean\s+KLD:\s+(-?[0-9.]+)", output)
    if not found:
        raise SystemExit(f"{peer} printed no mean KL:\n{output[-2000:]}")
    return float(found[1])


def measure(args: argparse.Namespace, model: Path, weight_type: str, folder: Path) -> list[float]:
    quantized, floats, base = folder / "quantized.gguf", folder / "floats.gguf", folder / "base.kld"
    run(args.weft, "quantize", model, quantized, weight_type, "--allow-requantize")
    run(args.weft, "quantize", quantized, floats, "F32", "--allow-requantize")
    scoring = ("-f", args.text, "-c", CONTEXT, "--chunks", args.chunks, "--kl-divergence-base", base)
    run(args.weft, "perplexity", "-m", floats, *scoring)
    report = run(args.weft, "perplexity", "-m", quantized, *scoring, "--kl-divergence", "-o", "json")
    peers = [peer_divergence(args.peer, quantized, base)] if args.peer else []
    return [json.loads(report)["kl_mean"], *peers]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("text", type=Path)
    parser.add_argument("models", type=Path, nargs="+", metavar="model")
    parser.add_argument("--types", default="Q8_0,Q4_K_M,Q6_K")
    parser.add_argument("--chunks", type=int, default=2)
    parser.add_argument("--weft", default="build/weft")
    parser.add_argument("--peer", help="llama-perplexity, with any flags")
    args = parser.parse_args()
    columns = ["model", "type", "weft", *(["the peer"] if args.peer else [])]
    print(f"| {' | '.join(columns)} |\n|---|---|{'--:|' * (len(columns) - 2)}", flush=True)
    for model in args.models:
        for weight_type in args.types.split(","):
            with tempfile.TemporaryDirectory() as folder:
                cells = [f"{kl:.5f}" for kl in measure(args, model, weight_type, Path(folder))]
            print(f"| {' | '.join([model.name, weight_type, *cells])} |", flush=True)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Time weft and its peers from exec to the first generated output, with a warm file cache.

    bench/startup.py 1b.gguf qwen.gguf --peer llama.cpp "PATH/llama-completion -no-cnv"

A peer gets llama.cpp's flags, and must write nothing but generated text to stdout.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from compare import BUILD, output_of
from comparison import paired_ratio, run_benchmark, table
from servers import alternate

WORDS = "The sea was calm that night , and the old ship lay still under a sky full of stars ."


def prompt_of(weft: str, model: Path, n_tokens: int) -> str:
    """The longest start of a text that has at most so many tokens, BOS included."""
    text = " ".join([WORDS] * n_tokens)
    low, high = 1, min(len(text), 16 * n_tokens)
    while low < high:
        middle = (low + high + 1) // 2
        ids = output_of([weft, "tokenize", "-m", str(model), "-p", text[:middle], "--ids"])
        low, high = (middle, high) if ids.count(",") < n_tokens else (low, middle - 1)
    return text[:low]


def seconds_to_output(command: list[str]) -> float:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log) as run:
            assert run.stdout
            first = os.read(run.stdout.fileno(), 1)
            seconds = time.perf_counter() - start
            run.communicate()
        if run.returncode != 0 or not first:
            log.seek(0)
            raise ValueError(f"{shlex.join(command)} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return seconds


def measure(model: Path, args: argparse.Namespace) -> list[list[str]]:
    flags = ["-m", str(model), "-p", prompt_of(args.weft, model, args.p), "-t", str(args.t)]
    # A few tokens, in case the first is only part of a character.
    flags += ["-n", "4", "-c", "512", "--temp", "0", "--ignore-eos", "--no-display-prompt"]
    engines = [("weft", shlex.join([args.weft, "complete"])), *args.peer]
    with model.open("rb") as stream:
        while stream.read(1 << 24):
            pass
    samples: dict[str, list[float]] = {name: [] for name, _ in engines}
    for name, command in alternate(engines, args.rounds):
        time.sleep(args.pause)
        samples[name].append(seconds_to_output(shlex.split(command) + flags))
        print(f"{model.name}, {name}: {samples[name][-1]:.3f} s", file=sys.stderr)
    return [
        [model.name, name, f"{fmean(own):.2f}", paired_ratio(samples["weft"], own).format(".2f") if i else ""]
        for i, (name, own) in enumerate(samples.items())
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--weft", default=str(BUILD / "weft"), help="default: build/weft")
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"))
    parser.add_argument("-p", type=int, default=32, help="tokens of prompt (default: 32)")
    parser.add_argument("-t", type=int, default=2, help="threads (default: 2)")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--pause", type=float, default=3, help="seconds before each run (default: 3)")
    args = parser.parse_args()
    rows = [row for model in args.models for row in measure(model, args)]
    print(table(["model", "engine", "seconds", "weft's time / engine's (95% interval)"], rows))


if __name__ == "__main__":
    run_benchmark(main)

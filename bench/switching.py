#!/usr/bin/env python3
"""Time the first token from a model that is not loaded, in weft's server and in llama-server's router.

    bench/switching.py 1b.gguf qwen.gguf --peer llama.cpp PATH/llama-server

Each server may hold one model, so each request unloads one and loads the next. The file cache is warm.
"""

import contextlib
import random
import shlex
import sys
import time
from pathlib import Path
from statistics import fmean

from comparison import paired_ratio, run_benchmark, table
from servers import alternate, complete, folder_of, random_tokens, serving, weft_parser


def main() -> None:
    parser = weft_parser(__doc__, 5)
    parser.add_argument("models", nargs="+", type=Path, help="two or more GGUF files")
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"))
    parser.add_argument("-p", type=int, default=32, help="tokens of prompt (default: 32)")
    parser.add_argument("-c", type=int, default=4096, help="tokens of context (default: 4096)")
    parser.add_argument("--pause", type=float, default=0.5, help="seconds before a request (default: 0.5)")
    args = parser.parse_args()
    if len(args.models) < 2:
        parser.error("name at least two models")
    commands = {"weft": [args.weft, "serve"]} | {name: shlex.split(command) for name, command in args.peer}
    rng = random.Random()

    def visit_models(url: str) -> list[float]:
        waits = []
        for index in range(len(args.models)):
            time.sleep(args.pause)
            waits.append(complete(url, random_tokens(args.p, rng), 1, model=str(index)).first_seconds)
        return waits

    rounds: dict[str, list[list[float]]] = {name: [] for name in commands}
    with folder_of(args.models) as folder, contextlib.ExitStack() as stack:
        flags = ["--models-dir", folder, "--models-max", 1, "-c", args.c, "-t", args.t]
        urls = {name: stack.enter_context(serving(*command, *flags)) for name, command in commands.items()}
        for url in urls.values():
            visit_models(url)  # warms the file cache, and leaves a model to unload
        for name in alternate(list(urls), args.rounds):
            rounds[name].append(visit_models(urls[name]))
            print(f"{name}:", *(f"{wait:.3f} s" for wait in rounds[name][-1]), file=sys.stderr)
    rows = []
    for index, model in enumerate(args.models):
        waits = {name: [visit[index] for visit in own] for name, own in rounds.items()}
        for name, own in waits.items():
            ratio = paired_ratio(waits["weft"], own).format(".2f") if name != "weft" else ""
            rows.append([model.name, name, f"{fmean(own):.3f}", ratio])
    print(table(["switch to", "server", "seconds", "weft's time / its (95% interval)"], rows))


if __name__ == "__main__":
    run_benchmark(main)

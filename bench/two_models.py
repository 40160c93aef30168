#!/usr/bin/env python3
"""Compare the throughput of two busy models in one `weft serve` with what they have in turn.

    bench/two_models.py 1b.gguf qwen.gguf

Both are loaded, and each has the same clients in either case. No two prompts are alike. Models of about the
same speed give the hardest test, since they then overlap throughout.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from comparison import paired_ratio, run_benchmark, table
from servers import alternate, complete, folder_of, random_tokens, serving, weft_parser

# The models that are busy in each phase.
PHASES = {"together": [["0", "1"]], "in turn": [["0"], ["1"]]}


def main() -> None:
    parser = weft_parser(__doc__, 5)
    parser.add_argument("models", nargs=2, type=Path, help="GGUF files")
    parser.add_argument("--clients", type=int, default=4, help="of each model (default: 4)")
    parser.add_argument("-p", type=int, default=64, help="tokens in a prompt (default: 64)")
    parser.add_argument("-n", type=int, default=64, help="tokens to generate (default: 64)")
    args = parser.parse_args()
    rng = random.Random()

    def keep_busy(url: str, models: list[str]) -> None:
        requests = [(name, random_tokens(args.p, rng)) for name in models * args.clients]
        with ThreadPoolExecutor(len(requests)) as clients:
            list(clients.map(lambda request: complete(url, request[1], args.n, model=request[0]), requests))

    rates: dict[str, list[float]] = {name: [] for name in PHASES}
    flags = ["-t", args.t, "--spec-type", "none"]
    with folder_of(args.models) as folder, serving(args.weft, "serve", "--models-dir", folder, *flags) as url:
        keep_busy(url, ["0", "1"])
        for name in alternate(list(PHASES), args.rounds):
            start = time.perf_counter()
            for models in PHASES[name]:
                keep_busy(url, models)
            rates[name].append(2 * args.clients * args.n / (time.perf_counter() - start))
            print(f"{name}: {rates[name][-1]:.2f} tokens/s", file=sys.stderr)
    row = [f"{fmean(own):.2f}" for own in rates.values()] + [paired_ratio(*rates.values()).format(".0%")]
    print(table(["together, tokens/s", "in turn, tokens/s", "share kept (95% interval)"], [row]))


if __name__ == "__main__":
    run_benchmark(main)

#!/usr/bin/env python3
"""Compare the speed at which one client of `weft serve` gets tokens with that of `weft bench`.

    bench/one_client.py model.gguf

The client streams with the default sampling, and counts by its own clock from the first token to the end.
Speculation is off, as it is in `weft bench`. Both start anew in each round, so that neither is timed just
as the other has freed its memory.
"""

import argparse
import random
import sys
from pathlib import Path
from statistics import fmean

from compare import bench_records, output_of
from comparison import paired_ratio, run_benchmark, table
from servers import alternate, complete, random_tokens, serving, weft_parser


def measure(model: Path, args: argparse.Namespace) -> list[str]:
    flags, rng = ["-m", str(model), "-t", str(args.t)], random.Random()

    def served() -> float:
        with serving(args.weft, "serve", *flags, "--spec-type", "none") as url:
            complete(url, random_tokens(1, rng), 2)  # `weft bench` warms up too
            answer = complete(url, random_tokens(1, rng), args.n + 1)
        return float(args.n / (answer.seconds - answer.first_seconds))

    def alone() -> float:
        test = ["-p", "0", "-n", str(args.n), "-r", "1", "-o", "json"]
        return float(bench_records(output_of([args.weft, "bench", *flags, *test]))[0]["avg_ts"])

    rates: dict[object, list[float]] = {served: [], alone: []}
    for run in alternate([served, alone], args.rounds):
        rates[run].append(run())
        print(f"{model.name}, {run.__name__}: {rates[run][-1]:.2f} tokens/s", file=sys.stderr)
    share = paired_ratio(rates[served], rates[alone]).format(".1%")
    return [model.name, f"{fmean(rates[served]):.2f}", f"{fmean(rates[alone]):.2f}", share]


def main() -> None:
    parser = weft_parser(__doc__, 10)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("-n", type=int, default=128, help="tokens to generate (default: 128)")
    args = parser.parse_args()
    header = ["model", "server, tokens/s", "`weft bench`, tokens/s", "the server's share (95% interval)"]
    print(table(header, [measure(model, args) for model in args.models]))


if __name__ == "__main__":
    run_benchmark(main)

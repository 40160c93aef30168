#!/usr/bin/env python3
"""Compare MPI ranks of one thread each with one process of as many threads, on this machine.

    bench/ranks.py model.gguf

It needs a build with -DWEFT_MPI=ON. Open MPI takes further settings from OMPI_MCA_ variables.
"""

import argparse
import json
import sys
from statistics import fmean
from typing import Any

from compare import BUILD, output_of
from comparison import paired_ratio, table
from servers import alternate


def results(is_split: bool, args: argparse.Namespace) -> list[dict[str, Any]]:
    command = ["mpirun", "-n", str(args.ranks)] if is_split else []
    command += [args.weft, "bench", "-m", args.model, "-t", "1" if is_split else str(args.ranks)]
    command += ["-p", args.p, "-n", args.n, "-d", args.d, "-r", "1", "--profile", "-o", "json"]
    return json.loads(output_of(command))


def row(split: list[dict[str, Any]], whole: list[dict[str, Any]]) -> list[str]:
    ours, theirs = ([run["avg_ts"] for run in runs] for runs in (split, whole))
    gathers = [op for run in split for op in run["profile"] if op["kernel"] == "ranks"]
    n_tokens = len(split) * (split[0]["n_prompt"] + split[0]["n_gen"])
    return [
        split[0]["test"],
        f"{fmean(ours):.1f}",
        f"{fmean(theirs):.1f}",
        paired_ratio(ours, theirs).format(".2f"),
        f"{sum(op['share'] for op in gathers) / len(split):.0%}",
        f"{sum(op['calls'] for op in gathers) / n_tokens:.3g}",
        f"{sum(op['rate'] * op['seconds'] for op in gathers) * 1e3 / n_tokens:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--weft", default=str(BUILD / "weft"), help="default: build/weft")
    parser.add_argument("--ranks", type=int, default=2, help="default: 2")
    parser.add_argument("-p", default="512", help="tokens of prompt (default: 512)")
    parser.add_argument("-n", default="128", help="tokens to generate (default: 128)")
    parser.add_argument("-d", default="0", help="tokens already in the cache (default: 0)")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    args = parser.parse_args()
    if args.ranks < 2 or args.rounds < 1:
        parser.error("it needs two ranks and one round")
    runs: dict[bool, list[list[dict[str, Any]]]] = {True: [], False: []}
    for is_split in alternate([True, False], args.rounds):
        runs[is_split].append(results(is_split, args))
        speeds = [round(test["avg_ts"], 1) for test in runs[is_split][-1]]
        print(f"{'ranks' if is_split else 'threads'}: {speeds}", file=sys.stderr)
    n_tests = len(runs[True][0])
    rows = [row([run[i] for run in runs[True]], [run[i] for run in runs[False]]) for i in range(n_tests)]
    header = ["test", "ranks, tokens/s", "threads, tokens/s", "ratio (95% interval)", "time in exchanges"]
    print(table([*header, "exchanges a token", "MB a token"], rows))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"ranks.py: {error}")

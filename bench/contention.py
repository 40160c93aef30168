#!/usr/bin/env python3
"""Compare weft's speed on two contended CPUs with what the free ones allow. Linux only.

    bench/contention.py qwen.gguf

First 8 threads against 2. Then, while another process keeps the second CPU busy, 2 threads that may use both
against 1 on the first. Choose CPUs on different cores.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

from compare import BUILD, output_of
from comparison import paired_ratio, run_benchmark, table
from servers import alternate

Side = tuple[int, str]  # threads, and the CPUs that they may use


@contextmanager
def busy_neighbour(cpu: str) -> Iterator[None]:
    code = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**6))"  # it ends if we are killed
    with subprocess.Popen(["taskset", "-c", cpu, sys.executable, "-c", code]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()


def rates(side: Side, args: argparse.Namespace) -> list[float]:
    command = ["taskset", "-c", side[1], args.weft, "bench", "-m", args.model, "-t", str(side[0])]
    command += ["-p", str(args.p), "-n", str(args.n), "-r", "1", "-o", "json"]
    return [row["avg_ts"] for row in json.loads(output_of(command))]


def compare(case: str, contended: Side, free: Side, args: argparse.Namespace) -> list[list[str]]:
    samples: dict[Side, list[list[float]]] = {contended: [], free: []}
    for side in alternate([contended, free], args.rounds):
        samples[side].append(rates(side, args))
        print(f"{case}, -t {side[0]} on {side[1]}: {samples[side][-1]}", file=sys.stderr)
    rows = []
    for i, test in enumerate((f"pp{args.p}", f"tg{args.n}")):
        got, allowed = ([run[i] for run in samples[side]] for side in (contended, free))
        ratio = paired_ratio(got, allowed).format(".2f")
        rows.append([case, test, f"{fmean(got):.1f}", f"{fmean(allowed):.1f}", ratio])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--weft", default=str(BUILD / "weft"), help="default: build/weft")
    parser.add_argument("--cpus", nargs=2, type=int, default=sorted(os.sched_getaffinity(0))[:2])
    parser.add_argument("-p", type=int, default=128, help="tokens of prompt (default: 128)")
    parser.add_argument("-n", type=int, default=32, help="tokens to generate (default: 32)")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    args = parser.parse_args()
    if len(args.cpus) < 2 or min(args.p, args.n, args.rounds) < 1:
        parser.error("it needs two CPUs, and -p, -n and --rounds must be at least 1")
    free, busy = map(str, args.cpus)
    both = f"{free},{busy}"
    rows = compare("8 threads", (8, both), (2, both), args)
    with busy_neighbour(busy):
        rows += compare("a busy neighbour", (2, both), (1, free), args)
    print(table(["case", "test", "tokens/s", "on the free cores", "ratio (95% interval)"], rows))


if __name__ == "__main__":
    run_benchmark(main)

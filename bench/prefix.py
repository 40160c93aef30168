#!/usr/bin/env python3
"""Time the first token after a long prefix: computed, then from memory, then from disk after a restart.

    bench/prefix.py --tokens 4000 -- build/weft serve -m model.gguf

Each request adds 32 new tokens to the prefix. The cache's files are dropped from the system's memory first.
"""

import argparse
import os
import random
import tempfile
from pathlib import Path
from statistics import fmean

from comparison import paired_ratio, run_benchmark, table
from servers import complete, random_tokens, serving


def drop_from_memory(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def one_round(command: list[str], n_tokens: int) -> list[float]:
    rng = random.Random()
    prefix = random_tokens(n_tokens, rng)

    def wait(url: str) -> float:
        return complete(url, prefix + random_tokens(32, rng), 1).first_seconds

    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # /tmp may be in memory
        with serving(*command, "--cache-dir", folder) as url:
            waits = [wait(url), wait(url)]
        drop_from_memory(Path(folder))
        with serving(*command, "--cache-dir", folder) as url:
            return [*waits, wait(url)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tokens", type=int, default=4000, help="default: 4000")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    waits = list(zip(*(one_round(args.command, args.tokens) for _ in range(args.rounds)), strict=True))
    rows = [
        [
            source,
            f"{fmean(own):.2f} s",
            paired_ratio(waits[0], own).format(".0f") if own is not waits[0] else "",
        ]
        for source, own in zip(("computed", "memory", "disk"), waits, strict=True)
    ]
    print(table([f"{args.tokens:,} tokens", "first token", "times sooner"], rows))


if __name__ == "__main__":
    run_benchmark(main)

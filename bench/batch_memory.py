#!/usr/bin/env python3
"""Measure the peak memory of `weft batch` at several numbers of lines. It needs Linux.

bench/batch_memory.py tests/fixtures/tiny-llama
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean

from batch import requests
from comparison import paired_ratio, run_benchmark, table
from servers import alternate, weft_parser


def peak_mib(args: argparse.Namespace, n_lines: int) -> float:
    """From /proc, since the peak that wait gives includes this script's memory from before the exec."""
    with tempfile.TemporaryDirectory() as folder:
        lines, results = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        with lines.open("w") as stream:
            stream.writelines(json.dumps(body) + "\n" for body in requests(n_lines, 2, "Sort the notes."))
        flags = ["-m", args.model, "-t", str(args.t), "--chat-template", "chatml"]
        peak_kib = 0
        with subprocess.Popen([args.weft, "batch", *flags, lines, "-o", results]) as process:
            while process.poll() is None:
                if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peak_kib = int(found[1])
                time.sleep(0.01)
    if process.returncode != 0:
        raise ValueError(f"weft batch failed ({process.returncode})")
    return peak_kib / 1024


def main() -> None:
    parser = weft_parser(__doc__, 2)
    parser.add_argument("model", help="a tiny one, so that it hides nothing")
    parser.add_argument(
        "--lines", type=int, nargs="+", default=[10_000, 100_000], help="default: 10000 100000"
    )
    args = parser.parse_args()
    peaks: dict[int, list[float]] = {n: [] for n in args.lines}
    for n_lines in alternate(args.lines, args.rounds):
        peaks[n_lines].append(peak_mib(args, n_lines))
    first = peaks[args.lines[0]]
    rows = [
        [f"{n:,}", f"{fmean(own):.1f}", paired_ratio(own, first).format(".2f") if own is not first else ""]
        for n, own in peaks.items()
    ]
    print(table(["lines", "peak MiB", "against the first (95% interval)"], rows))


if __name__ == "__main__":
    run_benchmark(main)

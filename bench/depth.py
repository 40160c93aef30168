#!/usr/bin/env python3
"""Time prompts and generation at several depths of the cache, in alternation, and chart them.

    bench/depth.py -d 0,4096 --engine weft "build/weft bench -m MODEL" --engine ik http://127.0.0.1:8081
    bench/depth.py --load build/depth.json --chart depth.svg

An engine is a command that takes llama-bench's -d, or the URL of a running server, since ik_llama.cpp has no
-d. Give a server one slot and room for the deepest test. Its prefix is always the same, and is evaluated once
and not timed. Its speeds are its own, so they leave out HTTP.
"""

import json
import random
import shlex
import sys
from pathlib import Path
from statistics import fmean

import chart
import compare
from comparison import paired_ratio, run_benchmark, table
from servers import alternate, complete, parser_for, random_tokens

Samples = dict[str, dict[str, dict[str, list[float]]]]  # by test, server and depth


def run_bench(command: str, prefix: list[int], n_prompt: int, n_generated: int) -> tuple[float, float]:
    flags = f"-d {len(prefix)} -p {n_prompt} -n {n_generated} -r 1 -o json"
    tests = [f"pp{n_prompt}", f"tg{n_generated}"]
    records = compare.measure(shlex.split(f"{command} {flags}"), tests)
    return records[tests[0]]["avg_ts"], records[tests[1]]["avg_ts"]


def ask_server(url: str, prefix: list[int], n_prompt: int, n_generated: int) -> tuple[float, float]:
    rng = random.Random()
    read = complete(url, prefix + random_tokens(n_prompt, rng), 1).timings
    if not n_prompt - 1 <= read["prompt_n"] <= n_prompt + 1:
        raise ValueError(f"{url} evaluated {read['prompt_n']} tokens, so it did not keep the prefix")
    written = complete(url, prefix + random_tokens(1, rng), n_generated + 1).timings
    if written.get("draft_n_accepted"):
        raise ValueError(f"{url} speculates; turn that off")
    return 1000 * read["prompt_n"] / read["prompt_ms"], 1000 * n_generated / written["predicted_ms"]


def markdown(samples: Samples) -> str:
    rows = []
    for test, by_server in samples.items():
        subject = next(iter(by_server.values()))
        for depth in sorted(subject, key=int):
            row = [test, f"{int(depth):,}"]
            for own in by_server.values():
                row.append(f"{fmean(own[depth]):.1f}" if depth in own else "")
                if own is not subject and depth in own:
                    n = min(len(subject[depth]), len(own[depth]))
                    row[-1] += f"; {paired_ratio(subject[depth][:n], own[depth][:n]).format('.2f')}"
            rows.append(row)
    first, *others = next(iter(samples.values()))
    return table(["test", "depth", first, *(f"{name}; {first} / it" for name in others)], rows)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("-d", default="0,4096", help="depths (default: 0,4096)")
    parser.add_argument(
        "--samples", type=Path, default=Path("build/depth.json"), help="default: build/depth.json"
    )
    parser.add_argument("--load", type=Path, help="saved samples, to show again or to add to")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    args = parser.parse_args()
    samples: Samples = json.loads(args.load.read_text()) if args.load else {}
    depths = sorted(map(int, args.d.split(",")), reverse=True)  # a server can shorten its prefix for free
    prefix = random_tokens(depths[0], random.Random(0))
    servers = [target for _, target in args.engine if target.startswith("http://")]
    for url in servers:
        complete(url, [*prefix, 1000], 1)
    tests = (f"pp{args.p}", f"tg{args.n}")
    for depth in depths if args.engine else ():
        for name, target in alternate(args.engine, args.rounds):
            measure = ask_server if target in servers else run_bench
            for test, rate in zip(tests, measure(target, prefix[:depth], args.p, args.n), strict=True):
                samples.setdefault(test, {}).setdefault(name, {}).setdefault(str(depth), []).append(rate)
                print(f"{name}: {test} at {depth}: {rate:.2f}", file=sys.stderr)
            args.samples.write_text(json.dumps(samples) + "\n")
    if samples:
        print(markdown(samples))
    if samples and args.chart:
        panels = {
            f"{test}, tokens/s": {
                name: sorted((int(depth), fmean(rates)) for depth, rates in own.items())
                for name, own in by_server.items()
            }
            for test, by_server in samples.items()
        }
        args.chart.write_text(chart.lines(panels, "tokens already in the cache"))


if __name__ == "__main__":
    run_benchmark(main)

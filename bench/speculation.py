#!/usr/bin/env python3
"""Time generation with speculation on and off, on every prompt of speculation_prompts.json.

Each prompt runs as a pair of `weft chat` processes, in alternating order: once with a seed and the usual
sampling, and greedily in as many rounds as fit in --seconds, but at least two. A ratio is of the generation
speeds that weft reports, so it leaves out loading and the prompt. Exits with 1 if a pair's replies differ.
"""

import argparse
import json
import re
import shlex
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

from comparison import paired_ratio, table

ROOT = Path(__file__).resolve().parents[1]
GREEDY, SEEDED = ("--temp", "0"), ("--seed", "1")


class Run(NamedTuple):
    text: bytes
    n_tokens: int
    speed: float
    n_accepted: int
    n_drafted: int


class Pair(NamedTuple):
    on: Run
    off: Run

    @property
    def is_identical(self) -> bool:
        return (self.on.text, self.on.n_tokens) == (self.off.text, self.off.n_tokens)


class Result(NamedTuple):
    name: str
    kind: str
    seeded: Pair
    greedy: list[Pair]  # one for each round


def run(args: argparse.Namespace, prompt: str, flags: Sequence[str]) -> Run:
    command = [*shlex.split(args.weft), "chat", "-m", args.model, "-v", "--no-escape", "-p", prompt]
    command += ["-n", str(args.tokens), "-t", str(args.threads), *flags]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    report = done.stderr.decode(errors="replace")
    found = re.search(r"generation: (\d+) tokens.*Generation: ([\d.]+) t/s", report, re.S)
    if done.returncode or not found or float(found[2]) == 0:
        raise SystemExit(f"weft gave no speed:\n{report[-1000:]}")
    drafts = re.search(r"drafts: (\d+) of (\d+)", report)
    n_accepted, n_drafted = map(int, drafts.groups()) if drafts else (0, 0)
    return Run(done.stdout, int(found[1]), float(found[2]), n_accepted, n_drafted)


def run_pair(args: argparse.Namespace, prompt: str, sampling: Sequence[str], turn: int) -> Pair:
    flags = {"on": shlex.split(args.flags), "off": ["--spec-type", "none"]}
    order = ("on", "off") if turn % 2 else ("off", "on")
    return Pair(**{name: run(args, prompt, [*sampling, *flags[name]]) for name in order})


def measure(args: argparse.Namespace) -> list[Result]:
    prompts = json.loads(args.prompts.read_text(encoding="utf-8"))["prompts"]
    deadline = time.monotonic() + args.seconds
    results = [
        Result(p["name"], p["kind"], run_pair(args, p["prompt"], SEEDED, i), [])
        for i, p in enumerate(prompts)
    ]
    round_seconds = 0.0
    while len(results[0].greedy) < 2 or time.monotonic() + round_seconds < deadline:
        start = time.monotonic()
        for i, (p, result) in enumerate(zip(prompts, results, strict=True)):
            result.greedy.append(run_pair(args, p["prompt"], GREEDY, i + len(result.greedy)))
        round_seconds = time.monotonic() - start
    return results


def acceptance(pairs: Sequence[Pair]) -> str:
    n_drafted = sum(pair.on.n_drafted for pair in pairs)
    return f"{sum(pair.on.n_accepted for pair in pairs) / n_drafted:.0%}" if n_drafted else "no drafts"


def are_identical(results: Sequence[Result]) -> bool:
    return all(pair.is_identical for r in results for pair in (r.seeded, *r.greedy))


def row(name: str, kind: str, results: Sequence[Result]) -> list[str]:
    """Of several prompts, the geometric mean."""
    rounds = list(zip(*(r.greedy for r in results), strict=True))
    on = [geometric_mean(pair.on.speed for pair in pairs) for pairs in rounds]
    off = [geometric_mean(pair.off.speed for pair in pairs) for pairs in rounds]
    seeded = geometric_mean(r.seeded.on.speed / r.seeded.off.speed for r in results)
    return [
        name,
        kind,
        str(sum(pair.off.n_tokens for pair in rounds[0])),
        f"{fmean(off):.1f}",
        paired_ratio(on, off).format(".2f"),
        acceptance([pair for pairs in rounds for pair in pairs]),
        f"{seeded:.2f}",
        acceptance([r.seeded for r in results]),
        "yes" if are_identical(results) else "NO",
    ]


def markdown(results: Sequence[Result]) -> str:
    header = ["prompt", "kind", "tokens", "off, tokens/s", "greedy: on / off (95% interval)", "accepted"]
    header += ["seeded: on / off, one pair", "accepted", "identical"]
    rows = [row(r.name, r.kind, [r]) for r in results]
    for kind in dict.fromkeys(r.kind for r in results):
        rows.append(row("**all**", kind, [r for r in results if r.kind == kind]))
    if copying := [r for r in results if r.kind != "prose"]:
        rows.append(row("**all**", "but prose", copying))
    return table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an instruct model with real weights")
    parser.add_argument("--weft", default=shlex.quote(str(ROOT / "build" / "weft")), help="the command")
    parser.add_argument(
        "--flags", default="", help='for the runs with speculation, as in --flags="-md MODEL"'
    )
    parser.add_argument("--prompts", type=Path, default=ROOT / "bench" / "speculation_prompts.json")
    parser.add_argument("-n", "--tokens", type=int, default=200, help="the most in a reply")
    parser.add_argument("-t", "--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=170)
    args = parser.parse_args()

    results = measure(args)
    print(f"{Path(args.model).name}; threads: {args.threads}; greedy rounds: {len(results[0].greedy)}.\n")
    print(markdown(results))
    if not are_identical(results):
        raise SystemExit("speculation changed a reply")


if __name__ == "__main__":
    main()

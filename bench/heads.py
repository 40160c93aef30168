#!/usr/bin/env python3
"""Time generation with an MTP head, on a model of synth_model.py that has one. The figures are synthetic.

Every round starts each engine anew, warms it up, and has it generate the text of each rate of acceptance.
A peer is llama.cpp's llama-server or ik_llama.cpp's llama-spec-bench, with the flags that turn on its head.
To try other flags at some rates, give it again under another name. At each rate the fastest counts.

    heads.py model.gguf --rates 50 75 --server llama.cpp "llama-server --spec-type draft-mtp" 50 75
"""

import argparse
import json
import random
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import gguf_file
from comparison import paired_ratio, run_benchmark, table
from servers import alternate, complete, random_tokens, serving, weft_parser
from synth_head import RATES, Text, texts

THREE_DRAFTS = ["--spec-type", "draft-mtp", "--spec-draft-n-min", "3", "--spec-draft-n-max", "3"]
WARM_UP, N_WARM_UP = "80", 8
WRONG, STEPS = "0", "75"  # the texts for a head that is always wrong, and for the cost of a step


class Run(NamedTuple):
    prompt_seconds: float
    speed: float  # of the tokens after the first
    n_drafted: int
    n_accepted: int


class Case(NamedTuple):
    rate: str
    prompt: list[int]
    n_tokens: int


class Engine(NamedTuple):
    name: str
    run: Callable[[list[str], list[Case]], list[Run]]
    command: list[str]
    rates: list[str]


def whole_steps(text: Text, least: int) -> tuple[int, int]:
    """So many tokens, in so many steps of three drafts, that the text's end cuts no step short."""
    n_tokens, n_steps, step = 1, 0, 0
    while n_tokens < least or (step < 4 and any(text.hits)):
        step = 1 + [*text.hits[n_tokens : n_tokens + 3], False].index(False)
        n_tokens, n_steps = n_tokens + step, n_steps + 1
    return n_tokens, n_steps


def run_server(command: list[str], cases: list[Case]) -> list[Run]:
    with serving(*command, "-np", 1) as url:
        answers = [complete(url, c.prompt, c.n_tokens, temperature=0, cache_prompt=False) for c in cases]
    return [
        Run(
            answer.first_seconds,
            (case.n_tokens - 1) / (answer.seconds - answer.first_seconds),
            answer.timings.get("draft_n", 0),
            answer.timings.get("draft_n_accepted", 0),
        )
        for case, answer in zip(cases, answers, strict=True)
    ]


def run_spec_bench(command: list[str], cases: list[Case]) -> list[Run]:
    """It ends a text with two or three plain steps, which a last task times so that they can be left out."""
    lengths = [(case.rate, case.n_tokens + 1) for case in cases] + [(WARM_UP, 2)]
    with tempfile.NamedTemporaryFile("w") as tasks:
        for rate, n_tokens in lengths:
            print(json.dumps({"prompt": f"<{rate}>", "max_tokens": n_tokens}), file=tasks, flush=True)
        flags = ["--prompts", tasks.name, "--output-format", "jsonl", "--output-details", "--temp", "0"]
        flags += ["--in-prefix", ""]  # which turns the chat template off
        flags += ["--log-disable"]  # or it writes llama.log
        done = subprocess.run([*command, *flags], capture_output=True, text=True, errors="replace")
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"row_type":"attempt"')]
    if done.returncode or len(rows) != len(lengths):
        raise ValueError(f"{shlex.join(command)} failed:\n{done.stderr[-2000:]}")
    plain_seconds, runs = rows[-1]["timing"]["decode_s"] / 2, []
    for row in rows[:-1]:
        timing, drafts = row["timing"], row["speculative"]
        n_tokens = drafts["num_drafts"] + drafts["accepted_tokens"]
        seconds = timing["decode_s"] - (row["tokens"]["generated"] - n_tokens) * plain_seconds
        runs.append(
            Run(timing["prompt_s"], n_tokens / seconds, drafts["draft_tokens"], drafts["accepted_tokens"])
        )
    return runs


def engines_of(args: argparse.Namespace) -> list[Engine]:
    weft = [args.weft, "serve"]
    engines = [
        Engine("weft", run_server, weft, args.rates + [WRONG] * bool(args.p)),
        Engine("plain", run_server, [*weft, "--spec-type", "none"], [STEPS] + [WRONG] * bool(args.p)),
        Engine("three", run_server, weft + THREE_DRAFTS, [STEPS]),
    ]
    for run, peers in ((run_server, args.server), (run_spec_bench, args.spec_bench)):
        engines += [Engine(name, run, shlex.split(line), rates or args.rates) for name, line, *rates in peers]
    return engines


Results = dict[tuple[str, str], list[Run]]  # by engine and rate; one run for each round


def measure(args: argparse.Namespace, engines: list[Engine], cases: dict[str, Case]) -> Results:
    results: Results = defaultdict(list)
    for engine in alternate(engines, args.rounds):
        command = [*engine.command, "-m", args.model, "-t", str(args.t), "-c", "4096"]
        warm_up = cases[WARM_UP]._replace(n_tokens=N_WARM_UP)
        runs = engine.run(command, [warm_up, *(cases[rate] for rate in engine.rates)])
        for rate, run in zip(engine.rates, runs[1:], strict=True):
            results[engine.name, rate].append(run)
            print(f"{engine.name} at {rate}: {run}", file=sys.stderr)
    return results


def speeds(runs: list[Run]) -> list[float]:
    return [run.speed for run in runs]


def accepted(runs: list[Run]) -> str:
    return f"{sum(run.n_accepted for run in runs)} of {sum(run.n_drafted for run in runs)}"


def rate_table(results: Results, rates: list[str], peers: list[str]) -> str:
    rows = []
    for rate in rates:
        ours = results["weft", rate]
        theirs = {name: results[name, rate] for name in peers if (name, rate) in results}
        over_plain = paired_ratio(speeds(ours), speeds(results["plain", STEPS]))
        rows.append(
            [rate, f"{fmean(speeds(ours)):.2f}", accepted(ours), over_plain.format(".2f"), "", "", "", ""]
        )
        if theirs:
            name, runs = max(theirs.items(), key=lambda item: fmean(speeds(item[1])))
            over_peer = paired_ratio(speeds(ours), speeds(runs))
            rows[-1][4:] = [name, f"{fmean(speeds(runs)):.2f}", accepted(runs), over_peer.format(".2f")]
    header = ["acceptance, %", "weft, tokens/s", "accepted", "weft / plain (95% interval)"]
    return table([*header, "fastest peer", "tokens/s", "accepted", "weft / peer (95% interval)"], rows)


def cost_table(results: Results, cases: dict[str, Case], n_steps: int) -> str:
    three, n_tokens = results["three", STEPS], cases[STEPS].n_tokens - 1
    if any((run.n_drafted, run.n_accepted) != (3 * n_steps, n_tokens - n_steps) for run in three):
        raise ValueError(f"expected {n_steps} steps of three drafts for {n_tokens} tokens, found {three}")
    steps_per_second = [speed * n_steps / n_tokens for speed in speeds(three)]
    costs = {"three drafts and their check": paired_ratio(speeds(results["plain", STEPS]), steps_per_second)}
    if ("weft", WRONG) in results:
        n_prompt, n_tokens = len(cases[WRONG].prompt), cases[WRONG].n_tokens
        parts: dict[str, Callable[[Run], float]] = {
            f"a prompt of {n_prompt} tokens": lambda run: run.prompt_seconds,
            f"generating {n_tokens} tokens": lambda run: 1 / run.speed,
            "both": lambda run: run.prompt_seconds + (n_tokens - 1) / run.speed,
        }
        for part, seconds in parts.items():
            on, off = ([seconds(run) for run in results[name, WRONG]] for name in ("weft", "plain"))
            costs[f"a head that is always wrong: {part}"] = paired_ratio(on, off)
    rows = [[name, cost.format(".3f")] for name, cost in costs.items()]
    return table(["work", "time / that without a head (95% interval)"], rows)


def main() -> None:
    parser = weft_parser(__doc__, 3)
    parser.add_argument("model")
    rates = [name.strip("<>") for name in RATES]
    parser.add_argument(
        "--rates", nargs="+", choices=rates[1:], default=["50", "75", "100"], help="in percent"
    )
    for flag in ("--server", "--spec-bench"):
        parser.add_argument(flag, nargs="+", action="append", default=[], help="NAME COMMAND [RATE...]")
    parser.add_argument("-n", type=int, default=40, help="the fewest tokens to generate (default: 40)")
    parser.add_argument(
        "-p", type=int, default=256, help="the wrong head's prompt; 0 skips it (default: 256)"
    )
    args = parser.parse_args()

    with open(args.model, "rb") as file:
        pieces = gguf_file.read_header(file)[0].metadata["tokenizer.ggml.tokens"].data
    if not set(pieces) >= set(RATES):
        raise ValueError(f"{args.model} is not a model of synth_model.py with a head")
    by_rate = dict(zip(rates, texts(len(pieces)).values(), strict=True))
    cases = {rate: Case(rate, [1, t.tokens[0]], whole_steps(t, args.n)[0]) for rate, t in by_rate.items()}
    cases[WRONG].prompt[1:1] = random_tokens(args.p - 2, random.Random(0))
    engines = engines_of(args)
    if len({engine.name for engine in engines}) < len(engines):
        parser.error("each peer needs a name of its own")
    if unknown := {rate for engine in engines[3:] for rate in engine.rates} - set(args.rates):
        parser.error(f"a peer's rate is not among --rates: {', '.join(sorted(unknown))}")
    results = measure(args, engines, cases)
    plain = fmean(speeds(results["plain", STEPS]))
    print(f"{args.model} (synthetic); threads: {args.t}; rounds: {args.rounds}.")
    print(f"Without a head weft generates {plain:.2f} tokens/s.\n")
    print(rate_table(results, args.rates, [engine.name for engine in engines[3:]]), end="\n\n")
    print(cost_table(results, cases, whole_steps(by_rate[STEPS], args.n)[1]))


if __name__ == "__main__":
    run_benchmark(main)

#!/usr/bin/env python3
"""Run weft and its peers in alternation on one GGUF file, and print ratios with 95% intervals.

    bench/compare.py model.gguf -p 512 -n 128 --rounds 5 \\
        --peer llama.cpp "PATH/llama-bench -fa 1 --no-warmup" --peer ik "PATH/llama-bench -rtr 1"

A round starts each engine once, for all the tests, and measures the machine's limits once. The order rotates
from round to round, so that a drifting machine favours nobody.
"""

import argparse
import json
import math
import shlex
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf_file
from comparison import markdown

BUILD = Path(__file__).resolve().parent.parent / "build"


def model_costs(path: Path) -> dict[str, int]:
    """The bytes that a generated token moves, and the layers' multiply-adds for a prompt token.

    Of a stack of experts, only as many count as a token uses. A delta net's state is read and written once.
    """
    with path.open("rb") as stream:
        model, table = gguf_file.read_header(stream)
    n_parts = model.metadata["split.count"].data if "split.count" in model.metadata else 1
    for part in range(2, n_parts + 1):
        with path.with_name(path.name.replace("-00001-of-", f"-{part:05}-of-")).open("rb") as stream:
            table += gguf_file.read_header(stream)[1]
    looked_up = {"position_embd.weight"}
    if any(t.name == "output.weight" for t in table):
        looked_up.add("token_embd.weight")
    keys = {key.partition(".")[2]: value.data for key, value in model.metadata.items()}

    def used(tensor: gguf_file.Entry, amount: int) -> int:
        return (
            amount * keys["expert_used_count"] // keys["expert_count"] if "_exps." in tensor.name else amount
        )

    in_layers = [t for t in table if t.name.startswith("blk.") and len(t.dims) > 1]
    n_delta_nets = sum(t.name.endswith(".ssm_out.weight") for t in table)
    state_bytes = 4 * n_delta_nets * keys.get("ssm.state_size", 0) * keys.get("ssm.inner_size", 0)
    return {
        "bytes": sum(used(t, t.n_bytes) for t in table if t.name not in looked_up) + 2 * state_bytes,
        "macs": sum(used(t, math.prod(t.dims)) for t in in_layers),
    }


def output_of(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise ValueError(f"{shlex.join(command)} failed ({result.returncode}):\n{result.stderr[-2000:]}")
    return result.stdout


def bench_records(output: str) -> list[dict[str, Any]]:
    """The objects in llama-bench's JSON. Some peers log to stdout, even inside the array."""
    records, decoder, at = [], json.JSONDecoder(), 0
    while (at := output.find("{", at)) >= 0:
        try:
            record, at = decoder.raw_decode(output, at)
        except json.JSONDecodeError:
            at += 1
        else:
            records.append(record)
    return [record for record in records if "avg_ts" in record]


def measure(command: list[str], tests: list[str]) -> dict[str, dict[str, Any]]:
    """An engine's record for each test."""
    records = bench_records(output_of(command))
    names = [f"pp{r['n_prompt']}" if r["n_prompt"] else f"tg{r['n_gen']}" for r in records]
    if sorted(names) != sorted(tests):
        raise ValueError(f"{shlex.join(command)} gave the tests {names}, expected {tests}")
    return dict(zip(names, records, strict=True))


def list_engines(args: argparse.Namespace) -> list[dict[str, Any]]:
    engines: list[dict[str, Any]] = []
    for is_peer, given in (
        (False, args.weft or [("weft", shlex.quote(str(BUILD / "weft")))]),
        (True, args.peer),
    ):
        for name, line in given:
            binary, *flags = shlex.split(line)
            if not shutil.which(binary):
                raise ValueError(f"{name}: {binary} is not a program")
            if any(name == other["name"] for other in engines):
                raise ValueError(f"two engines are named {name}")
            command = [binary, *([] if is_peer else ["bench"]), *flags]
            engines.append({"name": name, "is_peer": is_peer, "command": command})
    return engines


def save(results: dict[str, Any], path: Path) -> None:
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps(results, indent=1) + "\n")
    partial.replace(path)


def run_rounds(args: argparse.Namespace) -> dict[str, Any]:
    engines = list_engines(args)
    limits = args.limits or Path(engines[0]["command"][0]).with_name("weft-limits")
    has_limits = not args.no_limits and (args.limits or limits.exists())  # it is built only for x86
    tests = [f"{kind}{n}" for kind, counts in (("pp", args.p), ("tg", args.n)) for n in counts if n]
    shared = ["-m", str(args.model), "-p", ",".join(map(str, args.p)), "-n", ",".join(map(str, args.n))]
    shared += ["-r", str(args.r), "-o", "json"]
    results: dict[str, Any] = {
        "model": args.model.name,
        "costs": model_costs(args.model),
        "engines": engines,
        "tests": tests,
        "rounds": [],
    }
    if not tests:
        raise ValueError("-p and -n are both 0")
    n_threads = args.t
    for index in range(args.rounds):
        this: dict[str, Any] = {"runs": {}}
        results["rounds"].append(this)
        first = index % len(engines)
        for engine in engines[first:] + engines[:first]:
            threads = ["-t", str(n_threads)] if n_threads else []
            run = this["runs"][engine["name"]] = measure(engine["command"] + shared + threads, tests)
            n_threads = n_threads or run[tests[0]]["n_threads"]  # weft runs first; all then use its default
            rates = ", ".join(f"{test} {run[test]['avg_ts']:.2f}" for test in tests)
            print(f"round {index + 1}/{args.rounds}: {engine['name']}: {rates}", file=sys.stderr)
            save(results, args.samples)
        if has_limits:
            this["limits"] = json.loads(output_of([str(limits.absolute()), "-t", str(n_threads)]))
            save(results, args.samples)
    return results


def parse_arguments() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        return [int(part) for part in text.split(",")]

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    engine: dict[str, Any] = {"nargs": 2, "metavar": ("NAME", "COMMAND"), "action": "append", "default": []}
    add("model", type=Path, help="a GGUF file; or saved samples (.json), to print their tables again")
    add("--weft", **engine, help="a weft binary and flags; the first is the subject (default: build/weft)")
    add("--peer", **engine, help="a llama-bench binary and flags")
    add("-p", type=counts, default=[512], help="prompt lengths, such as 256,512; 0 for none (default: 512)")
    add("-n", type=counts, default=[128], help="generation lengths; 0 for none (default: 128)")
    add("-t", type=int, help="threads (default: weft's)")
    add("-r", type=int, default=1, help="repetitions within a run (default: 1)")
    add("--rounds", type=int, default=5, help="default: 5")
    add("--limits", type=Path, help="the weft-limits binary (default: beside the subject)")
    add("--no-limits", action="store_true", help="do not measure the machine")
    add("--samples", type=Path, default=BUILD / "samples.json", help="default: build/samples.json")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    try:
        if args.model.suffix == ".json":
            results = json.loads(args.model.read_text())
        else:
            args.samples.parent.mkdir(parents=True, exist_ok=True)
            results = run_rounds(args)
        print(markdown(results))
    except (OSError, ValueError, struct.error) as error:
        sys.exit(f"compare.py: {error}")


if __name__ == "__main__":
    main()

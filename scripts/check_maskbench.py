#!/usr/bin/env python3
"""Tries weft's JSON Schema constraints on a sample of MaskBench, from guidance-ai/jsonschemabench.

A schema passes if weft accepts it, allows each valid instance and blocks each invalid one. A valid instance
that has a property which its schema does not list is counted apart: weft generates none by default. Which
those are is decided with the jsonschema package, and without asking weft.
It needs a build with the tests.
"""

import argparse
import json
import random
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from check_schemas import ROOT, ask
from schema_default import is_ruled_out_by_default


def judge(case: dict[str, Any], answer: dict[str, Any], counts: Counter[str]) -> tuple[str, str]:
    """The outcome, and a detail."""
    if "error" in answer:
        return "are refused", answer["error"]
    wrong: dict[bool, str] = {}
    n_apart = 0
    for test, is_accepted in zip(case.get("tests", []), answer["accepted"], strict=True):
        if test["valid"] and not is_accepted and is_ruled_out_by_default(case["schema"], test["data"]):
            n_apart += 1
            counts["valid instances have an unlisted property, and are counted apart"] += 1
            continue
        kind = "valid" if test["valid"] else "invalid"
        counts[f"{kind} instances are {'allowed' if is_accepted else 'blocked'}"] += 1
        if test["valid"] != is_accepted:
            wrong[is_accepted] = json.dumps(test["data"])
    if wrong:
        return (
            ("allow an invalid instance", wrong[True])
            if True in wrong
            else ("block a valid instance", wrong[False])
        )
    counts["of the schemas that pass have an instance that is counted apart"] += n_apart > 0
    return "pass", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="maskbench/data")
    parser.add_argument("--sample", type=int, default=1000, help="how many schemas")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--probe", type=Path, default=ROOT / "build/tests/bin/grammar_probe")
    parser.add_argument(
        "--model", type=Path, default=ROOT / "tests/fixtures/tiny-llama", help="for its vocabulary"
    )
    args = parser.parse_args()
    paths = sorted(args.folder.glob("*.json"))
    if not 0 < args.sample <= len(paths):
        parser.error(f"{args.folder} has {len(paths)} schemas, and --sample is {args.sample}")
    paths = random.Random(args.seed).sample(paths, args.sample)
    cases = [json.loads(path.read_bytes()) for path in paths]
    requests = [
        {
            "schema": json.dumps(case["schema"], ensure_ascii=False),
            "texts": [json.dumps(test["data"], ensure_ascii=False) for test in case.get("tests", [])],
        }
        for case in cases
    ]
    outcomes, counts = Counter[str](), Counter({"invalid instances are allowed": 0})
    for path, case, answer in zip(paths, cases, ask(args.probe, args.model, requests), strict=True):
        outcome, detail = judge(case, answer, counts)
        outcomes[outcome] += 1
        if detail:
            print(f"{path.name}: {outcome}: {detail[:200]}")
    for outcome, n in outcomes.most_common():
        print(f"{n} of {len(cases)} schemas ({n / len(cases):.1%}) {outcome}")
    print(*(f"{n} {what}" for what, n in sorted(counts.items())), sep="\n")
    return bool(counts["invalid instances are allowed"])


if __name__ == "__main__":
    sys.exit(main())

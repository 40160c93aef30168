#!/usr/bin/env python3
"""Holds weft's JSON Schema constraints to the jsonschema package.

Under each schema, random walks through the allowed tokens must give valid documents. Those are then changed
in small ways, and weft must accept exactly the changed ones that jsonschema does.
It needs a build with the tests.
"""

import argparse
import json
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jsonschema

from schema_cases import WRITTEN, Case, random_cases
from schema_default import is_ruled_out_by_default
from schema_logic import SCALARS, TangledSchemas

ROOT = Path(__file__).resolve().parents[1]
STRANGERS = [None, True, 0, -1, 7, 2.5, "", "a", "\né😀", [], [1], {}, {"zz": 1}]


def ask(probe: Path, model: Path, requests: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The answers of tests/unit/text/grammar_probe.c."""
    lines = "\n".join(map(json.dumps, requests))
    answers = subprocess.run(
        [probe, model], input=lines, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    return [json.loads(line) for line in answers.splitlines()]


def changes(value: Any, rng: random.Random) -> list[Any]:
    """Values near this one."""
    near: list[Any] = [rng.choice(STRANGERS)]
    if isinstance(value, dict):
        near += [value | {"zz": rng.choice(STRANGERS)}]
        for key in rng.sample(list(value), min(len(value), 3)):
            near += [{k: v for k, v in value.items() if k != key}]
            near += [value | {key: other} for other in changes(value[key], rng)]
    elif isinstance(value, list):
        near += [value[1:], value[:-1], value + value[-1:]]
        for i in rng.sample(range(len(value)), min(len(value), 2)):
            near += [[*value[:i], other, *value[i + 1 :]] for other in changes(value[i], rng)]
    elif isinstance(value, str):
        at = rng.randrange(len(value) + 1)
        near += [value[1:], value[:-1], value + value[-1:], value[:at] + rng.choice("a0.-Z") + value[at:]]
    elif type(value) in (int, float) and abs(value) < 1e9:
        near += [-value, value + 1, value - 1, value * 10, value / 2, round(value), round(value, 1)]
    return near


def spelled(value: Any, rng: random.Random) -> str:
    """JSON in one of several layouts. A long integer is written out, since none may have a fraction."""
    value = json.loads(json.dumps(value), parse_float=lambda x: int(float(x)) if "e+" in x else float(x))
    layout = rng.choice([{}, {"indent": 2}, {"separators": (",", ":")}, {"separators": (" , ", " : ")}])
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, **layout)  # type: ignore[arg-type]


def is_valid(case: Case, document: Any) -> bool:
    kind = jsonschema.validators.validator_for(case.schema, jsonschema.Draft202012Validator)
    return bool(kind(case.schema, format_checker=kind.FORMAT_CHECKER).is_valid(document))


def judge_samples(case: Case, answer: dict[str, Any], counts: Counter[str]) -> Iterator[str]:
    if "error" in answer:
        yield answer["error"]
    elif not any(answer["samples"]) and not case.is_open:
        yield "no walk ended"
    for text in filter(None, answer["samples"]):
        counts["generated documents"] += 1
        if not is_valid(case, json.loads(text)):
            yield f"generated {text!r}"


def trials(case: Case, samples: list[str | None], n_changes: int, rng: random.Random) -> list[Any]:
    documents = case.documents + [json.loads(text) for text in samples if text]
    finite = [document for document in documents if "Infinity" not in json.dumps(document)]
    near = [other for document in finite for other in changes(document, rng)]
    return case.documents + rng.sample(near, min(len(near), n_changes))


def judge_texts(case: Case, texts: list[str], accepted: list[bool], counts: Counter[str]) -> Iterator[str]:
    for i, (text, is_accepted) in enumerate(zip(texts, accepted, strict=True)):
        valid, is_given = is_valid(case, json.loads(text)), i < len(case.documents)
        if is_given and not valid:
            yield f"the case's own document is invalid: {text}"
        elif valid and not is_given and is_ruled_out_by_default(case.schema, json.loads(text)):
            counts["documents with an unlisted property"] += 1
            if is_accepted:
                yield f"accepted an unlisted property in {text}"
        elif valid and not is_accepted and case.is_lax and not is_given:
            counts["undecided documents"] += 1
        elif valid != is_accepted:
            yield f"{'blocked' if valid else 'accepted'} {text}"
        else:
            counts["valid documents accepted" if valid else "invalid documents blocked"] += 1


def check(probe: Path, model: Path, cases: list[Case], n_samples: int) -> tuple[list[str], Counter[str]]:
    """The faults, and counts of what was tried."""
    rng, counts, faults = random.Random(1), Counter(schemas=len(cases)), []
    requests = [{"schema": json.dumps(case.schema)} for case in cases]
    walks = ask(probe, model, [request | {"n_samples": n_samples} for request in requests])
    texts = [
        [spelled(document, rng) for document in trials(case, walk["samples"], 8 * n_samples, rng)]
        for case, walk in zip(cases, walks, strict=True)
    ]
    verdicts = ask(
        probe, model, [request | {"texts": some} for request, some in zip(requests, texts, strict=True)]
    )
    for case, walk, some, verdict in zip(cases, walks, texts, verdicts, strict=True):
        found = list(judge_samples(case, walk, counts))
        found += (
            [verdict["error"]] if "error" in verdict else judge_texts(case, some, verdict["accepted"], counts)
        )
        faults += [f"{json.dumps(case.schema)}\n    {fault}" for fault in found[:1]]
    return faults, counts


def check_tangled(probe: Path, model: Path, n_schemas: int, seed: int) -> tuple[list[str], Counter[str]]:
    """Under these weft may block a valid value, but must never allow an invalid one."""
    source = TangledSchemas(seed)
    cases = [
        Case(source.schema(1 + i % 3), SCALARS + [source.value() for _ in range(40)])
        for i in range(n_schemas)
    ]
    if tuple(map(int, version("jsonschema").split(".")[:2])) < (4, 21):  # it gets these wrong
        cases = [case for case in cases if "unevaluated" not in json.dumps(case.schema)]
    requests = [
        {"schema": json.dumps(case.schema), "texts": list(map(json.dumps, case.documents)), "n_samples": 2}
        for case in cases
    ]
    faults, counts = [], Counter({"tangled schemas": len(cases)})
    for case, answer in zip(cases, ask(probe, model, requests), strict=True):
        if "error" in answer and not re.search(
            "no value satisfies|have to break it|too complex", answer["error"]
        ):
            faults.append(f"{json.dumps(case.schema)}\n    {answer['error']}")
        # A double cannot hold a long number, so jsonschema cannot judge that.
        samples = [
            json.loads(text)
            for text in answer["samples"]
            if text and not re.search(r"[\d.]{16}|[eE]\+?\d{3}", text)
        ]
        verdicts = zip_longest(case.documents, answer["accepted"])
        for document, is_accepted in [*verdicts, *((sample, True) for sample in samples)]:
            valid = is_valid(case, document)
            if is_accepted and not valid:
                faults.append(f"{json.dumps(case.schema)}\n    accepted {json.dumps(document)}")
            elif valid and (is_accepted or not is_ruled_out_by_default(case.schema, document)):
                counts[f"valid values {'accepted' if is_accepted else 'blocked'} under those"] += 1
            elif not valid:
                counts["invalid values blocked under those"] += 1
    return faults, counts


def main() -> int:
    from schema_models import pydantic_cases  # the tests import this file without pydantic

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", type=Path, default=ROOT / "build/tests/bin/grammar_probe")
    parser.add_argument(
        "--model", type=Path, default=ROOT / "tests/fixtures/tiny-llama", help="for its vocabulary"
    )
    parser.add_argument("--random", type=int, default=200, help="how many random schemas")
    parser.add_argument("--seed", type=int, default=1, help="of the random schemas")
    parser.add_argument("--samples", type=int, default=10, help="walks under each schema")
    args = parser.parse_args()
    cases = WRITTEN + pydantic_cases() + random_cases(args.random, args.seed)
    faults, counts = check(args.probe, args.model, cases, args.samples)
    more_faults, more_counts = check_tangled(args.probe, args.model, args.random, args.seed)
    faults, counts = faults + more_faults, counts + more_counts
    print(*faults, *(f"{n} {what}" for what, n in counts.items()), f"{len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())

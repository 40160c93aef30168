"""What the benchmarks of running servers share. weft and both peers answer llama-server's /completion."""

import argparse
import json
import random
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Engine = TypeVar("Engine")


@dataclass
class Answer:
    first_seconds: float  # until its first token
    seconds: float
    timings: dict[str, Any]  # the server's own


def random_tokens(n: int, rng: random.Random) -> list[int]:
    return rng.choices(range(1000, 30_000), k=n)


def complete(url: str, prompt: Sequence[int], n_tokens: int) -> Answer:
    body = {"prompt": prompt, "n_predict": n_tokens, "ignore_eos": True, "cache_prompt": True, "stream": True}
    request = urllib.request.Request(
        f"{url}/completion", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    start, first, last = time.perf_counter(), 0.0, {}
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        for line in response:
            if line.startswith(b"data: {"):
                first = first or time.perf_counter() - start
                last = json.loads(line.removeprefix(b"data: "))
    if last.get("timings", {}).get("predicted_n") != n_tokens:
        raise ValueError(f"{url} did not generate {n_tokens} tokens: {str(last)[:500]}")
    return Answer(first, time.perf_counter() - start, last["timings"])


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--engine",
        nargs=2,
        metavar=("NAME", "TARGET"),
        action="append",
        default=[],
        help="the first is the subject",
    )
    parser.add_argument("-p", type=int, default=512, help="tokens in a prompt (default: 512)")
    parser.add_argument("-n", type=int, default=128, help="tokens to generate (default: 128)")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    return parser


def alternate(engines: list[Engine], n_rounds: int) -> Iterator[Engine]:
    """Each engine once in each round, in rotating order."""
    for index in range(n_rounds):
        first = index % len(engines)
        yield from engines[first:] + engines[:first]

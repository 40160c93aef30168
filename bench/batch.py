#!/usr/bin/env python3
"""Compare `weft batch` with llama-server on short chats that share a system message.

    bench/batch.py model.gguf --peer llama.cpp PATH/llama-server

A short trial finds the peer's best -np. weft is timed as a whole process, and the peer from its first request
to its last answer, in a new process for each round. Every reply has the same number of tokens. At the end,
`weft serve` gets the same requests, and its answers must be the batch's.
"""

import argparse
import json
import random
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

from compare import BUILD, output_of
from comparison import paired_ratio, run_benchmark, table
from servers import alternate, post, serving, weft_parser

Body = dict[str, Any]

SYSTEM = (
    "You sort the notes that reach a museum of textiles. Each note is a few words from a visitor or a member "
    "of staff. Decide whether it is about weaving, the mill, the town, the weather, money or something else. "
    "Answer with that topic first, and then give your reason in one short sentence. Do not repeat the note. "
    "If a note fits two topics, choose the one that it names first. If it makes no sense, say so, and "
    "do not guess. Never give advice, and never ask a question in return."
)
SLOT_TOKENS = 512


def requests(n: int, n_tokens: int, system: str = SYSTEM) -> Iterator[Body]:
    words = re.findall("[a-z]+", (BUILD.parent / "tests" / "fixtures" / "text.txt").read_text("utf-8"))
    rng = random.Random(1)
    for _ in range(n):
        note = " ".join(rng.choices(words, k=rng.randint(10, 25)))
        messages = [{"role": "system", "content": system}, {"role": "user", "content": note}]
        yield {"messages": messages, "max_tokens": n_tokens, "ignore_eos": True, "temperature": 0}


def send_all(url: str, bodies: list[Body], n_clients: int) -> tuple[float, list[Body]]:
    def send(body: Body) -> Any:
        with post(f"{url}/v1/chat/completions", body) as response:
            return json.load(response)

    start = time.perf_counter()
    with ThreadPoolExecutor(n_clients) as clients:
        answers = list(clients.map(send, bodies))
    return time.perf_counter() - start, answers


def run_weft(args: argparse.Namespace, bodies: list[Body]) -> tuple[float, list[Body]]:
    with tempfile.TemporaryDirectory() as folder:
        lines, results = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        lines.write_text("".join(json.dumps(body) + "\n" for body in bodies))
        start = time.perf_counter()
        output_of([args.weft, "batch", "-m", args.model, "-t", str(args.t), str(lines), "-o", str(results)])
        seconds = time.perf_counter() - start
        return seconds, [json.loads(line)["response"]["body"] for line in results.read_bytes().splitlines()]


def run_peer(
    args: argparse.Namespace, command: str, n_slots: int, bodies: list[Body], n_untimed: int = 0
) -> tuple[float, list[Body]]:
    flags = ["-m", args.model, "-t", args.t, "-np", n_slots, "-c", n_slots * SLOT_TOKENS]
    with serving(*shlex.split(command), *flags) as url:
        send_all(url, bodies[:n_untimed], n_slots)
        return send_all(url, bodies[n_untimed:], n_slots)


def best_slots(args: argparse.Namespace, name: str, command: str) -> int:
    """Each slot first gets the system message, which a long run pays for only once."""

    def rate(n_slots: int) -> float:
        n_timed = -(-args.trial // n_slots) * n_slots
        bodies = list(requests(n_slots + n_timed, args.n))
        found = n_timed / run_peer(args, command, n_slots, bodies, n_untimed=n_slots)[0]
        print(f"{name}, -np {n_slots}: {found:.2f} requests/s", file=sys.stderr)
        return float(found)

    return int(max(args.np, key=rate) if len(args.np) > 1 else args.np[0])


def check_against_server(args: argparse.Namespace, bodies: list[Body], answers: list[Body]) -> None:
    with serving(args.weft, "serve", "-m", args.model, "-t", args.t) as url:
        seconds, served = send_all(url, bodies, 16)
    n_other = sum(a["choices"] != b["choices"] for a, b in zip(answers, served, strict=True))
    if n_other:
        raise ValueError(f"{n_other} of the batch's answers differ from the server's")
    print(f"All answers equal those of `weft serve`, which took {seconds:.1f} s with 16 clients.")


def main() -> None:
    parser = weft_parser(__doc__, 3)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"))
    parser.add_argument("--lines", type=int, default=1000, help="default: 1000")
    parser.add_argument("-n", type=int, default=16, help="tokens in a reply (default: 16)")
    parser.add_argument("--np", type=int, nargs="+", default=[4, 8, 16, 32], help="default: 4 8 16 32")
    parser.add_argument("--trial", type=int, default=64, help="requests for each -np (default: 64)")
    args = parser.parse_args()
    bodies = list(requests(args.lines, args.n))
    peers = {}
    for name, command in args.peer:
        n_slots = best_slots(args, name, command)
        peers[f"{name}, -np {n_slots}"] = (command, n_slots)

    rates: dict[str, list[float]] = {name: [] for name in ("weft", *peers)}
    answers = {}
    for name in alternate(list(rates), args.rounds):
        seconds, answers[name] = (
            run_peer(args, *peers[name], bodies) if name in peers else run_weft(args, bodies)
        )
        if any(answer["usage"]["completion_tokens"] != args.n for answer in answers[name]):
            raise ValueError(f"{name} did not generate {args.n} tokens for each request")
        rates[name].append(args.lines / seconds)
        print(f"{name}: {seconds:.1f} s", file=sys.stderr)
    rows = [
        [
            name,
            f"{fmean(answer['usage']['prompt_tokens'] for answer in answers[name]):.1f}",
            f"{fmean(own):.2f}",
            paired_ratio(rates["weft"], own).format(".2f") if name in peers else "",
        ]
        for name, own in rates.items()
    ]
    print(
        table(["engine", "tokens in a prompt", "requests/s", "weft / engine (95% interval)"], rows),
        end="\n\n",
    )
    check_against_server(args, bodies, answers["weft"])


if __name__ == "__main__":
    run_benchmark(main)

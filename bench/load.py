#!/usr/bin/env python3
"""Load running servers in alternation, and compare their throughput and time to first token.

    bench/load.py --clients 8 --engine weft http://127.0.0.1:8080 --engine ik http://127.0.0.1:8081

The clients start together, and each sends its next request when the last has ended. No two prompts are alike.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean, median, quantiles

from comparison import paired_ratio, run_benchmark, table
from servers import Answer, alternate, complete, parser_for, random_tokens

HEADER = [
    "server",
    "tokens/s, generated",
    "first token, median",
    "95th percentile",
    "the first's speed / its",
]


def run_clients(
    url: str, prompts: list[list[int]], n_clients: int, n_tokens: int
) -> tuple[float, list[Answer]]:
    start = time.perf_counter()
    with ThreadPoolExecutor(n_clients) as clients:
        answers = list(clients.map(lambda prompt: complete(url, prompt, n_tokens), prompts))
    return len(prompts) * n_tokens / (time.perf_counter() - start), answers


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--clients", type=int, default=8, help="default: 8")
    parser.add_argument("--requests", type=int, default=1, help="of each client in a round (default: 1)")
    args = parser.parse_args()
    if not args.engine or args.rounds * args.clients * args.requests < 2:
        parser.error("name an --engine, and send it at least two requests")
    rng = random.Random()
    rates: dict[str, list[float]] = {name: [] for name, _ in args.engine}
    waits: dict[str, list[float]] = {name: [] for name, _ in args.engine}
    for name, url in alternate(args.engine, args.rounds):
        prompts = [random_tokens(args.p, rng) for _ in range(args.clients * args.requests)]
        rate, answers = run_clients(url, prompts, args.clients, args.n)
        rates[name].append(rate)
        waits[name] += [answer.first_seconds for answer in answers]
        n_accepted = sum(answer.timings.get("draft_n_accepted", 0) for answer in answers)
        print(f"{name}: {rate:.2f} tokens/s; {n_accepted} drafts accepted", file=sys.stderr)
    subject = args.engine[0][0]
    rows = [
        [
            name,
            f"{fmean(rates[name]):.2f}",
            f"{median(waits[name]):.1f} s",
            f"{quantiles(waits[name], n=20, method='inclusive')[-1]:.1f} s",
            paired_ratio(rates[subject], rates[name]).format(".2f") if name != subject else "",
        ]
        for name in rates
    ]
    print(table(HEADER, rows))


if __name__ == "__main__":
    run_benchmark(main)

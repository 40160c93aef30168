#!/usr/bin/env python3
"""Measure how often two close models sample the same token with one seed, against the most that is possible.

The first model writes the replies to speculation_prompts.json. At each position both then pick a token, at a
temperature of 1 with no filter. No way of sampling can agree more often than the distributions overlap.

    PYTHONPATH=build/python bench/agreement.py MODEL OTHER_MODEL
"""

import argparse
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import weft

PLAIN = weft.Options(temperature=1, top_k=0, top_p=1, min_p=0, max_tokens=1)


def probabilities(model: weft.Model, tokens: list[int]) -> NDArray[np.float64]:
    logits = model.logits(tokens).astype(np.float64)
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs=2)
    parser.add_argument("-n", type=int, default=64, help="the most tokens of each reply (default: 64)")
    args = parser.parse_args()
    models = [weft.Model(path, context_size=4096) for path in args.models]
    agreements, overlaps = [], []
    for seed, case in enumerate(
        json.loads(Path(__file__).with_name("speculation_prompts.json").read_text())["prompts"]
    ):
        tokens = list(models[0].chat_prompt(case["prompt"]).tokens)
        for _ in range(args.n):
            replies = [model.generate(tokens, **PLAIN | {"seed": seed}) for model in models]
            agreements.append(replies[0].tokens == replies[1].tokens)
            overlaps.append(np.minimum(*(probabilities(model, tokens) for model in models)).sum())
            if not replies[0].tokens:
                break
            tokens += replies[0].tokens
    agreed, possible = np.mean(agreements), np.mean(overlaps)
    error = 1.96 * np.std(np.subtract(agreements, overlaps, dtype=float)) / np.sqrt(len(overlaps)) / possible
    print(f"{len(overlaps)} picks: {agreed:.1%} agree, of a possible {possible:.1%}")
    print(f"that is {agreed / possible:.1%} of what is possible, give or take {error:.1%}")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times weft's tokenizers against llama.cpp's, or on the texts that could make them quadratic.

bench/tokenizer_speed.py VOCABULARY.gguf... --text FILE --llama PATH/libllama.so
bench/tokenizer_speed.py VOCABULARY.gguf... --hostile
"""

import argparse
import statistics
import sys
from pathlib import Path

from comparison import paired_ratio, table
from tokenizer_libraries import Llama, Weft, load_llama

HOSTILE = {
    "one word": "a",
    "capitals": "A",
    "spaces": " ",
    "line breaks": " \n",
    "digits": "1",
    "combining marks": "\u0301\u0323",
    "ideographs": "\u4e2d\u6587",
    "joined emoji": "\U0001f469\u200d",
    "half a special token": "<|",
}
SMALL, GROWTH = 1 << 15, 16
MAX_SLOWDOWN = 4  # for each byte; quadratic time would make it GROWTH


def compare(path: Path, ours: Weft, theirs: Llama, texts: list[bytes], rounds: int) -> list[str]:
    """A row of the table. The engines take turns at going first."""
    rates: dict[Weft | Llama, list[float]] = {ours: [], theirs: []}
    for i in range(rounds):
        for engine in list(rates)[:: 1 if i % 2 else -1]:
            seconds = 0.0
            for text in texts:
                engine.encode(text, 0)
                seconds += engine.seconds
            rates[engine].append(sum(map(len, texts)) / seconds / 1e6)
    medians = [f"{statistics.median(samples):.1f}" for samples in rates.values()]
    return [path.stem, *medians, paired_ratio(rates[ours], rates[theirs]).format(".1f")]


def best_seconds(tokenizer: Weft, text: bytes) -> float:
    samples = []
    for _ in range(2):
        tokenizer.encode(text, 0)
        samples.append(tokenizer.seconds)
    return min(samples)


def slowdown(tokenizer: Weft, unit: str) -> float:
    """How much more a byte costs in a text that is GROWTH times as long."""
    run = unit.encode() * (SMALL // len(unit.encode()))
    small, large = (best_seconds(tokenizer, b"x" + run * n + b"1x") for n in (1, GROWTH))
    return large / small / GROWTH


def check_growth(paths: list[Path]) -> bool:
    rows, is_linear = [], True
    for path in paths:
        tokenizer = Weft(path)
        worst, name = max((slowdown(tokenizer, unit), name) for name, unit in HOSTILE.items())
        rows.append([path.stem, name, f"{worst:.1f}"])
        is_linear &= worst <= MAX_SLOWDOWN
    print(table(["vocabulary", "worst text", f"cost of a byte at {GROWTH} times the length"], rows))
    return is_linear


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("vocabularies", nargs="+", type=Path)
    parser.add_argument("--text", type=Path)
    parser.add_argument("--llama", type=Path, help="libllama.so, within llama.cpp's source folder")
    parser.add_argument("--bytes", type=int, default=400_000, help="how much of the text to use")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--hostile", action="store_true")
    args = parser.parse_args()
    if args.hostile:
        sys.exit(0 if check_growth(args.vocabularies) else "some time is not linear")
    if not args.text or not args.llama:
        parser.error("give --text and --llama, or --hostile")
    # A line at a time is the size of a prompt, and llama.cpp is slower on one long text.
    texts = [line for line in args.text.read_bytes()[: args.bytes].splitlines()[:-1] if line.strip()]
    library = load_llama(args.llama)
    rows = [compare(path, Weft(path), Llama(library, path), texts, args.rounds) for path in args.vocabularies]
    print(table(["vocabulary", "weft, MB/s", "llama.cpp, MB/s", "ratio"], rows))


if __name__ == "__main__":
    main()

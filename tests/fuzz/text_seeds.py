"""Writes the seeds of the targets whose inputs are texts with a zero byte between them."""

import sys
from collections.abc import Iterable
from pathlib import Path


def write(seeds: Iterable[tuple[str, ...]]) -> None:
    for number, parts in enumerate(seeds):
        (Path(sys.argv[1]) / f"seed-{number}").write_bytes("\0".join(parts).encode())

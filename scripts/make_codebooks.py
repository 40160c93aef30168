#!/usr/bin/env python3
"""Writes src/format/weights/codebooks.c from the tables of the `gguf` package."""

from collections.abc import Iterator
from pathlib import Path

from gguf import quants

GRIDS = {
    "iq2_xxs": quants.IQ2_XXS,
    "iq2_xs": quants.IQ2_XS,
    "iq2_s": quants.IQ2_S,
    "iq3_xxs": quants.IQ3_XXS,
    "iq3_s": quants.IQ3_S,
    "iq1": quants.IQ1_S,
}
HEAD = """\
// Written by scripts/make_codebooks.py. The tables are part of the GGUF format, and come from the `gguf`
// Python package (MIT licence, copyright the ggml authors).
#include "format/codebooks.h"

// clang-format off
"""


def point(levels: list[int]) -> str:
    digits = [levels[i] | (levels[i + 4] << 2 if len(levels) == 8 else 0) for i in range(4)]
    return "0x" + "".join(f"{digit:X}" for digit in digits)


def signed(magnitudes: tuple[int, ...]) -> list[int]:
    half = [*magnitudes] if len(magnitudes) == 8 else [*magnitudes, 0] * 2
    return half + [-value for value in half]


def lines() -> Iterator[str]:
    yield HEAD
    tables = {
        "iq4": quants.IQ4_NL.kvalues,
        "mxfp4": quants.MXFP4.kvalues,
        "iq2": signed(quants.IQ2_S.grid_map),
    }
    tables |= {name: signed(GRIDS[name].grid_map) for name in ("iq3_xxs", "iq3_s")}
    for name, values in tables.items():
        yield f"const int8_t wf_{name}_values[16] = {{{', '.join(map(str, values))}}};"
    for name, kind in GRIDS.items():
        kind.init_grid()
        count, width = kind.grid_shape
        levels = list(kind.grid_map)
        points = [
            point([levels.index(v) for v in values]) for values in kind.grid.reshape(count, width).tolist()
        ]
        yield f"\n_Alignas(64) const uint16_t wf_grid_{name}[{count}] = {{"
        for first in range(0, count, 12):
            yield f"    {', '.join(points[first : first + 12])},"
        yield "};"


if __name__ == "__main__":
    (Path(__file__).parent.parent / "src/format/weights/codebooks.c").write_text("\n".join(lines()) + "\n")

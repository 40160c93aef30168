#!/usr/bin/env python3
"""Writes src/format/codebooks.c from the tables of the `gguf` package."""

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

// A point has an octal digit for each coordinate, the first on the right, which picks a byte of LEVELS.
#define AT(point, i) (int8_t)((uint64_t)LEVELS >> 8 * ((point) >> 3 * (i) & 7))
#define P4(p) {AT(p, 0), AT(p, 1), AT(p, 2), AT(p, 3)}
#define P8(p) {AT(p, 0), AT(p, 1), AT(p, 2), AT(p, 3), AT(p, 4), AT(p, 5), AT(p, 6), AT(p, 7)}
#define FOUR(P, a, b, c, d) P(a), P(b), P(c), P(d)
#define ROW(P, a, b, c, d, ...) FOUR(P, a, b, c, d), FOUR(P, __VA_ARGS__)
"""


def lines() -> Iterator[str]:
    yield HEAD
    for name, values in (("iq4", quants.IQ4_NL.kvalues), ("mxfp4", quants.MXFP4.kvalues)):
        yield f"const int8_t wf_{name}_values[16] = {{{', '.join(map(str, values))}}};"
    for name, kind in GRIDS.items():
        kind.init_grid()
        count, width = kind.grid_shape
        levels = list(kind.grid_map)
        points = [
            "0" + "".join(str(levels.index(value)) for value in reversed(point))
            for point in kind.grid.reshape(count, width).tolist()
        ]
        yield f"\n#define LEVELS 0x{bytes(level & 255 for level in reversed(levels)).hex().upper()}"
        yield f"const int8_t wf_grid_{name}[{count}][{width}] = {{"
        for first in range(0, count, 8):
            yield f"    ROW(P{width}, {', '.join(points[first : first + 8])}),"
        yield "};\n#undef LEVELS"


if __name__ == "__main__":
    (Path(__file__).parent.parent / "src/format/codebooks.c").write_text("\n".join(lines()) + "\n")

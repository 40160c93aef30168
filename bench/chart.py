"""Line charts side by side, as SVG."""

import math
from html import escape

Series = dict[str, list[tuple[int, float]]]

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 420, 320, 50, 390, 35, 240
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")  # told apart by the colour-blind


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def panel(title: str, series: Series, x_label: str) -> list[str]:
    xs = sorted({x for points in series.values() for x, _ in points})
    highest = max(y for points in series.values() for _, y in points)
    unit = 10.0 ** math.floor(math.log10(highest / 6))
    step = next(unit * n for n in (1, 2, 5, 10) if 6 * unit * n >= highest)
    n_steps = math.ceil(highest / step)

    def place(x: float, y: float) -> tuple[float, float]:
        return LEFT + (RIGHT - LEFT) * x / (xs[-1] or 1), BOTTOM - (BOTTOM - TOP) * y / (n_steps * step)

    parts = [text(WIDTH / 2, TOP - 15, title), text(WIDTH / 2, BOTTOM + 36, x_label)]
    parts += [text(place(x, 0)[0], BOTTOM + 18, f"{x:,}") for x in xs]
    for i in range(n_steps + 1):
        y = place(0, i * step)[1]
        parts += [
            f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="#ddd"/>',
            text(LEFT - 8, y + 4, f"{i * step:g}", "end"),
        ]
    for i, (name, points) in enumerate(series.items()):
        colour, placed = COLOURS[i % len(COLOURS)], [place(*point) for point in points]
        path = " ".join(f"{x:.0f},{y:.1f}" for x, y in placed)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x:.0f}" cy="{y:.1f}" r="3" fill="{colour}"/>' for x, y in placed]
        parts.append(text(LEFT + i % 3 * 120, BOTTOM + 58 + i // 3 * 16, f"● {name}", "start", colour))
    return parts


def lines(panels: dict[str, Series], x_label: str) -> str:
    size = f'width="{WIDTH * len(panels)}" height="{HEIGHT}"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">']
    parts.append(f'<rect {size} fill="#fff"/>')
    for i, (title, series) in enumerate(panels.items()):
        parts += [f'<g transform="translate({i * WIDTH})">', *panel(title, series, x_label), "</g>"]
    return "\n".join([*parts, "</svg>", ""])

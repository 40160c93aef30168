"""What the benchmarks share: paired ratios, and Markdown tables of those and of compare.py's samples."""

import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

# Student's t at 97.5%, for 1 to 9 degrees of freedom.
T_TABLE = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def student_t(degrees: int) -> float:
    if degrees <= len(T_TABLE):
        return T_TABLE[degrees - 1]
    return 1.95996 + 2.37227 / degrees + 2.8225 / degrees**2 + 2.556 / degrees**3  # the series in 1 / degrees


class Ratio(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # one round gives none

    def format(self, spec: str) -> str:
        if not self.interval:
            return f"{self.value:{spec}}"
        return f"{self.value:{spec}} ({self.interval[0]:{spec}} to {self.interval[1]:{spec}})"


def paired_ratio(ours: Sequence[float], theirs: Sequence[float]) -> Ratio:
    """The geometric mean of each round's ratio. Pairing cancels what slowed a whole round."""
    logs = [math.log(a / b) for a, b in zip(ours, theirs, strict=True)]
    mean = fmean(logs)
    if len(logs) < 2:
        return Ratio(math.exp(mean), None)
    half = student_t(len(logs) - 1) * stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), (math.exp(mean - half), math.exp(mean + half)))


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def rates(rounds: list[dict[str, Any]], engine: str, test: str) -> list[float]:
    return [r["runs"][engine][test]["avg_ts"] for r in rounds]


def speed_table(results: dict[str, Any], rounds: list[dict[str, Any]]) -> str:
    names = [engine["name"] for engine in results["engines"]]
    peers = [engine["name"] for engine in results["engines"] if engine["is_peer"]]
    rows = []
    for test in results["tests"]:
        samples = {name: rates(rounds, name, test) for name in names}
        fastest = max((fmean(samples[name]), name) for name in peers)[1] if peers else None
        for name, own in samples.items():
            speed = f"{fmean(own):.2f}" + (f" ± {stdev(own):.2f}" if len(own) > 1 else "")
            ratio = paired_ratio(samples[names[0]], own)
            verdict = "" if name == names[0] else ratio.format(".2f")
            if verdict and ratio.interval and ratio.interval[0] <= 1 <= ratio.interval[1]:
                verdict += ", no measurable difference"
            if name == fastest:
                rows.append([test, f"{name} (fastest peer)", speed, f"**{verdict}**"])
            else:
                rows.append([test, name, speed, verdict])
    return table(["test", "engine", "tokens/s ± s.d.", f"{names[0]} / engine (95% interval)"], rows)


def limits_table(results: dict[str, Any], rounds: list[dict[str, Any]]) -> str:
    subject, costs = results["engines"][0]["name"], results["costs"]
    memory = [max(pattern["gb_s"] for pattern in r["limits"]["memory"]) for r in rounds]
    sustained = [r["limits"]["sustained_gb_s"] for r in rounds]
    reading = [("memory, best trial", memory), ("memory, sustained", sustained)]
    limits = {"tg": [(name, "GB/s", measured, costs["bytes"]) for name, measured in reading], "pp": []}
    for i, loop in enumerate(rounds[0]["limits"]["compute"]):
        if loop["weights"] in ("int8", "int4"):
            measured = [r["limits"]["compute"][i]["gmac_s"] for r in rounds]
            limits["pp"].append((f"{loop['weights']}, {loop['name']}", "GMAC/s", measured, costs["macs"]))
    rows = []
    for test in results["tests"]:
        for name, unit, measured, cost in limits[test[:2]]:
            ceiling = [1e9 * giga / cost for giga in measured]
            share = paired_ratio(rates(rounds, subject, test), ceiling).format(".0%")
            rows.append([test, name, f"{fmean(measured):.1f} {unit}", f"{fmean(ceiling):.2f}", share])
    return table(
        ["test", "limit", "measured", "tokens/s at the limit", f"{subject}'s share (95% interval)"], rows
    )


def markdown(results: dict[str, Any]) -> str:
    rounds = [r for r in results["rounds"] if len(r["runs"]) == len(results["engines"])]
    if not rounds:
        raise ValueError("no round is complete")
    first = rounds[0]["runs"][results["engines"][0]["name"]][results["tests"][0]]
    parts = [
        f"{results['model']} on {first['cpu_info']}; threads: {first['n_threads']}; rounds: {len(rounds)}.",
        speed_table(results, rounds),
    ]
    if with_limits := [r for r in rounds if "limits" in r]:
        costs = results["costs"]
        parts.append(limits_table(results, with_limits))
        parts.append(
            f"A prompt token costs {costs['macs'] / 1e9:.3f} GMAC, and a generated token reads "
            f"{costs['bytes'] / 1e9:.3f} GB. Both leave out attention."
        )
    return "\n\n".join(parts)


def run_benchmark(main: Callable[[], None]) -> None:
    """An engine that is missing or fails gets one line, not a traceback."""
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")

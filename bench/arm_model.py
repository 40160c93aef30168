#!/usr/bin/env python3
"""Model the inner loops of the ARM64 matrix products with llvm-mca, beside a peer's.

    bench/arm_model.py build-aarch64/weft \\
        --peer gemm q8_0 dotprod PATH/peer.o FUNCTION --peer gemv q4_0 i8mm PATH/peer.o FUNCTION

A peer is an object file, a binary or assembly. If several are given for one kernel, each core takes the
fastest. The model knows a core's pipelines and assumes that every load hits L1. Exits with 1 if
one of weft's loops misses a target.
"""

import argparse
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CORES = ("n1", "v1", "v2")
LEVELS = {"neon": CORES, "dotprod": CORES, "i8mm": ("v1", "v2")}
# Q4_0 is unpacked into Q8_0's gemm, and at i8mm all but Q8_0 have dotprod's gemv.
FUNCTIONS = {
    ("gemm", "q8_0"): "add_pass_{}",
    ("gemm", "q4_0"): "add_pass_{}",
    ("gemm", "q4_k"): "tiles_of_32_with_mins_{}",
    ("gemm", "q6_k"): "tiles_of_16_{}",
    ("gemv", "q8_0"): "gemv_q8_0_{}",
    ("gemv", "q4_0"): "wf_gemv_q4_0_{}",
    ("gemv", "q4_k"): "gemv_q4_k_long_{}",
    ("gemv", "q6_k"): "gemv_q6_k_long_{}",
}
FEATURES = "+dotprod,+i8mm,+fullfp16"
MULTIPLY_ADDS = {"sdot": 16, "smmla": 32, "smull": 8, "smull2": 8, "smlal": 8, "smlal2": 8}
BYTES_PER_WEIGHT = {"q8_0": 34 / 32, "q4_0": 18 / 32, "q4_k": 144 / 256, "q6_k": 210 / 256}
GEMV_TARGET = 12  # bytes of Q8_0 a cycle, for the levels that these cores would choose
MODELLED_INSTRUCTIONS = 30_000
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z)\s.*?0x([0-9a-f]+)")


@dataclass
class Loop:
    """A loop's instructions, with its closing branch last."""

    lines: list[str]
    stack: tuple[str, ...]  # how its function addresses the stack

    def multiply_adds(self) -> int:
        """Of bytes: the wider ones apply scales."""
        return sum(
            MULTIPLY_ADDS.get(line.split()[0], 0) for line in self.lines if re.search(r"\.(8|16)b", line)
        )

    def is_whole_group(self) -> bool:
        """Whether it has the float step too."""
        return self.multiply_adds() > 0 and any(line.startswith(("fmla", "fadd")) for line in self.lines)

    def spills(self) -> int:
        return sum(any(base in line for base in self.stack) for line in self.lines)

    def cycles(self, core: str) -> float:
        text = "\n".join(["top:", *self.lines, ""])
        iterations = max(20, MODELLED_INSTRUCTIONS // len(self.lines))
        flags = ["-mtriple=aarch64", f"-mcpu=neoverse-{core}", f"-iterations={iterations}"]
        report = run_llvm("mca", *flags, "-all-views=0", "-summary-view", text=text)
        return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / iterations


def run_llvm(tool: str, *arguments: str, text: str = "") -> str:
    program = shutil.which(f"llvm-{tool}-19") or shutil.which(f"llvm-{tool}")
    if not program:
        sys.exit(f"llvm-{tool} is missing; install LLVM 19 or later (on Debian, llvm-19)")
    done = subprocess.run([program, *arguments], input=text, capture_output=True, text=True)
    if done.returncode or "not a recognized processor" in done.stderr:
        sys.exit(f"{program} failed: {done.stderr.strip()}")
    return done.stdout


def disassemble(path: Path, function: str) -> dict[int, str]:
    """A function's instructions by address, with those of the clones that a compiler made of it."""
    with tempfile.TemporaryDirectory() as folder:
        if path.suffix == ".s":
            source, path = path, Path(folder, "peer.o")
            run_llvm(
                "mc", "-triple=aarch64", f"-mattr={FEATURES}", "-filetype=obj", f"-o={path}", str(source)
            )
        symbols = [line.split()[-1] for line in run_llvm("nm", "--defined-only", str(path)).splitlines()]
        names = ",".join(name for name in symbols if name.split(".")[0] == function)
        if not names:
            sys.exit(f"{path} has no function '{function}'")
        flags = ["--no-show-raw-insn", f"--mattr={FEATURES}", f"--disassemble-symbols={names}"]
        listing = run_llvm("objdump", *flags, str(path))
    found = re.findall(r"^ *([0-9a-f]+):\s+(.*?)\s*(?://.*|<.*)?$", listing, re.MULTILINE)
    return {int(address, 16): line for address, line in found}


def inner_loops(code: dict[int, str]) -> list[Loop]:
    """The loops that have no other branch in them."""
    has_frame = any(re.match(r"(mov|add)\s+x29, sp", line) for line in code.values())
    stack = ("[sp", "[x29") if has_frame else ("[sp",)
    loops = []
    for end, line in code.items():
        branch = BRANCH.match(line)
        if not branch or int(branch[2], 16) > end:
            continue
        body = [code[address] for address in code if int(branch[2], 16) <= address < end]
        if not any(BRANCH.match(inner) or inner == "ret" for inner in body):
            loops.append(Loop([*body, line[: branch.start(2) - 2] + "top"], stack))
    return loops


def group_loops(path: Path, function: str) -> list[Loop]:
    """The loops over groups, widest first. The narrower ones serve the last few tokens."""
    loops = [loop for loop in inner_loops(disassemble(path, function)) if loop.is_whole_group()]
    if not loops:
        sys.exit(f"{function} in {path} has no unbranched loop over whole groups; was it built with -O3?")
    return sorted(loops, key=Loop.multiply_adds, reverse=True)


def figure(kind: str, weights: str, cycles_per_multiply_add: float) -> float:
    if kind == "gemm":
        return 1024 * cycles_per_multiply_add
    return BYTES_PER_WEIGHT[weights] / cycles_per_multiply_add


def report_level(kind: str, weights: str, level: str, weft: Path, peers: list[list[str]]) -> list[str]:
    """Prints a row for each core, and returns the targets that it misses."""
    inherited = kind == "gemv" and level == "i8mm" and weights != "q8_0"
    loops = group_loops(weft, FUNCTIONS[kind, weights].format("dotprod" if inherited else level))
    spills, name = sum(loop.spills() for loop in loops), f"{kind} {weights} {level}"
    misses = [f"{name} spills"] if spills else []
    rivals = [group_loops(Path(p[3]), p[4])[0] for p in peers if p[:3] == [kind, weights, level]]
    for core in LEVELS[level]:
        ours = loops[0].cycles(core) / loops[0].multiply_adds()
        theirs = min((loop.cycles(core) / loop.multiply_adds() for loop in rivals), default=None)
        versus = f"{figure(kind, weights, theirs):.1f} | {ours / theirs - 1:+.0%}" if theirs else "- | -"
        rate = figure(kind, weights, ours)
        print(f"| {weights.upper()} | {level} | {core.upper()} | {rate:.1f} | {versus} | {spills} |")
        if kind == "gemm" and theirs and ours > theirs:
            misses.append(f"{name} is slower than the peer's on {core.upper()}")
        if (kind, weights) == ("gemv", "q8_0") and level != "neon" and rate < GEMV_TARGET:
            misses.append(f"{name} is under {GEMV_TARGET} bytes a cycle on {core.upper()}")
    return misses


def report(kind: str, weft: Path, peers: list[list[str]]) -> list[str]:
    unit = "cycles per 1,024 multiply-adds" if kind == "gemm" else "bytes of weights per cycle"
    print(f"{kind}, modelled: {unit}\n\n| type | level | core | weft | peer | weft's cycles | spills |")
    print("|---|---|---|---|---|---|---|")
    misses = []
    for weights, level in itertools.product(BYTES_PER_WEIGHT, LEVELS):
        if level != "neon" or not weights.endswith("_k"):  # those have the untuned loops of every width
            misses += report_level(kind, weights, level, weft, peers)
    print()
    return misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("weft", type=Path, help="an aarch64 release build of weft, with its symbols")
    parser.add_argument(
        "--peer", nargs=5, action="append", default=[], metavar=("KIND", "TYPE", "LEVEL", "FILE", "FUNCTION")
    )
    args = parser.parse_args()
    for kind, weights, level, *_ in args.peer:
        if (kind, weights) not in FUNCTIONS or level not in LEVELS:
            parser.error(f"--peer takes gemm or gemv; {', '.join(BYTES_PER_WEIGHT)}; and {', '.join(LEVELS)}")
    misses = [miss for kind in ("gemm", "gemv") for miss in report(kind, args.weft, args.peer)]
    if misses:
        sys.exit("missed: " + "; ".join(misses))


if __name__ == "__main__":
    main()

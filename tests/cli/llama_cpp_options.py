"""Reads the options of llama.cpp's programs, from their help or from their source.

LLAMA_CPP_BIN is a folder of the programs (default: those on PATH), and LLAMA_CPP_SOURCE a checkout.
"""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import harness

PROGRAMS = {
    "llama-server": "serve",
    "llama-cli": "chat",
    "llama-completion": "complete",
    "llama-embedding": "embed",
    "llama-perplexity": "perplexity",
    "llama-bench": "bench",
    "llama-quantize": "quantize",
}
OWN_PARSERS = {
    "llama-bench": "tools/llama-bench/llama-bench.cpp",
    "llama-quantize": "tools/quantize/quantize.cpp",
}
NAME = r"--?[A-Za-z][\w.-]*"


@dataclass
class Options:
    n_values: dict[str, int] = field(default_factory=dict)  # for each spelling
    variables: set[str] = field(default_factory=set)


def parse_help(text: str) -> Options:
    """One space leads from the names to a value, and more to the description."""
    found = Options(variables=set(re.findall(r"\(env: (\w+)\)", text)))
    for names, value in re.findall(rf"^ {{0,2}}({NAME}(?:(?:, +| ){NAME})*)( START END| \S)?", text, re.M):
        found.n_values |= dict.fromkeys(re.findall(NAME, names), len(value.split()))
    return found


def installed(program: str) -> Options:
    folder = os.environ.get("LLAMA_CPP_BIN")
    path = Path(folder) / program if folder else shutil.which(program)
    if not path or Path(path).resolve().name == "weft":
        pytest.skip(f"{program} is not installed; set LLAMA_CPP_BIN")
    result = subprocess.run([str(path), "--help"], capture_output=True, text=True, env=harness.environment())
    return parse_help(result.stdout + result.stderr)


def is_for(program: str, declaration: str) -> bool:
    example = "LLAMA_EXAMPLE_" + program.removeprefix("llama-").upper() + r"\b"
    if re.search(rf"set_excludes\([^)]*{example}", declaration):
        return False
    examples = re.search(r"set_examples\(([^)]*)", declaration)
    if examples and examples[1] == "mmproj_examples":
        return program in ("llama-server", "llama-cli")
    return not examples or bool(re.search(f"{example}|LLAMA_EXAMPLE_COMMON", examples[1]))


def in_source(program: str) -> Options:
    if "LLAMA_CPP_SOURCE" not in os.environ:
        pytest.skip("set LLAMA_CPP_SOURCE to a checkout of llama.cpp")
    root = Path(os.environ["LLAMA_CPP_SOURCE"])
    if program in OWN_PARSERS:
        printed = re.findall(r'printf\("(  -.*?)\\n', (root / OWN_PARSERS[program]).read_text())
        return parse_help("\n".join(printed))
    found = Options()
    for declaration in (root / "common" / "arg.cpp").read_text().split("add_opt(common_arg(")[1:]:
        names = re.search(r'(\{ ?"-[^}]*\},\s*)+', declaration)
        handler = re.search(r"\]\s*\((?:const )?common_params ?&[^,)]*([^)]*)\)", declaration)
        assert names and handler, declaration
        if is_for(program, declaration):
            n_values = 0 if "bool" in handler[1] else handler[1].count(",")
            found.n_values |= dict.fromkeys(re.findall(NAME, names[0]), n_values)
            found.variables |= set(re.findall(r'set_env\("(\w+)', declaration)[:1])
    return found

"""Runs the weft command for the tests.

WEFT is the binary (default: build/weft). WEFT_EMULATOR is a command to put before it, such as
"qemu-aarch64 -cpu max".
"""

import functools
import json
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"  # public test files, which may be absent
TEXT = FIXTURES / "text.txt"
DIGESTS = FIXTURES / "digests.json"
MODELS = ("tiny-llama", "tiny-llama-odd", "tiny-gpt2")
# One or two for each further architecture. Their folders hold BF16.
DECODERS = tuple(
    f"tiny-{name}"
    for name in (
        *("qwen2", "qwen3", "mistral", "mistral3", "smollm3", "phi3", "lfm2", "gemma3", "gemma4"),
        *(
            "qwen35",
            "mixtral",
            "qwen3-moe",
            "lfm2-moe",
            "gemma4-moe",
            "gpt-oss",
            "gpt-oss-mxfp4",
            "qwen35-moe",
        ),
    )
)
TYPES = ("F32", "F16", "BF16", "Q8_0")
MIXES = ("Q6_K", "Q5_K_M", "Q5_K_S", "Q4_K_M", "Q4_K_S", "Q3_K_M", "Q2_K", "Q5_0", "Q4_0", "IQ4_NL", "IQ4_XS")
QUANTIZED_CACHE = ("-ctk", "q8_0", "-ctv", "q8_0")
# Plain heads, heads of an odd size, windows with shared keys, and sinks.
CACHE_MODELS = ("tiny-llama", "tiny-llama-odd", "tiny-gemma4", "tiny-gpt-oss")
SHORT = ("-c", 20)  # for models too wide to score at length under an emulator

BINARY = Path(os.environ.get("WEFT", ROOT / "build" / "weft")).resolve()
EMULATOR = shlex.split(os.environ.get("WEFT_EMULATOR", ""))
COMMAND = [*EMULATOR, str(BINARY)]
SANITIZER_EXIT = 99  # by default a report exits with 1, like a refusal


def environment(extra: Mapping[str, object] | None = None) -> dict[str, str]:
    """The caller's environment, without its weft, llama.cpp and Hugging Face settings or its proxies."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("WEFT_", "LLAMA_", "HF_", "HUGGING", "TRANSFORMERS_"))
        and not name.lower().endswith("_proxy")
    }
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        env[name] = f"{env.get(name, '')}:exitcode={SANITIZER_EXIT}"
    env["WEFT_OVERSUBSCRIBE"] = "1"  # -t 7 runs seven threads on any machine
    env["HF_ENDPOINT"] = "file:///nonexistent"  # no test reaches a real hub by mistake
    env["OLLAMA_MODELS"] = "/nonexistent"  # nor the user's models
    return env | {name: str(value) for name, value in (extra or {}).items()}


def run(
    *args: object,
    status: int | None = 0,
    env: Mapping[str, object] | None = None,
    prefix: Sequence[str] = (),
    stdin: str = "",
    cwd: Path | None = None,
    timeout: float = 300,
) -> subprocess.CompletedProcess[str]:
    """Runs weft. Fails on a signal, a sanitizer's report, or an exit other than `status` (None: any).

    Bytes that are not UTF-8 pass both ways as surrogate escapes, and line ends are left alone.
    """
    command = [*prefix, *COMMAND, *map(str, args)]
    raw = subprocess.run(
        command,
        input=stdin.encode(errors="surrogateescape"),
        capture_output=True,
        env=environment(env),
        cwd=cwd,
        timeout=timeout,
    )
    out, err = (stream.decode(errors="surrogateescape") for stream in (raw.stdout, raw.stderr))
    report = f"{shlex.join(command)}\n{err}"
    assert raw.returncode >= 0, f"ended by {signal.Signals(-raw.returncode).name}: {report}"
    assert raw.returncode != SANITIZER_EXIT, f"a sanitizer stopped {report}"
    assert status in (None, raw.returncode), f"exit {raw.returncode}, expected {status}: {report}"
    return subprocess.CompletedProcess(command, raw.returncode, out, err)


def refusal(*args: object, **options: Any) -> str:
    """The message of a run that must exit with 1 and print no result."""
    result = run(*args, status=1, **options)
    assert result.stdout == ""
    assert result.stderr.strip()
    return result.stderr


def perplexity(model: Path, *flags: object, **options: Any) -> dict[str, Any]:
    """Scores the fixture text in one chunk, which spans three cache pages."""
    text = () if "-f" in flags else ("-f", TEXT)
    command = ("perplexity", "-m", model, *text, "-c", 150, "--chunks", 1, "-o", "json")
    return json.loads(run(*command, *flags, **options).stdout)


def digest(model: Path, *flags: object, **options: Any) -> str:
    return perplexity(model, *flags, **options)["logits_digest"]


def recorded_digest(name: str, weight_type: str) -> str:
    return json.loads(DIGESTS.read_text())[name][weight_type]


def machine(**options: Any) -> dict[str, str]:
    """The lines of `weft info`, such as "supported" and "threads"."""
    return dict(line.split(maxsplit=1) for line in run("info", **options).stdout.splitlines())


@functools.cache
def levels() -> list[str]:
    """The instruction sets that this CPU has, from generic up."""
    return machine()["supported"].split()


@functools.cache
def is_sanitized() -> bool:
    return re.search(rb"__[at]san_init", BINARY.read_bytes()) is not None


def swept_levels() -> list[str]:
    """Under a sanitizer, only the best: a sweep is slow there, and `weft check` runs the others' kernels."""
    return levels()[-1:] if is_sanitized() else levels()

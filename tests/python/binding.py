"""What the tests of the installed weft-llm wheel share."""

import ctypes
import functools
import itertools
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import harness
import scripted_model
import weft
from weft._native import lib

LLAMA = harness.FIXTURES / "tiny-llama"
TEXT = harness.TEXT.read_text()
PROMPT = "The tide"
# tiny-llama ends no text by itself with this.
ENDLESS = {511: -float("inf")}


def open_model(path=LLAMA, **options):
    return weft.Model(path, **{"threads": 1, "chat_template": scripted_model.CHATML, **options})


@functools.cache
def command_text(path: Path, *flags: object) -> str:
    return harness.run("complete", "-m", path, "-t", 1, *flags).stdout


def reference(name):
    words = np.fromfile(harness.FIXTURES / name / "reference.bin", "<i4")
    n_tokens, n_positions, n_vocab = words[:3]
    tokens, positions, logits = np.split(words[3:], [n_tokens, n_tokens + n_positions])
    return tokens, positions, logits.view("<f4").reshape(n_positions, n_vocab)


def spy(monkeypatch, name, before):
    """Calls `before` ahead of each call of the library's function, and lists their statuses."""
    function, statuses = getattr(lib, name), []

    def call(*arguments):
        before()
        statuses.append(function(*arguments))
        return statuses[-1]

    monkeypatch.setattr(lib, name, call)
    return statuses


def sampling_options():
    """The name and the default of each, from the library's table."""

    class Option(ctypes.Structure):
        _fields_ = (
            ("name", ctypes.c_char_p),
            ("aliases_and_help", ctypes.c_char_p * 5),
            ("is_whole", ctypes.c_bool),
            ("min_max_usual", ctypes.c_double * 3),
        )

    at = ctypes.CFUNCTYPE(ctypes.POINTER(Option), ctypes.c_size_t)(("weft_sampling_option_at", lib))
    options = itertools.takewhile(bool, map(at, itertools.count()))
    return [(option[0].name.decode(), option[0].min_max_usual[2]) for option in options]


def run_python(source, cwd=None):
    """Its output. It must end well, and print no warning."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    env = harness.environment({"OPENBLAS_NUM_THREADS": 1})
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout

"""What the tests of the installed weft-llm wheel share."""

import functools
import subprocess
import sys
import textwrap
from pathlib import Path

import harness
import scripted_model
import weft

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


def run_python(source, cwd=None):
    """Its output. It must end well, and print no warning."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    env = harness.environment({"OPENBLAS_NUM_THREADS": 1})
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout

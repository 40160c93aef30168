"""What the tests of installing share. They use the finished build that holds $WEFT (default: build/weft)."""

import re
import subprocess
from pathlib import Path

import harness

HERE = Path(__file__).parent
BUILD = harness.BINARY.parent
MODEL = harness.FIXTURES / "tiny-llama"
MINIMAL = harness.ROOT / "examples" / "minimal.c"
PROMPT = "The"


def run(*command: object, cwd: Path | None = None, **variables: object) -> str:
    """The output of a command that must succeed."""
    result = subprocess.run(
        [str(word) for word in command],
        env=harness.environment(variables),
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def libraries_needed(program: Path) -> list[str]:
    return re.findall(r"NEEDED +(\S+)", run("objdump", "-p", program))


def files_under(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}

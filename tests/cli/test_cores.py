"""weft-cores, which simulates many threads. The counts of items do not depend on any timing."""

import re
import subprocess

import pytest

import synth_model
from gguf_file import Tensor
from harness import BINARY, EMULATOR, environment
from synth_model import Shape

CORES = BINARY.with_name("weft-cores")
pytestmark = pytest.mark.skipif(not CORES.exists(), reason="weft-cores is not built")


def simulate(*args):
    command = [*EMULATOR, str(CORES), *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=environment(), check=False)


@pytest.mark.parametrize("experts", [0, 16])
def test_generation_has_an_item_for_every_thread_until_the_panels_run_out(tmp_path, experts):
    shape = Shape(
        "qwen3moe" if experts else "llama", 1, 512, 512, 8, 2, 64, 1024, True, experts, experts // 8
    )
    model, table = synth_model.layout("test", shape, "q4_0")
    for name, dims, stored, n_bytes in table:
        model.tensors[name] = Tensor(dims, stored, bytes(n_bytes))
    result = simulate("-p", 320, "-r", 1, model.write(tmp_path / "zeros.gguf"), 16, 64)
    generation = result.stdout.split("## ")[2]
    assert generation.startswith("Generation after 320 tokens")
    assert re.search(r"fewer items than threads \| \| 0 \| [1-9]", generation)
    assert re.search(r"attn_output .*\*\*16 items\*\* \|\n", generation)


@pytest.mark.parametrize("args", [[], ["model", 0], ["model", "many"], ["-r", 0, "model"]])
def test_bad_arguments_get_the_usage(args):
    result = simulate(*args)
    assert (result.returncode, result.stderr[:6]) == (2, "usage:")

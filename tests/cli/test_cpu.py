"""Few cores, old CPUs, memory, and numbers that overflow."""

import json
import math
import os
import platform
import random
import shutil
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import gguf_file
import harness
import synth_model
from gguf_file import BLOCKS, F16, F32, Q8_0, Tensor
from harness import digest, levels, recorded_digest
from synth_blocks import with_scales
from synthetic import llama

needs_taskset = pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")


def first_cpus(count):
    return sorted(os.sched_getaffinity(0))[:count]


def taskset(cpus):
    return ["taskset", "-c", ",".join(map(str, cpus))]


@needs_taskset
@pytest.mark.parametrize("n_cpus", [1, 3])
def test_the_default_threads_follow_the_affinity(tiny_gguf, n_cpus):
    cpus = first_cpus(n_cpus)
    cores = {Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings").read_text() for cpu in cpus}
    bench = harness.run(
        "bench", "-m", tiny_gguf(), "-p", 8, "-n", 0, "-r", 1, "-o", "json", prefix=taskset(cpus)
    )
    assert json.loads(bench.stdout)[0]["n_threads"] == min(len(cores), int(harness.machine()["threads"]))


@needs_taskset
def test_far_too_many_threads_do_not_stall(tiny_gguf):
    got = digest(tiny_gguf(), "-t", 32, "-b", 1, prefix=taskset(first_cpus(1)), timeout=30)
    assert got == recorded_digest("tiny-llama", "Q8_0")


@pytest.fixture(params=["SandyBridge", "Nehalem"])
def old_cpu(request):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64") or harness.EMULATOR:
        pytest.skip("needs qemu-x86_64 and a native x86-64 build")
    if harness.is_sanitized():
        pytest.skip("qemu cannot run a sanitized build")
    return ["qemu-x86_64", "-cpu", request.param]


@pytest.mark.parametrize("weight_type", ["F16", "Q8_0"])
def test_a_cpu_without_avx2_gives_the_same_logits(old_cpu, tiny_gguf, weight_type):
    got = digest(tiny_gguf("tiny-llama", weight_type), prefix=old_cpu)
    assert got == recorded_digest("tiny-llama", weight_type)


def test_a_level_that_the_cpu_lacks_is_refused(old_cpu, tiny_gguf):
    message = harness.refusal("complete", "-m", tiny_gguf(), "-p", "A", "--isa", "avx2", prefix=old_cpu)
    assert "cannot run" in message and "avx2" in message


LARGE = replace(synth_model.SHAPES["llama-3.2-1b"], layers=12)


@pytest.fixture(params=["q8_0", "q4_k_m", "iq3_s"])
def large_model(request, tmp_path):
    """A billion weights, written fast by repeating some blocks."""
    if harness.is_sanitized() or harness.EMULATOR:
        pytest.skip("a sanitizer or an emulator uses memory of its own")
    if shutil.disk_usage(tmp_path).free < 2 << 30:
        pytest.skip("needs 2 GiB of free disk")
    rng = random.Random(0)
    ones = struct.pack("<f", 1) * LARGE.width
    model, table = synth_model.layout("large", LARGE, request.param)
    patterns = {F32: ones, Q8_0: b"".join(struct.pack("<e", 2e-4) + rng.randbytes(32) for _ in range(30011))}
    for type in {entry.type for entry in table} - patterns.keys():
        patterns[type] = with_scales(rng.randbytes(BLOCKS[type][1] * 4001), type, 0.015)
    path = tmp_path / "large.gguf"
    with path.open("wb") as out:
        model.write_header(out, table)
        for entry in table:
            model.pad(out)
            pattern = patterns[entry.type]
            for done in range(0, entry.n_bytes, len(pattern)):
                out.write(pattern[: entry.n_bytes - done])
    yield path
    path.unlink()


def test_repacking_does_not_double_the_memory(large_model):
    args = ["complete", "-m", str(large_model), "-p", "w300 w301", "-c", "512", "-n", "4", "--ignore-eos"]
    child = subprocess.Popen([*harness.COMMAND, *args], env=harness.environment(), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = large_model.stat().st_size
    cache = 512 * LARGE.layers * LARGE.kv_heads * LARGE.head_dim * 2 * 2
    assert size > 400 << 20
    assert 0.9 * size < peak < 1.05 * size + cache + (100 << 20)


@pytest.mark.parametrize("activation", [200, 100_000])
def test_f16_weights_are_summed_in_f32(tmp_path, activation):
    """The layer adds nothing, so each logit is the dot product of 128 activations and 128 weights of 200."""
    shape = synth_model.Shape(
        "llama", 1, width=128, ffn=32, heads=2, kv_heads=1, head_dim=64, vocab=300, tied=False
    )
    values = {"token_embd.weight": 1024, "output_norm.weight": activation, "output.weight": 200}
    halves, singles = (
        llama(shape, lambda name: values.get(name, 0), type).write(tmp_path / f"{type}.gguf")
        for type in (F16, F32)
    )
    expected = digest(singles)
    for level in levels():
        for batch in (1, 512):
            result = harness.perplexity(halves, "--isa", level, "-b", batch)
            assert result["perplexity"] == pytest.approx(shape.vocab)  # all tokens are equally likely
            assert result["logits_digest"] == expected


@pytest.mark.parametrize("weight_type", ["F16", "Q8_0"])
@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("tensor", ["blk.0.attn_norm.weight", "blk.1.ffn_norm.weight", "output_norm.weight"])
def test_logits_that_are_not_finite_are_an_error(tiny_gguf, tmp_path, weight_type, poison, tensor):
    model = gguf_file.read(tiny_gguf("tiny-llama", weight_type))
    gains = model.tensors[tensor]
    model.tensors[tensor] = Tensor.of(gains.dims, [*gains.values()[:-1], poison])
    path = model.write(tmp_path / "poisoned.gguf")
    for level in levels():
        assert "NaN" in harness.refusal("complete", "-m", path, "-p", "A loom", "-n", 4, "--isa", level)
    assert "NaN" in harness.refusal("perplexity", "-m", path, "-f", harness.TEXT, "-c", 64, "-o", "json")

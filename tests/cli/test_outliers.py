"""Activations that stay floats, through dense layers and experts. The tiny models are too narrow for any."""

import itertools
import math
import random
from dataclasses import replace

import pytest

import synth_model
from gguf_file import BLOCKS, F32, U32, Gguf, Tensor, Value
from harness import digest, perplexity, run, swept_levels
from synth_blocks import KINDS, with_scales
from synth_model import Shape

WIDTH, SHARED_WIDTH = 256, 512
HUGE_CHANNELS = (5, 6, 200)
LONG = ("-c", 300)  # three blocks of tokens
DENSE = Shape("llama", 2, WIDTH, 512, 4, 2, 64, 300, tied=False)
EXPERTS = replace(DENSE, arch="qwen35", ffn=256, experts=3, experts_used=2, delta_heads=2)


def add_shared_experts(model, dims):
    model.metadata["qwen35.expert_shared_feed_forward_length"] = Value(U32, SHARED_WIDTH)
    model.metadata = {key.replace("qwen35.", "qwen35moe."): value for key, value in model.metadata.items()}
    model.metadata["general.architecture"].data = "qwen35moe"
    for layer in range(EXPERTS.layers):
        dims[f"blk.{layer}.ffn_gate_inp_shexp.weight"] = (WIDTH,)
        dims[f"blk.{layer}.ffn_gate_shexp.weight"] = (WIDTH, SHARED_WIDTH)
        dims[f"blk.{layer}.ffn_up_shexp.weight"] = (WIDTH, SHARED_WIDTH)
        dims[f"blk.{layer}.ffn_down_shexp.weight"] = (SHARED_WIDTH, WIDTH)


def with_huge_gains(shape: Shape) -> Gguf:
    """Its matrices have several kinds in turn, and a few gains of each norm are 50 times the others."""
    rng = random.Random(0)
    model, table = synth_model.layout("test", shape, "f16")
    shapes = {entry.name: entry.dims for entry in table}
    if shape.experts:
        add_shared_experts(model, shapes)
    types = itertools.cycle(KINDS[kind].id for kind in ("q4_k", "q5_0", "q6_k", "iq4_xs", "q4_0"))
    for name, dims in shapes.items():
        n = math.prod(dims)
        if "norm" in name:
            gains = [10 if n == WIDTH and i in HUGE_CHANNELS else 0.2 for i in range(n)]
            model.tensors[name] = Tensor.of(dims, gains)
        elif name.endswith("ssm_a"):
            model.tensors[name] = Tensor.of(dims, [-1] * n)
        elif len(dims) == 1 or "gate_inp" in name or "conv" in name:
            model.tensors[name] = Tensor.of(dims, [rng.gauss(0, 0.1) for _ in range(n)], F32)
        else:
            type = next(types)
            noise = rng.randbytes(n // BLOCKS[type][0] * BLOCKS[type][1])
            model.tensors[name] = Tensor(dims, type, with_scales(noise, type, dims[0] ** -0.5))
    return model


@pytest.fixture(scope="module", params=[DENSE, EXPERTS], ids=["dense", "experts"])
def model(request, tmp_path_factory):
    return with_huge_gains(request.param).write(tmp_path_factory.mktemp("outliers") / "model.gguf")


def test_every_setting_gives_one_digest(model):
    settings = ["-t 1", "-t 1 -b 1", "-t 3 -b 7", "-t 2 -b 129 --no-repack", "-t 5", "-t 20 -b 200"]
    assert len({digest(model, *LONG, *flags.split()) for flags in settings}) == 1


def test_so_does_every_level(model):
    assert len({digest(model, "-c", 40, "--isa", level) for level in swept_levels()}) == 1


def test_the_logits_are_near_those_of_the_same_weights_as_floats(model, tmp_path):
    floats, base = tmp_path / "floats.gguf", tmp_path / "base.kld"
    run("quantize", "--allow-requantize", model, floats, "F32")
    perplexity(floats, *LONG, "--kl-divergence-base", base)
    result = perplexity(model, *LONG, "--kl-divergence-base", base, "--kl-divergence")
    assert result["kl_mean"] < 0.0006  # rounding the outliers with the rest gives 0.0019 and 0.0073

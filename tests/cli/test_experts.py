"""Mixtures of experts, beyond the tiny models' logits: routing, the layouts of files, and refusals."""

import itertools
import json
import math
import random
from dataclasses import replace

import pytest

import gguf_file
import synth_model
from gguf_file import BLOCKS, F32, U32, Tensor, Value
from harness import TEXT, digest, levels, refusal
from synth_blocks import KINDS, with_scales
from synth_model import Shape

# Its outputs are many panels, and with 150 tokens an expert may get more than one block of them.
WIDE = Shape("llama", 1, 544, 96, 2, 1, 16, 300, experts=4, experts_used=2)
STACKS = ("ffn_gate", "ffn_up", "ffn_down")


@pytest.fixture
def read(tiny_gguf):
    return lambda name, weight_type="F32": gguf_file.read(tiny_gguf(f"tiny-{name}", weight_type))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "toy.gguf"


def random_blocks(shape, kinds):
    """A model whose matrices have the kinds in turn."""
    rng = random.Random(0)
    model, table = synth_model.layout("test", shape, "f16")
    types = itertools.cycle(KINDS[kind].id for kind in kinds)
    for name, dims, stored, _ in table:
        if stored == F32:
            model.tensors[name] = Tensor.of(
                dims, [rng.gauss(len(dims) == 1, 0.1) for _ in range(math.prod(dims))]
            )
            continue
        type = next(types)
        noise = rng.randbytes(math.prod(dims) // BLOCKS[type][0] * BLOCKS[type][1])
        model.tensors[name] = Tensor(dims, type, with_scales(noise, type, 0.06))
    return model


def experts_of(stack):
    size = len(stack.data) // stack.dims[2]
    return [stack.data[at : at + size] for at in range(0, len(stack.data), size)]


def test_ties_go_to_the_first_experts_and_two_equal_halves_make_the_dense_model(path):
    mixed = random_blocks(WIDE, ["q4_0"])
    dense, table = synth_model.layout("test", replace(WIDE, experts=0), "f16")
    router = mixed.tensors["blk.0.ffn_gate_inp.weight"]
    router.data = bytes(len(router.data))
    dense.tensors = {entry.name: mixed.tensors.get(entry.name) for entry in table}
    for name in STACKS:
        stack = mixed.tensors[f"blk.0.{name}_exps.weight"]
        first, _, *others = experts_of(stack)
        stack.data = b"".join([first, first, *others])
        dense.tensors[f"blk.0.{name}.weight"] = Tensor(stack.dims[:2], stack.type, first)
    want = digest(dense.write(path))
    mixed.write(path)
    assert {digest(path, *flags.split()) for flags in ("-t 1", "-t 3 --no-repack", "-t 1 -b 1")} == {want}


def test_experts_of_long_and_short_blocks_give_one_digest(path):
    shape = replace(WIDE, width=256, ffn=256, heads=4, head_dim=64, experts=5)
    random_blocks(shape, ["q4_k", "q5_0", "q6_k"]).write(path)
    settings = ["-t 1 -b 1", "-t 3 -b 5 --no-repack", "-t 2"]
    got = {digest(path, "-c", 24, "--isa", level, *flags.split()) for level in levels() for flags in settings}
    assert len(got) == 1


@pytest.mark.parametrize("rounded", ["ffn_gate_exps", "ffn_up_exps", "_shexp"])
def test_experts_may_differ_in_type(read, path, rounded):
    model, small = read("qwen35-moe"), read("qwen35-moe", "Q8_0")
    exact = digest(model.write(path))
    model.tensors |= {name: tensor for name, tensor in small.tensors.items() if rounded in name}
    model.write(path)
    assert digest(path, "-b", 1) == digest(path) != exact


def test_the_gate_and_the_up_may_share_a_tensor(read, path):
    model = read("qwen3-moe", "Q8_0")
    apart = digest(model.write(path))
    for layer in range(2):
        gate, up = (model.tensors.pop(f"blk.{layer}.{name}_exps.weight") for name in STACKS[:2])
        data = b"".join(itertools.chain(*zip(experts_of(gate), experts_of(up), strict=True)))
        dims = (gate.dims[0], 2 * gate.dims[1], gate.dims[2])
        model.tensors[f"blk.{layer}.ffn_gate_up_exps.weight"] = Tensor(dims, gate.type, data)
    assert digest(model.write(path)) == apart


def test_mistral3_may_have_experts_as_llama_does(read, path):
    model = read("mixtral")
    want = digest(model.write(path))
    model.metadata = {key.replace("llama.", "mistral3."): value for key, value in model.metadata.items()}
    model.metadata["general.architecture"].data = "mistral3"
    assert digest(model.write(path)) == want


@pytest.mark.parametrize("name", ["qwen3-moe", "lfm2-moe"])
def test_a_score_that_is_not_a_number_is_reported(read, path, name):
    model = read(name)
    router = model.tensors["blk.1.ffn_gate_inp.weight"]
    model.tensors["blk.1.ffn_gate_inp.weight"] = Tensor.of(router.dims, [*router.values()[:-1], math.nan])
    assert "NaN" in refusal("perplexity", "-m", model.write(path), "-f", TEXT, "-c", 20)


def test_the_profile_counts_only_the_experts_in_use(weft, path):
    random_blocks(replace(WIDE, layers=2), ["q4_0"]).write(path)
    prompt, _ = json.loads(
        weft("bench", "-m", path, "-p", 9, "-n", 1, "-r", 1, "--profile", "-o", "json").stdout
    )
    down = [entry for entry in prompt["profile"] if entry["op"] == "experts_down"]
    assert [entry["kernel"][:9] for entry in down] == ["gemm_q4_0", "gemv_q4_0"]  # the last layer has one row
    macs = down[0]["rate"] * down[0]["seconds"] * 1e9
    assert macs == pytest.approx(9 * WIDE.experts_used * WIDE.width * WIDE.ffn, rel=1e-3)


def diagnosis(model, path):
    return refusal("complete", "-m", model.write(path), "-p", "A loom", "-n", 1, "-s", 1)


@pytest.mark.parametrize(
    ("name", "key", "value", "named"),
    [
        ("qwen3-moe", "qwen3moe.expert_count", None, None),
        ("qwen3-moe", "qwen3moe.expert_count", 5, "blk.0.ffn_gate_inp.weight"),
        ("qwen3-moe", "qwen3moe.expert_used_count", None, None),
        ("qwen3-moe", "qwen3moe.expert_used_count", 0, None),
        ("qwen3-moe", "qwen3moe.expert_used_count", 7, "expert_used_count"),
        ("qwen3-moe", "qwen3moe.expert_feed_forward_length", 64, "blk.0.ffn_gate_exps.weight"),
        ("qwen3-moe", "qwen3moe.expert_gating_func", 4, "expert_gating_func"),
        ("qwen3-moe", "qwen3moe.expert_group_count", 2, None),
        ("lfm2-moe", "lfm2moe.leading_dense_block_count", 2, "blk.1.ffn_gate.weight"),
        ("gpt-oss", "gpt-oss.attention.sliding_window", None, None),
        ("qwen35-moe", "qwen35moe.expert_feed_forward_length", None, None),
        ("qwen35-moe", "qwen35moe.expert_shared_feed_forward_length", None, None),
    ],
)
def test_a_bad_key_is_named(read, path, name, key, value, named):
    model = read(name)
    if value is None:
        del model.metadata[key]
    else:
        model.metadata[key] = Value(U32, value)
    assert (named or key) in diagnosis(model, path)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("mixtral", "ffn_gate_exps.weight"),
        ("gpt-oss", "ffn_down_exps.bias"),
        ("gpt-oss", "ffn_gate_inp.bias"),
        ("gpt-oss", "attn_sinks.weight"),
        ("gemma4-moe", "ffn_down_exps.scale"),
        ("gemma4-moe", "ffn_gate_inp.scale"),
        ("qwen35-moe", "ffn_gate_inp_shexp.weight"),
    ],
)
def test_a_missing_tensor_is_named(read, path, name, tensor):
    model = read(name)
    del model.tensors[f"blk.1.{tensor}"]
    assert f"'blk.1.{tensor}' is missing" in diagnosis(model, path)


def test_a_stack_along_the_wrong_dimension(read, path):
    model = read("qwen3-moe")
    stack = model.tensors["blk.0.ffn_up_exps.weight"]
    stack.dims = (stack.dims[0], stack.dims[2], stack.dims[1])
    assert "'blk.0.ffn_up_exps.weight' has 6 rows for each expert, expected 32" in diagnosis(model, path)

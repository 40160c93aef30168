"""Odd files that must load, and bad ones that must get one clear message."""

import random
import struct

import pytest

import gguf_file
import harness
from gguf_file import F32, Q8_0, STRING, U32, Tensor, Value
from harness import digest, levels, recorded_digest
from synth_model import Shape
from synthetic import random_llama


@pytest.fixture
def model(tiny_gguf):
    return gguf_file.read(tiny_gguf("tiny-llama", "Q8_0"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "toy.gguf"


def diagnosis(path):
    """The one line that refuses the file, without the folder, whose name could match by accident."""
    message = harness.refusal("complete", "-m", path, "-p", "A loom", "-n", 1, "-s", 1)
    assert message.count("\n") == 1
    assert str(path) in message
    return message.replace(str(path.parent), "")


@pytest.mark.parametrize("n_kept", [-1000, 0, 10, 300])
def test_a_truncated_download(tiny_gguf, path, n_kept):
    whole = tiny_gguf().read_bytes()
    path.write_bytes(whole[:n_kept])
    message = diagnosis(path)
    assert "cut short" in message and "download it again" in message
    assert f"{path.stat().st_size} bytes" in message
    if n_kept == -1000:
        assert str(len(whole)) in message


@pytest.mark.parametrize(
    "command",
    ["info -m {0}", "bench -m {0}", "perplexity -m {0} -p x", "tokenize -m {0} -p x", "quantize {0} {1} F16"],
)
def test_every_command_refuses_it_and_leaves_no_file(tiny_gguf, path, command):
    path.write_bytes(tiny_gguf().read_bytes()[:-1000])
    args = [word.format(path, path.with_name("out.gguf")) for word in command.split()]
    assert "cut short" in harness.refusal(*args)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 144811552\n",
            ["Git LFS pointer", "git lfs pull"],
        ),
        (b"<!DOCTYPE html>\n<html><body>Sign in</body></html>\n", ["HTML", "download"]),
        (b"Not a model at all.\n" * 100, ["not a GGUF file"]),
        (b"GGUF" + struct.pack("<IQQ", 9, 0, 0), ["version 9"]),
    ],
    ids=["git-lfs", "html", "text", "version"],
)
def test_a_file_that_is_no_model(path, content, words):
    path.write_bytes(content)
    message = diagnosis(path)
    assert [word for word in words if word not in message] == []


def test_damage_to_the_header_never_gives_a_signal(tiny_gguf, path):
    whole = tiny_gguf().read_bytes()
    with tiny_gguf().open("rb") as stream:
        gguf_file.read_header(stream)
        header_end = stream.tell()
    # The model's keys and the table of tensors. The vocabulary lies between them.
    places = [*range(1000), *range(header_end - 1500, header_end)]
    rng = random.Random(0)
    exits = set()
    for place in rng.sample(places, 100):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :])
        exits.add(harness.run("complete", "-m", path, "-p", "A", "-n", 1, "-c", 64, status=None).returncode)
    assert exits == {0, 1}


def test_a_split_model_gives_the_same_logits(model, tmp_path):
    first, _, _ = model.write_split(tmp_path / "toy", 3)
    assert digest(first) == digest(first, "--no-repack") == recorded_digest("tiny-llama", "Q8_0")


def test_a_missing_part_is_named(model, tmp_path):
    first, second, _ = model.write_split(tmp_path / "toy", 3)
    second.unlink()
    assert "toy-00002-of-00003.gguf" in diagnosis(first)


def test_a_later_part_points_to_the_first(model, tmp_path):
    _, second, _ = model.write_split(tmp_path / "toy", 3)
    assert "toy-00001-of-00003.gguf" in diagnosis(second)


def test_joined_parts_are_refused_with_advice(model, tmp_path, path):
    path.write_bytes(b"".join(part.read_bytes() for part in model.write_split(tmp_path / "toy", 3)))
    message = diagnosis(path)
    assert "separate" in message and "first" in message


def test_version_2(model, path):
    model.version = 2
    assert digest(model.write(path)) == recorded_digest("tiny-llama", "Q8_0")


@pytest.mark.parametrize("alignment", [8, 64, 4096])
@pytest.mark.parametrize("weight_type", ["F32", "F16", "Q8_0"])
def test_alignment_with_a_vocabulary_of_1003_and_rows_of_172(tiny_gguf, path, weight_type, alignment):
    model = gguf_file.read(tiny_gguf("tiny-llama-odd", weight_type))
    assert model.tensors["token_embd.weight"].dims[1] == 1003
    assert model.tensors["blk.0.ffn_down.weight"].dims[0] == 172
    model.metadata["general.alignment"] = Value(U32, alignment)
    model.write(path)
    got = {
        digest(path, "--isa", level, packing) for level in levels() for packing in ("--repack", "--no-repack")
    }
    assert got == {recorded_digest("tiny-llama-odd", weight_type)}


def test_a_last_tensor_of_36_bytes_with_and_without_padding(path):
    model = random_llama(
        Shape("llama", layers=1, width=36, ffn=172, heads=2, kv_heads=1, head_dim=18, vocab=301)
    )
    without_it = digest(model.write(path))
    model.tensors["rope_freqs.weight"] = Tensor.of((9,), [1] * 8 + [0.001])
    sizes, got = set(), set()
    for pad_end in (True, False):
        sizes.add(model.write(path, pad_end).stat().st_size)
        got |= {digest(path, "--isa", level) for level in levels()}
    assert len(sizes) == 2
    assert len(got) == 1 and without_it not in got


def test_a_quantised_row_that_is_not_whole_blocks(tiny_gguf, path):
    model = gguf_file.read(tiny_gguf("tiny-llama-odd", "Q8_0"))
    model.tensors["blk.1.ffn_down.weight"] = Tensor((172, 64), Q8_0, bytes(172 * 64 // 32 * 34))
    message = diagnosis(model.write(path))
    assert "blk.1.ffn_down.weight" in message and "172" in message


def test_an_unknown_architecture(model, path):
    model.metadata["general.architecture"] = Value(STRING, "jacquard")
    message = diagnosis(model.write(path))
    assert "architecture" in message and "jacquard" in message


def test_an_unknown_weight_type(model, path):
    model.tensors["blk.1.attn_v.weight"].type = 977
    message = diagnosis(model.write(path))
    assert "blk.1.attn_v.weight" in message and "977" in message


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("tiny-llama", "token_embd.weight"),
        ("tiny-llama", "blk.1.ffn_gate.weight"),
        ("tiny-llama", "output_norm.weight"),
        ("tiny-gpt2", "position_embd.weight"),
        ("tiny-gpt2", "blk.0.attn_qkv.weight"),
    ],
)
def test_a_missing_tensor(tiny_gguf, path, name, tensor):
    model = gguf_file.read(tiny_gguf(name))
    del model.tensors[tensor]
    assert tensor in diagnosis(model.write(path))


@pytest.mark.parametrize(
    ("name", "tensor", "dims"),
    [
        ("tiny-llama", "blk.0.attn_k.weight", (64, 77)),
        ("tiny-llama", "blk.1.ffn_down.weight", (77, 64)),
        ("tiny-llama", "output.weight", (64, 77)),
        ("tiny-llama", "blk.0.attn_norm.weight", (77,)),
        ("tiny-llama", "rope_freqs.weight", (77,)),
        ("tiny-llama-odd", "blk.0.attn_q.bias", (77,)),
        ("tiny-gpt2", "position_embd.weight", (64, 77)),
    ],
)
def test_a_wrong_shape(tiny_gguf, path, name, tensor, dims):
    model = gguf_file.read(tiny_gguf(name))
    model.tensors[tensor] = Tensor(dims, F32, bytes(gguf_file.byte_size(dims, F32)))
    message = diagnosis(model.write(path))
    assert tensor in message and "77" in message


@pytest.mark.parametrize(
    "key", ["block_count", "embedding_length", "attention.head_count", "attention.head_count_kv"]
)
@pytest.mark.parametrize("count", [0, 3, 2**32 - 1])
def test_a_count_that_does_not_fit_the_tensors(model, path, key, count):
    model.metadata[f"llama.{key}"] = Value(U32, count)
    message = diagnosis(model.write(path))
    assert any(word in message for word in (key, "head", "tensor"))

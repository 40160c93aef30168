"""Qwen3.5, beyond the tiny models' logits: the layouts of its files, and refusals."""

import pytest

import gguf_file
from gguf_file import U32, Tensor, Value
from harness import digest, refusal


@pytest.fixture
def model(tiny_gguf):
    return gguf_file.read(tiny_gguf("tiny-qwen35", "F32"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "toy.gguf"


def diagnosis(model, path):
    return refusal("complete", "-m", model.write(path), "-p", "A loom", "-n", 1, "-s", 1)


def split(model, names, n_second):
    joined, first, second = names
    whole = model.tensors.pop(joined)
    n_cols, n_rows = whole.dims
    at = len(whole.data) // n_rows * (n_rows - n_second)
    model.tensors[first] = Tensor((n_cols, n_rows - n_second), whole.type, whole.data[:at])
    model.tensors[second] = Tensor((n_cols, n_second), whole.type, whole.data[at:])


def test_an_older_file_has_four_projections_and_a_period(model, path):
    want = digest(model.write(path))
    n_values, n_heads = (model.metadata[f"qwen35.ssm.{key}"].data for key in ("inner_size", "time_step_rank"))
    for layer in (0, 2):
        for *names, n_second in [
            ("attn_qkv_gate", "attn_qkv", "attn_gate", n_values),
            ("ssm_beta_alpha", "ssm_beta", "ssm_alpha", n_heads),
        ]:
            split(model, [f"blk.{layer}.{name}.weight" for name in names], n_second)
    del model.metadata["qwen35.attention.recurrent_layers"]
    model.metadata["qwen35.full_attention_interval"] = Value(U32, 2)
    assert digest(model.write(path)) == want


@pytest.mark.parametrize("batch", [1, 100])
def test_threads_that_share_a_head_give_the_same_digest(tiny_gguf, batch):
    path = tiny_gguf("tiny-qwen35", "F32")
    assert digest(path, "-b", batch, "-t", 20) == digest(path, "-t", 1)


def test_a_layer_that_predicts_further_tokens_is_left_out(model, path):
    want = digest(model.write(path))
    layer = {name.replace("blk.1.", "blk.3."): t for name, t in model.tensors.items() if "blk.1." in name}
    model.tensors |= layer | {"blk.3.nextn.enorm.weight": model.tensors["output_norm.weight"]}
    model.metadata["qwen35.block_count"].data += 1
    model.metadata["qwen35.attention.recurrent_layers"].data.append(False)
    assert "'blk.3.nextn.enorm.weight' is no part" in diagnosis(model, path)
    model.metadata["qwen35.nextn_predict_layers"] = Value(U32, 1)
    assert digest(model.write(path)) == want


@pytest.mark.parametrize("key", ["conv_kernel", "state_size", "group_count", "time_step_rank", "inner_size"])
def test_a_missing_key_is_named(model, path, key):
    del model.metadata[f"qwen35.ssm.{key}"]
    assert f"qwen35.ssm.{key}" in diagnosis(model, path)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ssm.group_count", 4),
        ("ssm.inner_size", 97),
        ("ssm.state_size", 1 << 26),
        ("ssm.conv_kernel", 17),
        ("full_attention_interval", 0),
        ("nextn_predict_layers", 3),
    ],
)
def test_a_bad_key_is_named(model, path, key, value):
    model.metadata[f"qwen35.{key}"] = Value(U32, value)
    assert key in diagnosis(model, path)


@pytest.mark.parametrize("tensor", ["ssm_a", "ssm_dt.bias", "ssm_norm.weight", "ssm_conv1d.weight"])
def test_a_missing_tensor_is_named(model, path, tensor):
    del model.tensors[f"blk.2.{tensor}"]
    assert f"'blk.2.{tensor}' is missing" in diagnosis(model, path)

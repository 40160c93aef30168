"""The layouts of llama.cpp's converter with --fuse-qkv give the logits of its usual ones."""

import pytest

import gguf_file
from harness import digest


def fuse_qkv(model):
    """Returns the layers that had all three matrices."""
    stems = [name.removesuffix("v.weight") for name in model.tensors if name.endswith(".attn_v.weight")]
    for stem in stems:
        for suffix in ("weight", "bias"):
            if f"{stem}q.{suffix}" not in model.tensors:
                continue
            parts = [model.tensors.pop(f"{stem}{letter}.{suffix}") for letter in "qkv"]
            dims = (*parts[0].dims[:-1], sum(part.dims[-1] for part in parts))
            data = b"".join(part.data for part in parts)
            model.tensors[f"{stem}qkv.{suffix}"] = gguf_file.Tensor(dims, parts[0].type, data)
    return stems


@pytest.mark.parametrize("flags", [(), ("--no-repack",)])
@pytest.mark.parametrize(
    ("name", "weight_type"),
    [
        ("tiny-gemma4", "F32"),
        ("tiny-gemma4", "Q8_0"),
        ("tiny-gemma4-moe", "F32"),
        ("tiny-qwen2", "F32"),
        ("tiny-qwen35", "F32"),
        ("tiny-gpt-oss", "F32"),
    ],
)
def test_fused_queries_keys_and_values(tiny_gguf, tmp_path, name, weight_type, flags):
    plain = tiny_gguf(name, weight_type)
    model = gguf_file.read(plain)
    stems = fuse_qkv(model)
    assert stems
    assert name != "tiny-gemma4" or "blk.3.attn_" in stems  # the layer that shares its keys
    assert digest(model.write(tmp_path / "fused.gguf"), *flags) == digest(plain)

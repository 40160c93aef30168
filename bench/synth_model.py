#!/usr/bin/env python3
"""Write a GGUF with the exact shape of a published model and seeded random weights.

Speed does not depend on weight values, so these files stand in for models that cannot be
downloaded. Their text is noise: never use them for a quality figure. llama.cpp loads them.
The command needs numpy. A shape with an MTP head has layers that add nothing: see synth_head.py.

    synth_model.py llama-3.2-1b out.gguf [--type q8_0|f16|q4_k_m|...] [--layers N] [--seed N]
"""

import argparse
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

import synth_head
from gguf_file import F16, F32, FLOAT, I32, Q8_0, STRING, U32, Entry, Gguf, Value, byte_size
from synth_blocks import KINDS, PURE_MIXES, USUAL_MIXES, mixed_kind, with_scales

TYPES = {"f16": F16, "q8_0": Q8_0} | {name: kind.id for name, kind in KINDS.items()}
FILE_TYPES = {"f16": 1, "q8_0": 7} | USUAL_MIXES | PURE_MIXES
LFM2_ATTENTION_LAYERS = (2, 5, 8, 10, 12, 14)
QWEN35 = ("qwen35", "qwen35moe")
DELTA_HEAD_DIM = 128
# Random attention pulls all tokens towards one direction, and so towards the same few experts. An embedding
# this large outweighs it, so that random tokens spread evenly.
ROUTED_EMBEDDING_RMS = 8.0


@dataclass
class Shape:
    arch: str
    layers: int
    width: int
    ffn: int
    heads: int
    kv_heads: int
    head_dim: int
    vocab: int
    tied: bool = True
    experts: int = 0  # each of the size `ffn`
    experts_used: int = 0
    delta_heads: int = 0
    delta_group: int = 1  # value heads for each of those
    mtp: bool = False

    def attends(self, layer: int) -> bool:
        if self.arch in QWEN35:
            return layer % 4 == 3 or layer == self.layers
        return self.arch != "lfm2" or layer in LFM2_ATTENTION_LAYERS


# Published, the 4B ties its embedding to its output, which changes no speed. The 35B has 256 experts.
QWEN35_4B = Shape(
    "qwen35", 32, 2560, 9216, 16, 4, 256, 248320, False, delta_heads=16, delta_group=2, mtp=True
)
QWEN35_35B = replace(
    QWEN35_4B, arch="qwen35moe", layers=40, width=2048, ffn=512, kv_heads=2, experts=64, experts_used=8
)
SHAPES = {
    "tiny-llama": Shape("llama", 3, 256, 768, 4, 2, 64, 1000),
    "tiny-qwen3": Shape("qwen3", 3, 256, 768, 4, 2, 128, 1000),
    "tiny-lfm2": Shape("lfm2", 6, 256, 768, 4, 2, 64, 1000),
    "llama-3.2-1b": Shape("llama", 16, 2048, 8192, 32, 8, 64, 128256),
    "llama-3.1-8b": Shape("llama", 32, 4096, 14336, 32, 8, 128, 128256, tied=False),
    "qwen3-0.6b": Shape("qwen3", 28, 1024, 3072, 16, 8, 128, 151936),
    "qwen3-8b": Shape("qwen3", 36, 4096, 12288, 32, 8, 128, 151936, tied=False),
    "qwen3-30b-a3b-12-layers": Shape("qwen3moe", 12, 2048, 768, 32, 4, 128, 151936, False, 128, 8),
    "qwen3.5-0.8b": Shape("qwen35", 24, 1024, 3584, 8, 2, 256, 248320, delta_heads=16),
    "qwen3.5-4b-mtp": QWEN35_4B,
    "qwen3.5-35b-a3b-64-experts-mtp": QWEN35_35B,
    "lfm2-350m": Shape("lfm2", 16, 1024, 4608, 16, 8, 64, 65536),
    "lfm2-700m": Shape("lfm2", 16, 1536, 6912, 24, 8, 64, 65536),
    "lfm2-1.2b": Shape("lfm2", 16, 2048, 8192, 32, 8, 64, 65536),
}


def tensors(s: Shape) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each tensor's name and dimensions, innermost first."""
    yield "token_embd.weight", (s.width, s.vocab)
    yield ("token_embd_norm" if s.arch == "lfm2" else "output_norm") + ".weight", (s.width,)
    if not s.tied:
        yield "output.weight", (s.width, s.vocab)
    for i in range(s.layers + s.mtp):
        for name, dims in layer_tensors(s, i).items():
            yield f"blk.{i}.{name}" + ("" if name in ("ssm_a", "ssm_dt.bias") else ".weight"), dims


def layer_tensors(s: Shape, layer: int) -> dict[str, tuple[int, ...]]:
    suffix, stack = ("_exps", (s.experts,)) if s.experts else ("", ())
    parts = {
        "attn_norm": (s.width,),
        "post_attention_norm" if s.arch in QWEN35 else "ffn_norm": (s.width,),
        f"ffn_gate{suffix}": (s.width, s.ffn, *stack),
        f"ffn_up{suffix}": (s.width, s.ffn, *stack),
        f"ffn_down{suffix}": (s.ffn, s.width, *stack),
    }
    if s.experts:
        parts["ffn_gate_inp"] = (s.width, s.experts)
    if s.arch == "qwen35moe":
        parts["ffn_gate_shexp"] = parts["ffn_up_shexp"] = (s.width, s.ffn)
        parts["ffn_down_shexp"], parts["ffn_gate_inp_shexp"] = (s.ffn, s.width), (s.width,)
    if layer == s.layers:
        parts["nextn.eh_proj"] = (2 * s.width, s.width)
        parts["nextn.enorm"] = parts["nextn.hnorm"] = parts["nextn.shared_head_norm"] = (s.width,)
    if s.attends(layer):
        parts["attn_q"] = (s.width, s.heads * s.head_dim * (2 if s.arch in QWEN35 else 1))
        parts["attn_k"] = parts["attn_v"] = (s.width, s.kv_heads * s.head_dim)
        parts["attn_output"] = (s.heads * s.head_dim, s.width)
        if s.arch != "llama":
            parts["attn_q_norm"] = parts["attn_k_norm"] = (s.head_dim,)
    elif s.arch in QWEN35:
        n_heads = s.delta_heads * s.delta_group
        inner, mixed = n_heads * DELTA_HEAD_DIM, (n_heads + 2 * s.delta_heads) * DELTA_HEAD_DIM
        parts["attn_qkv"], parts["attn_gate"] = (s.width, mixed), (s.width, inner)
        parts["ssm_beta"] = parts["ssm_alpha"] = (s.width, n_heads)
        parts["ssm_a"] = parts["ssm_dt.bias"] = (n_heads,)
        parts["ssm_conv1d"], parts["ssm_norm"] = (4, mixed), (DELTA_HEAD_DIM,)
        parts["ssm_out"] = (inner, s.width)
    else:
        parts["shortconv.conv"] = (3, s.width)
        parts["shortconv.in_proj"] = (s.width, 3 * s.width)
        parts["shortconv.out_proj"] = (s.width, s.width)
    return parts


def metadata(name: str, s: Shape, kind: str) -> dict[str, object]:
    kv_heads = [s.kv_heads * s.attends(i) for i in range(s.layers)]
    model = {
        "context_length": 32768,
        "block_count": s.layers + s.mtp,
        "embedding_length": s.width,
        "feed_forward_length": s.ffn,
        "attention.head_count": s.heads,
        "attention.head_count_kv": kv_heads if s.arch == "lfm2" else s.kv_heads,
        "attention.key_length": s.head_dim,
        "attention.value_length": s.head_dim,
        "attention.layer_norm_rms_epsilon": 1e-5,
        "rope.freq_base": 500000.0,
    }
    if s.arch == "lfm2":
        model["shortconv.l_cache"] = 3
    if s.experts:
        model |= {"expert_count": s.experts, "expert_used_count": s.experts_used}
        model["expert_feed_forward_length"] = s.ffn
    if s.arch in QWEN35:
        model |= {"rope.dimension_count": s.head_dim // 4, "rope.dimension_sections": [11, 11, 10, 0]}
        model |= {"ssm.conv_kernel": 4, "ssm.state_size": DELTA_HEAD_DIM}
        model |= {"ssm.group_count": s.delta_heads, "ssm.time_step_rank": s.delta_heads * s.delta_group}
        model["ssm.inner_size"] = s.delta_heads * s.delta_group * DELTA_HEAD_DIM
    if s.arch == "qwen35moe":
        model["expert_shared_feed_forward_length"] = s.ffn
    pieces = ["<unk>", "<s>", "</s>"] + [f"<0x{b:02X}>" for b in range(256)] + ["\u2581"]
    kinds = [2, 3, 3] + [6] * 256
    pieces += [f"\u2581w{i}" for i in range(len(pieces), s.vocab)]
    kinds += [1] * (s.vocab - len(kinds))
    if s.mtp:
        model["nextn_predict_layers"] = 1
        for token, piece in enumerate(synth_head.RATES, synth_head.FIRST_START):
            pieces[token], kinds[token] = piece, 4  # user-defined, so that a prompt can name it
    return {
        "general.architecture": s.arch,
        "general.name": f"{name} (random weights)",
        "general.file_type": FILE_TYPES[kind],
        **{f"{s.arch}.{key}": value for key, value in model.items()},
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": pieces,
        "tokenizer.ggml.scores": [0.0] * s.vocab,
        "tokenizer.ggml.token_type": kinds,
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": 2,
    }


def typed(data: object) -> Value:
    if isinstance(data, list):
        return Value({str: STRING, float: FLOAT, int: I32}[type(data[0])], data)
    return Value({str: STRING, float: FLOAT, int: U32}[type(data)], data)


def layout(name: str, shape: Shape, kind: str) -> tuple[Gguf, list[Entry]]:
    """The model without its values. Vectors, routers, and rows that are not whole blocks, are F32."""
    roles = [tensor.split(".")[-2].removesuffix("_exps") for tensor, _ in tensors(shape)]
    if shape.tied or shape.mtp:  # with a head, the embedding is made of the output's blocks
        roles[roles.index("token_embd")] = "output"
    table = []
    for i, ((tensor, dims), role) in enumerate(zip(tensors(shape), roles, strict=True)):
        mixed = mixed_kind(
            kind, role, roles[:i].count(role), roles.count(role), shape.heads // shape.kv_heads
        )
        stored = TYPES[mixed] if len(dims) > 1 and dims[0] % 32 == 0 and role != "ffn_gate_inp" else F32
        table.append(Entry(tensor, dims, stored, byte_size(dims, stored)))
    return Gguf({key: typed(data) for key, data in metadata(name, shape, kind).items()}), table


def write_values(out: BinaryIO, entry: Entry, rms: float, seed: tuple[int, int]) -> None:
    import numpy as np  # here, so that the tests can use `layout` without it

    rng = np.random.default_rng(seed)
    left = math.prod(entry.dims)
    while left:
        count = min(left, 1 << 22)
        left -= count
        if entry.type not in (F32, F16, Q8_0):
            out.write(with_scales(rng.bytes(byte_size((count,), entry.type)), entry.type, rms))
            continue
        noise = rng.standard_normal(count, dtype=np.float32)
        values = 1 + 0.1 * noise if len(entry.dims) == 1 else noise * rms
        if entry.name.endswith("ssm_a"):  # the log of a decay
            values = -values
        if entry.type != Q8_0:
            out.write(values.astype("<f4" if entry.type == F32 else "<f2").tobytes())
            continue
        groups = values.reshape(-1, 32)
        scale = np.abs(groups).max(axis=1) / 127
        blocks = np.empty(len(groups), dtype=[("d", "<f2"), ("q", "i1", 32)])
        blocks["d"], blocks["q"] = scale, np.rint(groups / scale[:, None])
        out.write(blocks.tobytes())


def write_with_head(out: BinaryIO, entry: Entry, seed: tuple[int, int]) -> None:
    role, width = entry.name.split(".")[-2], entry.dims[0]
    if role in ("token_embd", "output"):
        output = io.BytesIO()
        write_values(output, entry, width**-0.5, (seed[0], 0))
        rows = output.getvalue()
        out.write(rows if role == "output" else synth_head.embedding(rows, entry.dims[1]))
    elif role in ("output_norm", "shared_head_norm"):
        out.write(synth_head.half_norm(width, role == "shared_head_norm"))
    elif role == "eh_proj":
        out.write(synth_head.identity(entry))
    else:
        write_values(out, entry, 0 if role.startswith(synth_head.SILENT) else width**-0.5, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("path")
    parser.add_argument("--type", choices=FILE_TYPES, default="q8_0")
    parser.add_argument("--layers", type=int, help="in place of the published number")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    shape = SHAPES[args.shape]
    shape = replace(shape, layers=args.layers or shape.layers)
    if shape.mtp and args.type != "q4_k_m":
        parser.error("a shape with an MTP head needs --type q4_k_m")
    model, table = layout(args.shape, shape, args.type)
    with open(args.path, "wb") as out:
        model.write_header(out, table)
        for index, entry in enumerate(table):
            model.pad(out)
            if shape.mtp:
                write_with_head(out, entry, (args.seed, index))
                continue
            steers = shape.experts and entry.name == "token_embd.weight"
            write_values(
                out, entry, ROUTED_EMBEDDING_RMS if steers else entry.dims[0] ** -0.5, (args.seed, index)
            )
        model.pad(out)
    print(f"{args.path}: {sum(math.prod(entry.dims) for entry in table):,} parameters")


if __name__ == "__main__":
    main()

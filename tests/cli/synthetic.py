"""Llama models of any shape, for the cases that the tiny models do not reach."""

import itertools
import math
import os
import random
from collections.abc import Callable
from pathlib import Path

import synth_model
from gguf_file import BLOCKS, F32, Gguf, Tensor
from synth_blocks import KINDS, with_scales
from synth_model import Shape


def llama(shape: Shape, value: Callable[[str], float], matrix_type: int = F32) -> Gguf:
    """`value` is called with a tensor's name for each of its values."""
    model, table = synth_model.layout("test", shape, "f16")
    for name, dims, _, _ in table:
        values = (value(name) for _ in range(math.prod(dims)))
        model.tensors[name] = Tensor.of(dims, values, matrix_type if len(dims) == 2 else F32)
    return model


def random_llama(shape: Shape) -> Gguf:
    rng = random.Random(0)
    return llama(shape, lambda name: rng.gauss(1 if "norm" in name else 0, 0.2))


def wide_llama() -> Gguf:
    """The smallest whose rows divide by 256, as the K types need."""
    rng = random.Random(0)
    shape = Shape("llama", 1, 256, 256, 4, 1, 64, 300, tied=False)
    return llama(shape, lambda name: ("norm" in name) + rng.uniform(-0.1, 0.1))


def llama_of_every_type() -> Gguf:
    """Its matrices are random blocks, of each quantised type in turn."""
    rng = random.Random(0)
    model, table = synth_model.layout("test", Shape("llama", 3, 256, 256, 4, 1, 64, 300, tied=True), "f16")
    types = itertools.cycle(kind.id for kind in KINDS.values())
    for name, dims, _, _ in table:
        if len(dims) == 1:
            model.tensors[name] = Tensor.of(dims, [1] * dims[0])
            continue
        type = next(types)
        n_values, n_bytes = BLOCKS[type]
        noise = rng.randbytes(math.prod(dims) // n_values * n_bytes)
        model.tensors[name] = Tensor(dims, type, with_scales(noise, type, 0.06))
    return model


def write_hollow(path: Path, shape: Shape) -> Path:
    """Its weights are a hole in the file."""
    model, table = synth_model.layout("large", shape, "f16")
    with path.open("wb") as out:
        model.write_header(out, table)
        for entry in table:
            model.pad(out)
            out.seek(entry.n_bytes, os.SEEK_CUR)
        out.truncate()
    return path

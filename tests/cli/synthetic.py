"""Llama models of any shape, for the cases that the tiny models do not reach."""

import math
import random
from collections.abc import Callable

import synth_model
from gguf_file import F32, Gguf, Tensor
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

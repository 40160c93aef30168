"""Embeddings and rerank scores."""

from __future__ import annotations

from ctypes import c_bool
from typing import TYPE_CHECKING, Any

from . import _native as native
from ._runtime import Runtime, progress

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

POOLINGS = {"mean": native.WEFT_POOL_MEAN, "cls": native.WEFT_POOL_FIRST, "last": native.WEFT_POOL_LAST}


def evaluate_texts(
    runtime: Runtime, function: Any, width_of: Any, texts: list[bytes], options: native.weft_embed_options
) -> NDArray[np.float32]:
    """A row for each text, from a function with weft_embed's arguments."""
    inputs = (native.weft_input * len(texts))(*(native.weft_input(text, len(text)) for text in texts))

    def evaluate(cancelled: c_bool) -> NDArray[np.float32]:
        for field, value in progress(cancelled).items():
            setattr(options, field, value)
        width = width_of(runtime.model)
        with native.Allocation() as out:
            native.check(function, runtime.engine(), inputs, len(texts), options, out, None)
            values: NDArray[np.float32] = native.read_array(out, len(texts) * width, "float32")
        return values.reshape(len(texts), width)

    return runtime.call_long(evaluate)

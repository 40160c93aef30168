"""Runs language models on CPUs, with the same results on every one of them.

with weft.Model("model.gguf") as model:
    print(model.chat("Why is the sea salty?").text)
"""

from ._errors import BadModelError, ContextFullError, Error, NotFiniteError, UnsupportedError
from ._generation import Chunk, Completion, Stream
from ._model import Model
from ._native import lib as _lib
from ._options import Options

__version__: str = _lib.weft_version().decode()
__all__ = [
    "BadModelError",
    "Chunk",
    "Completion",
    "ContextFullError",
    "Error",
    "Model",
    "NotFiniteError",
    "Options",
    "Stream",
    "UnsupportedError",
]

for _name in __all__:  # for tracebacks and pickles
    globals()[_name].__module__ = __name__

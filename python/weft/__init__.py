"""Runs language models on CPUs, with the same results on every one of them.

with weft.Model("model.gguf") as model:
    print(model.chat("Why is the sea salty?").text)
"""

from ._errors import BadModelError, ContextFullError, Error, NotFiniteError, UnsupportedError
from ._generation import Stream
from ._model import Model
from ._native import lib as _lib
from ._options import ChatOptions, GenerateOptions, Options
from ._results import Chunk, Completion, Logprob, Prompt, ToolCall

__version__: str = _lib.weft_version().decode()
__all__ = [
    "BadModelError",
    "ChatOptions",
    "Chunk",
    "Completion",
    "ContextFullError",
    "Error",
    "GenerateOptions",
    "Logprob",
    "Model",
    "NotFiniteError",
    "Options",
    "Prompt",
    "Stream",
    "ToolCall",
    "UnsupportedError",
]

for _name in __all__:  # for tracebacks and pickles
    globals()[_name].__module__ = __name__

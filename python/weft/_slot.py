"""A sequence, and what else a generation needs of the library.

Everything here runs under the runtime's lock. A KeyboardInterrupt may come between any two statements, so
their order keeps one thing true: the sequence and `tokens` agree as far as both go.
"""

from collections.abc import Callable
from ctypes import c_bool, c_void_p

from ._native import check, lib, release, weft_python_text


class Slot:
    def __init__(self) -> None:
        self.sequence, self.grammar, self.stream = c_void_p(), c_void_p(), c_void_p()
        self.text = weft_python_text()
        self.tokens: list[int] = []
        self.user: Callable[[], object] = lambda: None  # a weak reference

    def length(self) -> int:
        return int(lib.weft_sequence_length(self.sequence))

    def n_evaluated(self) -> int:
        return self.length() - int(lib.weft_sequence_pending(self.sequence))

    def n_common(self, tokens: list[int]) -> int:
        n = min(self.length(), len(self.tokens), len(tokens))
        return next((i for i in range(n) if self.tokens[i] != tokens[i]), n)

    def truncate(self, n_tokens: int) -> None:
        lib.weft_sequence_truncate(self.sequence, n_tokens)
        del self.tokens[n_tokens:]

    def evaluate(self, engine: c_void_p, cancelled: c_bool) -> None:
        while lib.weft_sequence_pending(self.sequence):
            if cancelled:
                self.truncate(self.n_evaluated())  # or the next call's steps would take up the rest
                raise InterruptedError
            check(lib.weft_engine_step, engine)

    def clear(self) -> None:
        """Frees all but the sequence."""
        release(lib.weft_stream_free, self.stream)
        release(lib.weft_grammar_free, self.grammar)
        text, self.text = self.text, weft_python_text()
        lib.weft_free(text.bytes)

    def free(self) -> None:
        release(lib.weft_sequence_free, self.sequence)
        self.clear()

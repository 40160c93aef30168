"""A generation, token by token, and what it gives."""

import ctypes
import weakref
from collections import deque
from ctypes import c_bool, c_int32, c_void_p
from dataclasses import dataclass
from typing import Literal

from . import _native as native
from ._native import check, lib
from ._options import Request
from ._runtime import Runtime


@dataclass(frozen=True)
class Chunk:
    """A piece of a stream, in whole characters. One of its fields is empty."""

    text: str = ""
    reasoning: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Completion:
    """What a model wrote."""

    text: str
    reasoning: str
    finish_reason: Literal["stop", "length"]
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    seed: int

    def __str__(self) -> str:
        return self.text


class Generation:
    """Its methods, and its constructor, run within a call of the runtime."""

    def __init__(self, runtime: Runtime, prompt: list[int], request: Request) -> None:
        self.runtime, self.request = runtime, request
        self.tokens, self.n_prompt = prompt, len(prompt)
        self.context_size: int = lib.weft_engine_context_size(runtime.engine())
        self.chunks: list[Chunk] = []
        self.result: Completion | None = None
        self.has_started = False
        self.slot = slot = runtime.take_slot(prompt)
        self.n_cached = slot.n_evaluated()
        if request.grammar:
            compile_grammar, source = request.grammar
            check(compile_grammar, slot.grammar, runtime.model, source)
        text = ctypes.addressof(slot.text)
        check(lib.weft_stream_new, slot.stream, runtime.model, request.stream, native.COLLECT, text)

    def must_read(self) -> bool:
        """Whether the next step has more to evaluate than one token."""
        return not self.has_started or len(self.slot.tokens) < len(self.tokens) - 1

    def step(self, cancelled: c_bool) -> list[Chunk]:
        if not self.slot.sequence:
            raise RuntimeError("a stream cannot go on in a forked process; start a new one")
        reason = self._write_token(cancelled) if self._has_room() else "length"
        if reason is None and not self._has_room():
            reason = "length"
        if reason:
            check(lib.weft_stream_finish, self.slot.stream)
        chunks = self._take_text()
        self.chunks += chunks
        if reason:
            self.result = Completion(
                text="".join(chunk.text for chunk in self.chunks),
                reasoning="".join(chunk.reasoning for chunk in self.chunks),
                finish_reason="stop" if lib.weft_stream_stopped_at(self.slot.stream) else reason,
                prompt_tokens=self.n_prompt,
                cached_tokens=self.n_cached,
                completion_tokens=len(self.tokens) - self.n_prompt,
                seed=self.request.sampling.seed,
            )
        return chunks

    def _has_room(self) -> bool:
        n = len(self.tokens)
        return n - self.n_prompt < self.request.max_tokens and n <= self.context_size

    def _write_token(self, cancelled: c_bool) -> Literal["stop", "length"] | None:
        runtime, slot = self.runtime, self.slot
        if len(slot.tokens) < self.n_prompt:
            runtime.append(slot, self.tokens[len(slot.tokens) : self.n_prompt])
            check(lib.weft_sequence_constrain, slot.sequence, slot.grammar, self.request.constraint)
        runtime.append(slot, self.tokens[len(slot.tokens) :])
        slot.evaluate(runtime.engine(), cancelled)
        self.has_started = True
        token = c_int32()
        check(lib.weft_sequence_sample, slot.sequence, self.request.sampling, token)
        if lib.weft_token_is_end(runtime.model, token):
            return "stop"
        self.tokens.append(token.value)
        check(lib.weft_stream_push, slot.stream, token)
        return "stop" if lib.weft_stream_stopped_at(slot.stream) else None

    def _take_text(self) -> list[Chunk]:
        text = self.slot.text
        if text.out_of_memory:
            raise MemoryError("out of memory keeping the generated text")
        pieces = native.read(c_void_p(text.bytes), text.n_bytes).split(b"\xff")[1:]
        text.n_bytes = 0
        return [
            Chunk(reasoning=piece[1:].decode())
            if piece[0] == native.WEFT_TEXT_REASONING
            else Chunk(text=piece[1:].decode())
            for piece in pieces
        ]


class _Claim:
    """A slot is a stream's for as long as this lives."""

    def __init__(self, owner: object) -> None:
        self.owner = owner  # keeps the model open


class Stream:
    """An iterator of `Chunk`s. The model works only while the next one is asked for."""

    def __init__(self, owner: object, runtime: Runtime, prompt: list[int], request: Request) -> None:
        claim = _Claim(owner)

        def start() -> Generation:
            generation = Generation(runtime, prompt, request)
            generation.slot.user = weakref.ref(claim)
            return generation

        self._generation = runtime.call(start)
        self._claim: _Claim | None = claim
        self._ready: deque[Chunk] = deque()

    @property
    def result(self) -> Completion:
        """The whole reply. Generates, and takes out of the stream, whatever has not been read yet."""
        for _ in self:
            pass
        if self._generation.result is None:
            raise ValueError("the stream was closed or interrupted before its end")
        return self._generation.result

    def close(self) -> None:
        """Ends the generation early. Dropping the stream does the same."""
        self._claim = None
        self._ready.clear()

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Chunk:
        generation, runtime = self._generation, self._generation.runtime
        try:
            while not self._ready and self._claim:
                if generation.must_read():
                    runtime.call_long(self._step)
                else:
                    runtime.call(lambda: self._step(c_bool()))
        except BaseException:
            self.close()
            raise
        try:
            return self._ready.popleft()
        except IndexError:
            raise StopIteration from None

    def _step(self, cancelled: c_bool) -> None:
        if not self._claim:  # another thread ended the stream, and the slot may be in other hands
            return
        chunks = self._generation.step(cancelled)
        if self._claim:
            self._ready += chunks
        if self._generation.result:
            self._claim = None

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

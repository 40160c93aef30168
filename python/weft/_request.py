"""One request of the library: its handle, and its events as chunks and a completion."""

import threading
from collections import defaultdict, deque
from ctypes import POINTER, c_size_t, c_void_p
from dataclasses import replace
from typing import Any, Literal

from . import _native as native
from ._native import check, lib, read, release
from ._results import Chunk, Completion, Logprob, ToolCall
from ._runtime import Runtime, in_background

# Python handles a signal, and a request sees that it has been closed, only between waits.
WAIT_MS = 20
FINISH_REASONS: dict[int, Literal["length", "tool_calls"]] = {
    native.WEFT_FINISH_LENGTH: "length",
    native.WEFT_FINISH_TOOL_CALLS: "tool_calls",
}


class Request:
    def __init__(
        self, runtime: Runtime, schema: object = None, streams: bool = False, keeps_logits: bool = False
    ) -> None:
        self.runtime, self.handle = runtime, c_void_p()
        self.lock = threading.RLock()
        self.is_closed = False
        self.chunks: deque[Chunk] = deque()
        self.result: Completion | None = None
        self.logits: Any = None
        self._schema, self._streams, self._keeps_logits = schema, streams, keeps_logits
        self._is_busy = False  # tells a signal handler that its own thread is reading an event
        self._has_logprobs = False
        # By reply:
        self._logprobs: defaultdict[int, list[Logprob]] = defaultdict(list)
        self._n_streamed: defaultdict[int, int] = defaultdict(int)
        self._prompt_logprobs: list[Logprob] = []

    # Its life

    def start(self, json: bytes) -> None:
        runtime = self.runtime

        def submit() -> None:
            with self.lock:
                try:
                    runtime.requests.add(self)
                    before = self.handle, runtime.engine()
                    runtime.check_request(lib.weft_request_new, before, json, keeps_logits=self._keeps_logits)
                    self._has_logprobs = self._reply(0).has_logprobs
                finally:
                    if not self.handle:
                        self.free()

        runtime.call(submit)

    def free(self) -> None:
        """Waits for the batch under way, if the request is in it."""
        with self.lock:
            release(lib.weft_request_free, self.handle)
            self.runtime.requests.discard(self)

    def free_apart(self) -> None:
        """The same, outside any call. Closing the model waits for it."""
        self.free()
        self.runtime.free_if_closed()

    def abandon(self) -> None:
        """Frees it, and neither this nor closing the model waits for that."""
        self.is_closed = True
        if self in self.runtime.requests:
            self.runtime.call_later(self.free)

    def after_fork(self) -> None:
        self.lock, self._is_busy, self.handle.value = threading.RLock(), False, None

    # Its events

    def advance(self, timeout_ms: int = WAIT_MS) -> None:
        """Takes the events that have come, up to a chunk, and waits only for the first."""

        def take_turn() -> None:
            with self.lock:
                if self._is_busy:
                    raise RuntimeError("a stream was read from within one of its own reads")
                try:
                    self._is_busy = True
                    self._take_events(timeout_ms)
                finally:
                    self._is_busy = False

        self.runtime.call(take_turn)

    def _take_events(self, timeout_ms: int) -> None:
        event = POINTER(native.weft_event)()
        while not (self.is_closed or self.chunks):
            self.runtime.require_open()
            if not self.handle:
                raise RuntimeError("a stream cannot go on in a forked process; start a new one")
            check(lib.weft_request_next, self.handle, timeout_ms, event)
            if event[0].kind == native.WEFT_EVENT_NONE:
                return
            self._take(event[0])
            timeout_ms = 0

    def _take(self, event: native.weft_event) -> None:
        kind = event.kind
        if kind == native.WEFT_EVENT_END:
            if self._keeps_logits:
                n_logits = lib.weft_model_vocab_size(self.runtime.model)
                self.logits = native.read_array(c_void_p(self._reply(0).logits), n_logits, "float32")
            indexes = range(lib.weft_request_reply_count(self.handle))
            first, *others = map(self._completion, indexes)
            self.result = replace(first, _others=tuple(others))
            self.is_closed = True
            # The scheduler learns of a stop string only after its batch, which must not hold up this thread.
            if any(self._reply(index).stop_string for index in indexes):
                in_background(self.free_apart)
            else:
                self.free()
        elif kind == native.WEFT_EVENT_TOKEN and self._has_logprobs:
            self._logprobs[event.reply].append(self._logprob(event.token, event.top[: event.n_top]))
        elif kind == native.WEFT_EVENT_PROMPT_TOKEN and event.reply == 0:
            self._prompt_logprobs.append(self._logprob(event.token, event.top[: event.n_top]))
        elif self._streams:
            self._stream(event)

    def _stream(self, event: native.weft_event) -> None:
        index = event.reply
        if event.kind == native.WEFT_EVENT_TEXT:
            self._add_chunk(index, text=_text(event.text, event.n_bytes))
        elif event.kind == native.WEFT_EVENT_REASONING:
            self._add_chunk(index, reasoning=_text(event.text, event.n_bytes))
        elif event.kind == native.WEFT_EVENT_CALL and event.call > 0:  # so the one before it is whole
            self._add_chunk(index, tool_calls=(_tool_call(self._reply(index).calls[event.call - 1]),))
        elif event.kind == native.WEFT_EVENT_FINISH:
            last = _tool_calls(self._reply(index))[-1:]
            if last or self._n_streamed[index] < len(self._logprobs[index]):
                self._add_chunk(index, tool_calls=last)

    def _add_chunk(self, index: int, **content: Any) -> None:
        logprobs = tuple(self._logprobs[index][self._n_streamed[index] :])
        self._n_streamed[index] += len(logprobs)
        self.chunks.append(Chunk(logprobs=logprobs, index=index, **content))

    def _logprob(self, given: native.weft_logprob, top: list[native.weft_logprob]) -> Logprob:
        n_bytes = c_size_t()
        text = _text(lib.weft_token_text(self.runtime.model, given.token, n_bytes), n_bytes.value)
        return Logprob(given.token, text, given.logprob, tuple(self._logprob(other, []) for other in top))

    def _reply(self, index: int) -> native.weft_reply:
        reply: native.weft_reply = lib.weft_request_reply(self.handle, index)[0]
        return reply

    def _completion(self, index: int) -> Completion:
        reply = self._reply(index)
        return Completion(
            text=_text(reply.text, reply.n_text_bytes),
            reasoning=_text(reply.reasoning, reply.n_reasoning_bytes),
            tool_calls=_tool_calls(reply),
            finish_reason=FINISH_REASONS.get(reply.finish, "stop"),
            prompt_tokens=reply.usage.n_prompt,
            cached_tokens=reply.usage.n_cached,
            completion_tokens=reply.n_tokens,
            seed=reply.sampling[0].seed,
            tokens=tuple(reply.tokens[: reply.n_tokens]),
            logprobs=tuple(self._logprobs[index]),
            prompt_logprobs=tuple(self._prompt_logprobs),
            drafted_tokens=reply.usage.n_drafted,
            accepted_tokens=reply.usage.n_accepted,
            _schema=self._schema,
        )


def _text(address: int | None, n_bytes: int) -> str:
    return read(c_void_p(address), n_bytes).decode(errors="replace")


def _tool_call(call: native.weft_call) -> ToolCall:
    return ToolCall(call.id.decode(), call.name.decode(), _text(call.arguments, call.n_argument_bytes))


def _tool_calls(reply: native.weft_reply) -> tuple[ToolCall, ...]:
    return tuple(map(_tool_call, reply.calls[: reply.n_calls]))

"""The model, with the methods that users call."""

from __future__ import annotations

import os
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_bool, c_int32, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from . import _native as native
from ._arguments import Tokens
from ._embedding import POOLINGS, evaluate_texts
from ._errors import ContextFullError
from ._generation import Completion, Stream
from ._native import Allocation, check, lib, read
from ._options import Options, Request
from ._runtime import Runtime, progress

if TYPE_CHECKING:
    from typing_extensions import Unpack

CACHE_TYPES = {name: name.encode() for name in ("f16", "f32", "q8_0")}
Messages = str | Sequence[Mapping[str, Any]]


class Model:
    """A model in a GGUF file or a Hugging Face folder. Threads may share it, and then take turns.

    `context_size` is the most tokens in a prompt and its reply. `threads` defaults to the physical cores.
    `chat_template` is Jinja source, in place of the model's own.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        context_size: int | None = None,
        threads: int | None = None,
        cache_type: Literal["f16", "f32", "q8_0"] = "f16",
        chat_template: str | None = None,
    ) -> None:
        n_threads = 0 if threads is None else arguments.integer("threads", threads, 1)
        n_context = (
            0 if context_size is None else arguments.integer("context_size", context_size, 1, 2**31 - 1)
        )
        cache = arguments.choice("cache_type", cache_type, CACHE_TYPES)
        template = None if chat_template is None else arguments.c_string("chat_template", chat_template)
        self._path = arguments.model_path(path)
        self._sampling = native.weft_sampling()
        self._runtime = runtime = Runtime(
            native.weft_engine_options(
                n_threads=n_threads, n_context=n_context, key_type=cache, value_type=cache
            )
        )
        # At exit, a daemon thread or a later handler may still use the model.
        weakref.finalize(self, runtime.close).atexit = False

        def load(cancelled: c_bool) -> bytes | None:
            options = native.weft_model_options(n_threads=n_threads, **progress(cancelled))
            check(lib.weft_model_open, runtime.model, self._path, options)
            check(lib.weft_model_sampling, runtime.model, self._sampling)
            if template is not None:
                check(lib.weft_template_new, runtime.template, runtime.model, template)
            self._vocab_size: int = lib.weft_model_vocab_size(runtime.model)
            self._bos: int = lib.weft_token_bos(runtime.model)
            self._context_size: int = lib.weft_engine_context_size(runtime.engine())
            note: bytes | None = lib.weft_model_note(runtime.model)
            return note

        try:
            if note := runtime.call_long(load):
                warnings.warn(note.decode(errors="replace"), stacklevel=2)
        except BaseException:
            runtime.close()
            raise

    @property
    def vocab_size(self) -> int:
        """The number of token ids."""
        return self._vocab_size

    @property
    def context_size(self) -> int:
        """The most tokens in a prompt and its reply."""
        return self._context_size

    def close(self) -> None:
        """Frees the model's memory and threads. Calls under way, and later ones, raise ValueError."""
        self._runtime.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<weft.Model {os.fsdecode(self._path)!r}{', closed' if self._runtime.is_closed else ''}>"

    def __reduce__(self) -> str:
        raise TypeError("a weft.Model cannot be copied or pickled; open its path again")

    @overload
    def generate(
        self, prompt: str | Tokens, *, stream: Literal[False] = False, **options: Unpack[Options]
    ) -> Completion: ...
    @overload
    def generate(
        self, prompt: str | Tokens, *, stream: Literal[True], **options: Unpack[Options]
    ) -> Stream: ...
    @overload
    def generate(
        self, prompt: str | Tokens, *, stream: bool, **options: Unpack[Options]
    ) -> Completion | Stream: ...
    def generate(
        self, prompt: str | Tokens, *, stream: bool = False, **options: Unpack[Options]
    ) -> Completion | Stream:
        """Continues a text or token ids, with no chat template. `weft.Options` lists the options."""
        return self._start(self._prompt(prompt), Request(options, self._sampling, self.vocab_size), stream)

    @overload
    def chat(
        self,
        messages: Messages,
        *,
        stream: Literal[False] = False,
        reasoning_budget: int | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> Completion: ...
    @overload
    def chat(
        self,
        messages: Messages,
        *,
        stream: Literal[True],
        reasoning_budget: int | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> Stream: ...
    @overload
    def chat(
        self,
        messages: Messages,
        *,
        stream: bool,
        reasoning_budget: int | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> Completion | Stream: ...
    def chat(
        self,
        messages: Messages,
        *,
        stream: bool = False,
        reasoning_budget: int | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> Completion | Stream:
        """Answers a list of {"role": ..., "content": ...}, or a str as the user's one message."""
        request = Request(options, self._sampling, self.vocab_size)
        text, tokens = self._render(arguments.conversation(messages, chat_template_kwargs))
        request.answer(text, reasoning_budget)
        return self._start(self._prompt(tokens), request, stream)

    def logits(self, prompt: str | Tokens) -> NDArray[np.float32]:
        """The logits of the token that follows the prompt, of shape (vocab_size,)."""
        runtime, tokens = self._runtime, self._prompt(prompt)

        def evaluate(cancelled: c_bool) -> bytearray:
            slot, row = runtime.take_slot(tokens), c_void_p()
            runtime.append(slot, tokens[slot.length() :])
            slot.evaluate(runtime.engine(), cancelled)
            check(lib.weft_sequence_logits, slot.sequence, row)
            return read(row, 4 * self.vocab_size)

        return np.frombuffer(runtime.call_long(evaluate), np.float32)

    def embed(
        self,
        texts: str | Iterable[str],
        *,
        normalize: bool = True,
        truncate: bool = False,
        pooling: Literal["mean", "cls", "last"] | None = None,
    ) -> NDArray[np.float32]:
        """A vector for a str, or a row for each of several. `truncate` cuts a text that is too long."""
        options = native.weft_embed_options(
            normalize=arguments.flag("normalize", normalize),
            truncate=arguments.flag("truncate", truncate),
            pooling=0 if pooling is None else arguments.choice("pooling", pooling, POOLINGS),
        )
        batch = arguments.texts("texts", [texts] if isinstance(texts, str) else texts)
        rows = evaluate_texts(self._runtime, lib.weft_embed, lib.weft_model_embedding_size, batch, options)
        return rows.reshape(-1) if isinstance(texts, str) else rows

    def rerank(
        self, query: str | None, documents: Iterable[str], *, truncate: bool = False
    ) -> NDArray[np.float32]:
        """A score for each document; higher is better. A classifier gives rows, and may have no query."""
        options = native.weft_embed_options(truncate=arguments.flag("truncate", truncate))
        encoded = None if query is None else arguments.utf8("query", query)
        asked = None if encoded is None else native.weft_input(encoded, len(encoded))

        def score(engine: c_void_p, *rest: object) -> Any:
            return lib.weft_rerank(engine, asked, *rest)

        batch = arguments.texts("documents", documents)
        rows = evaluate_texts(self._runtime, score, lib.weft_model_score_count, batch, options)
        return rows.reshape(-1) if rows.shape[1] == 1 else rows

    def tokenize(
        self, text: str, *, add_special: bool = True, parse_special: bool = True
    ) -> NDArray[np.int32]:
        """`add_special` adds the model's BOS and EOS, if any; `parse_special` reads control tokens."""
        encoded, n = arguments.utf8("text", text), c_size_t()
        flags = native.WEFT_ADD_SPECIAL * arguments.flag("add_special", add_special)
        flags |= native.WEFT_PARSE_SPECIAL * arguments.flag("parse_special", parse_special)
        with Allocation() as out:
            self._check(lib.weft_tokenize, encoded, len(encoded), flags, out, n)
            return np.frombuffer(read(out, 4 * n.value), np.int32)

    def detokenize(self, tokens: Tokens, *, special: bool = False) -> str:
        """`special` spells the control tokens, which are otherwise left out."""
        ids, n = arguments.token_ids("tokens", tokens, self.vocab_size), c_size_t()
        flags = native.WEFT_PARSE_SPECIAL * arguments.flag("special", special)
        with Allocation() as out:
            self._check(lib.weft_detokenize, (c_int32 * len(ids))(*ids), len(ids), flags, out, n)
            return read(out, n.value).decode(errors="replace")

    def _check(self, function: Any, *rest: object) -> None:
        self._runtime.call(lambda: check(function, self._runtime.model, *rest))

    def _prompt(self, prompt: str | Tokens) -> list[int]:
        if isinstance(prompt, str):
            tokens: list[int] = self.tokenize(prompt).tolist()
        else:
            tokens = arguments.token_ids("prompt", prompt, self.vocab_size, "a str or a list of token ids")
        if len(tokens) > self.context_size:
            raise ContextFullError(
                f"the prompt has {len(tokens)} tokens, but context_size is {self.context_size}"
            )
        if not tokens and self._bos < 0:
            raise ValueError("the prompt is empty, and the model has no BOS token to start from")
        return tokens or [self._bos]

    def _render(self, conversation: bytes) -> tuple[bytes, list[int]]:
        runtime, n_bytes, n_tokens = self._runtime, c_size_t(), c_size_t()

        def render() -> tuple[bytes, list[int]]:
            if not runtime.template:
                check(lib.weft_template_new, runtime.template, runtime.model, None)
            with Allocation() as text, Allocation() as tokens:
                given = native.weft_conversation(json=conversation)
                check(lib.weft_template_render, runtime.template, given, text, n_bytes, tokens, n_tokens)
                ids = np.frombuffer(read(tokens, 4 * n_tokens.value), np.int32).tolist()
                # The library reads the end of this text, so a message's NUL must not cut it short.
                return bytes(read(text, n_bytes.value)).replace(b"\0", b" "), ids

        return runtime.call(render)

    def _start(self, prompt: list[int], request: Request, streams: bool) -> Completion | Stream:
        streams = arguments.flag("stream", streams)
        stream = Stream(self, self._runtime, prompt, request)
        if streams:
            return stream
        with stream:
            return stream.result

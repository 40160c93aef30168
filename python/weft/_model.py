"""The model, with the methods that users call."""

from __future__ import annotations

import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from ctypes import c_bool, c_int32, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from . import _arguments as arguments
from . import _native as native
from ._embedding import POOLINGS, evaluate_texts
from ._generation import Stream, complete, complete_each
from ._native import Allocation, check, lib, read, read_array
from ._opening import HEADS, Opening
from ._options import ChatOptions, Fields, GenerateOptions
from ._request import Request
from ._results import Completion, Prompt
from ._runtime import Runtime

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    Tokens: TypeAlias = Sequence[int] | NDArray[np.integer]
    Messages: TypeAlias = str | Sequence[Mapping[str, Any]]

CACHE_TYPES = {name: name.encode() for name in ("f16", "f32", "q8_0")}


class Model:
    """A GGUF file, a Hugging Face folder, or "owner/repo:quant", which is downloaded. Threads may share it.

    `context_size` is the most tokens in a prompt and its reply, and `parallel` the most replies in a batch.
    `threads` defaults to the physical cores. `chat_template` is Jinja source, in place of the model's own.
    `draft_model` is a draft head or a smaller model that guesses tokens. Without one, the model's own head
    does, if it has one of the kind `draft_head`. `max_draft=0` turns all speculation off.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        context_size: int | None = None,
        threads: int | None = None,
        cache_type: Literal["f16", "f32", "q8_0"] = "f16",
        chat_template: str | None = None,
        parallel: int = 16,
        draft_model: str | os.PathLike[str] | None = None,
        max_draft: int | None = None,
        draft_head: Literal["auto", "mtp", "eagle3", "dflash", "none"] = "auto",
    ) -> None:
        n_threads = 0 if threads is None else arguments.integer("threads", threads, 1)
        cache = arguments.choice("cache_type", cache_type, CACHE_TYPES)
        template = None if chat_template is None else arguments.c_string("chat_template", chat_template)
        heads = arguments.choice("draft_head", draft_head, HEADS)
        self._name = os.fsdecode(path)
        self._runtime = runtime = Runtime(
            native.weft_engine_options(
                n_threads=n_threads,
                n_context=0
                if context_size is None
                else arguments.integer("context_size", context_size, 1, 2**31 - 1),
                key_type=cache,
                value_type=cache,
                n_parallel=arguments.integer("parallel", parallel, 1, 2**31 - 1),
                lookup_drafts=max_draft != 0,
                max_draft=0 if max_draft is None else arguments.integer("max_draft", max_draft),
            )
        )
        # At exit, a daemon thread or a later handler may still use the model.
        weakref.finalize(self, runtime.close).atexit = False

        def load(cancelled: c_bool) -> list[str]:
            opening = Opening(runtime, n_threads, cancelled)
            opening.model(path, heads if draft_model is None and max_draft != 0 else 0)
            if template is not None:
                check(lib.weft_template_new, runtime.template, runtime.model, template)
            if max_draft != 0 and draft_model is None:
                opening.side_file(heads)
            elif max_draft != 0 and draft_model is not None:
                opening.draft_model(draft_model, heads)
            self._vocab_size: int = lib.weft_model_vocab_size(runtime.model)
            self._context_size: int = lib.weft_engine_context_size(runtime.engine())
            return opening.notes

        try:
            for note in runtime.call_long(load):
                warnings.warn(note, stacklevel=2)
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
        return f"<weft.Model {self._name!r}{', closed' if self._runtime.is_closed else ''}>"

    def __reduce__(self) -> str:
        raise TypeError("a weft.Model cannot be copied or pickled; open its path again")

    # A str is also an iterable of str, so the order of the overloads matters.
    @overload
    def generate(  # type: ignore[overload-overlap]
        self, prompt: str | Tokens, *, stream: Literal[False] = False, **options: Unpack[GenerateOptions]
    ) -> Completion: ...
    @overload
    def generate(  # type: ignore[overload-overlap]
        self, prompt: str | Tokens, *, stream: Literal[True], **options: Unpack[GenerateOptions]
    ) -> Stream: ...
    @overload
    def generate(  # type: ignore[overload-overlap]
        self, prompt: str | Tokens, *, stream: bool, **options: Unpack[GenerateOptions]
    ) -> Completion | Stream: ...
    @overload
    def generate(
        self,
        prompt: Iterable[str | Tokens],
        *,
        stream: Literal[False] = False,
        **options: Unpack[GenerateOptions],
    ) -> list[Completion]: ...
    @overload
    def generate(
        self, prompt: Iterable[str | Tokens], *, stream: Literal[True], **options: Unpack[GenerateOptions]
    ) -> Iterator[Completion]: ...
    def generate(self, prompt: object, *, stream: bool = False, **options: object) -> object:
        """Continues a text or token ids, with no chat template. A list of those is a batch."""
        return self._run("prompt", prompt, arguments.prompt, Fields(options), stream)

    @overload
    def chat(  # type: ignore[overload-overlap]
        self, messages: Messages, *, stream: Literal[False] = False, **options: Unpack[ChatOptions]
    ) -> Completion: ...
    @overload
    def chat(  # type: ignore[overload-overlap]
        self, messages: Messages, *, stream: Literal[True], **options: Unpack[ChatOptions]
    ) -> Stream: ...
    @overload
    def chat(  # type: ignore[overload-overlap]
        self, messages: Messages, *, stream: bool, **options: Unpack[ChatOptions]
    ) -> Completion | Stream: ...
    @overload
    def chat(
        self, messages: Iterable[Messages], *, stream: Literal[False] = False, **options: Unpack[ChatOptions]
    ) -> list[Completion]: ...
    @overload
    def chat(
        self, messages: Iterable[Messages], *, stream: Literal[True], **options: Unpack[ChatOptions]
    ) -> Iterator[Completion]: ...
    def chat(self, messages: object, *, stream: bool = False, **options: object) -> object:
        """Answers a list of messages, or a str as the user's one message. A list of those is a batch."""
        return self._run("messages", messages, arguments.messages, Fields(options), stream)

    def chat_prompt(self, messages: Messages, **options: Unpack[ChatOptions]) -> Prompt:
        """What `chat` would give the model to continue."""
        runtime, n_bytes, n_tokens = self._runtime, c_size_t(), c_size_t()
        json = Fields(options).json("messages", arguments.messages(messages))
        with Allocation() as text, Allocation() as tokens:
            outputs = text, n_bytes, tokens, n_tokens
            runtime.call(
                lambda: runtime.check_request(lib.weft_request_prompt, (runtime.model,), json, *outputs)
            )
            ids = memoryview(read(tokens, 4 * n_tokens.value)).cast("i")
            return Prompt(read(text, n_bytes.value).decode(errors="replace"), tuple(ids))

    def logits(self, prompt: str | Tokens) -> NDArray[np.float32]:
        """The logits of the token that follows the prompt, of shape (vocab_size,)."""
        request = Request(self._runtime, keeps_logits=True)
        complete(request, Fields({"max_tokens": 0}).json("prompt", arguments.prompt(prompt)))
        logits: NDArray[np.float32] = request.logits
        return logits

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
            tokens: NDArray[np.int32] = read_array(out, n.value, "int32")
        return tokens

    def detokenize(self, tokens: Tokens, *, special: bool = False) -> str:
        """`special` spells the control tokens, which are otherwise left out."""
        ids, n = arguments.token_ids("tokens", tokens), c_size_t()
        flags = native.WEFT_PARSE_SPECIAL * arguments.flag("special", special)
        with Allocation() as out:
            self._check(lib.weft_detokenize, (c_int32 * len(ids))(*ids), len(ids), flags, out, n)
            return read(out, n.value).decode(errors="replace")

    def _check(self, function: Any, *rest: object) -> None:
        self._runtime.call(lambda: check(function, self._runtime.model, *rest))

    def _run(
        self, name: str, given: object, convert: Callable[[object], object], fields: Fields, streams: bool
    ) -> object:
        streams, (given, is_batch) = arguments.flag("stream", streams), arguments.as_batch(given)

        def encode(one: object) -> bytes:
            return fields.json(name, convert(one))

        if is_batch:
            results = complete_each(self, self._runtime, given, encode, fields.schema)
            return results if streams else list(results)
        request = Request(self._runtime, fields.schema, streams)
        return Stream(self, request, encode(given)) if streams else complete(request, encode(given))

"""weft.h and callbacks.h, for ctypes. tests/python/test_abi.py holds these declarations to the headers."""

import ctypes
import sys
from ctypes import (
    POINTER,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from . import _errors

WEFT_ADD_SPECIAL, WEFT_PARSE_SPECIAL = 1, 2
WEFT_TEXT_REASONING = 1
WEFT_POOL_MEAN, WEFT_POOL_FIRST, WEFT_POOL_LAST = 1, 2, 3


def _fields(*groups: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, kind) for names, kind in groups for name in names.split()]


class Sized(ctypes.Structure):
    """Options, which start with their own size."""

    def __init__(self, **fields: object) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class weft_error(ctypes.Structure):
    _fields_ = _fields(("status", c_int), ("message", c_char * 1020))


class weft_model_options(Sized):
    _fields_ = _fields(
        ("size", c_size_t),
        ("isa", c_char_p),
        ("n_threads", c_size_t),
        ("progress progress_user", c_void_p),
        ("no_repack tokenizer_only", c_bool),
        ("rope_scaling", c_char_p),
        ("rope_base rope_factor rope_magnitude", c_double),
        ("yarn_original_context", c_size_t),
        ("yarn_beta_fast yarn_beta_slow", c_double),
        ("numa", c_char_p),
    )


class weft_conversation(Sized):
    _fields_ = _fields(
        ("size", c_size_t),
        ("json", c_char_p),
        ("messages", c_void_p),
        ("n_messages", c_size_t),
        ("time", c_int64),
    )


class weft_engine_options(Sized):
    _fields_ = _fields(
        ("size n_threads n_context n_batch", c_size_t),
        ("key_type value_type", c_char_p),
        ("checkpoint_bytes", c_size_t),
        ("lookup_drafts", c_bool),
        ("draft_model", c_void_p),
        ("max_draft n_batch_threads", c_size_t),
    )


class weft_logit_bias(ctypes.Structure):
    _fields_ = _fields(("token", c_int32), ("bias", c_float))


class weft_sampling(Sized):
    _fields_ = _fields(
        ("size", c_size_t),
        ("seed", c_uint64),
        ("top_k", c_size_t),
        ("top_p min_p temperature", c_float),
        ("never_end", c_bool),
        ("choice", c_uint32),
        ("typical_p", c_float),
        ("biases", POINTER(weft_logit_bias)),
        ("n_biases repeat_last_n", c_size_t),
        ("repeat_penalty frequency_penalty presence_penalty dry_multiplier dry_base", c_float),
        ("dry_allowed_length dry_last_n", c_size_t),
        ("dry_breakers", c_void_p),
        ("n_dry_breakers", c_size_t),
    )


class weft_constraint_options(Sized):
    _fields_ = _fields(
        ("size", c_size_t),
        ("chat_prompt", c_char_p),
        ("limits_reasoning", c_bool),
        ("reasoning_budget", c_size_t),
    )


class weft_stream_options(Sized):
    _fields_ = _fields(
        ("size", c_size_t), ("stops", POINTER(c_char_p)), ("n_stops", c_size_t), ("chat_prompt", c_char_p)
    )


class weft_input(ctypes.Structure):
    _fields_ = _fields(
        ("bytes", c_char_p), ("n_bytes", c_size_t), ("tokens", c_void_p), ("n_tokens", c_size_t)
    )


class weft_embed_options(Sized):
    _fields_ = _fields(
        ("size", c_size_t),
        ("progress progress_user", c_void_p),
        ("pooling", c_int),
        ("normalize truncate", c_bool),
    )


class weft_python_text(ctypes.Structure):
    _fields_ = _fields(("bytes", c_void_p), ("n_bytes", c_size_t), ("out_of_memory", c_bool))


_PTR, _OUT, _SIZE_OUT, _ERR = c_void_p, POINTER(c_void_p), POINTER(c_size_t), POINTER(weft_error)
_INPUT, _EMBED = POINTER(weft_input), POINTER(weft_embed_options)

# The result, and then the arguments.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "weft_version": (c_char_p,),
    "weft_free": (None, _PTR),
    "weft_model_open": (c_int, _OUT, c_char_p, POINTER(weft_model_options), _ERR),
    "weft_model_free": (None, _PTR),
    "weft_model_vocab_size": (c_size_t, _PTR),
    "weft_model_embedding_size": (c_size_t, _PTR),
    "weft_model_score_count": (c_size_t, _PTR),
    "weft_model_note": (c_char_p, _PTR),
    "weft_model_sampling": (c_int, _PTR, POINTER(weft_sampling), _ERR),
    "weft_tokenize": (c_int, _PTR, c_char_p, c_size_t, c_uint, _OUT, _SIZE_OUT, _ERR),
    "weft_detokenize": (c_int, _PTR, _PTR, c_size_t, c_uint, _OUT, _SIZE_OUT, _ERR),
    "weft_token_is_end": (c_bool, _PTR, c_int32),
    "weft_token_bos": (c_int32, _PTR),
    "weft_template_new": (c_int, _OUT, _PTR, c_char_p, _ERR),
    "weft_template_free": (None, _PTR),
    "weft_template_render": (c_int, _PTR, POINTER(weft_conversation), _OUT, _SIZE_OUT, _OUT, _SIZE_OUT, _ERR),
    "weft_engine_new": (c_int, _OUT, _PTR, POINTER(weft_engine_options), _ERR),
    "weft_engine_free": (None, _PTR),
    "weft_engine_context_size": (c_size_t, _PTR),
    "weft_engine_step": (c_int, _PTR, _ERR),
    "weft_sequence_new": (c_int, _OUT, _PTR, _ERR),
    "weft_sequence_free": (None, _PTR),
    "weft_sequence_append": (c_int, _PTR, _PTR, c_size_t, _ERR),
    "weft_sequence_truncate": (None, _PTR, c_size_t),
    "weft_sequence_length": (c_size_t, _PTR),
    "weft_sequence_pending": (c_size_t, _PTR),
    "weft_sequence_logits": (c_int, _PTR, _OUT, _ERR),
    "weft_sequence_sample": (c_int, _PTR, POINTER(weft_sampling), POINTER(c_int32), _ERR),
    "weft_sequence_constrain": (c_int, _PTR, _PTR, POINTER(weft_constraint_options), _ERR),
    "weft_grammar_from_gbnf": (c_int, _OUT, _PTR, c_char_p, _ERR),
    "weft_grammar_from_schema": (c_int, _OUT, _PTR, c_char_p, _ERR),
    "weft_grammar_free": (None, _PTR),
    "weft_stream_new": (c_int, _OUT, _PTR, POINTER(weft_stream_options), _PTR, _PTR, _ERR),
    "weft_stream_free": (None, _PTR),
    "weft_stream_push": (c_int, _PTR, c_int32, _ERR),
    "weft_stream_finish": (c_int, _PTR, _ERR),
    "weft_stream_stopped_at": (c_char_p, _PTR),
    "weft_embed": (c_int, _PTR, _INPUT, c_size_t, _EMBED, _OUT, _SIZE_OUT, _ERR),
    "weft_rerank": (c_int, _PTR, _INPUT, _INPUT, c_size_t, _EMBED, _OUT, _SIZE_OUT, _ERR),
}


def _load() -> ctypes.CDLL:
    # An editable install has two folders.
    paths = [Path(folder, "libweft.so") for folder in sys.modules[__name__.rpartition(".")[0]].__path__]
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        raise ImportError(f"{paths[0]} is missing; install weft with `pip install .` at the top of its tree")
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(
            f"cannot load weft's library: {error}\n"
            "It needs Jansson, PCRE2 and utf8proc, and hwloc if it was built with that:\n"
            "  Debian, Ubuntu: apt-get install libjansson4 libpcre2-8-0 libutf8proc-dev libhwloc15\n"
            "  Fedora:         dnf install jansson pcre2 utf8proc hwloc-libs\n"
            "  macOS:          brew install jansson pcre2 utf8proc"
        ) from None
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


lib = _load()
COLLECT = ctypes.cast(lib.weft_python_collect, c_void_p)
GO_ON = ctypes.cast(lib.weft_python_go_on, c_void_p)


def check(function: Any, *arguments: object) -> None:
    """Calls a function whose last argument is a weft_error, and raises what it reports."""
    error = weft_error()
    if status := function(*arguments, error):
        raise _errors.exception_for(status, error.message.decode(errors="replace"))


def release(free: Any, handle: c_void_p) -> None:
    """Clears the handle first, so that an interrupt cannot leave it dangling."""
    address, handle.value = handle.value, None
    free(address)


class Allocation(c_void_p):
    """Receives memory that the caller must release, and does so at the end of a `with`."""

    def __enter__(self) -> "Allocation":
        return self

    def __exit__(self, *exception: object) -> None:
        release(lib.weft_free, self)


def read(address: c_void_p, n_bytes: int) -> bytearray:
    """A copy. ctypes.string_at takes no more than 2 GiB."""
    return bytearray((c_char * n_bytes).from_address(address.value or 0)) if n_bytes else bytearray()

"""weft.h and native.h, for ctypes. tests/python/test_abi.py holds these declarations to the headers."""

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
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from . import _errors

WEFT_ADD_SPECIAL, WEFT_PARSE_SPECIAL = 1, 2
WEFT_EVENT_NONE, WEFT_EVENT_END, WEFT_EVENT_PROMPT_TOKEN, WEFT_EVENT_TOKEN = 0, 1, 3, 4
WEFT_EVENT_REASONING, WEFT_EVENT_TEXT, WEFT_EVENT_CALL, WEFT_EVENT_FINISH = 5, 6, 7, 10
WEFT_FINISH_LENGTH, WEFT_FINISH_TOOL_CALLS = 3, 4
WEFT_POOL_MEAN, WEFT_POOL_FIRST, WEFT_POOL_LAST = 1, 2, 3
HUB_MTP, HUB_EAGLE3, HUB_DFLASH, HUB_ANY_HEAD = 1, 2, 4, 7


def _fields(*groups: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, kind) for names, kind in groups for name in names.split()]


class Growing(ctypes.Structure):
    """The start of a struct, which later releases may lengthen."""


class Sized(Growing):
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
        ("threads draft_for", c_void_p),
        ("no_draft_head", c_uint64),
    )


class weft_engine_options(Sized):
    _fields_ = _fields(
        ("size n_threads n_context n_batch", c_size_t),
        ("key_type value_type", c_char_p),
        ("checkpoint_bytes", c_size_t),
        ("lookup_drafts", c_bool),
        ("draft_model", c_void_p),
        ("max_draft n_batch_threads n_parallel", c_size_t),
    )


class weft_sampling(Growing):
    _fields_ = _fields(("size", c_size_t), ("seed", c_uint64))


class weft_refusal(ctypes.Structure):
    _fields_ = _fields(("field", c_char * 128), ("n_prompt_tokens", c_size_t), ("is_mistyped", c_bool))


class weft_request_options(Sized):
    _fields_ = _fields(
        ("size", c_size_t),
        ("json", c_char_p),
        ("messages", c_void_p),
        ("n_messages", c_size_t),
        ("follows prompt defaults grammar chat_template", c_void_p),
        ("time", c_int64),
        ("scope", c_uint64),
        ("notice notice_user own_fields", c_void_p),
        ("allows_unknown_fields keeps_logits", c_bool),
        ("refusal", POINTER(weft_refusal)),
    )


class weft_logprob(ctypes.Structure):
    _fields_ = _fields(("token", c_int32), ("logprob", c_float))


class weft_event(Growing):
    _fields_ = _fields(
        ("kind", c_int),
        ("reply call", c_size_t),
        ("text", c_void_p),
        ("n_bytes", c_size_t),
        ("token", weft_logprob),
        ("top", POINTER(weft_logprob)),
        ("n_top", c_size_t),
    )


class weft_call(ctypes.Structure):
    _fields_ = _fields(("id name", c_char_p), ("arguments", c_void_p), ("n_argument_bytes", c_size_t))


class weft_usage(ctypes.Structure):
    _fields_ = _fields(
        ("n_prompt n_cached n_prefilled n_generated n_drafted n_accepted", c_size_t),
        ("prefill_seconds decode_seconds", c_double),
    )


class weft_reply(Growing):
    _fields_ = _fields(
        ("text reasoning", c_void_p),
        ("n_text_bytes n_reasoning_bytes", c_size_t),
        ("calls", POINTER(weft_call)),
        ("n_calls", c_size_t),
        ("tokens", POINTER(c_int32)),
        ("n_tokens n_reasoning_tokens", c_size_t),
        ("finish", c_int),
        ("stop_string", c_void_p),
        ("usage", weft_usage),
        ("prompt", c_void_p),
        ("sampling", POINTER(weft_sampling)),
        ("max_tokens", c_size_t),
        ("stops", c_void_p),
        ("n_stops", c_size_t),
        ("has_logprobs", c_bool),
        ("logits", c_void_p),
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


hub_progress_fn = ctypes.CFUNCTYPE(c_bool, c_void_p, c_char_p, c_uint64, c_uint64)

_PTR, _OUT, _SIZE_OUT, _ERR = c_void_p, POINTER(c_void_p), POINTER(c_size_t), POINTER(weft_error)
_INPUT, _EMBED, _REQUEST = POINTER(weft_input), POINTER(weft_embed_options), POINTER(weft_request_options)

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
    "weft_tokenize": (c_int, _PTR, c_char_p, c_size_t, c_uint, _OUT, _SIZE_OUT, _ERR),
    "weft_detokenize": (c_int, _PTR, _PTR, c_size_t, c_uint, _OUT, _SIZE_OUT, _ERR),
    "weft_token_text": (_PTR, _PTR, c_int32, _SIZE_OUT),
    "weft_template_new": (c_int, _OUT, _PTR, c_char_p, _ERR),
    "weft_template_free": (None, _PTR),
    "weft_engine_new": (c_int, _OUT, _PTR, POINTER(weft_engine_options), _ERR),
    "weft_engine_free": (None, _PTR),
    "weft_engine_context_size": (c_size_t, _PTR),
    "weft_request_new": (c_int, _OUT, _PTR, _REQUEST, _ERR),
    "weft_request_free": (None, _PTR),
    "weft_request_prompt": (c_int, _PTR, _REQUEST, _OUT, _SIZE_OUT, _OUT, _SIZE_OUT, _ERR),
    "weft_request_next": (c_int, _PTR, c_int, POINTER(POINTER(weft_event)), _ERR),
    "weft_request_reply_count": (c_size_t, _PTR),
    "weft_request_reply": (POINTER(weft_reply), _PTR, c_size_t),
    "weft_embed": (c_int, _PTR, _INPUT, c_size_t, _EMBED, _OUT, _SIZE_OUT, _ERR),
    "weft_rerank": (c_int, _PTR, _INPUT, _INPUT, c_size_t, _EMBED, _OUT, _SIZE_OUT, _ERR),
    "weft_python_is_repo": (c_bool, c_char_p),
    "weft_python_download": (c_int, _OUT, c_char_p, c_uint, c_size_t, hub_progress_fn, _ERR),
    "weft_python_find_head": (c_int, _OUT, _PTR, c_char_p, c_uint, c_bool, hub_progress_fn, _ERR),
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
            "It needs Jansson, PCRE2 and utf8proc, and libcurl and hwloc if it was built with those:\n"
            "  Debian, Ubuntu: apt-get install libjansson4 libpcre2-8-0 libutf8proc-dev "
            "libcurl4 libhwloc15\n"
            "  Fedora:         dnf install jansson pcre2 utf8proc libcurl hwloc-libs\n"
            "  macOS:          brew install jansson pcre2 utf8proc"
        ) from None
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


lib = _load()
GO_ON = ctypes.cast(lib.weft_python_go_on, c_void_p)


def check(function: Any, *arguments: object) -> None:
    """Calls a function whose last argument is a weft_error, and raises what it reports."""
    error = weft_error()
    if status := function(*arguments, error):
        raise _errors.BY_STATUS.get(status, _errors.Error)(error.message.decode(errors="replace"))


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


def read_array(address: c_void_p, n_values: int, dtype: str) -> Any:
    """A copy, of a type of four bytes."""
    import numpy  # only now, since it is slow to load and starts threads

    return numpy.frombuffer(read(address, 4 * n_values), dtype)

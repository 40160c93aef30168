"""Finds a model by its path, or by its name on Hugging Face."""

import ctypes
import os
import sys
import time
from ctypes import c_bool, c_void_p
from typing import Any

from . import _native as native
from ._native import check, lib


class _Progress:
    """Shows a download on one line, if standard error is a terminal. It never runs on the main thread."""

    def __init__(self, cancelled: c_bool) -> None:
        self._cancelled, self._shown_at = cancelled, 0.0
        self._has_terminal = bool(sys.stderr) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def __call__(self, _user: object, label: bytes, done: int, total: int) -> bool:
        if self._has_terminal and total and time.monotonic() - self._shown_at > 0.1:
            self._shown_at = time.monotonic()
            self._show(f"{label.decode(errors='replace')[-60:]}: {done / total:.0%}")
        return not self._cancelled

    def clear(self) -> None:
        if self._shown_at:
            self._show("")

    def _show(self, text: str) -> None:
        try:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
        except (OSError, ValueError):  # the download matters more than its display
            self._has_terminal = False


def _fetch(function: Any, cancelled: c_bool, *arguments: object) -> bytes | None:
    progress = _Progress(cancelled)
    try:
        with native.Allocation() as path:
            check(function, path, *arguments, native.hub_progress_fn(progress))
            return ctypes.string_at(path) if path else None
    finally:
        progress.clear()


def is_repo(name: "str | os.PathLike[str]") -> bool:
    """Only a str can name a repository."""
    return isinstance(name, str) and not os.path.exists(name) and lib.weft_python_is_repo(os.fsencode(name))


def locate(name: "str | os.PathLike[str]", heads: int, n_threads: int, cancelled: c_bool) -> bytes:
    """A download includes a draft head of one of the kinds in `heads`."""
    encoded = os.fsencode(name)
    if is_repo(name):
        return _fetch(lib.weft_python_download, cancelled, encoded, heads, n_threads) or b""
    os.stat(name)
    return encoded


def locate_head(model: c_void_p, repo: bytes | None, heads: int, cancelled: c_bool) -> bytes | None:
    """A side file of `repo`, or of the model's own repository."""
    return _fetch(lib.weft_python_find_head, cancelled, model, repo, heads, heads != native.HUB_ANY_HEAD)

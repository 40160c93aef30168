"""Opens a model, with whatever drafts for it."""

import os
from ctypes import c_bool, c_void_p

from . import _native as native
from ._errors import Error
from ._hub import is_repo, locate, locate_head
from ._native import check, lib, release
from ._runtime import Runtime, progress

HEADS = {
    "auto": native.HUB_ANY_HEAD,
    "mtp": native.HUB_MTP,
    "eagle3": native.HUB_EAGLE3,
    "dflash": native.HUB_DFLASH,
    "none": 0,
}


class Opening:
    """Fills a runtime's handles. `notes` gathers what to warn of."""

    def __init__(self, runtime: Runtime, n_threads: int, cancelled: c_bool) -> None:
        self._runtime, self._n_threads, self._cancelled = runtime, n_threads, cancelled
        self.notes: list[str] = []

    def _open(self, out: c_void_p, path: bytes, **options: object) -> None:
        settings = native.weft_model_options(
            n_threads=self._n_threads, **progress(self._cancelled), **options
        )
        check(lib.weft_model_open, out, path, settings)

    def model(self, name: "str | os.PathLike[str]", heads: int) -> None:
        path = locate(name, heads, self._n_threads, self._cancelled)
        self._open(self._runtime.model, path, no_draft_head=not heads & native.HUB_MTP)
        if note := lib.weft_model_note(self._runtime.model):
            self.notes.append(note.decode(errors="replace"))

    def side_file(self, heads: int, repo: bytes | None = None) -> None:
        """One that fails costs only speed, so it is left out."""
        runtime = self._runtime
        try:
            if path := locate_head(runtime.model, repo, heads, self._cancelled):
                self._open(runtime.draft_model, path, draft_for=runtime.model)
                runtime.engine()
        except (Error, OSError, MemoryError) as error:
            if self._cancelled:
                raise
            release(lib.weft_model_free, runtime.draft_model)
            self.notes.append(f"the draft head is not used: {error}")

    def draft_model(self, name: "str | os.PathLike[str]", heads: int) -> None:
        """A repository may hold a head for the model, or else a small model."""
        runtime = self._runtime
        if is_repo(name):
            self.side_file(heads, os.fsencode(name))
        if not runtime.draft_model:
            path = locate(name, 0, self._n_threads, self._cancelled)
            self._open(runtime.draft_model, path, draft_for=runtime.model)

"""Owns the library's objects for one model, and frees them once it is closed and no call uses them.

A KeyboardInterrupt, a signal handler or the garbage collector may come between any two statements, so no lock
guards this. A call makes itself known before it looks at `is_closed`, and `close` sets that before it looks
for calls: one of the two always sees the other.
"""

import _thread
import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable
from ctypes import c_bool, c_void_p
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native as native
from ._native import check, lib, release

if TYPE_CHECKING:
    from ._request import Request

T = TypeVar("T")


class Runtime:
    def __init__(self, engine_options: native.weft_engine_options) -> None:
        self.model, self.draft_model, self.template, self._engine = (c_void_p() for _ in range(4))
        self.engine_options = engine_options
        self.requests: set[Request] = set()
        self.is_closed = False
        self._calls: dict[int, c_bool] = {}  # for each one under way, the flag that tells it to give up
        self._starting, self._freeing = threading.RLock(), threading.Lock()
        _RUNTIMES.add(self)

    # Calls

    def call(self, work: Callable[[], T], cancelled: c_bool | None = None) -> T:
        flag = c_bool() if cancelled is None else cancelled
        key = id(flag)
        try:
            self._calls[key] = flag
            self.require_open()
            return work()
        finally:
            self._calls.pop(key, None)
            self.free_if_closed()

    def call_long(self, work: Callable[[c_bool], T]) -> T:
        """`work` gets a flag that tells it to give up.

        Python handles signals only in the main thread, and not while that is in C. So the main thread waits
        for another, and on Ctrl+C leaves it to end its batch alone.
        """
        cancelled = c_bool()

        def cancellable() -> T:
            try:
                return work(cancelled)
            finally:
                self.require_open()

        if threading.get_ident() != threading.main_thread().ident or sys.is_finalizing():
            return self.call(cancellable, cancelled)
        try:
            return _in_thread(lambda: self.call(cancellable, cancelled))
        finally:
            cancelled.value = True

    def call_later(self, work: Callable[[], None]) -> None:
        """Neither the caller nor `close` waits for it."""
        flag = c_bool()

        def run() -> None:
            work()
            del self._calls[id(flag)]
            self.free_if_closed()

        self._calls[id(flag)] = flag
        in_background(run)

    def require_open(self) -> None:
        if self.is_closed:
            raise ValueError("the model is closed")

    # The end

    def close(self) -> None:
        """Waits for no call: the last one to end frees the model."""
        self.is_closed = True
        for cancelled in self._calls.copy().values():
            cancelled.value = True
        self.free_if_closed()

    def free_if_closed(self) -> None:
        if not self.is_closed or self._calls:
            return
        requests = self.requests.copy()
        # The garbage collector may have come here from within a request's `free`.
        if any(request.lock._is_owned() for request in requests):  # type: ignore[attr-defined]
            return
        if self._freeing.acquire(blocking=False):
            try:
                for request in requests:
                    request.free()
                release(lib.weft_engine_free, self._engine)
                release(lib.weft_template_free, self.template)
                release(lib.weft_model_free, self.draft_model)
                release(lib.weft_model_free, self.model)
            finally:
                self._freeing.release()

    def after_fork(self) -> None:
        """The engine's threads are gone, so it can be neither used nor freed. The weights stay shared."""
        for request in self.requests:
            request.after_fork()
        self.requests, self._calls, self._engine = set(), {}, c_void_p()
        self._starting, self._freeing = threading.RLock(), threading.Lock()

    # Only within a call

    def engine(self) -> c_void_p:
        with self._starting:
            if not self._engine:
                self.engine_options.draft_model = self.draft_model
                check(lib.weft_engine_new, self._engine, self.model, self.engine_options)
            return self._engine

    def check_request(
        self, function: Any, before: tuple[object, ...], json: bytes, *after: object, **more: object
    ) -> None:
        """Calls a function that takes weft_request_options between these arguments."""
        refusal = native.weft_refusal()
        options = native.weft_request_options(
            json=json, chat_template=self.template, refusal=ctypes.pointer(refusal), **more
        )
        try:
            check(function, *before, options, *after)
        except ValueError as error:
            raise (TypeError(*error.args) if refusal.is_mistyped else error) from None


def progress(cancelled: c_bool) -> dict[str, object]:
    """The fields of options that make the library heed the flag."""
    return {"progress": native.GO_ON, "progress_user": ctypes.addressof(cancelled)}


def in_background(work: Callable[[], None]) -> None:
    try:
        _thread.start_new_thread(work, ())
    except RuntimeError:  # no thread can start while the interpreter exits
        work()


def _in_thread(work: Callable[[], T]) -> T:
    """threading.Thread runs Python code in the caller, which an interrupt can leave half done."""
    jobs = [work]  # the thread lets go of it before the caller goes on, so that a dropped stream ends at once
    results: list[T] = []
    errors: list[BaseException] = []
    running = threading.Lock()

    def run() -> None:
        try:
            results.append(jobs.pop()())
        except BaseException as error:
            errors.append(error)
        running.release()

    running.acquire()
    in_background(run)
    while not running.acquire(timeout=0.1):  # a signal that reaches another thread does not end the wait
        pass
    if errors:
        raise errors.pop()
    return results[0]


def _after_fork() -> None:
    for runtime in _RUNTIMES:
        runtime.after_fork()


_RUNTIMES: "weakref.WeakSet[Runtime]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)

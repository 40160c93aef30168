"""Owns the library's objects for one model, and lets one thread at a time use them."""

import _thread
import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable
from ctypes import c_bool, c_int32, c_void_p
from typing import TypeVar

from . import _native as native
from ._errors import ContextFullError
from ._native import check, lib, release
from ._slot import Slot

T = TypeVar("T")


class Runtime:
    def __init__(self, engine_options: native.weft_engine_options) -> None:
        self.model, self.template, self._engine = c_void_p(), c_void_p(), c_void_p()
        self._engine_options = engine_options
        self._slots: list[Slot] = []
        self._lock = threading.RLock()
        self._is_busy = False  # tells a signal handler that its own thread is within a call
        self._cancelled = c_bool()  # of the latest long call
        self.is_closed = False
        _RUNTIMES.add(self)

    # Taking turns

    def call(self, work: Callable[[], T]) -> T:
        try:
            with self._lock:
                self._require_open()
                if self._is_busy:
                    raise RuntimeError("the model was called from within one of its own calls")
                try:
                    self._is_busy = True
                    return work()
                finally:
                    self._is_busy = False
        finally:
            if self.is_closed:
                self.close()

    def call_long(self, work: Callable[[c_bool], T]) -> T:
        """`work` gets a flag that tells it to give up.

        Python handles signals only in the main thread, and not while that is in C. So the main thread waits
        for another, and on Ctrl+C leaves it to end its batch alone.
        """
        cancelled = c_bool()

        def cancellable() -> T:
            self._cancelled = cancelled
            try:
                self._require_open()
                return work(cancelled)
            finally:
                self._require_open()

        # A signal handler that interrupted a call must not wait for it.
        is_nested = self._lock._is_owned()  # type: ignore[attr-defined]
        if threading.get_ident() != threading.main_thread().ident or is_nested or sys.is_finalizing():
            return self.call(cancellable)
        try:
            return _in_thread(lambda: self.call(cancellable))
        finally:
            cancelled.value = True

    def _require_open(self) -> None:
        if self.is_closed:
            raise ValueError("the model is closed")

    def close(self) -> None:
        """Never waits: a call that is under way comes here again when it ends."""
        self.is_closed = self._cancelled.value = True
        if not self._lock.acquire(blocking=False):
            return
        try:
            if not self._is_busy:
                self._free()
        finally:
            self._lock.release()

    def _free(self) -> None:
        while self._slots:
            self._slots.pop().free()
        release(lib.weft_engine_free, self._engine)
        release(lib.weft_template_free, self.template)
        release(lib.weft_model_free, self.model)

    def after_fork(self) -> None:
        """The engine's threads are gone, so it can be neither used nor freed. The weights stay shared."""
        self._lock, self._is_busy = threading.RLock(), False
        for slot in self._slots:
            slot.sequence.value = None
        self._slots, self._engine = [], c_void_p()

    # Only within a call

    def engine(self) -> c_void_p:
        if not self._engine:
            check(lib.weft_engine_new, self._engine, self.model, self._engine_options)
        return self._engine

    def take_slot(self, prompt: list[int]) -> Slot:
        """The idle slot that holds most of the prompt, cut to that part, or a new one."""
        idle = [slot for slot in self._slots if slot.sequence and slot.user() is None]
        best = max(idle, key=lambda slot: slot.n_common(prompt)) if idle else Slot()
        for slot in idle:
            if slot is not best:
                self._slots.remove(slot)
                slot.free()
        if not idle:
            self._slots.append(best)
            check(lib.weft_sequence_new, best.sequence, self.engine())
        best.clear()
        best.truncate(best.n_common(prompt[:-1]))  # the last token runs in any case, for its logits
        return best

    def append(self, slot: Slot, tokens: list[int]) -> None:
        slot.tokens += tokens
        arguments = slot.sequence, (c_int32 * len(tokens))(*tokens), len(tokens)
        try:
            check(lib.weft_sequence_append, *arguments)
        except ContextFullError:
            # The others read their tokens again when their turn comes, which changes no result.
            for other in self._slots:
                if other is not slot and other.sequence:
                    other.truncate(0)
            check(lib.weft_sequence_append, *arguments)


def progress(cancelled: c_bool) -> dict[str, object]:
    """The fields of options that make the library heed the flag."""
    return {"progress": native.GO_ON, "progress_user": ctypes.addressof(cancelled)}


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
    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # no thread can start while the interpreter exits
        return work()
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

"""The three ways to wait for requests: for one, for its chunks, and for a batch."""

import _thread
import contextlib
import itertools
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue

from ._errors import Error
from ._request import WAIT_MS, Request
from ._results import Chunk, Completion
from ._runtime import Runtime


def complete(request: Request, json: bytes) -> Completion:
    try:
        request.start(json)
        while not request.result:
            request.advance()
        return request.result
    except BaseException:
        request.abandon()
        raise


class Stream:
    """An iterator of `Chunk`s. The model writes ahead until the stream is closed or dropped."""

    def __init__(self, owner: object, request: Request, json: bytes) -> None:
        self._owner, self._request = owner, request  # the owner keeps the model open
        self._endings: SimpleQueue[object] = SimpleQueue()
        try:
            request.start(json)
            # A thread does the freeing, since Python would discard a Ctrl+C that came within a finalizer.
            with contextlib.suppress(RuntimeError):  # none can start while the interpreter exits
                _thread.start_new_thread(
                    _free_at_end, (request, self._endings, weakref.ref(self, self._endings.put))
                )
        except BaseException:
            request.abandon()
            raise

    @property
    def result(self) -> Completion:
        """The whole reply. Waits for, and takes out of the stream, whatever has not been read yet."""
        for _ in self:
            pass
        if self._request.result is None:
            raise ValueError("the stream was closed or interrupted before its end")
        return self._request.result

    def close(self) -> None:
        """Ends the generation early. Dropping the stream does the same."""
        self._request.is_closed = True
        self._endings.put(None)
        self._owner = None

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Chunk:
        request = self._request
        try:
            while not request.is_closed:
                with contextlib.suppress(IndexError):
                    return request.chunks.popleft()
                request.advance()
        except BaseException:
            request.abandon()
            self.close()
            raise
        self.close()
        raise StopIteration

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _free_at_end(request: Request, endings: "SimpleQueue[object]", _stream: "weakref.ref[Stream]") -> None:
    endings.get()
    request.free_apart()


class _Item:
    """A request of a batch. Its failure waits for its turn, so that the results before it come first."""

    def __init__(self, request: Request, name: str) -> None:
        self.request, self.name = request, name
        self.error: Exception | None = None

    @contextlib.contextmanager
    def keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except (Error, MemoryError, TypeError, ValueError) as error:
            error.args, self.error = (f"{self.name}: {error}",), error

    def has_ended(self) -> bool:
        return bool(self.request.result or self.error)


def complete_each(
    _owner: object,
    runtime: Runtime,
    inputs: Iterable[object],
    encode: Callable[[object], bytes],
    schema: object,
) -> Iterator[Completion]:
    """In order. The inputs are read only as places become free. The owner keeps the model open."""
    numbered = enumerate(inputs)
    n_places = 2 * runtime.engine_options.n_parallel  # so that the scheduler never waits for Python
    queue: deque[_Item] = deque()
    running: list[_Item] = []
    try:
        while True:
            for i, given in itertools.islice(numbered, n_places - len(running)):
                queue.append(item := _Item(Request(runtime, schema), f"item {i} of the batch"))
                running.append(item)
                with item.keeping_errors():
                    item.request.start(encode(given))
            if not queue:
                return
            for item in running:
                if not item.error:
                    with item.keeping_errors():
                        item.request.advance(WAIT_MS if item is running[0] else 0)
                if item.error:
                    numbered = enumerate(())
            running = [item for item in running if not item.has_ended()]
            while queue and queue[0].has_ended():
                if queue[0].error:
                    raise queue[0].error
                assert queue[0].request.result
                yield queue[0].request.result
                queue.popleft()
    finally:
        for item in queue:
            item.request.abandon()

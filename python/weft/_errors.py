"""The exceptions, and the status that each stands for."""

import re


class Error(Exception):
    """The base of weft's own exceptions."""


class BadModelError(Error):
    """The file is damaged, or is not a model."""


class UnsupportedError(Error):
    """A sound model or request that this release, this CPU or this model cannot run."""


class ContextFullError(Error):
    """The tokens do not fit in the context."""


class NotFiniteError(Error):
    """The model computed NaN or infinite values."""


BY_STATUS: dict[int, type[Exception]] = {
    1: ValueError,
    2: MemoryError,
    3: OSError,
    4: BadModelError,
    5: UnsupportedError,
    6: ContextFullError,
    7: NotFiniteError,
}
# The library's advice names the command's flags.
KEYWORDS = {"-c": "context_size", "-ctk": "cache_type", "-t": "threads", "--pooling": "pooling"}


def exception_for(status: int, message: str) -> Exception:
    named = [f"{flag} is {name}" for flag, name in KEYWORDS.items() if re.search(rf"[( ]{flag}[ )]", message)]
    return BY_STATUS.get(status, Error)(f"{message}. In Python, {' and '.join(named)}" if named else message)

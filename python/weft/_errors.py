"""The exceptions, and the status that each stands for."""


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

"""Every error that a caller can cause or mend, with its stable code and HTTP status."""

from collections.abc import Iterator
from typing import ClassVar


class EmdexError(Exception):
    """Anything that a caller can cause or mend. Its message is a sentence that says what was wrong.

    Attributes
    ----------
    code
        The stable name of the kind of error, as an HTTP reply has it.
    status
        Its HTTP status.

    Examples
    --------
    >>> try:
    ...     library.collection("roofs")
    ... except emdex.EmdexError as error:
    ...     print(type(error).__name__, error.code, error.status)
    NotFound not_found 404
    """

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500


class InvalidRequest(EmdexError):
    """An argument is malformed, out of range or at odds with another."""

    code, status = "invalid_request", 422


class BadImage(EmdexError):
    """A picture cannot be read, or is past the limits."""

    code, status = "bad_image", 422


class NotAPicture(BadImage):
    """The content is in none of the formats that emdex reads."""

    code = "not_a_picture"


class Withheld(BadImage):
    """A file cannot be read for now: for its permissions or storage class, an I/O error or a lack
    of memory. It may well be sound."""

    code = "withheld"


class BadSource(EmdexError):
    """A source is missing, or cannot be listed in full."""

    code, status = "bad_source", 422


class MethodUnavailable(EmdexError):
    """A method lacks its package or its model."""

    code, status = "method_unavailable", 422


class Unauthorized(EmdexError):
    """The API key is missing or wrong."""

    code, status = "unauthorized", 401


class Forbidden(EmdexError):
    """The caller may not do this."""

    code, status = "forbidden", 403


class NotFound(EmdexError):
    """There is no such collection, image or job."""

    code, status = "not_found", 404


class Conflict(EmdexError):
    """The request does not fit the state of the collection or job."""

    code, status = "conflict", 409


class StillRunning(EmdexError, TimeoutError):
    """A job did not end within the time that the caller would wait."""

    code, status = "still_running", 408


class TooLarge(EmdexError):
    """The request is past a size limit."""

    code, status = "too_large", 413


class Busy(EmdexError):
    """Too much work is waiting; try again shortly."""

    code, status = "busy", 429


class Unavailable(EmdexError):
    """A server or worker does not answer; the same call may succeed later."""

    code, status = "unavailable", 503


class StoreFull(EmdexError):
    """The store has no room for more data."""

    code, status = "store_full", 507


class Corrupt(EmdexError):
    """Stored data fails its checksum, or comes from a later release."""

    code, status = "corrupt", 500


def _kinds(base: type[EmdexError]) -> Iterator[type[EmdexError]]:
    yield base
    for kind in base.__subclasses__():
        yield from _kinds(kind)


def error_from(code: str, message: str) -> EmdexError:
    """The error that another process raised."""
    return next((kind for kind in _kinds(EmdexError) if kind.code == code), EmdexError)(message)

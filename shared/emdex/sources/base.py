"""Where pictures come from."""

from collections.abc import Iterator
from typing import BinaryIO, Protocol


class Source(Protocol):
    """Keys are paths below the source, with `/`, and always valid Unicode.

    A token changes whenever the content may have. Every call raises Unavailable when a server
    or a share does not answer, and BadSource when the source itself is missing or refuses us:
    neither says anything about one file. Forbidden means that a link leads out of EMDEX_SOURCES.
    """

    def check(self) -> None:
        """Raise unless the source exists and can be listed. Takes constant time."""

    def list(self) -> Iterator[tuple[str, str | None]]:
        """Each (key, token), in no order; the token is None for clutter, which is only counted.

        Raises BadSource rather than leave any of the source out.
        """

    def token(self, key: str) -> str | None:
        """The token that `list` would give, or None if it would give none for this key."""

    def read(self, key: str) -> bytes:
        """The bytes of a picture.

        Raises NotFound if the file is gone, NotAPicture if neither its first bytes nor its name
        suggest a picture, and BadImage if it is too large or only named like a picture. Raises
        Withheld if this one file cannot be read for now, though the source answers.
        """

    def open(self, key: str) -> BinaryIO:
        """A picture as a seekable file, of which only what is read is fetched.

        A TIFF may be larger than `read` allows. Opening and reading raise what `read` does.
        """

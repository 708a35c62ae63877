"""Names below a source: which are clutter, and how any name becomes a valid key."""

import os
import re

from emdex.errors import InvalidRequest

# What Windows, macOS, Linux and the NAS boxes of Synology and QNAP leave among the pictures.
_CLUTTER = frozenset({
    "thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information",
    "__macosx", "icon\r", "lost+found", "~snapshot",
    "@eadir", "#recycle", "#snapshot", "@__thumb", "@recycle", "@recently-snapshot",
})  # fmt: skip

# A library's database. To open and close one of its files drops this process's locks on it.
INDEX_FILE = "emdex.sqlite"
_INDEX_FILES = frozenset(INDEX_FILE + suffix for suffix in ("", "-wal", "-shm", "-journal"))

_ESCAPE = re.compile(r"\\x(5c|[89a-f][0-9a-f])")


def is_clutter(name: str) -> bool:
    """For one file or folder name, without `/`."""
    return name.startswith(".") or name.lower() in _CLUTTER or name.lower() in _INDEX_FILES


def steps(key: str) -> list[str]:
    """The names along a key, which is refused if it could lead out of a source.

    One in the middle may be empty, as in a bucket's `2024//a.png`.
    """
    names = key.split("/")
    leaves = "" in (names[0], names[-1]) or not {".", ".."}.isdisjoint(names)
    if leaves or re.search("[\0\ud800-\udfff]", key):
        raise InvalidRequest(f"key {key!r} is not a plain path below the source, such as 'a/b.jpg'")
    return names


def to_key(name: str) -> str:
    r"""Writes bytes that are not UTF-8 as `\xe9`, and a backslash that would read so as `\x5c`."""
    if name.isascii() and "\\" not in name:
        return name
    return os.fsencode(_ESCAPE.sub(r"\\x5cx\1", name)).decode("utf-8", "backslashreplace")


def to_name(key: str) -> str:
    """The inverse of `to_key`."""
    pieces = _ESCAPE.split(key)
    raw = (bytes.fromhex(piece) if i % 2 else piece.encode() for i, piece in enumerate(pieces))
    return os.fsdecode(b"".join(raw))

"""Paths as people type them."""

import os
from pathlib import Path

from emdex.errors import InvalidRequest


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. `Path.expanduser` raises on a name such as `~$stock.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    try:
        expanded(path).write_bytes(content)
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror}") from None

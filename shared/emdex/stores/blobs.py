"""Blobs: large values that never change, and the folder in which an embedded library has them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from emdex.errors import EmdexError, StoreFull
from emdex.stores.base import StoreUnavailable
from emdex.stores.format import unseal
from emdex.stores.mapping import View, view_file

# Every source passes over a name that starts with a dot, so no blob is ever taken for a picture.
HIDDEN = ".emdex"
BLOB_ID = r"[0-9a-f]{32}"
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


class BlobsUnavailable(StoreUnavailable):
    """The records answer, but the blobs do not."""


class Blobs(Protocol):
    """Values by id. An id is random, and is written once."""

    def put(self, blob_id: str, value: bytes) -> None:
        """Durable once it returns. If it raises, a part of the value may be there."""

    def get(self, blob_id: str) -> bytes | None: ...

    def view(self, blob_id: str, name: str) -> View | None:
        value = self.get(blob_id)
        return None if value is None else View(unseal(value, name))

    def delete(self, blob_id: str) -> None:
        """Safe to repeat."""


class FileBlobs(Blobs):
    def __init__(self, folder: Path) -> None:
        self.folder = folder / HIDDEN

    def put(self, blob_id: str, value: bytes) -> None:
        with self._errors():
            if not self.folder.is_dir():
                self.folder.mkdir(parents=True, exist_ok=True)
                for parent in self.folder.parents[:2]:
                    _sync(parent)
            with (self.folder / blob_id).open("xb") as file:
                file.write(value)
                file.flush()
                os.fsync(file.fileno())
            _sync(self.folder)

    def get(self, blob_id: str) -> bytes | None:
        with self._errors():
            try:
                return (self.folder / blob_id).read_bytes()
            except FileNotFoundError:
                return None

    def view(self, blob_id: str, name: str) -> View | None:
        with self._errors():
            try:
                return view_file(self.folder / blob_id, name)
            except FileNotFoundError:
                return None

    def delete(self, blob_id: str) -> None:
        with self._errors():
            (self.folder / blob_id).unlink(missing_ok=True)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = self.folder.parent
            if error.errno in _NO_ROOM:
                raise StoreFull(f"the disk of {place} is full: {error.strerror}") from None
            raise EmdexError(f"the index in {place} cannot be used: {error.strerror}") from None


def _sync(folder: Path) -> None:
    """Make the names in a folder durable. Windows cannot open one, and journals them."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

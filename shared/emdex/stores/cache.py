"""Copies of a bucket's blobs on a local disk, which several processes may share."""

import logging
import os
import re
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from cachetools.func import ttl_cache

from emdex.errors import Corrupt
from emdex.stores.blobs import BLOB_ID, Blobs
from emdex.stores.format import unseal
from emdex.stores.mapping import View, view_file

log = logging.getLogger(__name__)

_OURS = re.compile(rf"{BLOB_ID}(\.[0-9a-f]{{8}})?")  # nothing else in the folder is touched
_MARGIN = 0.05  # of the limit: what a process may add before it looks at the folder again


class BlobCache:
    """The least recently used go first. No trouble with the disk is an error: it is only a miss."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._room = 0
        self._mapped = WeakValueDictionary[str, View]()
        self._counting = threading.Lock()

    def get(self, blob_id: str) -> bytes | None:
        try:
            unseal(value := (self._folder / blob_id).read_bytes(), blob_id)
        except (OSError, Corrupt):
            return None
        self._touch(blob_id)
        return value

    def view(self, blob_id: str) -> View | None:
        try:
            view = view_file(self._folder / blob_id, blob_id)
        except (OSError, Corrupt):
            return None
        with self._counting:
            self._mapped[blob_id] = view
        self._touch(blob_id)
        return view

    def _touch(self, blob_id: str) -> None:
        """The time of access says when it was used. That of modification tells of damage."""
        with suppress(OSError):
            path = self._folder / blob_id
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))

    def put(self, blob_id: str, value: bytes) -> None:
        if len(value) > self._limit:
            return
        partial = self._folder / f"{blob_id}.{secrets.token_hex(4)}"
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._make_room(len(value))
            partial.write_bytes(value)
            partial.replace(self._folder / blob_id)
        except OSError as error:
            _report(self._folder, error.strerror)
            self.delete(partial.name)

    def delete(self, blob_id: str) -> None:
        with suppress(OSError):
            (self._folder / blob_id).unlink()

    def _make_room(self, size: int) -> None:
        with self._counting:
            if self._room < size:
                self._room = max(size, int(_MARGIN * self._limit))
                self._shrink_to(self._limit - self._room)
            self._room -= size

    def _shrink_to(self, size: int) -> None:
        files = []
        for blob_id in list(self._mapped):  # deleting these would free nothing yet, so they go last
            self._touch(blob_id)
        with os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if _OURS.fullmatch(entry.name):
                        files.append((entry.stat().st_atime, entry.stat().st_size, entry.name))
        for _, own, name in sorted(files, reverse=True):
            size -= own
            if size < 0:
                self.delete(name)


@ttl_cache(maxsize=8, ttl=600)
def _report(folder: Path, reason: str) -> None:
    log.warning("blobs cannot be cached in %s: %s; see EMDEX_CACHE_FOLDER", folder, reason)


class CachedBlobs(Blobs):
    def __init__(self, blobs: Blobs, cache: BlobCache) -> None:
        self._blobs, self._cache = blobs, cache

    def put(self, blob_id: str, value: bytes) -> None:
        self._blobs.put(blob_id, value)
        self._cache.put(blob_id, value)

    def get(self, blob_id: str) -> bytes | None:
        if (value := self._cache.get(blob_id)) is None and (value := self._blobs.get(blob_id)):
            self._cache.put(blob_id, value)
        return value

    def view(self, blob_id: str, name: str) -> View | None:
        if view := self._cache.view(blob_id):
            return view
        if (value := self._blobs.get(blob_id)) is None:
            return None
        body = unseal(value, name)
        self._cache.put(blob_id, value)
        return self._cache.view(blob_id) or View(body)

    def delete(self, blob_id: str) -> None:
        self._cache.delete(blob_id)
        self._blobs.delete(blob_id)

"""A remote object as a seekable file, fetched by ranges."""

import errno
import io
import os
from collections.abc import Callable

from cachetools import LRUCache

BLOCK = 1 << 16

_KEPT_BLOCKS = 128
_MOST_AHEAD = 16  # blocks


class RangedFile(io.BufferedIOBase):
    """Keeps its last blocks, as a header is read in many small steps.

    While small reads follow each other, it fetches ever further ahead. Large ones, which are
    tiles, fetch no more than their own blocks.
    """

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, start: bytes) -> None:
        """`fetch` takes an offset and a length. `start` is whole blocks, or all of the object."""
        self._fetch, self._size, self._start = fetch, size, start
        self._blocks: LRUCache[int, bytes] = LRUCache(_KEPT_BLOCKS)
        self._position, self._next_block, self._ahead = 0, 0, 1

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        at, pieces = self._position, []
        while at < end:
            first, data = self._holding(at, end)
            pieces.append(memoryview(data)[at - first : end - first])
            at += len(pieces[-1])
        self._position = at
        return b"".join(pieces)

    def _holding(self, at: int, end: int) -> tuple[int, bytes]:
        """Some bytes that include the one `at`, and their offset."""
        if at < len(self._start):
            return 0, self._start
        first = at // BLOCK
        if (kept := self._blocks.get(first)) is not None:
            return first * BLOCK, kept
        onward = first == self._next_block and end - at < BLOCK // 16
        self._ahead = min(2 * self._ahead, _MOST_AHEAD) if onward else 1
        self._next_block = max(-(-end // BLOCK), first + self._ahead)
        data = self._fetch(first * BLOCK, min(self._next_block * BLOCK, self._size) - first * BLOCK)
        for offset in range(0, len(data), BLOCK)[-_MOST_AHEAD:]:
            self._blocks[first + offset // BLOCK] = data[offset : offset + BLOCK]
        return first * BLOCK, data

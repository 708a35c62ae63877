"""Any window of one directory's samples, from the tiles or strips that it touches."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

import numpy as np
from cachetools import LRUCache
from tifffile import COMPRESSION, TiffFrame, TiffPage

from emdex.errors import BadImage, EmdexError
from emdex.images.depth import Samples
from emdex.images.readers import damage

Edges = tuple[int, int, int, int]  # left, top, right, bottom

CACHE_BYTES = 128 << 20

_RAW_STRIP_BYTES = 1 << 18
_REQUEST_BYTES = 16 << 20


class Chunks(LRUCache[tuple[int, int], Samples]):
    """A file's decoded tiles and strips, by where they are stored.

    One too large to fit counts as a quarter, so that it is not decoded again for every window.
    """

    def __init__(self) -> None:
        super().__init__(CACHE_BYTES, lambda chunk: min(chunk.nbytes + 256, CACHE_BYTES // 4))


class Plane:
    """A directory, or one slice of it if it is a volume. `start` moves uncompressed samples."""

    def __init__(
        self, frame: TiffPage | TiffFrame, chunks: Chunks, depth: int = 0, start: int | None = None
    ) -> None:
        assert frame.keyframe is not None
        self.key: TiffPage = frame.keyframe  # the directory whose tags describe this one
        self._frame, self.chunks, self._depth, self._start = frame, chunks, depth, start
        self.size = self.key.imagewidth, self.key.imagelength
        self.samples = self.key.samplesperpixel
        if self.key.dtype is None or self.key.dtype.kind == "c":
            bits = self.key.bitspersample
            raise BadImage(f"the TIFF has {bits}-bit samples of an unsupported kind")
        self.dtype = self.key.dtype

    @cached_property
    def _raw(self) -> int | None:
        """Where the samples start, if they are stored just as an array is."""
        if self._start is not None:
            return self._start
        if not (self.key.is_final and self.key.bitspersample == 8 * self.dtype.itemsize):
            return None
        offsets, counts = self._frame.dataoffsets, self._frame.databytecounts
        in_order = len(offsets) == 1 or np.array_equal(np.diff(offsets), counts[:-1])
        return offsets[0] if in_order and not self.key.is_tiled else None

    @cached_property
    def _row_bytes(self) -> int:
        return self.size[0] * self.key.shaped[-1] * self.dtype.itemsize

    @cached_property
    def chunk(self) -> tuple[int, int]:
        """The width and height of what is decoded at once."""
        if self.key.is_tiled:
            return self.key.tilewidth, self.key.tilelength
        rows = self.key.rowsperstrip if self._raw is None else _RAW_STRIP_BYTES // self._row_bytes
        return self.size[0], min(max(rows, 1), self.size[1])

    @property
    def chunk_bytes(self) -> int:
        return math.prod(self.chunk) * self.key.tiledepth * self.samples * self.dtype.itemsize

    @cached_property
    def complete(self) -> bool:
        """The decoders would fill what is missing with black."""
        offsets, counts = self._frame.dataoffsets, self._frame.databytecounts
        size = self.key.parent.filehandle.size
        if self._raw is not None:
            return self._raw + self.key.nbytes <= size
        if not (math.prod(self.key.chunked) <= len(offsets) == len(counts) and any(counts)):
            return False
        return max(map(sum, zip(offsets, counts, strict=True))) <= size

    def read(self, edges: Edges, samples: Sequence[int], page: int) -> Samples:
        """h x w x `samples`. `page` is for naming the place of any damage."""
        left, top, right, bottom = edges
        window = np.empty((bottom - top, right - left, len(samples)), self.dtype)
        every = list(samples) == list(range(self.samples))
        if self.key.shaped[0] == 1:
            groups = [(0, slice(None) if every else list(samples), slice(None))]
        else:
            groups = [(sample, slice(None), slice(n, n + 1)) for n, sample in enumerate(samples)]
        for separate, taken, put in groups:
            for x, y, chunk in self._touched(edges, separate, page):
                x0, y0 = max(x, left), max(y, top)
                x1, y1 = min(x + self.chunk[0], right), min(y + self.chunk[1], bottom)
                part = chunk[y0 - y : y1 - y, x0 - x : x1 - x, taken]
                window[y0 - top : y1 - top, x0 - left : x1 - left, put] = part
        return window

    def _touched(
        self, edges: Edges, separate: int, page: int
    ) -> Iterator[tuple[int, int, Samples]]:
        """Each chunk with its corner. Neighbours in the file are fetched in one request."""
        (width, height), (left, top, right, bottom) = self.chunk, edges
        slab, inner = divmod(self._depth, self.key.tiledepth)
        wanted: dict[tuple[int, int], list[tuple[int, int, int]]] = {}
        for y in range(top - top % height, bottom, height):
            for x in range(left - left % width, right, width):
                index, stored = self._locate(separate, slab, x, y)
                if (chunk := self.chunks.get(stored)) is not None:
                    yield x, y, chunk[inner]
                elif not (stored[0] and stored[1]):  # GDAL leaves empty tiles out
                    shape = height, width, self.key.shaped[-1]
                    yield x, y, np.broadcast_to(np.array(self.key.nodata, self.dtype), shape)
                else:
                    wanted.setdefault(stored, []).append((index, x, y))
        if not wanted:
            return
        places = list(wanted)
        offsets, counts = zip(*places, strict=True)
        file = self.key.parent.filehandle
        segments = file.read_segments(offsets, counts, buffersize=_REQUEST_BYTES)
        for data, n in cast(Iterator[tuple[bytes | None, int]], segments):
            stored, uses = places[n], wanted[places[n]]
            self.chunks[stored] = chunk = self._decode(data or b"", *uses[0], page)
            for _, x, y in uses:
                yield x, y, chunk[inner]

    def _locate(self, separate: int, slab: int, x: int, y: int) -> tuple[int, tuple[int, int]]:
        """The number of the chunk at x and y, and its offset and length in the file."""
        (width, height), key = self.chunk, self.key
        layer = separate * -(-key.imagedepth // key.tiledepth) + slab
        if self._raw is not None:
            rows = min(height, self.size[1] - y)
            return 0, (
                self._raw + (layer * self.size[1] + y) * self._row_bytes,
                rows * self._row_bytes,
            )
        across, down = -(-self.size[0] // width), -(-self.size[1] // height)
        index = (layer * down + y // height) * across + x // width
        return index, (self._frame.dataoffsets[index], self._frame.databytecounts[index])

    def _decode(self, data: bytes, index: int, x: int, y: int, page: int) -> Samples:
        """depth x h x w x the samples that are stored together."""
        key = self.key
        width, height = min(self.chunk[0], self.size[0] - x), min(self.chunk[1], self.size[1] - y)
        try:
            if self._raw is not None:
                stored = self.dtype.newbyteorder(key.parent.byteorder)
                return np.frombuffer(data, stored).reshape(1, height, width, key.shaped[-1])
            if key.compression == COMPRESSION.JPEG and b"\xff\xd9" not in data:
                raise EOFError("it has no end marker")  # which the decoder would fill in with grey
            tables = self._frame.jpegtables
            chunk = key.decode(data, index, jpegtables=tables, jpegheader=key.jpegheader)[0]
            if chunk is None or chunk.shape[1] < height or chunk.shape[2] < width:
                raise EOFError("some of its pixels are missing")
        except (EmdexError, MemoryError):
            raise
        except Exception as error:
            kind = "tile" if key.is_tiled else "strip"
            place = f"the {kind} at {x},{y} of page {page} ({self.size[0]} x {self.size[1]})"
            raise BadImage(damage(place, error)) from error
        return chunk

"""The segments that a query worker holds: mapped from files, or else in its own memory."""

import ctypes
import platform
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Indices, Mask
from emdex.index.manifest import SegmentEntry
from emdex.index.places import SEARCHED, Place, Places
from emdex.index.segment import read_catalog, rows_of, view_blob
from emdex.methods.base import EmdMethod, Method
from emdex.stores.base import Store
from emdex.stores.format import unpack_arrays
from emdex.stores.mapping import View

if TYPE_CHECKING:
    from emdex.emd.prepared import PreparedTable

T = TypeVar("T", bound=np.generic)


class LoadedSegment:
    """One segment, whose tables and keys are loaded as they are first asked for.

    `keys` and `digests` go by image, and a table by row.
    """

    def __init__(self, store: Store, path: str) -> None:
        self._store, self.path = store, path
        self._views: list[View] = []
        self._rows: tuple[Indices, Places] | None = None
        self.tables: dict[str, PreparedTable] = {}
        self.used, self.nbytes = time.monotonic(), 0
        self._loading = threading.Lock()
        self._live: tuple[str, Mask | None] = ("0", None)

    @cached_property
    def _files(self) -> tuple[list[str], NDArray[np.bytes_]]:
        catalog = read_catalog(self._store, self.path)
        return catalog.keys[: catalog.images], np.array(catalog.digests, np.bytes_)

    @property
    def keys(self) -> list[str]:
        return self._files[0]

    @property
    def digests(self) -> NDArray[np.bytes_]:
        return self._files[1]

    @property
    def images(self) -> int:
        """Known once a table is loaded, like `starts`."""
        return len(self.starts) - 1

    def preload(self, method: Method) -> object:
        """All that a search needs, so that it can do without the bucket."""
        return self.keys, self.table(method)

    def intact(self) -> bool:
        return all(view.intact() for view in self._views)

    def table(self, method: Method) -> "PreparedTable":
        name = method.name
        if name not in self.tables:
            from emdex.emd.prepared import prepare  # brings in numba, which a gateway does without

            with self._loading:
                if name not in self.tables:
                    self._views.append(view := view_blob(self._store, self.path + name))
                    rows = rows_of(arrays := unpack_arrays(view.body), name)
                    table, self._rows = rows.tables[name], (rows.starts, rows.places)
                    if isinstance(method, EmdMethod):
                        regions = method.region_clusters(table.centers, table.grid or 1)
                        self.tables[name] = prepare(table, regions=regions, codes=arrays)
                    else:
                        self.tables[name] = prepare(table, coded=False)
                    self.nbytes += self.tables[name].nbytes
        return self.tables[name]

    @property
    def starts(self) -> Indices:
        """Image i has the rows `starts[i]:starts[i + 1]`. Known once a table is loaded."""
        assert self._rows
        return self._rows[0]

    @property
    def places(self) -> Places:
        assert self._rows
        return self._rows[1]

    @property
    def has_places(self) -> bool:
        """Whether rows and images differ."""
        return len(self.places) > self.images

    def by_row(self, values: NDArray[T]) -> NDArray[T]:
        """From a value for each image."""
        return np.repeat(values, np.diff(self.starts)) if self.has_places else values

    def image_of(self, row: int) -> int:
        return int(self.starts.searchsorted(row, "right")) - 1

    def place(self, row: int) -> Place:
        return Place(*self.places[row].tolist())

    def searched(self, images: Mask | None) -> Mask | None:
        """The rows of these images that can be hits; None stands for all."""
        if not self.has_places:
            return images
        rows = self.places[:, SEARCHED] > 0
        return rows if images is None else rows & self.by_row(images)

    @cached_property
    def tokens(self) -> list[str]:
        return read_catalog(self._store, self.path).tokens

    def live(self, entry: SegmentEntry) -> Mask | None:
        """The images that `entry` has not deleted; None for all of them."""
        deleted, mask = self._live
        if deleted != entry.deleted:
            mask = entry.live()[: entry.images]
            self._live = entry.deleted, mask
        return mask


def load_tables(segments: Sequence[LoadedSegment], method: Method, threads: int) -> None:
    """Checksums are most of the first search after a start, and free the GIL."""
    if cold := [segment for segment in segments if method.name not in segment.tables]:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda segment: segment.table(method), cold))


class SegmentCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._segments: dict[str, LoadedSegment] = {}

    def get(self, path: str) -> LoadedSegment:
        if (segment := self._segments.get(path)) is None or not segment.intact():
            if segment:
                self._segments.pop(path, None)
            segment = self._segments.setdefault(path, LoadedSegment(self._store, path))
        segment.used = time.monotonic()
        return segment

    def keep_only(self, paths: Collection[str], unused_for: float) -> None:
        """Drop the other segments, but for those that searches have just used."""
        before = time.monotonic() - unused_for
        spare = [
            p
            for p, segment in list(self._segments.items())
            if p not in paths and segment.used <= before
        ]
        for path in spare:
            self._segments.pop(path, None)
        # glibc would keep the freed tables, and a worker would stay at its largest partition.
        if spare and platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

    def size(self) -> tuple[int, int]:
        """The number of images, and the bytes of their tables."""
        segments = [segment for segment in list(self._segments.values()) if segment.nbytes]
        return sum(s.images for s in segments), sum(s.nbytes for s in segments)

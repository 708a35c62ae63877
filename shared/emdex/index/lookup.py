"""Finding files by key or by digest, without holding either.

Python's string hash has 64 bits and a secret seed in each process, so two keys are taken to be
the same when their hashes are. These hashes never leave the process.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from emdex.emd.signature import Indices, Mask
from emdex.index.collection import Snapshot, data_path, read_snapshot
from emdex.index.manifest import Generation, SegmentEntry, segment_path
from emdex.index.segment import MissingSegment, read_catalog
from emdex.stores.base import Store

Hashes = NDArray[np.int64]
T = TypeVar("T")


def hashes(items: Collection[object]) -> Hashes:
    return np.fromiter(map(hash, items), np.int64, len(items))


class HashIndex:
    """Where each hash stands in the array that this was made from."""

    def __init__(self, values: Hashes) -> None:
        self._order = np.argsort(values).astype(np.int32)
        self._sorted = values[self._order]

    def __len__(self) -> int:
        return len(self._order)

    @property
    def hashes(self) -> Hashes:
        return self._sorted

    def find(self, wanted: Hashes) -> tuple[Mask, Indices]:
        """Which of `wanted` are present, and the places of those."""
        if not len(self):
            return np.zeros(len(wanted), np.bool_), np.empty(0, np.intp)
        positions = self._sorted.searchsorted(wanted)
        present = self._sorted.take(positions, mode="clip") == wanted
        return present, self._order[positions[present]].astype(np.intp)

    def meet(self, other: "HashIndex") -> tuple[Indices, Indices]:
        """The places here and in `other` of the hashes that both hold."""
        if len(self) > len(other):
            theirs, ours = other.meet(self)
            return ours, theirs
        present, theirs = other.find(self._sorted)
        return self._order[present].astype(np.intp), theirs


@cached(
    LRUCache(maxsize=20_000_000, getsizeof=len),
    key=lambda store, path, by: (path, by),
    lock=threading.Lock(),
)
def catalog_index(store: Store, path: str, by: Literal["keys", "digests"]) -> HashIndex:
    return HashIndex(hashes(getattr(read_catalog(store, path), by)))


def path_of(collection_id: str, entry: SegmentEntry) -> str:
    return data_path(collection_id) + segment_path(entry.id)


def on_newest(store: Store, name: str, read: Callable[[Snapshot], T]) -> T:
    """`read` one version of the index, and start again if a part of it is replaced meanwhile."""
    snapshot = read_snapshot(store, name)
    while True:
        try:
            return read(snapshot)
        except MissingSegment:
            if (newest := read_snapshot(store, name)).names_the_same(snapshot):
                raise
            snapshot = newest


def locate(
    store: Store, collection_id: str, segments: Sequence[SegmentEntry], keys: Sequence[str]
) -> Iterator[tuple[SegmentEntry, Indices, Indices]]:
    """For each segment with live files of these distinct keys: which keys, and their numbers."""
    wanted = HashIndex(hashes(keys))
    for entry in segments:
        which, numbers = wanted.meet(catalog_index(store, path_of(collection_id, entry), "keys"))
        if len(numbers) and (live := entry.live()[numbers]).any():
            yield entry, which[live], numbers[live]


class StoredFile(NamedTuple):
    segment: str
    number: int
    token: str
    digest: str | None  # None for a file that gave no image


def stored_files(
    store: Store, collection_id: str, generation: Generation, keys: Collection[str]
) -> dict[str, StoredFile]:
    """The live files of those of these distinct keys that have one."""
    files = {}
    segments = generation.segments if keys else []
    for entry, _, numbers in locate(store, collection_id, segments, list(keys)):
        catalog = read_catalog(store, path_of(collection_id, entry))
        for number in numbers.tolist():
            digest = catalog.digests[number] if number < entry.images else None
            files[catalog.keys[number]] = StoredFile(
                entry.id, number, catalog.tokens[number], digest
            )
    return files


def starting_with(keys: Sequence[str], prefix: str) -> range:
    """The places, among sorted keys, of those with this prefix."""
    past = bisect_right(keys, prefix, key=lambda key: key[: len(prefix)])
    return range(bisect_left(keys, prefix), past)

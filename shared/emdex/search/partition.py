"""Dealing segments to query workers."""

import threading
from collections.abc import Sequence

from cachetools import LRUCache, cached
from xxhash import xxh3_64_intdigest

from emdex.index.collection import Snapshot
from emdex.index.manifest import SegmentEntry

_SLACK = 1.05


def by_preference(item: str, workers: Sequence[str]) -> list[str]:
    """Rendezvous hashing: a worker that joins or leaves keeps the order of the others."""
    return sorted(workers, key=lambda worker: xxh3_64_intdigest(f"{worker}/{item}".encode()))


def assign(
    segments: Sequence[SegmentEntry], workers: Sequence[str]
) -> dict[str, list[SegmentEntry]]:
    """Each segment goes to the first worker in its order of preference that has room for it.

    The cap keeps partitions even where segments are too few for hashing alone to do so.
    """
    cap = _SLACK * sum(entry.rows for entry in segments) / len(workers)
    loads = dict.fromkeys(workers, 0)
    assigned: dict[str, list[SegmentEntry]] = {}
    for entry in sorted(segments, key=lambda entry: (-entry.rows, entry.id)):
        ranked = by_preference(entry.id, workers)
        roomy = (worker for worker in ranked if loads[worker] + entry.rows <= cap)
        worker = next(roomy, None) or min(ranked, key=loads.__getitem__)
        loads[worker] += entry.rows
        assigned.setdefault(worker, []).append(entry)
    return assigned


@cached(
    LRUCache(maxsize=256),
    key=lambda snapshot, workers: (snapshot.record.id, snapshot.manifest.version, *workers),
    lock=threading.Lock(),
)
def partitions(snapshot: Snapshot, workers: Sequence[str]) -> dict[str, list[SegmentEntry]]:
    return assign(
        [entry for entry in snapshot.manifest.live.segments if entry.live_images], workers
    )

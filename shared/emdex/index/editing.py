"""Changing a generation: deleting files, adding segments and compacting."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from emdex.index.lookup import StoredFile, path_of
from emdex.index.manifest import Generation, SegmentEntry
from emdex.index.segment import Segment, Sums, merge, read_table
from emdex.stores.base import Store
from emdex.stores.transaction import Transaction

SEGMENT_ROWS = 2048
_SMALL = SEGMENT_ROWS * 3 // 4
_WASTE = 0.15  # a segment with a greater share of deleted rows is written anew
_REWRITES = 4  # wasteful segments in one step, which bounds its time and memory


def _plus(total: Sequence[int], sums: Sums) -> list[int]:
    change = sums.sum(axis=0, dtype=object).tolist()  # Python's integers cannot overflow
    return [a + b for a, b in zip(total or [0] * len(change), change, strict=True)]


def delete_files(
    store: Store, collection_id: str, generation: Generation, files: Iterable[StoredFile]
) -> Generation:
    numbers = defaultdict(list)
    for file in files:
        numbers[file.segment].append(file.number)
    segments, sums = [], dict(generation.sums)
    for entry in generation.segments:
        if gone := numbers.get(entry.id):
            images, extra = [number for number in gone if number < entry.images], 0
            for method, total in sums.items():
                if images and (total or entry.extra):
                    stored = read_table(store, path_of(collection_id, entry), method)
                    sums[method] = _plus(total, -stored.sums[method][images])
                    extra = int(np.diff(stored.starts)[images].sum()) - len(images)
            entry = entry.without(gone, extra)
        if entry.live_size:
            segments.append(entry)
    live_images = sum(entry.live_images for entry in segments)
    return generation.replace(segments=segments, images=live_images, sums=sums)


def wasteful(generation: Generation) -> list[SegmentEntry]:
    return [entry for entry in generation.segments if entry.live_size < (1 - _WASTE) * entry.size]


def _to_rewrite(generation: Generation, incoming: int) -> list[SegmentEntry]:
    """A small segment joins a merge only of its own order of size, so each row is written a
    logarithmic number of times and small segments stay logarithmically few."""
    chosen = wasteful(generation)[:_REWRITES]
    rows = incoming + sum(entry.live_size for entry in chosen)
    for entry in sorted(generation.segments, key=lambda entry: entry.live_size):
        if entry.live_size < min(_SMALL, 2 * rows) and entry not in chosen:
            chosen.append(entry)
            rows += entry.live_size
    return chosen


def add_segments(
    transaction: Transaction, collection_id: str, generation: Generation, new: Sequence[Segment]
) -> Generation:
    """Add files whose keys have no live one, and do one step of compaction on the way."""
    old = _to_rewrite(generation, sum(len(each.catalog.keys) + each.extra for each in new))
    pieces = [(segment, np.ones(len(segment.catalog.keys), np.bool_)) for segment in new]
    for entry in old:
        path = path_of(collection_id, entry)
        pieces.append((Segment.read(transaction.store, path, generation.recipe), entry.live()))
    if not pieces:
        return generation

    replaced = {entry.id for entry in old}
    segments = [entry for entry in generation.segments if entry.id not in replaced]
    for segment in merge(pieces, generation.recipe, SEGMENT_ROWS):
        images, files = segment.catalog.images, len(segment.catalog.keys)
        segments.append(
            SegmentEntry(id=secrets.token_hex(8), images=images, files=files, extra=segment.extra)
        )
        segment.write(transaction, path_of(collection_id, segments[-1]))

    sums = dict(generation.sums)
    for segment in new:
        for method, added in segment.rows.sums.items():
            sums[method] = _plus(sums.get(method, []), added)
    images = generation.images + sum(segment.catalog.images for segment in new)
    return generation.replace(segments=segments, images=images, sums=sums)

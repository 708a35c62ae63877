"""Which images of a partition count: those that are live and pass the filters, and their groups."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from emdex.emd.signature import Mask
from emdex.index.fields import UNSET, Codes, FieldIndex, Keyed, field_index
from emdex.index.lookup import path_of, starting_with
from emdex.schema.filters import Filters
from emdex.search import tasks
from emdex.search.cache import LoadedSegment, SegmentCache
from emdex.search.conditions import accepted
from emdex.stores.base import Store


class Selector:
    def __init__(self, store: Store, cache: SegmentCache) -> None:
        self._store, self._cache = store, cache

    def field_index(self, query: tasks.Query, partition: tasks.Partition, field: str) -> FieldIndex:
        pattern, version = partition.key_pattern, partition.metadata_version
        return field_index(self._store, query.collection_id, pattern, version, field)

    def select(
        self, query: tasks.Query, partition: tasks.Partition
    ) -> list[tuple[LoadedSegment, Mask | None]]:
        """Each segment, with its images that are live and pass the filters; None for all."""
        # Smallest first: those are the ones that compaction may replace while the rest load.
        entries = partition.segments[::-1]
        segments = [self._cache.get(path_of(query.collection_id, entry)) for entry in entries]
        masks = [segment.live(entry) for segment, entry in zip(segments, entries, strict=True)]
        fields = partial(self.field_index, query, partition)
        masks = list(map(_both, masks, passing(partition.filters, fields, segments)))
        return [
            (segment, mask)
            for segment, mask in zip(segments, masks, strict=True)
            if mask is None or mask.any()
        ]


def passing(
    filters: Filters, fields: Callable[[str], FieldIndex], lists: Sequence[Keyed]
) -> list[Mask | None]:
    """For each list of sorted keys, the rows that pass; None for all."""
    masks = [_starting(rows.keys, filters.prefix) if filters.prefix else None for rows in lists]
    for name, condition in filters.where.items():
        field = fields(name)
        codes = [field.codes(rows) for rows in lists]
        masks = list(map(_both, masks, map(accepted(field, condition).take, codes)))
    return masks


def _both(mask: Mask | None, other: Mask | None) -> Mask | None:
    if mask is None or other is None:
        return other if mask is None else mask
    return mask & other


def _starting(keys: list[str], prefix: str) -> Mask:
    mask, span = np.zeros(len(keys), np.bool_), starting_with(keys, prefix)
    mask[span.start : span.stop] = True
    return mask


def group_codes(field: FieldIndex, segments: Sequence[LoadedSegment]) -> list[Codes]:
    """An image without the field is a group of its own."""
    groups = [field.codes(segment).copy() for segment in segments]
    free = len(field.texts)
    for codes in groups:
        alone = np.flatnonzero(codes == UNSET)
        codes[alone] = np.arange(free, free := free + len(alone))
    return groups

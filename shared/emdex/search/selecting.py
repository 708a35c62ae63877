"""Which images of a partition count: those that are live and pass the filters, and their groups."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from emdex.core.signature import Mask
from emdex.index.lookup import path_of, starting_with
from emdex.search import tasks
from emdex.search.columns import UNSET, Codes, Column
from emdex.search.shelf import Held, Shelf
from emdex.stores.base import Store


class Selector:
    def __init__(self, store: Store, shelf: Shelf) -> None:
        self._shelf = shelf
        self._columns = lru_cache(maxsize=16)(
            lambda collection_id, field, pattern, _: Column(store, collection_id, field, pattern)
        )
        self._reading_column = threading.Lock()

    def column(self, query: tasks.Query, partition: tasks.Partition, field: str) -> Column:
        with self._reading_column:
            return self._columns(
                query.collection_id, field, partition.key_pattern, partition.metadata_version
            )

    def select(
        self, query: tasks.Query, partition: tasks.Partition
    ) -> list[tuple[Held, Mask | None]]:
        """Each segment, with its images that are live and pass the filters; None for all."""
        # Smallest first: those are the ones that compaction may replace while the rest load.
        entries = partition.segments[::-1]
        segments = [self._shelf.get(path_of(query.collection_id, entry)) for entry in entries]
        masks = [held.live(entry) for held, entry in zip(segments, entries, strict=True)]
        if prefix := partition.filters.prefix:
            masks = list(map(_both, masks, (_starting(held.keys, prefix) for held in segments)))
        for field, condition in partition.filters.where.items():
            column = self.column(query, partition, field)
            codes = [column.codes(held) for held in segments]
            masks = list(map(_both, masks, map(column.accepted(condition).take, codes)))
        return [
            (held, mask)
            for held, mask in zip(segments, masks, strict=True)
            if mask is None or mask.any()
        ]


def _both(mask: Mask | None, other: Mask) -> Mask | None:
    return other if mask is None else mask & other


def _starting(keys: list[str], prefix: str) -> Mask:
    mask, span = np.zeros(len(keys), np.bool_), starting_with(keys, prefix)
    mask[span.start : span.stop] = True
    return mask


def group_codes(column: Column, segments: Sequence[Held]) -> list[Codes]:
    """An image without the field is a group of its own."""
    groups = [column.codes(held).copy() for held in segments]
    free = len(column.texts)
    for codes in groups:
        alone = np.flatnonzero(codes == UNSET)
        codes[alone] = np.arange(free, free := free + len(alone))
    return groups

"""Which images of a partition count: those that are live and pass the filters, and their groups.

Metadata values are compared as written: 3, 3.0 and "3" are one value, and "003" is another.
"""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from emdex.emd.signature import Mask
from emdex.index.lookup import HashIndex, hashes, path_of, starting_with
from emdex.index.metadata import field_values, key_pattern
from emdex.schema.collections import Value
from emdex.schema.filters import Range
from emdex.search import tasks
from emdex.search.cache import LoadedSegment, SegmentCache
from emdex.stores.base import Store

Codes = NDArray[np.int32]
UNSET = 0


def _text(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan


class FieldIndex:
    def __init__(self, store: Store, collection_id: str, field: str, pattern: str | None) -> None:
        self._field = field
        self._pattern = pattern if pattern and field in key_pattern(pattern).fields else None
        self.texts: list[str | None] = [None]  # by code; grows as segments bring new keys
        self._codes: dict[str, int] = {}
        self._numbers = np.array([math.nan])
        self._by_segment: WeakKeyDictionary[LoadedSegment, Codes] = WeakKeyDictionary()
        self._growing = threading.Lock()
        values = field_values(store, collection_id, field)
        pairs = np.fromiter(((hash(key), self._code(v)) for key, v in values), (np.int64, 2))
        self._set_keys, self._set_codes = HashIndex(pairs[:, 0]), pairs[:, 1].astype(np.int32)

    def _code(self, value: Value | None) -> int:
        if value is None:
            return UNSET
        code = self._codes.setdefault(text := _text(value), len(self.texts))
        if code == len(self.texts):
            self.texts.append(text)
        return code

    def codes(self, segment: LoadedSegment) -> Codes:
        with self._growing:
            if segment not in self._by_segment:
                codes = np.zeros(len(segment.keys), np.int32)
                if self._pattern:
                    match = key_pattern(self._pattern).match
                    codes[:] = [self._code(match(key).get(self._field)) for key in segment.keys]
                present, positions = self._set_keys.find(hashes(segment.keys))
                codes[present] = self._set_codes[positions]
                self._by_segment[segment] = codes
            return self._by_segment[segment]

    def accepted(self, condition: Value | list[Value] | Range) -> Mask:
        """By code, whether a value meets the condition. Call `codes` for every segment first."""
        with self._growing:
            if not isinstance(condition, Range):
                accepted = np.zeros(len(self.texts), np.bool_)
                choices = condition if isinstance(condition, list) else [condition]
                accepted[[self._codes.get(_text(value), UNSET) for value in choices]] = True
                accepted[UNSET] = False
                return accepted
            if isinstance(condition.min, str) or isinstance(condition.max, str):
                values = np.array([text or "" for text in self.texts], np.dtypes.StringDType())
                accepted = np.arange(len(values)) != UNSET
            else:
                new = [_number(text or "") for text in islice(self.texts, len(self._numbers), None)]
                values = self._numbers = np.append(self._numbers, new)
                accepted = np.ones(len(values), np.bool_)
        if condition.min is not None:
            accepted &= values >= condition.min
        if condition.max is not None:
            accepted &= values <= condition.max
        return accepted


class Selector:
    def __init__(self, store: Store, cache: SegmentCache) -> None:
        self._cache = cache
        self._field_indexes = lru_cache(maxsize=16)(
            lambda collection_id, field, pattern, _: FieldIndex(
                store, collection_id, field, pattern
            )
        )
        self._reading_field = threading.Lock()

    def field_index(self, query: tasks.Query, partition: tasks.Partition, field: str) -> FieldIndex:
        with self._reading_field:
            return self._field_indexes(
                query.collection_id, field, partition.key_pattern, partition.metadata_version
            )

    def select(
        self, query: tasks.Query, partition: tasks.Partition
    ) -> list[tuple[LoadedSegment, Mask | None]]:
        """Each segment, with its images that are live and pass the filters; None for all."""
        # Smallest first: those are the ones that compaction may replace while the rest load.
        entries = partition.segments[::-1]
        segments = [self._cache.get(path_of(query.collection_id, entry)) for entry in entries]
        masks = [segment.live(entry) for segment, entry in zip(segments, entries, strict=True)]
        if prefix := partition.filters.prefix:
            masks = list(
                map(_both, masks, (_starting(segment.keys, prefix) for segment in segments))
            )
        for field, condition in partition.filters.where.items():
            field_index = self.field_index(query, partition, field)
            codes = [field_index.codes(segment) for segment in segments]
            masks = list(map(_both, masks, map(field_index.accepted(condition).take, codes)))
        return [
            (segment, mask)
            for segment, mask in zip(segments, masks, strict=True)
            if mask is None or mask.any()
        ]


def _both(mask: Mask | None, other: Mask) -> Mask | None:
    return other if mask is None else mask & other


def _starting(keys: list[str], prefix: str) -> Mask:
    mask, span = np.zeros(len(keys), np.bool_), starting_with(keys, prefix)
    mask[span.start : span.stop] = True
    return mask


def group_codes(field_index: FieldIndex, segments: Sequence[LoadedSegment]) -> list[Codes]:
    """An image without the field is a group of its own."""
    groups = [field_index.codes(segment).copy() for segment in segments]
    free = len(field_index.texts)
    for codes in groups:
        alone = np.flatnonzero(codes == UNSET)
        codes[alone] = np.arange(free, free := free + len(alone))
    return groups

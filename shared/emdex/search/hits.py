"""From the nearest rows to hits: the best places of each file, none of which overlap."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emdex.emd.prepared import PreparedTable
from emdex.emd.ranking import Candidates, nearest
from emdex.emd.signature import Mask
from emdex.emd.terms import Term
from emdex.index.places import PAGE, Place, overlap
from emdex.search.cache import LoadedSegment

_NEIGHBOURS = 25  # no place overlaps more of the searched ones, itself included


class SelectedSegment(NamedTuple):
    segment: LoadedSegment
    tables: Mapping[str, PreparedTable]
    allowed: Mask | None  # by image
    groups: NDArray[np.int32] | None = None  # by image


class RankedRow(NamedTuple):
    distance: float
    segment: LoadedSegment
    row: int

    @property
    def image(self) -> int:
        return self.segment.image_of(self.row)


def nearest_images(
    terms: Sequence[Term], selected: Sequence[SelectedSegment], k: int, limit: float, threads: int
) -> list[tuple[RankedRow, SelectedSegment]]:
    """The best row of each of the k nearest images or groups, and of those tied with the last."""
    by_image = any(each.segment.has_places for each in selected)
    candidates, first = [], 0
    for segment, tables, allowed, groups in selected:
        if groups is None and by_image:
            groups = np.arange(first, first := first + segment.images, dtype=np.int32)
        by_row = None if groups is None else segment.by_row(groups)
        candidates.append(Candidates(tables, segment.searched(allowed), by_row))
    found = nearest(terms, candidates, k, max_distance=limit, threads=threads)
    return [
        (RankedRow(distance, selected[at].segment, row), selected[at])
        for distance, at, row in found
    ]


def nearest_places(
    terms: Sequence[Term],
    within: SelectedSegment,
    image: int,
    count: int,
    limit: float = math.inf,
    page: int | None = None,
) -> Iterator[RankedRow]:
    """One image's nearest place, then the nearest that overlaps no earlier one, and so on."""
    segment = within.segment
    rows = segment.searched(np.arange(segment.images) == image)
    if rows is not None and page is not None:
        rows = rows & (segment.places[:, PAGE] == page)
    kept: list[Place] = []
    ranked = nearest(
        terms, [Candidates(within.tables, rows)], count * _NEIGHBOURS, max_distance=limit
    )
    for distance, _, row in ranked:
        place = segment.place(row)
        if len(kept) < count and not any(overlap(place, other) for other in kept):
            kept.append(place)
            yield RankedRow(distance, segment, row)


def with_more_places(
    terms: Sequence[Term],
    best: Sequence[tuple[RankedRow, SelectedSegment]],
    places: int,
    k: int,
    limit: float,
) -> list[RankedRow]:
    """The k best hits if an image may give `places`. All are in the k nearest images."""
    hits: list[RankedRow] = []
    for first, within in best:
        if first.distance > limit:
            break
        if first.segment.starts[first.image + 1] - first.segment.starts[first.image] > 1:
            hits += nearest_places(terms, within, first.image, min(places, k), limit)
        else:
            hits.append(first)
        if len(hits) >= k:
            hits.sort(key=lambda hit: hit.distance)
            limit = hits[k - 1].distance
            hits = [hit for hit in hits if hit.distance <= limit]
    return hits

"""The exact k nearest rows of some segments: bound them all, and solve in order of bound."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from emdex.core.distances import Indices, emds, vector_distances
from emdex.core.ground import Query, pack
from emdex.core.leaders import Leaders
from emdex.core.prepared import Layouts, Prepared, layouts_of, prepare
from emdex.core.scan import scan
from emdex.core.signature import Floats, Mask
from emdex.core.terms import EmdTerm, Term, VectorTerm

__all__ = ["Candidates", "Prepared", "nearest", "prepare"]

_FIRST_WAVE = 1600  # rows for each hit that is wanted
_LEAST_BATCH = 16
_ROWS_TO_SCAN, _ROWS_TO_SOLVE = 8192, 256  # less than this is not worth a thread
_SPARE = 1e-9  # of a limit: above the rounding of a sum of terms in any order


@dataclass(frozen=True, eq=False)
class Candidates:
    """One segment: its tables by method, the rows that may be returned, and their groups."""

    tables: Mapping[str, Prepared]
    allowed: Mask | None = None
    groups: NDArray[np.int32] | None = None


def nearest(
    terms: Sequence[Term],
    segments: Sequence[Candidates],
    k: int,
    *,
    max_distance: float = math.inf,
    threads: int = 1,
) -> list[tuple[float, int, int]]:
    """(distance, segment, row) of the k nearest rows and of those tied with the last, sorted.

    Of rows at one distance, only the first k of each segment are returned. With groups, k counts
    groups, and a group's rows are those at its least distance.
    """
    if not segments or k < 1:
        return []
    k = min(k, 1 << 40)
    with ThreadPoolExecutor(threads) as pool:
        search = _Search(terms, segments, Leaders(k, max_distance), pool, threads)
        for first, end in _waves(search.starts, k):
            search.run(first, end)
    return search.leaders.hits(search.starts)


def _waves(starts: Indices, k: int) -> Iterator[tuple[int, int]]:
    """Growing runs of segments. The k-th best of one wave cuts the scan of the next short."""
    first = 0
    while first < len(starts) - 1:
        end = int(starts[:-1].searchsorted(max(8 * starts[first], _FIRST_WAVE * k)))
        yield first, end
        first = end


@dataclass(frozen=True)
class _Measure:
    """One term, and its method's table in every segment."""

    term: Term
    query: Query | None
    layouts: Layouts

    @classmethod
    def of(cls, term: Term, segments: Sequence[Candidates]) -> _Measure:
        tables = [segment.tables[term.method] for segment in segments]
        query = pack(term) if isinstance(term, EmdTerm) else None
        return cls(term, query, layouts_of(tables, len(term.emphasis)))


class _Search:
    def __init__(
        self,
        terms: Sequence[Term],
        segments: Sequence[Candidates],
        leaders: Leaders,
        pool: ThreadPoolExecutor,
        threads: int,
    ) -> None:
        measures = [_Measure.of(term, segments) for term in terms]
        sizes = measures[0].layouts["rows"]
        if any((measure.layouts["rows"] != sizes).any() for measure in measures[1:]):
            raise ValueError("the tables of a segment must have the same rows")
        # Vector terms go first: they are cheap and exact, and leave less room for the others.
        used = (measure for measure in measures if measure.term.weight > 0)
        self.measures = sorted(used, key=lambda measure: measure.query is not None)
        self.starts = np.zeros(len(sizes) + 1, np.intp)
        sizes.cumsum(out=self.starts[1:])
        self.segments, self.leaders, self.pool, self.threads = segments, leaders, pool, threads

    def run(self, first: int, end: int) -> None:
        """Offer the leaders every row of the segments `first:end` that could join them."""
        base, leaders = self.starts[first], self.leaders
        values = np.empty((len(self.measures), self.starts[end] - base))
        bounds = np.empty(values.shape[1])

        def bound(low: int, high: int) -> None:
            rows = slice(self.starts[first + low] - base, self.starts[first + high] - base)
            self._bound(first + low, first + high, values[:, rows], bounds[rows])

        self._share(bound, end - first, len(bounds) // _ROWS_TO_SCAN)
        ids = [each.groups for each in self.segments[first:end] if each.groups is not None]
        groups = np.concatenate(ids) if ids else None
        waiting = np.flatnonzero(bounds <= leaders.limit)
        size = max(leaders.k, _LEAST_BATCH)
        while len(waiting):
            if len(waiting) > size:
                waiting = waiting[bounds[waiting].argpartition(size)]
            batch, waiting = np.sort(waiting[:size]), waiting[size:]
            own = None if groups is None else groups[batch]
            limits = leaders.limits(own) + np.zeros(len(batch))
            leaders.offer(self._solve(base + batch, values[:, batch], limits), base + batch, own)
            limits = leaders.limits(None if groups is None else groups[waiting])
            waiting = waiting[bounds[waiting] <= limits]
            size *= 4

    def _share(self, work: Callable[[int, int], None], count: int, worthwhile: int) -> None:
        """Run `work(low, high)` over `range(count)`, on the threads if it is large enough."""
        pieces = min(count, worthwhile, 4 * self.threads)
        if self.threads == 1 or pieces < 2:
            work(0, count)
        else:
            edges = pairwise(count * piece // pieces for piece in range(pieces + 1))
            list(self.pool.map(lambda edge: work(*edge), edges))

    def _bound(self, first: int, end: int, values: Floats, bounds: Floats) -> None:
        """Each term's weighted bound, and their sum, which is NaN for a row that is not allowed."""
        bounds.fill(0)
        edges = pairwise((self.starts[first : end + 1] - self.starts[first]).tolist())
        for segment, (low, high) in zip(self.segments[first:end], edges, strict=True):
            if segment.allowed is not None:
                bounds[low:high] = np.where(segment.allowed, 0, np.nan)
        for measure, own in zip(self.measures, values, strict=True):
            term, layouts = measure.term, measure.layouts[first:end]
            if isinstance(term, VectorTerm):
                vector_distances(term, layouts, own)
            elif measure.query is not None:
                scan(measure.query, layouts, (self.leaders.limit - bounds) / term.weight, own)
            own *= term.weight
            bounds += own

    def _solve(self, places: Indices, values: Floats, limits: Floats) -> Floats:
        """The distances of some rows, or infinity for some of those that pass their limits."""
        segments = self.starts.searchsorted(places, "right") - 1
        rows, limits = places - self.starts[segments], limits * (1 + _SPARE)

        def solve(low: int, high: int) -> None:
            some = slice(low, high)
            for measure, own in zip(self.measures, values[:, some], strict=True):
                if measure.query is not None:
                    own.fill(0)
                    room = (limits[some] - values[:, some].sum(axis=0)) / measure.term.weight
                    exact = emds(measure.query, measure.layouts, segments[some], rows[some], room)
                    own[:] = measure.term.weight * exact

        self._share(solve, len(places), len(places) // _ROWS_TO_SOLVE)
        return sum(values, np.zeros(len(places)))

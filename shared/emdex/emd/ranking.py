"""The exact k nearest rows of some segments: bound them all, and solve in order of bound."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emdex.emd.exact import emds, vector_distances
from emdex.emd.ground import pack
from emdex.emd.prepared import PreparedTable, layouts_of, prepare
from emdex.emd.scan import scan
from emdex.emd.signature import Floats, Indices, Mask
from emdex.emd.taught import TaughtCosts
from emdex.emd.terms import EmdTerm, PartVersions, Term, VectorTerm

__all__ = ["Candidates", "PreparedTable", "nearest", "prepare"]

_FIRST_WAVE = 1600  # rows for each hit that is wanted
_LEAST_BATCH = 16
_ROWS_TO_SCAN, _ROWS_TO_SOLVE = 8192, 256  # less than this is not worth a thread
_SPARE = 1e-9  # of a limit: above the rounding of a sum of terms in any order


@dataclass(frozen=True, eq=False)
class Candidates:
    """One segment: its tables by method, the rows that may be returned, and their groups."""

    tables: Mapping[str, PreparedTable]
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
        search = _Search(terms, segments, TopK(k, max_distance), pool, threads)
        for first, end in _waves(search.starts, k):
            search.run(first, end)
    return search.top.hits(search.starts)


def _waves(starts: Indices, k: int) -> Iterator[tuple[int, int]]:
    """Growing runs of segments. The k-th best of one wave cuts the scan of the next short."""
    first = 0
    while first < len(starts) - 1:
        end = int(starts[:-1].searchsorted(max(8 * starts[first], _FIRST_WAVE * k)))
        yield first, end
        first = end


class _TermTables:
    """One term, and its method's table in every segment."""

    def __init__(self, term: Term, segments: Sequence[Candidates]) -> None:
        tables = [segment.tables[term.method] for segment in segments]
        self.term, self.layouts = term, layouts_of(tables, len(term.emphasis))
        self.query = self._plain = pack(term) if isinstance(term, EmdTerm) else None
        self._taught = None
        if isinstance(term, EmdTerm) and self.query is not None and self.query.taught.any():
            self._taught = TaughtCosts(term, tables, self.layouts)
            self.layouts = self._taught.layouts
            plain = tuple(part for part in term.parts if isinstance(part, PartVersions))
            self._plain = pack(replace(term, parts=plain)) if plain else None

    def bound(self, first: int, end: int, limits: Floats, out: Floats) -> None:
        """At most the unweighted term, for each row of the segments `first:end`."""
        if isinstance(self.term, VectorTerm):
            vector_distances(self.term, self.layouts[first:end], out)
        elif self._taught is None:
            assert self.query is not None
            scan(self.query, self.layouts[first:end], limits, out)
        else:
            assert self.query is not None
            ceilings, costs = limits * self.query.mass, np.zeros(len(out))
            self._taught.add_own_costs(first, end, self.query.fractions, ceilings, costs)
            if plain := self._plain:
                scan(plain, self.layouts[first:end], (ceilings - costs) / plain.mass, out)
                costs += out * plain.mass
            np.divide(costs, self.query.mass, out=out)


class _Search:
    def __init__(
        self,
        terms: Sequence[Term],
        segments: Sequence[Candidates],
        top: TopK,
        pool: ThreadPoolExecutor,
        threads: int,
    ) -> None:
        scorers = [_TermTables(term, segments) for term in terms]
        sizes = scorers[0].layouts["rows"]
        if any((scorer.layouts["rows"] != sizes).any() for scorer in scorers[1:]):
            raise ValueError("the tables of a segment must have the same rows")
        # Vector terms go first: they are cheap and exact, and leave less room for the others.
        used = (scorer for scorer in scorers if scorer.term.weight > 0)
        self.scorers = sorted(used, key=lambda scorer: scorer.query is not None)
        self.starts = np.zeros(len(sizes) + 1, np.intp)
        sizes.cumsum(out=self.starts[1:])
        self.segments, self.top, self.pool, self.threads = segments, top, pool, threads

    def run(self, first: int, end: int) -> None:
        """Offer the top k every row of the segments `first:end` that could join it."""
        base, top = self.starts[first], self.top
        values = np.empty((len(self.scorers), self.starts[end] - base))
        bounds = np.empty(values.shape[1])

        def bound(low: int, high: int) -> None:
            rows = slice(self.starts[first + low] - base, self.starts[first + high] - base)
            self._bound(first + low, first + high, values[:, rows], bounds[rows])

        self._in_parallel(bound, end - first, len(bounds) // _ROWS_TO_SCAN)
        ids = [each.groups for each in self.segments[first:end] if each.groups is not None]
        groups = np.concatenate(ids) if ids else None
        waiting = np.flatnonzero(bounds <= top.limit)
        size = max(top.k, _LEAST_BATCH)
        while len(waiting):
            if len(waiting) > size:
                waiting = waiting[bounds[waiting].argpartition(size)]
            batch, waiting = np.sort(waiting[:size]), waiting[size:]
            own = None if groups is None else groups[batch]
            limits = top.limits(own) + np.zeros(len(batch))
            top.offer(self._solve(base + batch, values[:, batch], limits), base + batch, own)
            limits = top.limits(None if groups is None else groups[waiting])
            waiting = waiting[bounds[waiting] <= limits]
            size *= 4

    def _in_parallel(self, work: Callable[[int, int], None], count: int, worthwhile: int) -> None:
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
        for scorer, own in zip(self.scorers, values, strict=True):
            scorer.bound(first, end, (self.top.limit - bounds) / scorer.term.weight, own)
            own *= scorer.term.weight
            bounds += own

    def _solve(self, positions: Indices, values: Floats, limits: Floats) -> Floats:
        """The distances of some rows, or infinity for some of those that pass their limits."""
        segments = self.starts.searchsorted(positions, "right") - 1
        rows, limits = positions - self.starts[segments], limits * (1 + _SPARE)

        def solve(low: int, high: int) -> None:
            some = slice(low, high)
            for scorer, own in zip(self.scorers, values[:, some], strict=True):
                if scorer.query is not None:
                    own.fill(0)
                    room = (limits[some] - values[:, some].sum(axis=0)) / scorer.term.weight
                    exact = emds(scorer.query, scorer.layouts, segments[some], rows[some], room)
                    own[:] = scorer.term.weight * exact

        self._in_parallel(solve, len(positions), len(positions) // _ROWS_TO_SOLVE)
        return sum(values, np.zeros(len(positions)))


Groups = NDArray[np.int32]


class TopK:
    """Keeps the k nearest rows, or the nearest rows of the k nearest groups, with all ties."""

    def __init__(self, k: int, limit: float) -> None:
        self.k, self.limit = k, limit
        self._distances: Floats = np.empty(0)
        self._positions: NDArray[np.intp] = np.empty(0, np.intp)
        self._groups: Groups = np.empty(0, np.int32)  # in order; empty in a search without groups

    def limits(self, groups: Groups | None) -> Any:
        """The greatest distance that is of use: for rows of these groups, or for any row."""
        if groups is None or not len(self._groups):
            return self.limit
        at = self._groups[:-1].searchsorted(groups)
        return np.where(self._groups[at] == groups, self._distances[at], self.limit)

    def offer(self, distances: Floats, positions: NDArray[np.intp], groups: Groups | None) -> None:
        distances = best = np.concatenate([self._distances, distances])
        positions = np.concatenate([self._positions, positions])
        if groups is not None:
            groups = np.concatenate([self._groups, groups])
            order = groups.argsort(kind="stable")
            distances, positions, groups = distances[order], positions[order], groups[order]
            opens = np.append(True, groups[1:] != groups[:-1])
            best = np.minimum.reduceat(distances, np.flatnonzero(opens))
        if len(best) >= self.k:
            self.limit = min(self.limit, float(np.partition(best, self.k - 1)[self.k - 1]))
        kept = distances <= self.limit
        if groups is not None:
            kept &= distances == best[opens.cumsum() - 1]
            self._groups = groups[kept]
        self._distances, self._positions = distances[kept], positions[kept]

    def hits(self, starts: NDArray[np.intp]) -> list[tuple[float, int, int]]:
        """(distance, segment, row), sorted. Segment s holds the places from `starts[s]` on."""
        order = np.lexsort((self._positions, self._distances))
        if len(self._groups):  # of a group's tied rows in one segment, only the first can be shown
            segments = starts.searchsorted(self._positions[order], "right")
            _, firsts = np.unique(segments << 32 | self._groups[order].view(np.uint32), True)
            order = order[np.sort(firsts)]
        distances, positions = self._distances[order], self._positions[order]
        segments, k = starts.searchsorted(positions, "right") - 1, min(self.k, len(order))
        kept = np.ones(len(order), bool)
        if len(order) > k:
            kept[k:] = (distances[k:] != distances[:-k]) | (segments[k:] != segments[:-k])
        columns = distances, segments, positions - starts[segments]
        return list(zip(*(column[kept].tolist() for column in columns), strict=True))

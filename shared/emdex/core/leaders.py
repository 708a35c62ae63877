"""The best rows found so far, and how near another must be to join them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emdex.core.signature import Floats

Groups = NDArray[np.int32]


class Leaders:
    """Keeps the k nearest rows, or the nearest rows of the k nearest groups, with all ties."""

    def __init__(self, k: int, limit: float) -> None:
        self.k, self.limit = k, limit
        self._distances: Floats = np.empty(0)
        self._places: NDArray[np.intp] = np.empty(0, np.intp)
        self._groups: Groups = np.empty(0, np.int32)  # in order; empty in a search without groups

    def limits(self, groups: Groups | None) -> Any:
        """The greatest distance that is of use: for rows of these groups, or for any row."""
        if groups is None or not len(self._groups):
            return self.limit
        at = self._groups[:-1].searchsorted(groups)
        return np.where(self._groups[at] == groups, self._distances[at], self.limit)

    def offer(self, distances: Floats, places: NDArray[np.intp], groups: Groups | None) -> None:
        distances = best = np.concatenate([self._distances, distances])
        places = np.concatenate([self._places, places])
        if groups is not None:
            groups = np.concatenate([self._groups, groups])
            order = groups.argsort(kind="stable")
            distances, places, groups = distances[order], places[order], groups[order]
            opens = np.append(True, groups[1:] != groups[:-1])
            best = np.minimum.reduceat(distances, np.flatnonzero(opens))
        if len(best) >= self.k:
            self.limit = min(self.limit, float(np.partition(best, self.k - 1)[self.k - 1]))
        kept = distances <= self.limit
        if groups is not None:
            kept &= distances == best[opens.cumsum() - 1]
            self._groups = groups[kept]
        self._distances, self._places = distances[kept], places[kept]

    def hits(self, starts: NDArray[np.intp]) -> list[tuple[float, int, int]]:
        """(distance, segment, row), sorted. Segment s holds the places from `starts[s]` on."""
        order = np.lexsort((self._places, self._distances))
        if len(self._groups):  # of a group's tied rows in one segment, only the first can be shown
            segments = starts.searchsorted(self._places[order], "right")
            _, firsts = np.unique(segments << 32 | self._groups[order].view(np.uint32), True)
            order = order[np.sort(firsts)]
        distances, places = self._distances[order], self._places[order]
        segments, k = starts.searchsorted(places, "right") - 1, min(self.k, len(order))
        kept = np.ones(len(order), bool)
        if len(order) > k:
            kept[k:] = (distances[k:] != distances[:-k]) | (segments[k:] != segments[:-k])
        columns = distances, segments, places - starts[segments]
        return list(zip(*(column[kept].tolist() for column in columns), strict=True))

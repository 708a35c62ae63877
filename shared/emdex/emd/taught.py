"""The parts of a query that a classifier stands for, and their own cost in each image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emdex.emd.jit import kernel
from emdex.emd.prepared import Layouts, PreparedTable
from emdex.emd.signature import WEIGHT_UNITS, Floats, Singles
from emdex.emd.simd import pointer
from emdex.emd.terms import EmdTerm, TaughtPart

_SPARE = 1e-10  # above the solver's rounding of costs


class TaughtCosts:
    """The costs of a term's taught parts in some segments, where the kernels find them.

    A layout's `costs` is the address of a row of addresses, one for each part of the term.
    """

    def __init__(self, term: EmdTerm, tables: Sequence[PreparedTable], layouts: Layouts) -> None:
        self.parts = {n: p for n, p in enumerate(term.parts) if isinstance(p, TaughtPart)}
        self._tables = tables
        self._alive: list[Singles] = []
        self._addresses = np.zeros((len(tables), len(term.parts)), np.int64)
        self.layouts = layouts.copy()
        rows = np.arange(len(tables)) * self._addresses.strides[0]
        self.layouts["costs"] = self._addresses.ctypes.data + rows

    def add_own_costs(
        self, first: int, end: int, fractions: Floats, ceilings: Floats, out: Floats
    ) -> None:
        """Add to `out`, for each row of the segments `first:end`, what the parts cost if each has
        the image to itself. Parts only compete for room, so that is a lower bound."""
        for number, part in self.parts.items():
            costs = [table.costs(part.classifier) for table in self._tables[first:end]]
            self._alive += costs
            self._addresses[first:end, number] = [each.ctypes.data for each in costs]
            _own_costs(self.layouts[first:end], number, fractions[number], ceilings, out)


@kernel(_nrt=False, error_model="numpy")
def _own_costs(layouts: Any, part: int, mass: float, ceilings: Floats, out: Floats) -> None:
    """One supply is moved most cheaply by filling the clusters in order of cost.

    What is not yet placed costs at least as much as the cluster filled last, which bounds the
    total at each step. A row stops once that passes its ceiling.
    """
    at = 0
    for segment in layouts:
        offsets, weights = pointer(segment.offsets, np.int64), pointer(segment.weights, np.uint16)
        costs = pointer(pointer(segment.costs, np.int64)[part], np.float32)
        for row in range(segment.rows):
            left, spent, level, filled = mass, 0.0, 0.0, -1.0
            while left > 0 and level < 1 and out[at] + spent + left * level <= ceilings[at]:
                level = 1.0
                for cluster in range(offsets[row], offsets[row + 1]):
                    level = min(level, costs[cluster] if costs[cluster] > filled else 1.0)
                if out[at] + spent + left * level > ceilings[at]:
                    break
                room = 0
                for cluster in range(offsets[row], offsets[row + 1]):
                    room += weights[cluster] * (costs[cluster] == level)
                moved = min(left, room / WEIGHT_UNITS)
                left, spent, filled = left - moved, spent + moved * level, level
            out[at] += max(spent + left * level - _SPARE * mass, 0.0)
            at += 1


def shares(table: PreparedTable, part: TaughtPart) -> NDArray[np.float64]:
    """For each row, its weight times the probability of the material, summed over its clusters."""
    stored = table.table
    held = stored.weights * (1 - table.costs(part.classifier))
    return np.add.reduceat(held, stored.offsets[:-1], dtype=np.float64) / WEIGHT_UNITS

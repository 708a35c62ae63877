"""A table of signatures as the kernels read it, with a byte for each coordinate.

Images are sorted by their number of clusters and cut into blocks of `LANES`. The codes are laid
out [block][cluster][pair of dimensions][image][2], so one vector holds two coordinates of a
cluster of every image in a block. An image with fewer clusters than its block repeats its last.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emdex.emd.classifier import Classifier
from emdex.emd.jit import kernel, step
from emdex.emd.signature import Floats, Mask, SignatureTable, Singles
from emdex.emd.simd import LINE, pointer

LANES = 64
MOST_CLUSTERS = 1024
_CLASSIFIERS = 8  # whose costs a table remembers
# The scan adds up `weight * code` in 16 bits, for RUN pairs of dimensions at a time.
RUN, LARGEST_WEIGHT, WEIGHT_OF_RUN = 32, 64, 1024

_ADDRESSES = ("centers", "weights", "offsets", "codes", "order", "slots", "low", "steps")
_NUMBERS = ("costs", "rows", "dimensions", "most_clusters", "integers")
# Stored codes are used only under this name. Give it a new one when `encode` gives other arrays.
CODES = "codes-1"
_CODED = (CODES, "order", "slots", "low", "steps")
Codes = Mapping[str, NDArray[Any]]
LAYOUT = np.dtype(
    [(name, np.int64) for name in _ADDRESSES + _NUMBERS] + [("grid", float), ("unit", float)]
)
Layouts = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """`layout` holds the addresses of `arrays`, so one kernel call can cover many segments."""

    table: SignatureTable
    arrays: tuple[NDArray[Any], ...]
    layout: bytes
    regions: Mask | None = None  # the clusters that own pixels; None for all
    _costs: dict[bytes, Singles] = field(default_factory=dict)

    def costs(self, classifier: Classifier) -> Singles:
        """For each cluster, the probability that it is not the classifier's material."""
        if (costs := self._costs.pop(classifier.identity, None)) is None:
            costs = classifier.costs(self.table.centers, self.table.grid)
            if self.regions is not None:
                costs[~self.regions] = 1
        for oldest in list(self._costs)[: 1 - _CLASSIFIERS]:
            self._costs.pop(oldest, None)
        self._costs[classifier.identity] = costs
        return costs

    @cached_property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must not keep the addresses."""
        coded = len(self.arrays) == len(_ADDRESSES)
        return partial(prepare, coded=coded, regions=self.regions), (self.table,)


def prepare(
    table: SignatureTable,
    *,
    coded: bool = True,
    regions: Mask | None = None,
    codes: Codes | None = None,
) -> PreparedTable:
    """A vector method needs no byte codes. They do not depend on D, so that may change.

    If `codes` holds what `encode` gave for this table, nothing is computed and no centre is read.
    """
    stored = np.float32 if table.grid is None else np.int16
    table = SignatureTable(
        np.require(table.centers, stored, ("C", "A")),
        np.require(table.weights, np.uint16, ("C", "A")),
        np.require(table.offsets, np.int64, ("C", "A")),
        table.grid,
    )
    sizes = np.diff(table.offsets)
    if (
        table.offsets[0] != 0
        or not table.offsets[-1] == len(table.centers) == len(table.weights)
        or np.any((sizes < 1) | (sizes > MOST_CLUSTERS))
    ):
        raise ValueError(f"a table must hold 1 to {MOST_CLUSTERS} clusters for each image")
    if table.grid is None and not np.isfinite(table.centers).all():
        raise ValueError("a table must hold finite numbers")
    layout = np.zeros(1, LAYOUT)
    layout["rows"], layout["dimensions"] = len(table), table.centers.shape[1]
    layout["most_clusters"] = sizes.max(initial=0)
    layout["integers"], layout["grid"] = table.grid is not None, table.grid or 1.0
    arrays: tuple[NDArray[Any], ...] = (table.centers, table.weights, table.offsets)
    _record(layout, arrays)
    if coded and codes and CODES in codes:
        scanned, *others = (codes[name] for name in _CODED)
        if scanned.ctypes.data % LINE:
            (scanned := _aligned(len(scanned)))[:] = codes[CODES]
        layout["unit"], arrays = codes["unit"], (*arrays, scanned, *others)
        _record(layout, arrays)
    elif coded and len(table):
        arrays = _add_codes(layout, arrays, sizes)
    return PreparedTable(table, arrays, layout.tobytes(), regions)


def encode(table: SignatureTable) -> Codes:
    """The arrays to store beside a table that has rows, the one to be aligned first."""
    prepared = prepare(table)
    unit = np.frombuffer(prepared.layout, LAYOUT)["unit"]
    return dict(zip(_CODED, prepared.arrays[3:], strict=True), unit=unit)


def _aligned(size: int) -> NDArray[np.uint8]:
    room = np.empty(size + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][:size]


def layouts_of(segments: Sequence[PreparedTable], dimensions: int) -> Layouts:
    layouts = np.frombuffer(b"".join([segment.layout for segment in segments]), LAYOUT)
    if (layouts["dimensions"] != dimensions).any():
        raise ValueError(f"the query has {dimensions} dimensions and the images do not")
    return layouts


def _record(layout: Layouts, arrays: tuple[NDArray[Any], ...]) -> None:
    for name, array in zip(_ADDRESSES, arrays, strict=False):
        layout[name] = array.ctypes.data


def _add_codes(
    layout: Layouts, arrays: tuple[NDArray[Any], ...], sizes: NDArray[np.int64]
) -> tuple[NDArray[Any], ...]:
    dimensions = arrays[0].shape[1]
    pairs = (dimensions + 1) // 2
    order = np.argsort(-sizes, kind="stable").astype(np.int32)
    slots = np.cumsum(np.append(0, sizes[order[::LANES]]))
    codes = _aligned(slots[-1] * pairs * LANES * 2)

    low, high = np.zeros((2, 2 * pairs))
    low[:dimensions], high[:dimensions] = _extent(arrays[0]) * layout["grid"]
    # Steps are whole multiples of one unit, so an even emphasis gives exact integer weights.
    finest = (high - low) / 255
    runs = np.add.reduceat(finest, np.arange(0, 2 * pairs, 2 * RUN))
    unit = max(finest.max() / LARGEST_WEIGHT, runs.max() / (WEIGHT_OF_RUN - 2 * RUN), 1e-60)
    layout["unit"], steps = unit, np.ceil(finest / unit) * unit

    arrays = (*arrays, codes, order, slots, low, steps)
    _record(layout, arrays)
    most = int(sizes.max())
    inverse = np.divide(1, steps, out=np.zeros_like(steps), where=steps > 0)
    _encode(layout, inverse, np.zeros(most * dimensions + 1), np.zeros(2 * pairs, np.uint8))
    return arrays


def _extent(centers: NDArray[Any]) -> Floats:
    """The least and the greatest value in each dimension. NumPy is far quicker on long rows."""
    whole = len(centers) - len(centers) % 64
    long = centers[:whole].reshape(-1, 64 * centers.shape[1])
    few = [long.min(axis=0), long.max(axis=0)] if whole else []
    rows = np.vstack([centers[whole:], *(row.reshape(64, -1) for row in few)])
    return np.array([rows.min(axis=0), rows.max(axis=0)], float)


@step
def read_centers(segment: Any, first: int, end: int, out: Any) -> None:
    """The centres of the clusters `first:end`, exactly as the table gives them."""
    start, count = first * segment.dimensions, (end - first) * segment.dimensions
    grid = segment.grid
    if segment.integers:
        integers = pointer(segment.centers, np.int16)
        for at in range(count):
            out[at] = integers[start + at] * grid
    else:
        singles = pointer(segment.centers, np.float32)
        for at in range(count):
            out[at] = singles[start + at]


@kernel(_nrt=False)
def _encode(layouts: Any, inverse_steps: Floats, scratch: Floats, cluster: Any) -> None:
    """Fill `codes` with `round((centre - low) / step)`, which is off by at most half a step."""
    segment = layouts[0]
    offsets, order = pointer(segment.offsets, np.int64), pointer(segment.order, np.int32)
    slots, low = pointer(segment.slots, np.int64), pointer(segment.low, np.float64)
    codes, coded = pointer(segment.codes, np.uint16), pointer(cluster.ctypes.data, np.uint16)
    centers = pointer(scratch.ctypes.data, np.float64)
    dimensions, pairs = segment.dimensions, len(cluster) // 2
    for position in range(-(-segment.rows // LANES) * LANES):
        block, lane, row = (
            position // LANES,
            position % LANES,
            order[min(position, segment.rows - 1)],
        )
        read_centers(segment, offsets[row], offsets[row + 1], centers)
        for slot in range(slots[block], slots[block + 1]):
            at = min(slot - slots[block], offsets[row + 1] - offsets[row] - 1) * dimensions
            for k in range(dimensions):
                cluster[k] = np.int32((centers[at + k] - low[k]) * inverse_steps[k] + 0.5)
            for pair in range(pairs):
                codes[(slot * pairs + pair) * LANES + lane] = coded[pair]

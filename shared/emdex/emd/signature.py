"""Signatures, one at a time and packed into tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Stored weights are whole multiples of 1 / WEIGHT_UNITS, so they sum to exactly 1.
WEIGHT_UNITS = 1 << 15


@dataclass(frozen=True, eq=False)
class Signature:
    """An image or a part as weighted clusters, which is what the EMD compares.

    Parameters
    ----------
    centers
        (clusters, dimensions) array: each cluster's place in the method's feature space.
    weights
        (clusters,) array: the share of the area that each stands for. They sum to 1.

    Examples
    --------
    >>> import numpy as np
    >>> black = emdex.Signature(np.array([[0.0]]), np.array([1.0]))
    >>> halves = emdex.Signature(np.array([[0.0], [100.0]]), np.array([0.5, 0.5]))
    >>> emdex.emd(black, halves, scale=1), emdex.emd(black, halves, scale=1, fraction=0.5)
    (0.5, 0.0)
    """

    centers: Floats
    weights: Floats

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Signature)
            and np.array_equal(self.centers, other.centers)
            and np.array_equal(self.weights, other.weights)
        )


def spans(offsets: NDArray[Any], chosen: Indices) -> tuple[NDArray[np.int64], Indices]:
    """Of items laid end to end from `offsets`: the offsets of some, and where their parts lie."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    starts = np.cumsum(np.concatenate([[0], sizes]), dtype=np.int64)
    return starts, np.repeat(offsets[chosen] - starts[:-1], sizes) + np.arange(starts[-1])


def _encode(centers: Floats, grid: float | None) -> NDArray[Any]:
    if grid is None:
        return centers.astype(np.float32)
    return np.clip(np.rint(centers / grid), -32767, 32767).astype(np.int16)


def _decode(centers: NDArray[Any], grid: float | None) -> Floats:
    return centers.astype(np.float64) * (grid or 1.0)


def rounded(centers: NDArray[Any], weights: NDArray[Any], grid: float | None) -> Signature:
    """The nearest signature that a table holds without loss. `weights` may have any sum."""
    edges = np.cumsum(weights, dtype=np.float64)
    units = np.diff(np.rint(edges * (WEIGHT_UNITS / edges[-1])), prepend=0.0)
    kept = units > 0
    return Signature(_decode(_encode(centers[kept], grid), grid), units[kept] / WEIGHT_UNITS)


@dataclass(frozen=True, eq=False)
class SignatureTable:
    """Signatures end to end: row i owns the clusters `offsets[i]:offsets[i + 1]`.

    `centers` is int16 in steps of `grid`, or float32 where `grid` is None.
    """

    centers: NDArray[Any]
    weights: NDArray[np.uint16]
    offsets: NDArray[np.int64]
    grid: float | None

    @classmethod
    def pack(
        cls, signatures: Sequence[Signature], dimensions: int, grid: float | None
    ) -> SignatureTable:
        centers = np.concatenate([np.empty((0, dimensions)), *(s.centers for s in signatures)])
        weights = np.concatenate([np.empty(0), *(s.weights for s in signatures)])
        return cls(
            _encode(centers, grid),
            np.rint(weights * WEIGHT_UNITS).astype(np.uint16),
            np.cumsum([0, *(len(s.weights) for s in signatures)], dtype=np.int64),
            grid,
        )

    @classmethod
    def join(cls, tables: Sequence[SignatureTable]) -> SignatureTable:
        sizes = np.concatenate([[0], *(np.diff(table.offsets) for table in tables)])
        return cls(
            np.concatenate([table.centers for table in tables]),
            np.concatenate([table.weights for table in tables]),
            np.cumsum(sizes, dtype=np.int64),
            tables[0].grid,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Signature:
        clusters = slice(self.offsets[row], self.offsets[row + 1])
        return Signature(
            _decode(self.centers[clusters], self.grid),
            self.weights[clusters].astype(np.float64) / WEIGHT_UNITS,
        )

    def take(self, rows: NDArray[np.intp]) -> SignatureTable:
        offsets, clusters = spans(self.offsets, rows)
        return SignatureTable(self.centers[clusters], self.weights[clusters], offsets, self.grid)

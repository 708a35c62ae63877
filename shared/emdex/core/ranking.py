"""The exact k nearest rows of some segments."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emdex.core.flow import flow
from emdex.core.signature import Mask, Signature, SignatureTable
from emdex.core.terms import EmdTerm, Term


@dataclass(frozen=True, eq=False)
class Prepared:
    table: SignatureTable

    @property
    def nbytes(self) -> int:
        return self.table.centers.nbytes + self.table.weights.nbytes + self.table.offsets.nbytes


def prepare(table: SignatureTable, scale: float | None) -> Prepared:
    return Prepared(table)


@dataclass(frozen=True, eq=False)
class Candidates:
    """One segment: its tables by method, the rows that may be returned, and their groups."""

    tables: Mapping[str, Prepared]
    allowed: Mask | None = None
    groups: NDArray[np.int32] | None = None


def _distance(term: Term, signature: Signature) -> float:
    if isinstance(term, EmdTerm):
        return flow(term, signature)[0]
    gaps = np.abs(term.vector - signature.centers[0])
    if term.metric == "canberra":
        gaps /= np.maximum(np.abs(term.vector) + np.abs(signature.centers[0]), 1e-300)
    return float((term.emphasis * gaps).sum())


def nearest(
    terms: Sequence[Term],
    segments: Sequence[Candidates],
    k: int,
    *,
    max_distance: float = math.inf,
    threads: int = 1,
) -> list[tuple[float, int, int]]:
    """(distance, segment, row) of the k nearest rows, and of those tied with the last, sorted."""
    hits = sorted(
        (sum(t.weight * _distance(t, segment.tables[t.method].table[row]) for t in terms), at, row)
        for at, segment in enumerate(segments)
        for row in range(len(segment.tables[terms[0].method].table))
        if segment.allowed is None or segment.allowed[row]
    )
    best: dict[object, float] = {}
    kept = []
    for distance, at, row in hits:
        if distance > max_distance:
            break
        groups = segments[at].groups
        if best.setdefault((at, row) if groups is None else groups[row], distance) == distance:
            kept.append((distance, at, row))
        if len(best) >= k:
            max_distance = distance
    return kept

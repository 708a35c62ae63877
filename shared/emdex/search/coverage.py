"""How much of each image shows a query's parts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from emdex.emd.coverage import coverage
from emdex.emd.signature import Floats
from emdex.emd.terms import EmdTerm, Term
from emdex.index.lookup import Rows
from emdex.methods.base import EmdMethod
from emdex.search import tasks
from emdex.search.cache import LoadedSegment


def estimator(
    query: tasks.Query, terms: Sequence[Term], tolerance: float | None
) -> Callable[[LoadedSegment, Rows], Floats]:
    """What estimates the shares of a segment's rows, by the EMD method of greatest weight."""
    term = max((t for t in terms if isinstance(t, EmdTerm)), key=lambda term: term.weight)
    method = query.recipe.method(term.method)
    assert isinstance(method, EmdMethod)
    reach = method.tolerance if tolerance is None else tolerance
    parts = tuple(replace(p, versions=tuple(map(method.regions, p.versions))) for p in term.parts)
    regions = replace(term, parts=parts)
    return lambda segment, rows: np.minimum(
        coverage(regions, segment.table(method), reach, rows) / method.region_share, 1
    )


def hit_coverage(
    query: tasks.Query,
    terms: Sequence[Term],
    hits: Sequence[tuple[float, str, str | None, tuple[LoadedSegment, int]]],
) -> dict[str, list[float]]:
    cover, by_segment = estimator(query, terms, None), defaultdict(list)
    for *_, (segment, row) in hits:
        by_segment[segment].append(row)
    return {
        segment.keys[row]: covered.tolist()
        for segment, rows in by_segment.items()
        for row, covered in zip(rows, cover(segment, np.array(rows)), strict=True)
    }

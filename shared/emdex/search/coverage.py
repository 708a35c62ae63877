"""How much of each image shows a query's parts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from emdex.emd.coverage import coverage
from emdex.emd.signature import Floats
from emdex.emd.taught import shares
from emdex.emd.terms import EmdTerm, PartVersions, TaughtPart, Term
from emdex.index.lookup import Rows
from emdex.methods.base import EmdMethod
from emdex.search import tasks
from emdex.search.cache import LoadedSegment

Estimator = Callable[[LoadedSegment, Rows], Floats]  # gives rows x parts


def estimator(query: tasks.Query, terms: Sequence[Term], tolerance: float | None) -> Estimator:
    """By the EMD method of greatest weight. Plain parts need a `tolerance`."""
    term = max((t for t in terms if isinstance(t, EmdTerm)), key=lambda term: term.weight)
    method = query.recipe.method(term.method)
    assert isinstance(method, EmdMethod)

    def weight(part: PartVersions | TaughtPart, segment: LoadedSegment, rows: Rows) -> Floats:
        if isinstance(part, TaughtPart):
            return shares(segment.table(method), part)[rows]
        assert tolerance is not None
        regions = replace(part, versions=tuple(map(method.regions, part.versions)))
        return coverage(replace(term, parts=(regions,)), segment.table(method), tolerance, rows)[
            :, 0
        ]

    return lambda segment, rows: np.minimum(
        np.transpose([weight(part, segment, rows) for part in term.parts]) / method.region_share, 1
    )


def hit_coverage(
    cover: Estimator, hits: Sequence[tuple[float, str, str | None, tuple[LoadedSegment, int]]]
) -> dict[str, list[float]]:
    by_segment = defaultdict(list)
    for *_, (segment, row) in hits:
        by_segment[segment].append(row)
    return {
        segment.keys[row]: covered.tolist()
        for segment, rows in by_segment.items()
        for row, covered in zip(rows, cover(segment, np.array(rows)), strict=True)
    }

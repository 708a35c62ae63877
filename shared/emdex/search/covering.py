"""How much of each image shows a query's parts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from emdex.core.coverage import coverage
from emdex.core.signature import Floats
from emdex.core.terms import EmdTerm, Term
from emdex.index.lookup import Rows
from emdex.methods.base import EmdMethod
from emdex.search import tasks
from emdex.search.shelf import Held


def estimator(
    query: tasks.Query, terms: Sequence[Term], tolerance: float | None
) -> Callable[[Held, Rows], Floats]:
    """What estimates the shares of a segment's rows, by the EMD method of greatest weight."""
    term = max((t for t in terms if isinstance(t, EmdTerm)), key=lambda term: term.weight)
    method = query.recipe.method(term.method)
    assert isinstance(method, EmdMethod)
    reach = method.tolerance if tolerance is None else tolerance
    parts = tuple(replace(p, versions=tuple(map(method.regions, p.versions))) for p in term.parts)
    regions = replace(term, parts=parts)
    return lambda held, rows: np.minimum(
        coverage(regions, held.table(method), reach, rows) / method.region_share, 1
    )


def hit_coverage(
    query: tasks.Query,
    terms: Sequence[Term],
    hits: Sequence[tuple[float, str, str | None, tuple[Held, int]]],
) -> dict[str, list[float]]:
    cover, by_segment = estimator(query, terms, None), defaultdict(list)
    for *_, (held, row) in hits:
        by_segment[held].append(row)
    return {
        held.keys[row]: covered.tolist()
        for held, rows in by_segment.items()
        for row, covered in zip(rows, cover(held, np.array(rows)), strict=True)
    }

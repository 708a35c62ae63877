"""How much of each image shows a query's parts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from emdex.emd.coverage import coverage
from emdex.emd.signature import Floats, Indices, Mask
from emdex.emd.taught import shares
from emdex.emd.terms import EmdTerm, PartVersions, TaughtPart, Term
from emdex.index.places import PIXEL_AREA, PIXELS
from emdex.methods.base import EmdMethod
from emdex.search import tasks
from emdex.search.cache import LoadedSegment
from emdex.search.hits import RankedRow

Estimator = Callable[[LoadedSegment, Indices], Floats]  # gives rows x parts


def estimator(query: tasks.Query, terms: Sequence[Term], tolerance: float | None) -> Estimator:
    """By the EMD method of greatest weight. Plain parts need a `tolerance`."""
    term = max((t for t in terms if isinstance(t, EmdTerm)), key=lambda term: term.weight)
    method = query.recipe.method(term.method)
    assert isinstance(method, EmdMethod)

    def weight(part: PartVersions | TaughtPart, segment: LoadedSegment, rows: Indices) -> Floats:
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


def image_shares(
    cover: Estimator, segment: LoadedSegment, allowed: Mask | None
) -> tuple[Floats, Floats]:
    """For each allowed image, its share of the one part and the area of that in square metres,
    which is NaN if unknown. Only the places that divide a page without overlap count."""
    chosen = np.ones(len(segment.keys), bool) if allowed is None else allowed
    pixels, areas = segment.places[:, PIXELS], segment.places[:, PIXEL_AREA]
    rows = np.flatnonzero(segment.by_row(chosen) & (pixels > 0))
    images = segment.by_row(np.arange(len(chosen)))[rows]
    shares, pixels, areas = cover(segment, rows)[:, 0], pixels[rows], areas[rows]

    def total(values: Floats) -> Floats:
        return np.bincount(images, values, len(chosen))[chosen].astype(float)

    weights = pixels / np.bincount(images, pixels)[images]
    return total(shares * weights).clip(0, 1), total(
        shares * pixels * np.where(areas, areas, np.nan)
    )


def hit_coverage(cover: Estimator, hits: Sequence[RankedRow]) -> list[list[float]]:
    """The shares of each hit's own page or place."""
    by_segment = defaultdict(list)
    for hit in hits:
        by_segment[hit.segment].append(hit.row)
    covered = {
        (segment, row): shares.tolist()
        for segment, rows in by_segment.items()
        for row, shares in zip(rows, cover(segment, np.array(rows)), strict=True)
    }
    return [covered[hit.segment, hit.row] for hit in hits]

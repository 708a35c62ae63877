"""How much of each image shows a texture."""

from typing import Any

import numpy as np

from emdex.core.distances import Indices
from emdex.core.ground import Query, image_room, measure, pack, read_image
from emdex.core.jit import kernel
from emdex.core.prepared import Prepared, layouts_of
from emdex.core.signature import WEIGHT_UNITS, Floats
from emdex.core.simd import load, splat, store
from emdex.core.solver import WIDTH, padded
from emdex.core.terms import EmdTerm


def coverage(
    term: EmdTerm, prepared: Prepared, tolerance: float, rows: Indices | None = None
) -> Floats:
    """Rows x parts: the weight of the clusters within `tolerance` of any cluster of the part."""
    query = pack(term)
    layouts = layouts_of([prepared], len(query.gains))
    chosen = np.arange(len(prepared.table))[slice(None) if rows is None else rows]
    columns = int(layouts["most_clusters"][0])
    reach = np.inf if tolerance >= 1 else float(-np.log1p(-tolerance))
    scratch = image_room(len(query.gains), columns)
    spans = np.empty(query.most_rows * (columns + WIDTH))
    shares = np.zeros((len(chosen), len(term.parts)))
    _coverage(query, layouts, chosen, reach, scratch, spans, np.empty(columns + WIDTH), shares)
    return shares


@kernel(_nrt=False)
def _coverage(
    query: Query,
    layouts: Any,
    rows: Indices,
    reach: float,
    scratch: Floats,
    spans: Floats,
    nearest: Floats,
    shares: Floats,
) -> None:
    for at in range(len(rows)):
        image = read_image(layouts[0], rows[at], scratch)
        stride = padded(image.columns)
        for part in range(len(query.fractions)):
            for column in range(0, stride, WIDTH):
                store(nearest, column, splat(np.inf, WIDTH))
            for version in range(query.parts[part], query.parts[part + 1]):
                first, end = query.versions[version], query.versions[version + 1]
                measure(query, first, end, image, spans, 0)
                for cell in range(0, (end - first) * stride, stride):
                    for column in range(0, stride, WIDTH):
                        span = load(spans, cell + column, WIDTH)
                        store(nearest, column, min(load(nearest, column, WIDTH), span))
            for column in range(image.columns):
                shares[at, part] += (
                    (nearest[column] <= reach) * image.weights[column] / WEIGHT_UNITS
                )

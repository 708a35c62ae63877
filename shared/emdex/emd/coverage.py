"""How much of each image shows a texture."""

from typing import Any

import numpy as np

from emdex.emd.ground import PackedQuery, image_room, l1_distances, pack, read_image
from emdex.emd.jit import kernel
from emdex.emd.prepared import PreparedTable, layouts_of
from emdex.emd.signature import WEIGHT_UNITS, Floats, Indices
from emdex.emd.simd import load, splat, store
from emdex.emd.solver import WIDTH, padded
from emdex.emd.terms import EmdTerm


def coverage(
    term: EmdTerm, prepared: PreparedTable, tolerance: float, rows: Indices | None = None
) -> Floats:
    """Rows x parts: the weight of the clusters within `tolerance` of any cluster of the part."""
    query = pack(term)
    layouts = layouts_of([prepared], len(query.gains))
    chosen = np.arange(len(prepared.table))[slice(None) if rows is None else rows]
    columns = int(layouts["most_clusters"][0])
    reach = np.inf if tolerance >= 1 else float(-np.log1p(-tolerance))
    scratch = image_room(len(query.gains), columns)
    l1 = np.empty(query.most_rows * (columns + WIDTH))
    shares = np.zeros((len(chosen), len(term.parts)))
    _coverage(query, layouts, chosen, reach, scratch, l1, np.empty(columns + WIDTH), shares)
    return shares


@kernel(_nrt=False)
def _coverage(
    query: PackedQuery,
    layouts: Any,
    rows: Indices,
    reach: float,
    scratch: Floats,
    l1: Floats,
    nearest: Floats,
    shares: Floats,
) -> None:
    """`shares[row, part] = sum(weight[j] * (min(l1[i, j]) <= reach))`, the least being over the
    clusters i of all the part's versions. The ground distance rises with l1."""
    for at in range(len(rows)):
        image = read_image(layouts[0], rows[at], scratch)
        stride = padded(image.columns)
        for part in range(len(query.fractions)):
            for column in range(0, stride, WIDTH):
                store(nearest, column, splat(np.inf, WIDTH))
            for version in range(query.parts[part], query.parts[part + 1]):
                first, end = query.versions[version], query.versions[version + 1]
                l1_distances(query, first, end, image, l1, 0)
                for cell in range(0, (end - first) * stride, stride):
                    for column in range(0, stride, WIDTH):
                        span = load(l1, cell + column, WIDTH)
                        store(nearest, column, min(load(nearest, column, WIDTH), span))
            for column in range(image.columns):
                shares[at, part] += (
                    (nearest[column] <= reach) * image.weights[column] / WEIGHT_UNITS
                )

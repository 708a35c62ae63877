"""Exact distances from one term of a query to chosen rows."""

from typing import Any

import numpy as np

from emdex.emd.ground import (
    ImageClusters,
    PackedQuery,
    fetch_image,
    image_room,
    l1_distances,
    read_image,
    similarity,
)
from emdex.emd.jit import inlined, kernel, step
from emdex.emd.prepared import Layouts, read_centers
from emdex.emd.signature import WEIGHT_UNITS, Floats, Indices
from emdex.emd.simd import convert, load, magnitude, pointer, splat, store, total
from emdex.emd.solver import (
    COLUMN_BITS,
    COST_UNITS,
    MASS_UNITS,
    NOWHERE,
    VALUE,
    WIDTH,
    Problem,
    padded,
    problem_in,
    solve,
    workspace_size,
)
from emdex.emd.terms import VERSION_TIE, VectorTerm

_SPARE = 1e-9  # above all rounding in the solver's bound, so that it never stops at a tie
_LANE_NUMBERS = np.arange(WIDTH)
_VECTORS_AT_ONCE = 16


def emds(
    query: PackedQuery, layouts: Layouts, segments: Indices, rows: Indices, limits: Floats
) -> Floats:
    """The EMD to each row, or infinity for some of those where it passes the row's limit."""
    columns, out = int(layouts["most_clusters"].max()), np.empty(len(rows))
    workspace = np.empty(workspace_size(query.most_rows, columns), np.int64)
    scratch = image_room(len(query.gains), columns)
    _emds(query, layouts, segments, rows, limits, workspace, scratch, query.parts.copy(), out)
    return out


@step
def _fill(
    p: Problem, query: PackedQuery, chosen: Any, first: int, end: int, image: ImageClusters
) -> int:
    """Make the chosen versions of the parts `first:end` the problem's rows, and count those."""
    stride, rows = padded(image.columns), 0
    for part in range(first, end):
        start, stop = query.versions[chosen[part]], query.versions[chosen[part] + 1]
        if query.taught[part]:
            costs = pointer(image.costs[part], np.float32)
            for at in range(stride):  # the exponent that gives this ground distance
                own = np.float64(costs[image.first + min(at, image.columns - 1)])
                p.l1[rows * stride + at] = -np.log1p(-own)
        else:
            l1_distances(query, start, stop, image, p.l1, rows)
        for cluster in range(start, stop):
            p.supply[rows] = int(query.masses[cluster] * MASS_UNITS)
            rows += 1
    for at in range(0, stride, WIDTH):
        column = load(_LANE_NUMBERS, 0, WIDTH) + at
        padding = (image.columns - 1 - column) >> 63 & NOWHERE
        for row in range(rows):
            ground = 1 - similarity(load(p.l1, row * stride + at, WIDTH))
            cost = convert(ground * COST_UNITS, np.int64) & VALUE
            store(p.costs, row * stride + at, max(cost, padding) | column | row << COLUMN_BITS)
    return rows


@step
def _cost(
    p: Problem,
    query: PackedQuery,
    chosen: Any,
    first: Any,
    end: int,
    image: ImageClusters,
    ceiling: float,
) -> float:
    """The cost of moving the chosen versions of the parts `first:end` into the image."""
    mass = 0.0
    for part in range(first, end):
        mass += query.fractions[part]
    for column in range(image.columns):
        p.room[column] = image.weights[column] * (MASS_UNITS // WEIGHT_UNITS)
    rows = _fill(p, query, chosen, first, end, image)
    return solve(p, rows, image.columns, mass > 1 - 1e-12, ceiling + _SPARE * mass)


@inlined
def _choose(
    p: Problem, query: PackedQuery, chosen: Any, part: int, image: ImageClusters, ceiling: float
) -> float:
    """Choose the part's nearest version, and return its own cost."""
    best, nearest = np.inf, query.parts[part]
    for version in range(query.parts[part], query.parts[part + 1]):
        chosen[part] = version
        cost = _cost(p, query, chosen, part, part + 1, image, min(best, ceiling))
        if cost < best - VERSION_TIE * query.fractions[part]:
            best, nearest = cost, version
    chosen[part] = nearest
    return best


@inlined
def _joint_cost(
    p: Problem, query: PackedQuery, chosen: Any, image: ImageClusters, ceiling: float
) -> float:
    """Parts compete for room, so together they cost at least the sum of their own costs."""
    parts, apart = len(query.fractions), 0.0
    for part in range(parts):
        if parts == 1 or query.parts[part + 1] - query.parts[part] > 1:
            apart += _choose(p, query, chosen, part, image, ceiling - apart)
            if parts == 1 or apart == np.inf:
                return apart
    return _cost(p, query, chosen, np.intp(0), parts, image, ceiling)


@kernel(_nrt=False, error_model="numpy")
def _emds(
    query: PackedQuery,
    layouts: Any,
    segments: Indices,
    rows: Indices,
    limits: Floats,
    workspace: Any,
    scratch: Floats,
    chosen: Any,
    out: Floats,
) -> None:
    """`out[i] = min(sum(flow * ground)) / mass` for row `rows[i]` of segment `segments[i]`.

    The solver's dual never exceeds that minimum, so a row may stop at infinity once the dual
    passes its limit.
    """
    for at in range(len(rows)):
        image = read_image(layouts[segments[at]], rows[at], scratch)
        if at + 1 < len(rows):
            fetch_image(layouts[segments[at + 1]], rows[at + 1])
        p = problem_in(workspace, query.most_rows, image.columns)
        # The margin keeps a limit from deciding between versions that tie.
        ceiling = (limits[at] + 1000 * VERSION_TIE) * query.mass
        out[at] = _joint_cost(p, query, chosen, image, ceiling) / query.mass


def vector_distances(term: VectorTerm, layouts: Layouts, out: Floats) -> None:
    """The distances to all the rows of some segments, end to end."""
    # Lanes past the last dimension read the next row, and count for nothing.
    vector, emphasis = np.zeros((2, len(term.vector) + WIDTH))
    vector[:-WIDTH], emphasis[:-WIDTH] = term.vector, term.emphasis
    scratch = np.zeros(_VECTORS_AT_ONCE * len(vector))
    _vector_distances(vector, emphasis, term.metric == "canberra", layouts, scratch, out)


@kernel(_nrt=False, error_model="numpy")
def _vector_distances(
    vector: Floats, emphasis: Floats, canberra: bool, layouts: Any, scratch: Floats, out: Floats
) -> None:
    """`sum(emphasis * |p - q|)` for each row's one centre p; Canberra divides each term by
    `|p| + |q|`."""
    done, values = 0, pointer(scratch.ctypes.data, np.float64)
    for segment in layouts:
        for first in range(0, segment.rows, _VECTORS_AT_ONCE):
            end = min(first + _VECTORS_AT_ONCE, segment.rows)
            read_centers(segment, first, end, values)
            for row in range(end - first):
                sums = splat(0.0, WIDTH)
                for k in range(0, segment.dimensions, WIDTH):
                    p, q = load(values, row * segment.dimensions + k, WIDTH), load(vector, k, WIDTH)
                    gap = magnitude(p - q)
                    if canberra:
                        gap = gap / max(magnitude(p) + magnitude(q), 1e-300)
                    sums = sums + gap * load(emphasis, k, WIDTH)
                out[done] = total(sums)
                done += 1

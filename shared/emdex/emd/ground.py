"""Ground distances from a query's clusters to one image's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emdex.emd.jit import step
from emdex.emd.prepared import read_centers
from emdex.emd.signature import Floats, Signature
from emdex.emd.simd import LINE, line_start, load, magnitude, pointer, prefetch, splat, store
from emdex.emd.solver import ROW, WIDTH, padded
from emdex.emd.terms import EmdTerm, PartVersions, TaughtPart


class PackedQuery(NamedTuple):
    """The clusters of every version of every part, end to end, the heaviest of each first."""

    centers: Floats
    masses: Floats  # a version's masses sum to its part's fraction
    handicaps: Floats  # by cluster, that of its version
    versions: NDArray[np.int64]  # version v owns the clusters versions[v]:versions[v + 1]
    parts: NDArray[np.int64]  # part p owns the versions parts[p]:parts[p + 1]
    fractions: Floats
    taught: NDArray[np.bool_]  # by part; such a part has one cluster, whose centre is not read
    gains: Floats  # emphasis / D
    mass: float  # of all the parts
    most_rows: int  # the most clusters that one version of each part can add up to


def pack(term: EmdTerm) -> PackedQuery:
    excess = max(1.0, sum(part.fraction for part in term.parts))  # by rounding
    fractions = [part.fraction / excess for part in term.parts]
    centers, masses, handicaps = [], [], []
    supply = (Signature(np.zeros((1, len(term.emphasis))), np.ones(1)),)
    parts = [p if isinstance(p, PartVersions) else PartVersions(supply, 1) for p in term.parts]
    for part, fraction in zip(parts, fractions, strict=True):
        for n, version in enumerate(part.versions):
            order = (-version.weights).argsort(kind="stable")
            centers.append(version.centers[order])
            masses.append(version.weights[order] * (fraction / version.weights.sum()))
            handicaps += [part.handicap(n)] * len(order)
    query = PackedQuery(
        np.concatenate(centers, dtype=float).clip(-1e100, 1e100),
        np.concatenate(masses, dtype=float),
        np.array(handicaps, float),
        np.array([0, *map(len, masses)], np.int64).cumsum(),
        np.array([0, *(len(part.versions) for part in parts)], np.int64).cumsum(),
        np.array(fractions, float),
        np.array([isinstance(part, TaughtPart) for part in term.parts]),
        np.asarray(term.emphasis, float) / term.scale,
        float(sum(fractions)),
        sum(max(len(version.weights) for version in part.versions) for part in parts),
    )
    if query.most_rows > ROW or query.centers.shape[1:] != query.gains.shape:
        raise ValueError(f"a query has at most {ROW} clusters, and an emphasis for each dimension")
    if not np.isfinite(
        query.centers.sum() + query.masses.sum() + query.gains.sum() + sum(handicaps)
    ):
        raise ValueError("a query must hold finite numbers")
    if min(query.masses.min(), query.gains.min(), *handicaps) < 0:
        raise ValueError("a query's weights, emphasis and handicaps must not be negative")
    return query


class ImageClusters(NamedTuple):
    centers: Any  # dimensions x padded columns
    weights: Any  # in WEIGHT_UNITS
    columns: int  # its clusters
    first: int  # the place of the first in its table
    costs: Any  # by part, the address of a taught part's costs in that table


def image_room(dimensions: int, clusters: int) -> Floats:
    """Scratch memory for `read_image`."""
    return np.zeros(2 * dimensions * (clusters + WIDTH) + WIDTH)


@step
def fetch_image(segment: Any, row: int) -> None:
    """Start to read a row that is wanted soon."""
    offsets, centers = pointer(segment.offsets, np.int64), pointer(segment.centers, np.uint8)
    size = segment.dimensions * (2 if segment.integers else 4)
    for at in range(offsets[row] * size, offsets[row + 1] * size, LINE):
        prefetch(centers, at)
    prefetch(pointer(segment.weights, np.uint16), offsets[row])


@step
def read_image(segment: Any, row: int, scratch: Floats) -> ImageClusters:
    offsets = pointer(segment.offsets, np.int64)
    first, columns, dimensions = offsets[row], offsets[row + 1] - offsets[row], segment.dimensions
    stride, centers = padded(columns), pointer(line_start(scratch), np.float64)
    plain = pointer(line_start(scratch) + 8 * stride * dimensions, np.float64)
    read_centers(segment, first, first + columns, plain)
    for at in range(0, stride, WIDTH):
        for k in range(dimensions):
            for lane in range(WIDTH):
                centers[k * stride + at + lane] = plain[(at + lane) * dimensions + k]
    weights = pointer(segment.weights + 2 * first, np.uint16)
    return ImageClusters(centers, weights, columns, first, pointer(segment.costs, np.int64))


@step
def l1_distances(
    query: PackedQuery, first: int, end: int, image: ImageClusters, out: Any, top: int
) -> None:
    """`L1 / D + handicap` from the query's clusters `first:end` to the image's.

    They go into `out`, from its row `top` on.
    """
    dimensions, centers = len(query.gains), pointer(query.centers.ctypes.data, np.float64)
    stride = padded(image.columns)
    for i0 in range(first, end, 4):  # four sums at once hide the latency of each
        i1, i2, i3 = min(i0 + 1, end - 1), min(i0 + 2, end - 1), min(i0 + 3, end - 1)
        for at in range(0, stride, WIDTH):
            s0, s1 = splat(query.handicaps[i0], WIDTH), splat(query.handicaps[i1], WIDTH)
            s2, s3 = splat(query.handicaps[i2], WIDTH), splat(query.handicaps[i3], WIDTH)
            for k in range(dimensions):
                values, gain = load(image.centers, k * stride + at, WIDTH), query.gains[k]
                s0 = s0 + magnitude(values - centers[i0 * dimensions + k]) * gain
                s1 = s1 + magnitude(values - centers[i1 * dimensions + k]) * gain
                s2 = s2 + magnitude(values - centers[i2 * dimensions + k]) * gain
                s3 = s3 + magnitude(values - centers[i3 * dimensions + k]) * gain
            store(out, (top + i0 - first) * stride + at, s0)
            store(out, (top + i1 - first) * stride + at, s1)
            store(out, (top + i2 - first) * stride + at, s2)
            store(out, (top + i3 - first) * stride + at, s3)


@step
def similarity(l1: Any) -> Any:
    """`exp(-l1)` for a vector: within 1e-12 in doubles, and exactly 1 at 0."""
    t = min(l1, 40.0) * (1 / 256)
    root = 1 - t * (1 - t * (1 / 2 - t * (1 / 6 - t * (1 / 24 - t * (1 / 120)))))
    for _ in range(8):
        root = root * root
    return root

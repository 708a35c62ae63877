"""A lower bound on the EMD of every row, from the byte codes.

Each query cluster moves to the image's nearest cluster, as if that had room for it. The distance
between codes, less what rounding can have added to it, is at most the true one. With whole weights
w, `sum(w |p - q|) / 2 = sum(w p) / 2 + sum(w q) / 2 - sum(w min(p, q))`, and only the last sum
depends on both. The sums wrap at 16 bits, which can only make a distance smaller.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emdex.emd.ground import PackedQuery, similarity
from emdex.emd.jit import inlined, kernel, step
from emdex.emd.prepared import LANES, LARGEST_WEIGHT, RUN, WEIGHT_OF_RUN, Layouts
from emdex.emd.signature import Floats
from emdex.emd.simd import (
    any_at_most,
    convert,
    line_start,
    load,
    pair_products,
    pointer,
    prefetch,
    splat,
    store,
    view,
)

_BYTES = 2 * LANES
_WORDS = LANES // 2
_TILE = 3  # query clusters that share each load of codes
_FEW = LANES // 20  # so few rows of a block are quicker to solve than to scan
_BIAS = RUN // 2 + 1  # more than halving can round away, so that no sum falls below zero
_SINGLE_ERROR = 1.0005  # above the relative error of sums and powers in float32
_SPARE = 1e-10  # above the solver's rounding of costs


class _Coded(NamedTuple):
    """The query in one segment's codes. A word holds a pair of bytes, twice."""

    weights: NDArray[np.uint32]  # by pair of dimensions
    codes: NDArray[np.uint32]  # clusters x pairs
    halves: NDArray[np.uint16]  # clusters x runs: sum(w q) / 2 + _BIAS
    offsets: NDArray[np.float32]  # by cluster: what to add to a distance between codes
    image_halves: NDArray[np.uint16]  # slots x runs x LANES: sum(w p) / 2 in the current block
    lanes: NDArray[np.float32]  # a number for each image of the current block
    first_pair: int  # those before it have no emphasis, and are not read


def scan(query: PackedQuery, layouts: Layouts, limits: Floats, out: Floats) -> None:
    """Bounds for all the rows of some segments, end to end.

    A row's bound may be left weaker than it could be once it passes the row's limit.
    """
    if not layouts["codes"][layouts["rows"] > 0].all():
        raise ValueError("a table that is compared by the EMD must be prepared with a scale")
    clusters, pairs = len(query.masses), (len(query.gains) + 1) // 2
    runs = -(-pairs // RUN)
    coded = _Coded(
        np.empty(pairs, np.uint32),
        np.empty((clusters, pairs), np.uint32),
        np.empty((clusters, runs), np.uint16),
        np.empty(clusters, np.float32),
        np.empty((int(layouts["most_clusters"].max()) * runs + 1) * LANES, np.uint16),
        np.empty(LANES, np.float32),
        int((query.gains > 0).argmax()) // 2,
    )
    used = np.sort(query.gains[query.gains > 0])
    _scan(query, float(used[len(used) // 2]) if len(used) else 1.0, coded, layouts, limits, out)


@step
def _shift(runs: int) -> int:
    """How far each run's sum is shifted so that the total of all fits 16 bits."""
    shift = 0
    while 1 << shift < runs:
        shift += 1
    return shift


@step
def _unit(query: PackedQuery, usual_gain: float, segment: Any) -> float:
    """The `L1 / D` that a weight of 1 stands for: exact for most dimensions, if that fits."""
    steps, unit, run = pointer(segment.steps, np.float64), usual_gain * segment.unit, 0.0
    for k in range(segment.dimensions):
        worth = query.gains[k] * steps[k]
        run = worth + (run if k % (2 * RUN) else 0.0)
        unit = max(unit, max(worth / LARGEST_WEIGHT, run / WEIGHT_OF_RUN))
    return float(unit)


@step
def _encode(query: PackedQuery, unit: float, segment: Any, coded: _Coded) -> None:
    low, steps = pointer(segment.low, np.float64), pointer(segment.steps, np.float64)
    weights, codes = (
        pointer(coded.weights.ctypes.data, np.uint8),
        pointer(coded.codes.ctypes.data, np.uint8),
    )
    pairs, runs = len(coded.weights), coded.halves.shape[1]
    for k in range(2 * pairs):
        gain = query.gains[k] if k < segment.dimensions else 0.0
        at = k // 2 * 4 + k % 2
        weights[at] = weights[at + 2] = int(gain * steps[k] / unit + 1e-9)
    for cluster in range(len(query.masses)):
        beyond, slack = query.handicaps[cluster], 0.0
        for run in range(runs):
            total = 0
            for k in range(2 * RUN * run, min(2 * RUN * (run + 1), segment.dimensions)):
                # All stored values lie in the coded range, so the way to it adds to each distance.
                value = query.centers[cluster, k] - low[k]
                inside = min(max(value, 0.0), 255 * steps[k])
                beyond += query.gains[k] * abs(value - inside)
                exact = inside / max(steps[k], 1e-300)
                at, code = k // 2 * 4 + k % 2, int(exact + 0.5)
                codes[4 * pairs * cluster + at] = codes[4 * pairs * cluster + at + 2] = code
                slack += weights[at] * (0.5 + abs(exact - code))
                total += weights[at] * code
            coded.halves[cluster, run] = total // 2 + _BIAS
        coded.offsets[cluster] = min(beyond - unit * (slack + 2 * _BIAS * runs + 1), 1e30)


@step
def _bytes(word: int) -> Any:
    return view(splat(word, _WORDS), np.uint8)


@step
def _sum_block(codes: Any, slots: int, coded: _Coded) -> None:
    pairs, runs = len(coded.weights), coded.halves.shape[1]
    halves = pointer(line_start(coded.image_halves), np.uint16)
    for slot in range(slots):
        for run in range(runs):
            half = splat(np.uint16(0), LANES)
            for pair in range(max(RUN * run, coded.first_pair), min(RUN * (run + 1), pairs)):
                values = load(codes, (slot * pairs + pair) * _BYTES, _BYTES)
                half = half + (pair_products(values, _bytes(coded.weights[pair])) >> 1)
            store(halves, (slot * runs + run) * LANES, half)


@step
def _nearest(codes: Any, slots: int, coded: _Coded, clusters: Any, ahead: int, pace: int) -> Any:
    """For three query clusters, half the distance to the nearest code of each image.

    Meanwhile it fetches the codes from `ahead` on, `pace` bytes for each vector that it reads.
    """
    a, b, c = clusters
    pairs, runs = len(coded.weights), coded.halves.shape[1]
    weights, words = (
        pointer(coded.weights.ctypes.data, np.uint32),
        pointer(coded.codes.ctypes.data, np.uint32),
    )
    halves, shift = pointer(line_start(coded.image_halves), np.uint16), _shift(runs)
    least_a = least_b = least_c = splat(np.uint16(0xFFFF), LANES)
    for slot in range(slots):
        total_a = total_b = total_c = splat(np.uint16(0), LANES)
        for run in range(runs):
            half = load(halves, (slot * runs + run) * LANES, LANES)
            sum_a = half + coded.halves[a, run]
            sum_b = half + coded.halves[b, run]
            sum_c = half + coded.halves[c, run]
            for pair in range(max(RUN * run, coded.first_pair), min(RUN * (run + 1), pairs)):
                at = slot * pairs + pair
                prefetch(codes, ahead + at * pace)
                values, weight = load(codes, at * _BYTES, _BYTES), _bytes(weights[pair])
                sum_a = sum_a - pair_products(min(values, _bytes(words[a * pairs + pair])), weight)
                sum_b = sum_b - pair_products(min(values, _bytes(words[b * pairs + pair])), weight)
                sum_c = sum_c - pair_products(min(values, _bytes(words[c * pairs + pair])), weight)
            total_a = total_a + (sum_a >> shift)
            total_b = total_b + (sum_b >> shift)
            total_c = total_c + (sum_c >> shift)
        least_a, least_b = min(least_a, total_a), min(least_b, total_b)
        least_c = min(least_c, total_c)
    return least_a, least_b, least_c


@inlined
def _block_similarity(
    query: PackedQuery, coded: _Coded, unit: float, codes: Any, slots: int
) -> Any:
    """At least 1 - EMD for each image of a block; `coded.lanes` says how much each one needs."""
    needed, worth = load(coded.lanes, 0, LANES), unit * (2 << _shift(coded.halves.shape[1]))
    # The next block is fetched over most passes through this one, so that neither waits.
    vectors, passes = slots * len(coded.weights), min(max(len(query.masses) // 4, 2), 8)
    ahead = vectors * _BYTES
    # A cluster that is not yet measured counts as a perfect match.
    done, later = splat(np.float32(0), LANES), query.mass
    for part in range(len(query.fractions)):
        later -= query.fractions[part]
        best = splat(np.float32(0), LANES)
        for version in range(query.parts[part], query.parts[part + 1]):
            end, left = query.versions[version + 1], query.fractions[part]
            found, to_beat = splat(np.float32(0), LANES), max(best, needed - done - later)
            for first in range(query.versions[version], end, _TILE):
                tile = first, min(first + 1, end - 1), min(first + 2, end - 1)
                pace = -(-_BYTES // passes) if ahead < 2 * vectors * _BYTES else 0
                nearest = _nearest(codes, slots, coded, tile, ahead, pace)
                ahead += vectors * pace
                for cluster in range(first, min(first + _TILE, end)):
                    l1 = convert(nearest[cluster - first], np.float32) * worth
                    l1 = max(l1 + coded.offsets[cluster], 0.0)
                    found = found + similarity(l1) * query.masses[cluster]
                    left -= query.masses[cluster]
                if not any_at_most(to_beat, (found + left) * _SINGLE_ERROR**2):
                    break
            best = max(best, found + left)
        done = done + best
    return done * (_SINGLE_ERROR / query.mass)


@kernel(_nrt=False, error_model="numpy")
def _scan(
    query: PackedQuery, usual_gain: float, coded: _Coded, layouts: Any, limits: Floats, out: Floats
) -> None:
    """`out[row] <= sum(mass[i] * min(ground[i, j])) / mass`, over query clusters i and the row's
    clusters j. No flow can cost less, since each unit of mass goes to some j."""
    start = 0
    for segment in layouts:
        if segment.rows == 0:
            continue
        unit = _unit(query, usual_gain, segment)
        _encode(query, unit, segment, coded)
        order, slots = pointer(segment.order, np.int32), pointer(segment.slots, np.int64)
        for block in range(-(-segment.rows // LANES)):
            first, wanted = block * LANES, 0
            for lane in range(LANES):
                limit = limits[start + order[min(first + lane, segment.rows - 1)]]
                coded.lanes[lane] = (1 - limit) * query.mass
                wanted += limit >= 0 and first + lane < segment.rows
            found = splat(np.float32(1), LANES)
            if wanted > _FEW:
                address = segment.codes + slots[block] * len(coded.weights) * _BYTES
                codes, count = pointer(address, np.uint8), slots[block + 1] - slots[block]
                _sum_block(codes, count, coded)
                found = _block_similarity(query, coded, unit, codes, count)
            store(coded.lanes, 0, found)
            for lane in range(min(LANES, segment.rows - first)):
                out[start + order[first + lane]] = max(1 - _SPARE - coded.lanes[lane], 0.0)
        start += segment.rows

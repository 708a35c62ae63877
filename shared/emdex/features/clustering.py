"""k-means whose number of clusters follows the data, and which draws no random numbers."""

import numpy as np
from numpy.typing import NDArray

from emdex.emd.jit import kernel

Singles = NDArray[np.float32]
Labels = NDArray[np.intp]

_SAMPLES = 2048  # points that place the centres; all of them then weigh and move them
_ROUNDS = 3
_GOLDEN = 0.6180339887498949


def cluster(points: Singles, weights: Singles, most: int, gain: float) -> tuple[Singles, Singles]:
    """Centres and weights of at most `most` clusters of n x d `points` with positive `weights`.

    The cluster with the largest squared error is split in two until none holds more than
    `gain` of the mean squared error; Lloyd's rounds then settle the borders.
    """
    points = np.ascontiguousarray(points, np.float32)
    weights = np.ascontiguousarray(weights, np.float32)
    some, their_weights = points, weights
    if len(points) > _SAMPLES:
        # Golden-ratio steps cannot fall in step with a picture's rows or a periodic pattern.
        chosen = np.sort(np.arange(_SAMPLES) * _GOLDEN % 1 * len(points)).astype(np.intp)
        some, their_weights = points[chosen], weights[chosen]
    labels = _divide(some, their_weights, most, gain * float(their_weights.sum()))
    for _ in range(_ROUNDS - 1):
        labels = nearest_centers(some, _means(some, their_weights, labels)[0])
    labels = nearest_centers(points, _means(some, their_weights, labels)[0])
    return _means(points, weights, labels)


@kernel
def nearest_centers(points: Singles, centers: Singles) -> Labels:
    """For each of n x d `points`, the first of k x d `centers` with the least `|p - c|^2`."""
    labels = np.zeros(len(points), np.intp)
    block = 64  # points side by side, so that the loops vectorise without reordering a sum
    columns = np.zeros((points.shape[1], block), np.float32)
    distance, least = np.empty(block, np.float32), np.empty(block, np.float32)
    for start in range(0, len(points), block):
        count = min(block, len(points) - start)
        for i in range(count):
            for k in range(points.shape[1]):
                columns[k, i] = points[start + i, k]
        least[:] = np.inf
        found = labels[start:]
        for c in range(len(centers)):
            distance[:] = 0
            for k in range(points.shape[1]):
                value = centers[c, k]
                for i in range(count):
                    distance[i] += (columns[k, i] - value) ** 2
            for i in range(count):
                found[i] = c if distance[i] < least[i] else found[i]
                least[i] = min(least[i], distance[i])
    return labels


@kernel
def _means(points: Singles, weights: Singles, labels: Labels) -> tuple[Singles, Singles]:
    """Of n x d `points`: `sum(w p) / sum(w)` and `sum(w)` for each label that has any weight."""
    sums = np.zeros((labels.max() + 1, points.shape[1]))
    totals = np.zeros(len(sums))
    for i in range(len(points)):
        label, weight = labels[i], weights[i]
        totals[label] += weight
        for k in range(points.shape[1]):
            sums[label, k] += weight * points[i, k]
    used = totals > 0
    centers = sums[used] / totals[used].reshape(-1, 1)
    return centers.astype(np.float32), totals[used].astype(np.float32)


@kernel
def _divide(points: Singles, weights: Singles, most: int, enough: float) -> Labels:
    """A label below `most` for each of n x d `points`.

    The cluster with the largest `sum(w |p - mean|^2)` is halved until none has more than `enough`.
    """
    labels = np.zeros(len(points), np.intp)
    errors = np.zeros(most)
    errors[0] = _spread(points, weights, np.arange(len(points)))[1].sum()
    for new in range(1, most):
        worst = errors.argmax()
        if errors[worst] <= enough:
            break
        members = np.flatnonzero(labels == worst)
        side = _halve(points, weights, members)
        errors[worst] = 0
        if side.any() and not side.all():
            labels[members[side]] = new
            errors[new] = _spread(points, weights, members[side])[1].sum()
            errors[worst] = _spread(points, weights, members[~side])[1].sum()
    return labels


@kernel
def _spread(points: Singles, weights: Singles, members: Labels) -> tuple[Singles, Singles]:
    """Over the rows `members` of n x d `points`: d means m, and d errors `sum(w (p - m)^2)`."""
    mean = np.zeros(points.shape[1], np.float32)
    error = np.zeros(points.shape[1], np.float32)
    total = np.float32(0)
    for i in members:
        weight = weights[i]
        total += weight
        for k in range(len(mean)):
            mean[k] += weight * points[i, k]
    mean /= total
    for i in members:
        weight = weights[i]
        for k in range(len(mean)):
            error[k] += weight * (points[i, k] - mean[k]) ** 2
    return mean, error


@kernel
def _halve(points: Singles, weights: Singles, members: Labels) -> NDArray[np.bool_]:
    """For each of `members`, whether it joins the second half.

    Two rounds of 2-means start from a cut through the mean, across the dimension of most error.
    """
    mean, error = _spread(points, weights, members)
    widest = error.argmax()
    own, own_weights = points[members], weights[members]
    sides = (own[:, widest] > mean[widest]).astype(np.intp)
    for _ in range(2):
        sides = nearest_centers(own, _means(own, own_weights, sides)[0])
    second: NDArray[np.bool_] = sides == 1
    return second

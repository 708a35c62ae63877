"""A plane as a surface: means over each cell of its slopes and curvatures at 3 x 3 pixels."""

from typing import NamedTuple

import numpy as np

from emdex.emd.jit import kernel
from emdex.features.cells import Singles, add_pairs, pooled

_ZERO, _HALF, _ONE, _TWO, _FOUR = (np.float32(value) for value in (0, 0.5, 1, 2, 4))
_STRAIGHT, _DIAGONAL = np.float32(10 / 16), np.float32(3 / 16)  # Scharr's gradient


class Derivatives(NamedTuple):
    gradient: Singles  # the length of the gradient
    gradient_root: Singles  # the root of that plus a half
    laplacian_size: Singles  # |Laplacian|
    saddle: Singles  # the difference of the two principal curvatures
    blob: Singles  # their geometric mean where they agree in sign: positive in dark spots
    extremity: Singles  # the square of the share of lighter neighbours less that of darker ones


class Levels(NamedTuple):
    mean: Singles
    square: Singles
    darkest: Singles
    lightest: Singles


def levels(plane: Singles, side: int) -> Singles:
    """The planes of `Levels`, for cells of `side` pixels."""
    bands = plane.reshape(-1, side, plane.shape[1])
    extremes = []
    for pick in (np.minimum, np.maximum):
        lines = pick.reduce(bands, axis=1)
        extremes.append(pick.reduce([lines[:, x::side] for x in range(side)]))
    return np.stack([pooled(plane, side), pooled(plane * plane, side), *extremes])


@kernel(error_model="numpy")
def derivatives(plane: Singles, side: int, count: int) -> Singles:
    """The first `count` planes of a `Derivatives`: count x h/side x w/side means over cells.

    `plane` is h x w, and is reflected at its edges. `side` is a power of 2 that divides h and w.
    """
    height, width = plane.shape
    lines = np.empty((3, width + 2), np.float32)
    above, here, below = lines[0], lines[1], lines[2]
    _widen(plane[1], here)
    _widen(plane[0], below)
    means = np.empty((count, height // side, width // side), np.float32)
    sums = np.empty((6, width), np.float32)
    for row in range(height // side):
        sums[:] = 0
        for y in range(row * side, (row + 1) * side):
            above, here, below = here, below, above
            _widen(plane[y + 1 if y + 1 < height else y - 1], below)
            _add_gradients(above, here, below, sums[0], sums[1])
            if count > 2:
                _add_curvatures(above, here, below, sums[2], sums[3], sums[4])
            if count > 5:
                _add_extremity(above, here, below, sums[5])
        for k in range(count):
            line = sums[k]
            while len(line) > means.shape[2]:
                shorter = np.zeros(len(line) // 2, np.float32)
                add_pairs(line, shorter, np.float32(0.25))
                line = shorter
            for x in range(len(line)):
                means[k, row, x] = line[x]
    return means


@kernel
def _widen(line: Singles, target: Singles) -> None:
    """Copy w pixels into a `target` of w + 2, reflected by one at each end."""
    for x in range(len(line)):
        target[x + 1] = line[x]
    target[0], target[-1] = line[1], line[-2]


@kernel
def _add_gradients(
    above: Singles, here: Singles, below: Singles, plain: Singles, root: Singles
) -> None:
    """From three lines of w + 2 pixels, add `g` to w sums and `sqrt(g + 1/2)` to w others.

    `g = sqrt(dx^2 + dy^2)`, of differences over two pixels that are smoothed by (3, 10, 3) / 16.
    """
    for x in range(len(plain)):
        falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
        dx = _STRAIGHT * (here[x + 2] - here[x]) + _DIAGONAL * (falling + rising)
        dy = _STRAIGHT * (below[x + 1] - above[x + 1]) + _DIAGONAL * (falling - rising)
        gradient = np.sqrt(dx * dx + dy * dy)
        plain[x] += gradient
        root[x] += np.sqrt(gradient + _HALF)


@kernel
def _add_curvatures(
    above: Singles,
    here: Singles,
    below: Singles,
    laplacian_size: Singles,
    saddle: Singles,
    blob: Singles,
) -> None:
    """From three lines of w + 2 pixels, add to w sums each of::

    laplacian_size = |L|, with L the nine-point Laplacian
    saddle = sqrt((xx - yy)^2 + (2 xy)^2)
    blob = sign(L) * sqrt(max(L^2 - saddle^2, 0)) / 2, the root of the Hessian's determinant
    """
    for x in range(len(laplacian_size)):
        xx = here[x] + here[x + 2] - _TWO * here[x + 1]
        yy = above[x + 1] + below[x + 1] - _TWO * here[x + 1]
        # Taking in the corners makes the Laplacian the same at every angle.
        corners = above[x] + above[x + 2] + below[x] + below[x + 2] - _FOUR * here[x + 1]
        laplacian = (_FOUR * (xx + yy) + corners) * np.float32(1 / 6)
        twist = (above[x] + below[x + 2] - above[x + 2] - below[x]) * _HALF
        difference = (xx - yy) * (xx - yy) + twist * twist
        laplacian_size[x] += abs(laplacian)
        saddle[x] += np.sqrt(difference)
        product = max(laplacian * laplacian - difference, _ZERO)
        blob[x] += np.copysign(_HALF * np.sqrt(product), laplacian)


@kernel
def _add_extremity(above: Singles, here: Singles, below: Singles, extremity: Singles) -> None:
    """From three lines of w + 2 pixels, add `mean(clip(neighbour - pixel, -1, 1))^2` to w sums."""
    for x in range(len(extremity)):
        votes = _ZERO
        for dx in range(3):
            for line in (above, here, below):
                votes += min(max(line[x + dx] - here[x + 1], -_ONE), _ONE)
        extremity[x] += votes * votes * np.float32(1 / 64)

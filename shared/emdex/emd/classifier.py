"""A learned ground distance: the probability that a cluster is not some material.

The score of a point x is a sum of kernels on the support vectors s::

    score(x) = bias + sum(coefficient * exp(-norm(gains * (x - s))))
    cost(x) = 1 / (1 + exp(score(x)))

Coordinates are rounded to integers on a grid that the support vectors alone decide, so a cluster
has the same cost in any segment.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emdex.emd.jit import kernel
from emdex.emd.signature import Floats, Singles
from emdex.emd.simd import (
    convert,
    load,
    pointer,
    root,
    splat,
    store,
    total,
    view,
    word_pair_products,
)

MOST_DIMENSIONS = 256  # so that a sum of products fits 32 bits
_SUPPORTS, _DIMENSIONS = 32, 8  # side by side in a vector
_WORDS = 2 * _SUPPORTS
_REACH, _FARTHEST = 511, 4095  # codes: of the support vectors, and of any point


class _Coded(NamedTuple):
    slopes: Singles  # by dimension: a coordinate's code is slope * x + offset
    offsets: Singles
    codes: NDArray[np.int16]  # blocks x pairs of dimensions x _SUPPORTS x 2
    squares: NDArray[np.int32]  # the sum over each support vector's codes
    coefficients: Singles
    step: np.float32  # the exponent that one code stands for


@dataclass(frozen=True, eq=False)
class Classifier:
    supports: Floats  # n x d
    coefficients: Floats  # n
    gains: Floats  # d
    bias: float

    @cached_property
    def identity(self) -> bytes:
        arrays = self.supports, self.coefficients, self.gains, np.array(self.bias)
        return b"".join(array.tobytes() for array in arrays)

    def scores(self, points: NDArray[Any], grid: float | None = None) -> Singles:
        """The log odds of n x d `points`, which are in steps of `grid` if that is given."""
        integers = points.dtype == np.int16
        points = np.ascontiguousarray(points, np.int16 if integers else np.float32)
        coded = self._coded._replace(slopes=self._coded.slopes * np.float32(grid or 1))
        out, own = np.empty(len(points), np.float32), np.zeros(len(coded.slopes), np.int16)
        # The kernel reads whole vectors, so the last points need something after them.
        body = max(len(points) - _DIMENSIONS, 0)
        tail = np.append(points[body:], np.zeros(_DIMENSIONS, points.dtype))
        for values, scores in ((points, out[:body]), (tail, out[body:])):
            _scores(values.ctypes.data, integers, points.shape[1], coded, own, scores)
        return out + np.float32(self.bias)

    def costs(self, points: NDArray[Any], grid: float | None = None) -> Singles:
        """The probability that each point is not the material."""
        costs: Singles = 1 / (1 + np.exp(np.minimum(self.scores(points, grid), 80)))
        return costs

    @cached_property
    def _coded(self) -> _Coded:
        count, dimensions = self.supports.shape
        if dimensions > MOST_DIMENSIONS:
            raise ValueError(f"a classifier has at most {MOST_DIMENSIONS} dimensions")
        rows, columns = count + -count % _SUPPORTS, dimensions + -dimensions % _DIMENSIONS
        scaled = self.supports * self.gains
        low, high = scaled.min(axis=0), scaled.max(axis=0)
        step = max(float((high - low).max()) / (2 * _REACH), 1e-6)
        slopes, offsets = np.zeros((2, columns), np.float32)
        slopes[:dimensions] = self.gains / step
        offsets[:dimensions] = -(low + high) / 2 / step
        codes = np.zeros((rows, columns), np.int16)
        codes[:count, :dimensions] = np.rint((scaled - (low + high) / 2) / step)
        blocks = codes.reshape(-1, _SUPPORTS, columns // 2, 2).transpose(0, 2, 1, 3).copy()
        squares = np.square(codes, dtype=np.int32).sum(axis=1, dtype=np.int32)
        coefficients = np.append(self.coefficients, np.zeros(rows - count)).astype(np.float32)
        return _Coded(slopes, offsets, blocks, squares, coefficients, np.float32(step))


@kernel(_nrt=False, error_model="numpy")
def _scores(
    address: int, integers: bool, dimensions: int, coded: _Coded, own: Any, out: Singles
) -> None:
    """`norm(p - q)^2 = sum(p^2) + sum(q^2) - 2 sum(p q)` for codes p and q, of which only the last
    sum depends on both. A coordinate beyond the farthest code adds what its square has more.

    `exp(-t)` is taken as `(1 - u + u^2 / 2)^32` with `u = t / 32`, which is within 0.0003.
    """
    pairs, words = len(own) // 2, pointer(own.ctypes.data, np.int32)
    for row in range(len(out)):
        sums = splat(np.float32(0), _DIMENSIONS)
        for k in range(0, len(own), _DIMENSIONS):
            at = row * dimensions + k
            if integers:
                values = convert(load(pointer(address, np.int16), at, _DIMENSIONS), np.float32)
            else:
                values = load(pointer(address, np.float32), at, _DIMENSIONS)
            exact = values * load(coded.slopes, k, _DIMENSIONS)
            exact = min(max(exact + load(coded.offsets, k, _DIMENSIONS), -1e15), 1e15)
            inside = min(max(exact, -_FARTHEST), _FARTHEST)
            code = convert(inside + (_FARTHEST + 0.5), np.int32) - _FARTHEST
            store(own, k, convert(code, np.int16))
            whole = convert(code, np.float32) + (exact - inside)
            sums = sums + whole * whole
        square, score = total(sums), splat(np.float32(0), _SUPPORTS)
        for block in range(len(coded.codes)):
            shared = splat(np.int32(0), _SUPPORTS)
            for pair in range(pairs):
                theirs = load(coded.codes, (block * pairs + pair) * _WORDS, _WORDS)
                mine = view(splat(words[pair], _SUPPORTS), np.int16)
                shared = shared + word_pair_products(theirs, mine)
            rest = load(coded.squares, block * _SUPPORTS, _SUPPORTS) - shared - shared
            u = min(root(max(convert(rest, np.float32) + square, 0.0)) * (coded.step / 32), 1.0)
            similar = 1 - u * (1 - u * 0.5)
            for _ in range(5):
                similar = similar * similar
            score = score + similar * load(coded.coefficients, block * _SUPPORTS, _SUPPORTS)
        out[row] = total(score)

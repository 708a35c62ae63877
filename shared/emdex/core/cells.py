"""Planes of pixels, gathered into square cells."""

import numpy as np
from numpy.typing import NDArray

from emdex.core.jit import kernel
from emdex.core.signature import Mask

Singles = NDArray[np.float32]


def luma(pixels: NDArray[np.uint8]) -> Singles:
    """Rec. 601 luma in 0..255. Its weights are exact in binary, so grey stays as it is."""
    if pixels.ndim == 2:
        return pixels.astype(np.float32)
    return _luma(np.ascontiguousarray(pixels).reshape(-1)).reshape(pixels.shape[:2])


@kernel
def _luma(rgb: NDArray[np.uint8]) -> Singles:
    plane = np.empty(len(rgb) // 3, np.float32)
    for i in range(len(plane)):
        red, green, blue = rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2]
        plane[i] = (
            np.float32(77 / 256) * np.float32(red)
            + np.float32(150 / 256) * np.float32(green)
            + np.float32(29 / 256) * np.float32(blue)
        )
    return plane


@kernel
def block_means(values: NDArray[np.uint8] | Singles, side: int) -> Singles:
    """Means of h x w x d `values` over blocks of `side`; the last blocks may be smaller."""
    height, width, depth = values.shape
    means = np.zeros((-(-height // side), -(-width // side), depth), np.float32)
    lines = values.reshape(height, width * depth)
    for row in range(means.shape[0]):
        band = lines[row * side : (row + 1) * side]
        total = np.zeros(width * depth, np.float32)
        for y in range(len(band)):
            for i in range(width * depth):
                total[i] += band[y, i]
        for column in range(means.shape[1]):
            count = min(side, width - column * side)
            for k in range(depth):
                block = np.float32(0)
                for x in range(column * side, column * side + count):
                    block += total[x * depth + k]
                means[row, column, k] = block / np.float32(count * len(band))
    return means


def smoothed(values: Singles, trust: Singles, sigma: float) -> Singles:
    """Gaussian means of h x w x d `values`, each counting as much as its positive `trust`."""
    reach = int(2.5 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    weights = np.ascontiguousarray(trust[..., None])
    return _blur(values * weights, taps) / _blur(weights, taps)


@kernel
def _blur(values: Singles, taps: Singles) -> Singles:
    height, width, depth = values.shape
    reach, length = len(taps) // 2, width * depth
    lines = values.reshape(height, length)
    blurred = np.zeros((height, length), np.float32)
    for y in range(height):
        line = np.zeros(length + 2 * reach * depth, np.float32)
        middle, target = line[reach * depth :], blurred[y]
        for other in range(max(y - reach, 0), min(y + reach + 1, height)):
            tap, source = taps[other - y + reach], lines[other]
            for i in range(length):
                middle[i] += tap * source[i]
        for t in range(len(taps)):
            tap, source = taps[t], line[t * depth :]
            for i in range(length):
                target[i] += tap * source[i]
    return blurred.reshape(values.shape)


def filled(values: Singles, known: Mask) -> Singles:
    """h x w x d `values`, continued smoothly where they are not `known`. Some must be."""
    if known.all():
        return values
    weights = known[..., None].astype(np.float32)
    share = block_means(weights, 2)
    coarse = block_means(values * weights, 2) / np.maximum(share, 1e-6)
    guess = filled(coarse, share[..., 0] > 0).repeat(2, axis=0).repeat(2, axis=1)
    guess = guess[: known.shape[0], : known.shape[1]]
    return np.where(known[..., None], values, smoothed(guess, np.ones(known.shape, "f"), 1.0))

"""A picture as planes of pixels that fill whole cells, and means over cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emdex.emd.jit import kernel
from emdex.emd.signature import Mask

Singles = NDArray[np.float32]

CELL = 8

# Once a block this large has been freed, glibc keeps freed memory up to twice its size for reuse.
# Otherwise each picture's planes go back to the system, and a third of the time is page faults.
np.empty(31 << 20, np.uint8)


@dataclass(frozen=True, eq=False)
class Canvas:
    """A picture mirrored into its transparent parts, and outwards to a whole number of cells."""

    luma: Singles  # Rec. 601, in 0..255
    colours: Singles | None  # red, green and blue at half the size; None if grey
    trust: Singles  # for each cell: 1 if it is all picture, falling steeply to almost 0

    @classmethod
    def of(cls, pixels: NDArray[np.uint8], opaque: Mask | None) -> "Canvas":
        borders = [(0, -side % CELL) for side in pixels.shape[:2]]
        if opaque is not None:
            pixels = pixels[mirrored(opaque)]
        if np.any(borders):
            pixels = np.pad(pixels, [*borders, (0, 0)][: pixels.ndim], mode="symmetric")
        if opaque is None:
            trust = np.ones([side // CELL for side in pixels.shape[:2]], np.float32)
        else:
            share = pooled(np.pad(opaque, borders, mode="symmetric").astype(np.float32), CELL)
            trust = share**4 + np.float32(1e-6)
        if pixels.ndim == 2:
            return cls(pixels.astype(np.float32), None, trust)
        return cls(*_separate(np.ascontiguousarray(pixels).reshape(len(pixels), -1)), trust)

    def smoothed(self, planes: Singles, sigma: float) -> Singles:
        """Gaussian means over trusted cells, for each of `planes`. `sigma` counts cells."""
        taps = np.exp(-0.5 * (np.arange(-2, 3) / sigma) ** 2).astype(np.float32)
        means = _blur(planes, self.trust, taps)
        means /= _blur(np.ones_like(self.trust)[None], self.trust, taps)
        return means


def mirrored(opaque: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each pixel the opaque one that stands in for it: its mirror image in the nearest edge.

    A plain fill would add an edge and a flat patch to the texture of a cut-out.
    """
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(~opaque, return_distances=False, return_indices=True)
    far = 2 * nearest - np.indices(opaque.shape, np.int32)
    rows, columns = (np.clip(far[axis], 0, opaque.shape[axis] - 1) for axis in (0, 1))
    rows, columns = np.where(opaque[rows, columns], (rows, columns), nearest)
    return rows, columns


@kernel
def _separate(lines: NDArray[np.uint8]) -> tuple[Singles, Singles]:
    """From h x 3w bytes of RGB: h x w of luma, and 3 x h/2 x w/2 means of red, green and blue.

    `luma = (77 R + 150 G + 29 B) / 256`. These weights are exact in binary, so a grey picture is
    the same as its RGB twin.
    """
    height, width = lines.shape[0], lines.shape[1] // 3
    luma = np.empty((height, width), np.float32)
    colours = np.zeros((3, height // 2, width // 2), np.float32)
    planes = np.empty((3, width), np.float32)
    red, green, blue = planes[0], planes[1], planes[2]
    for y in range(height):
        line, target = lines[y], luma[y]
        for x in range(width):
            red[x], green[x], blue[x] = line[3 * x], line[3 * x + 1], line[3 * x + 2]
        for x in range(width):
            mix = np.float32(77) * red[x] + np.float32(150) * green[x] + np.float32(29) * blue[x]
            target[x] = mix * np.float32(1 / 256)
        for channel in range(3):
            add_pairs(planes[channel], colours[channel, y // 2], np.float32(0.25))
    return luma, colours


@kernel
def add_pairs(line: Singles, target: Singles, factor: np.float32) -> None:
    """`target[x] += factor * (line[2x] + line[2x + 1])`; `line` is at least twice as long."""
    for x in range(len(target)):
        target[x] += factor * (line[2 * x] + line[2 * x + 1])


@kernel
def halved(plane: Singles) -> Singles:
    """The h/2 x w/2 means of the 2 x 2 blocks of an h x w plane. Both sides are even."""
    means = np.zeros((plane.shape[0] // 2, plane.shape[1] // 2), np.float32)
    for y in range(len(plane)):
        add_pairs(plane[y], means[y // 2], np.float32(0.25))
    return means


def pooled(planes: Singles, side: int) -> Singles:
    """Means over the square blocks of the last two axes; `side` is a power of 2 that fits."""
    lines = np.ascontiguousarray(planes).reshape(-1, planes.shape[-1])
    for _ in range(side.bit_length() - 1):
        lines = halved(lines)
    return lines.reshape(*planes.shape[:-2], -1, lines.shape[-1])


@kernel
def _blur(planes: Singles, weights: Singles, taps: Singles) -> Singles:
    """Each of n x h x w `planes`, times h x w `weights`, under five symmetric taps each way.

    `out[p, y, x] = sum(taps[i + 2] * taps[j + 2] * (planes[p] * weights)[y + i, x + j])` for i and
    j from -2 to 2, with zeros outside.
    """
    count, height, width = planes.shape
    blurred = np.empty_like(planes)
    pitch = width + 4
    padded = np.zeros((height + 4) * pitch, np.float32)
    columns = np.empty(height * pitch, np.float32)
    for plane in range(count):
        for y in range(height):
            target = padded[(y + 2) * pitch + 2 :]
            for x in range(width):
                target[x] = planes[plane, y, x] * weights[y, x]
        _convolve(padded, pitch, taps, columns)
        for y in range(height):
            _convolve(columns[y * pitch :], 1, taps, blurred[plane, y])
    return blurred


@kernel
def _convolve(line: Singles, step: int, taps: Singles, target: Singles) -> None:
    """`target[i] = sum(taps[t] * line[i + t * step])` over five symmetric taps.

    `line` is at least `4 * step` longer than `target`.
    """
    b, c, d, e = line[step:], line[2 * step :], line[3 * step :], line[4 * step :]
    outer, inner, middle = taps[0], taps[1], taps[2]
    for i in range(len(target)):
        target[i] = outer * (line[i] + e[i]) + inner * (b[i] + d[i]) + middle * c[i]

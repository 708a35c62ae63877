"""A region of a page at some size, and the filter that makes it from a raster."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.images.picture import Box, Size, unless_all
from emdex.images.raster import Raster, visible
from emdex.images.sizing import block_side

_FILTER_REACH = 2  # of the bicubic filter, in the coarser of its two kinds of pixel


@dataclass(frozen=True)
class View:
    """What is wanted of a page, as it is stored."""

    box: Box
    size: Size
    factor: float  # the lesser shrink of the two axes, before `size` was rounded

    @property
    def steps(self) -> tuple[float, float]:
        """The width and height of a wanted pixel, in the original's."""
        return self.box[2] / self.size[0], self.box[3] / self.size[1]

    def block(self, scale: tuple[float, float]) -> int:
        """How many pixels of this scale are averaged, each way, before the filter."""
        return block_side(self.factor / max(scale))

    def reach(self, scale: tuple[float, float], size: Size) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of what the filter needs of a whole raster.

        They lie on the blocks of the whole, so that a region has the pixels that the whole has.
        """
        block, edges = self.block(scale), []
        for axis in 0, 1:
            unit = scale[axis] * block
            start, length = self.box[axis] / unit, self.box[axis + 2] / unit
            step = self.steps[axis] / unit
            aligned = _is_whole(start) and _is_whole(length) and round(length) == self.size[axis]
            margin = -1e-6 if aligned else _FILTER_REACH * max(step, 1) + 1
            first = min(max(math.floor(start - margin) * block, 0), size[axis] - 1)
            edges.append((first, min(math.ceil(start + length + margin) * block, size[axis])))
        return edges[0][0], edges[1][0], edges[0][1], edges[1][1]


def resample(
    raster: Raster, view: View, whole: bool
) -> tuple[Image.Image, NDArray[np.bool_] | None]:
    """The view's pixels, and which of them show. Only what shows is averaged.

    Something of a `whole` page always shows, however thin it is.
    """
    raster = raster.reduced(view.block(raster.scale))
    (x, y), (across, down) = raster.origin, raster.scale
    left, top = (view.box[0] - x) / across, (view.box[1] - y) / down
    edges = max(left, 0), max(top, 0), left + view.box[2] / across, top + view.box[3] / down
    if math.dist(view.steps, raster.scale) < 1e-9 and all(map(_is_whole, edges)):
        rows = np.s_[round(top) : round(edges[3]), round(left) : round(edges[2])]
        shown = raster.shown and _cut(raster.shown, rows, view.size)
        opaque = None if shown is None else unless_all(np.asarray(shown) > 0)
        return _cut(raster.image, rows, view.size), opaque

    box = *edges[:2], min(edges[2], raster.image.width), min(edges[3], raster.image.height)
    if raster.shown is None:
        return raster.image.resize(view.size, Image.Resampling.BICUBIC, box), None

    def sums(band: Image.Image) -> NDArray[np.float32]:
        """In floats, which keep the overshoot that 8 bits would cut off."""
        return np.asarray(band.convert("F").resize(view.size, Image.Resampling.BICUBIC, box))

    weights = sums(raster.shown) / 255
    means = [sums(band) / np.maximum(weights, 1e-6) + 0.5 for band in raster.image.split()]
    levels = [Image.fromarray(mean.clip(0, 255).astype(np.uint8)) for mean in means]
    return Image.merge(raster.image.mode, levels), visible(weights, None if whole else 1)


def _cut(image: Image.Image, crop: tuple[slice, slice], size: Size) -> Image.Image:
    """A pyramid's level may have been rounded down by a pixel: its last one then repeats."""
    if image.size == size and not (crop[0].start or crop[1].start):
        return image
    rows, columns = (np.arange(span.start, span.stop) for span in crop)
    bands = [
        Image.fromarray(np.asarray(band).take(rows, 0, mode="clip").take(columns, 1, mode="clip"))
        for band in image.split()
    ]
    return Image.merge(image.mode, bands)


def _is_whole(value: float) -> bool:
    return abs(value - round(value)) < 1e-6

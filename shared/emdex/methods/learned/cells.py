"""A pattern and a colour for each cell of a picture."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from emdex.emd.signature import Mask, Singles
from emdex.features.cells import mirrored, pooled
from emdex.features.colour import as_rgb, lab
from emdex.images.picture import Picture
from emdex.methods.clustered import FeatureMap
from emdex.methods.learned.networks import convnext, head
from emdex.methods.learned.scene import grid, resized
from emdex.methods.learned.weights import CELL

_SIGMA = 0.6  # cells
_TWICE = 768  # a picture of up to this many cells is also seen turned, which steadies its patterns
_TILE, _OVERLAP = 48, 6  # cells: a pass needs memory for all of its pixels at once
_COLOUR_WEIGHTS = np.array([0.015, 0.2, 0.2, 1.0, 1.0], np.float32)


def feature_map(picture: Picture, file: str, mask: Mask | None, zoom: float = 1) -> FeatureMap:
    """Of the picture at `zoom` times its size. Cells far from `mask` may be left unfinished."""
    pixels = picture.pixels if picture.opaque is None else picture.pixels[mirrored(picture.opaque)]
    rows, columns = grid(pixels, CELL / zoom)
    cell = pixels.shape[0] / rows, pixels.shape[1] / columns
    wanted = FeatureMap(np.empty((rows, columns, 0), np.float32), cell).areas(
        pixels.shape[:2], mask
    )
    image = Image.fromarray(resized(pixels, rows * CELL, columns * CELL))
    patterns = _patterns(np.asarray(image.convert("L")), wanted > 0, file)
    colours = _colours(as_rgb(np.asarray(image.reduce(2))))
    return FeatureMap(np.dstack([patterns, np.zeros_like(wanted), colours]), cell)


def _patterns(grey: NDArray[np.uint8], wanted: Mask, file: str) -> Singles:
    layers, found = head(file), None
    for spans in product(*map(_spans, wanted.shape)):
        inner, outer, kept = zip(*spans, strict=True)
        if not wanted[inner].any():
            continue
        tile = grey[tuple(slice(span.start * CELL, span.stop * CELL) for span in outer)]
        seen = layers.discriminants(convnext()(tile))
        if wanted.size <= _TWICE:
            seen = (seen + np.rot90(layers.discriminants(convnext()(np.rot90(tile))), -1)) / 2
        patterns = layers.patterns(_smoothed(seen))
        if found is None:
            found = np.zeros((*wanted.shape, patterns.shape[2]), np.float32)
        found[inner] = patterns[kept]
    assert found is not None
    return found


def _spans(cells: int) -> list[tuple[slice, slice, slice]]:
    """For each tile along a side: its cells, those with the overlap, and the first within them."""
    count, spans = -(-cells // _TILE), []
    for n in range(count):
        start, stop = cells * n // count, cells * (n + 1) // count
        first = max(start - _OVERLAP, 0)
        own = slice(start - first, stop - first)
        spans.append((slice(start, stop), slice(first, stop + _OVERLAP), own))
    return spans


def _colours(rgb: NDArray[np.uint8]) -> Singles:
    """Lightness, hue, and how much hue varies in a cell, from a picture at half the size."""
    red, green, blue = planes = np.moveaxis(rgb, 2, 0).astype(np.float32)
    opponents = np.stack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue])
    means = pooled(opponents, CELL // 2).repeat(CELL // 2, axis=1).repeat(CELL // 2, axis=2)
    spreads = np.sqrt(pooled(np.square(opponents - means), CELL // 2))
    cells = _smoothed(np.dstack([*lab(pooled(planes, CELL // 2)), *spreads]))
    lightness, a, b, contrast, *changes = np.moveaxis(cells, 2, 0)
    softening = (a * a + b * b + 25) ** -0.25  # a lamp shifts vivid colours furthest
    motley = np.log1p(4 * np.array(changes) / (contrast + 4))
    return np.asarray(
        np.dstack([lightness, a * softening, b * softening, *motley]) * _COLOUR_WEIGHTS
    )


def _smoothed(cells: Singles) -> Singles:
    return np.asarray(gaussian_filter(cells, _SIGMA, axes=(0, 1)))

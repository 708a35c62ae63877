"""A picture as the network sees it: grey, and in tiles of whole patches."""

from __future__ import annotations

import math
from itertools import pairwise, product
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from emdex.emd.signature import Mask
from emdex.images.picture import Picture
from emdex.methods.learned.reduction import PATCH, PATTERN, Singles, reduction

if TYPE_CHECKING:
    from emdex.methods.learned.network import Network

_TILE = 512  # patches in one pass, at most: attention grows with their square
_SCENE_FEWEST, _SCENE_MOST = 81, 256  # patches of a pass that is made for the scene alone
_MARGIN = 0.75  # of a region's size: a coat says little without the animal that wears it


class Tokens:
    """Patterns at the picture's own scale, so a swatch matches in a picture of any size."""

    def __init__(self, network: Network, picture: Picture) -> None:
        self._network = network
        grey = np.asarray(Image.fromarray(picture.pixels).convert("L"))
        if picture.opaque is not None:
            grey = np.where(picture.opaque, grey, np.uint8(grey[picture.opaque].mean()))
        self._grey = grey
        self.rows, self.columns = _patches(grey)
        self._last: Singles | None = None  # the whole picture's last tokens, if a pass gave them

    def patterns(self, mask: Mask | None) -> Singles:
        """Rows x columns x PATTERN. Tiles that `mask` does not touch are left at zero."""
        grey = _resized(self._grey, self.rows, self.columns)
        matrix = reduction().pattern
        if _SCENE_FEWEST <= self.rows * self.columns <= _TILE:
            patterns, self._last = self._network.run(grey, matrix, to_the_end=True)
            return patterns
        patterns = np.zeros((self.rows, self.columns, PATTERN), np.float32)
        high, wide = self._grey.shape[0] / self.rows, self._grey.shape[1] / self.columns
        for (top, bottom), (left, right) in product(*_cuts(self.rows, self.columns)):
            pixels = np.s_[
                int(top * high) : int(bottom * high) + 1, int(left * wide) : int(right * wide) + 1
            ]
            if mask is None or mask[pixels].any():
                tile = grey[top * PATCH : bottom * PATCH, left * PATCH : right * PATCH]
                patterns[top:bottom, left:right] = self._network.run(tile, matrix)[0]
        return patterns

    def gist(self, mask: Mask | None) -> Singles:
        """What the picture shows, or `mask` and its surroundings."""
        grey = self._grey if mask is None else self._grey[_surroundings(mask)]
        if self._last is not None and grey.shape == self._grey.shape:
            return gist(self._last)
        count = min(max(grey.size / PATCH**2, _SCENE_FEWEST), _SCENE_MOST)
        sides = _patches(grey, PATCH * math.sqrt(count / grey.size))
        tile = _resized(grey, *(min(side, _SCENE_MOST) for side in sides))
        return gist(self._network.run(tile, to_the_end=True)[1])


def gist(last: Singles) -> Singles:
    """The class token joined with the mean of the others, which alone do nearly as well."""
    mean = last[1:].mean(axis=0)
    return np.asarray(last[0] + 0.7 * mean / np.sqrt(np.square(mean).sum()))


def _patches(grey: np.ndarray, zoom: float = 1.0) -> tuple[int, int]:
    rows, columns = (max(round(side * zoom / PATCH), 1) for side in grey.shape)
    return rows, columns


def _resized(grey: np.ndarray, rows: int, columns: int) -> Singles:
    plane = Image.fromarray(grey.astype(np.float32))
    return np.asarray(plane.resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC))


def _cuts(rows: int, columns: int) -> list[list[tuple[int, int]]]:
    """The spans of even tiles, down and across."""
    side = math.isqrt(_TILE)
    counts = [(patches, -(-patches // side)) for patches in (rows, columns)]
    return [list(pairwise(n * i // count for i in range(count + 1))) for n, count in counts]


def _surroundings(mask: Mask) -> tuple[slice, ...]:
    spans = [np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0)]
    reach = int(_MARGIN * math.sqrt(np.count_nonzero(mask)))
    return tuple(slice(max(span[0] - reach, 0), span[-1] + 1 + reach) for span in spans)

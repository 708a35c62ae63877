"""Places: which part of which file each row of a segment describes, and how a page is cut up.

A page larger than a tile is covered by three lattices of places, each a third of a tile further
along the diagonal. Any square a third of a tile wide then lies whole in some place. The first
lattice also divides the page without overlap, so shares are summed over that one alone.
"""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emdex.images.page import Pixels
from emdex.images.picture import Box

Places = NDArray[np.float64]  # a row of `Place` for each signature
_LATTICES = 3
_CELL = 8  # lattices start on the borders of cells, so that places can share a feature map
_BLOCK, _LARGEST_READ = 4096, 4900  # working pixels a side


class Place(NamedTuple):
    page: float = 0
    x: float = 0  # in pixels of the upright original
    y: float = 0
    width: float = 0  # 0 for a whole page
    height: float = 0
    searched: float = True  # not so the slivers at the end of the first lattice
    pixels: float = 1  # the working pixels that it counts for in its file's share
    pixel_area: float = 0  # of one of those in square metres, if known
    given_size: float = 0  # the pixel size in metres that metadata gave for the file, if any

    @property
    def box(self) -> Box | None:
        return (self.x, self.y, self.width, self.height) if self.width else None


PAGE, SEARCHED, PIXELS, PIXEL_AREA = map(
    Place._fields.index, ("page", "searched", "pixels", "pixel_area")
)


def whole_pictures(count: int) -> Places:
    return np.broadcast_to(np.array(Place(), float), (count, len(Place._fields)))


def overlap(one: Place, other: Place) -> bool:
    across = min(one.x + one.width, other.x + other.width) - max(one.x, other.x)
    down = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    # Boxes are rounded to whole pixels of the original, so neighbours may share a few.
    return (
        one.page == other.page and min(across / (one.width or 1), down / (one.height or 1)) > 0.02
    )


class Window(NamedTuple):
    """A place before it is described."""

    pixels: Pixels  # working pixels
    searched: bool
    counted: bool


def _starts(length: int, tile: int, offset: int) -> set[int]:
    """Places that would stick out are moved back in."""
    last = max(length - tile, 0)
    return {min(max(start, 0), last) for start in range(offset - tile, length, tile)}


def place_count(content: Pixels, tile: int) -> int:
    """About how many places `blocks` gives, without making them."""
    return _LATTICES * -(-content[2] // tile) * -(-content[3] // tile)


def blocks(content: Pixels, tile: int) -> list[list[Window]]:
    """The places of a page's `content`, in groups that are read together."""
    left, top, width, height = content
    full = min(tile, width), min(tile, height)
    counted = {
        (x, y, min(tile, width - x), min(tile, height - y))
        for x, y in product(range(0, width, tile), range(0, height, tile))
    }
    offsets = [round(n * tile / _LATTICES / _CELL) * _CELL for n in range(_LATTICES)]
    searched = {
        (x, y, *full)
        for offset in offsets
        for x, y in product(_starts(width, tile, offset), _starts(height, tile, offset))
    }
    side = min(_BLOCK, _LARGEST_READ - tile) // tile * tile or 1
    groups = defaultdict(list)
    for box in sorted(counted | searched, key=lambda box: (box[1], box)):
        x, y, w, h = box
        window = Window((left + x, top + y, w, h), box in searched, box in counted)
        groups[y // side, x // side].append(window)
    return [groups[at] for at in sorted(groups)]

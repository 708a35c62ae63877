"""A page as a collection sees it: upright, with its working size and the part that counts."""

import math
from functools import cached_property

from emdex.errors import BadImage, InvalidRequest
from emdex.images.limits import MAX_ENLARGEMENT
from emdex.images.orientation import upright_pair
from emdex.images.picture import Box, Reading, Size
from emdex.images.readers import Opened
from emdex.images.sizing import admit_working, shrink_factor, shrunk_size
from emdex.images.stored import StoredPage
from emdex.schema.lengths import written

Pixels = tuple[int, int, int, int]  # a box of whole pixels

_SLACK = 0.01  # pixels that a box may overhang, from rounding in the caller's arithmetic


class Page:
    """All of it comes from the header. Boxes are in pixels of the upright original.

    Attributes
    ----------
    size
        Of the upright original.
    pixel_size
        The width and height of one of its pixels in metres, if known.
    georeference
        Where on Earth it lies, if the file says so.
    piecewise
        Whether a region can be read without decoding the rest.
    content
        All but its data bar or margin.
    """

    def __init__(
        self, stored: StoredPage, opened: Opened, reading: Reading, pixel_size: float | None
    ) -> None:
        self.stored, self._opened, self._reading = stored, opened, reading
        self.size = upright_pair(stored.size, stored.orientation)
        own = stored.pixel_size and upright_pair(stored.pixel_size, stored.orientation)
        self.pixel_size = (pixel_size, pixel_size) if pixel_size else own
        self.georeference = stored.georeference if stored.orientation == 1 else None
        self.piecewise = stored.piecewise
        self.content = self._content()

    def _content(self) -> Pixels:
        width, height = self.size
        if self.stored.data_bar is not None and not self._reading.first_rules:
            return 0, 0, width, height - self.stored.data_bar
        top, right, bottom, left = self._reading.margin or (0, 0, 0, 0)
        if 2 * (left + right) > width or 2 * (top + bottom) > height:  # a crop, which has none
            return 0, 0, width, height
        return left, top, width - left - right, height - top - bottom

    @cached_property
    def factors(self) -> tuple[float, float]:
        """By how much the width and the height shrink."""
        return working_factors(self.content[2:], self.pixel_size, self._reading)

    @cached_property
    def working_size(self) -> Size:
        """Raises BadImage if the header shows that the collection cannot use the page."""
        size = shrunk_size(self.size, self.factors)
        if not self._reading.tile:
            remedy = "pixel size" if self._reading.pixel_size else "reduction"
            admit_working(self.size, size, f"give the collection a tile or a greater {remedy}")
        with self._opened.guarded():
            self.stored.check(min(self.factors))
        return size

    @property
    def tiled(self) -> bool:
        """Whether the collection cuts the page into places."""
        return max(self.working_size) > (self._reading.tile or math.inf)

    def to_original(self, working: Pixels) -> Box:
        return rescaled(working, self.working_size, self.size)

    def to_working(self, box: Box) -> Pixels:
        return on_grid(box, self.size, self.working_size)


def working_factors(
    size: tuple[float, float], pixel_size: tuple[float, float] | None, reading: Reading
) -> tuple[float, float]:
    wanted = reading.pixel_size
    if wanted is None:
        factor = shrink_factor(size, reading)
        return factor, factor
    if pixel_size is None:
        raise BadImage(
            "the picture states no pixel size, and the collection needs one; give it as the "
            "metadata field pixel_size, or as the pixel_size of a query's part"
        )
    if max(pixel_size) > MAX_ENLARGEMENT * wanted * 1.001:
        raise BadImage(
            f"the picture's pixel size of {written(max(pixel_size))} is more than "
            f"{MAX_ENLARGEMENT} times coarser than the collection's {written(wanted)}"
        )
    return wanted / pixel_size[0], wanted / pixel_size[1]


def check_box(box: Box, size: Size) -> None:
    """Raise InvalidRequest unless the box is a part of a picture of that size."""
    (x, y, w, h), (width, height) = box, size
    name = "box " + ",".join(f"{value:.10g}" for value in box)
    if not all(map(math.isfinite, box)) or min(w, h) <= 0:
        raise InvalidRequest(f"{name} must be x, y, width and height, the last two above zero")
    if max(w, h) < 1:
        raise InvalidRequest(f"{name} is under one pixel: give pixels, not shares of the image")
    if min(x, y, width - x - w, height - y - h) < -_SLACK:
        raise InvalidRequest(f"{name} lies outside the {width} x {height} image")


def rescaled(box: Box, old: Size, new: tuple[float, float]) -> Box:
    x, y, w, h = (value * new[n % 2] / old[n % 2] for n, value in enumerate(box))
    return x, y, w, h


def on_grid(box: Box, size: tuple[float, float], grid: Size) -> Pixels:
    """The nearest box of at least one pixel, in a picture of `size` resampled to `grid`."""
    (x, w), (y, h) = (_span(box[axis], box[axis + 2], size[axis], grid[axis]) for axis in (0, 1))
    return x, y, w, h


def _span(start: float, length: float, side: float, pixels: int) -> tuple[int, int]:
    first, last = (
        min(max(round(edge * pixels / side), 0), pixels) for edge in (start, start + length)
    )
    if first == last:
        first = min(max(int((start + length / 2) * pixels / side), 0), pixels - 1)
    return first, max(last - first, 1)

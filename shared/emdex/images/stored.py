"""A page as its file stores it: what the header says, and the way to its pixels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from emdex.images.depth import Range
from emdex.images.georeference import Georeference
from emdex.images.picture import Reading, Size
from emdex.images.raster import Raster
from emdex.images.view import View

PixelSize = tuple[float, float]  # width and height, in metres

INCH = 0.0254
_DEFAULT_DPI = (1, 72, 96)  # what programs write when they know no size


@dataclass(eq=False)
class StoredPage(ABC):
    """Sizes here are those before the page is turned upright."""

    size: Size
    orientation: int = field(default=1, kw_only=True)
    pixel_size: PixelSize | None = field(default=None, kw_only=True)
    georeference: Georeference | None = field(default=None, kw_only=True)
    data_bar: int | None = field(default=None, kw_only=True)  # rows at the bottom, if it is stated
    piecewise: bool = field(default=False, kw_only=True)

    def check(self, factor: float) -> None:  # noqa: B027
        """Raise BadImage if the header shows that the page cannot be read, shrunk so much."""

    def coarser(self, factor: float) -> float | None:
        """The shrink of a stored level that gives a cheap look at a view of this `factor`."""
        return None

    @abstractmethod
    def raster(self, view: View) -> Raster:
        """At least what `view` reaches, no coarser than it needs."""

    @abstractmethod
    def value_range(self) -> Range | None:
        """Black and white, if the samples are deep."""

    def release(self) -> None:  # noqa: B027
        """Drop the pixels that are kept for the next view."""


@dataclass(eq=False)
class WholePage(StoredPage):
    """In a format that is decoded all at once. That happens once for all views of one size."""

    reading: Reading
    decode: Callable[[int], Raster]  # may average blocks, up to the side that it is given
    deep: bool = False
    _kept: tuple[int, Raster] | None = None

    def raster(self, view: View) -> Raster:
        whole = self._decoded(view.block((1, 1)))
        return whole.cropped(view.reach(whole.scale, whole.image.size))

    def value_range(self) -> Range | None:
        return self._decoded(1).ends if self.deep else None

    def release(self) -> None:
        self._kept = None

    def _decoded(self, block: int) -> Raster:
        if self._kept:
            asked, raster = self._kept
            if asked == block or (asked > block and raster.scale == (1, 1)):
                return raster
            del raster
            self.release()
        self._kept = block, self.decode(block).with_channels(self.reading.channels)
        return self._kept[1]


def from_density(across: float, down: float, unit: float) -> PixelSize | None:
    """From pixels per `unit` metres, as a scanner states them."""
    if min(across, down) <= 0 or round(across * INCH / unit) in _DEFAULT_DPI:
        return None
    return unit / across, unit / down

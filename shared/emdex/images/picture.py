"""A decoded picture, and how a collection wants its pictures read."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

DEFAULT_LONGEST_SIDE = 768

Size = tuple[int, int]  # width and height
Box = tuple[float, float, float, float]  # x, y, width and height
Crop = tuple[slice, slice]  # rows and columns

# Glass, as a scanner's noise and compression leave it, stays within this many levels.
_BLANK_DEVIATION, _BLANK_RANGE = 3, 24


@dataclass(frozen=True)
class Reading:
    """`pixel_size` or `reduction`, if given, sets the working size in place of `longest_side`."""

    longest_side: int = DEFAULT_LONGEST_SIDE
    reduction: float | None = None
    value_range: tuple[float, float] | None = None  # black and white of deep pictures
    background: Literal["keep", "ignore"] = "keep"
    tile: int | None = None  # the side of a place, in working pixels
    pixel_size: float | None = None  # in metres
    channels: tuple[int | str, ...] | None = None
    margin: tuple[int, int, int, int] | None = None  # top, right, bottom, left
    version: int = 2  # of the rules: it rises whenever some file would give other pixels

    @property
    def first_rules(self) -> bool:
        """Whether to read as release 0.1.0 did, for an index that it made."""
        return self.version == 1


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright sRGB pixels at the working size."""

    pixels: NDArray[np.uint8]  # h x w x 3, or h x w if grey
    opaque: NDArray[np.bool_] | None  # h x w, False where nothing counts; None if all of it does
    original_size: Size  # of the upright original
    box: Box | None = None  # what the pixels show of the original; None for all of it
    backdrop: NDArray[np.bool_] | None = None  # the part of `~opaque` that is a plain backdrop
    framed: bool = False  # a backdrop, margin or data bar is hidden, which `trimmed` cuts off

    @property
    def extent(self) -> Box:
        return self.box or (0, 0, *self.original_size)

    @property
    def blank(self) -> bool:
        """Whether nothing shows, or only one plain colour."""
        if self.opaque is None:
            values = self.pixels.reshape(-1, np.atleast_3d(self.pixels).shape[2])
        elif self.opaque.any():
            values = np.atleast_3d(self.pixels)[self.opaque]
        else:
            return True
        few = values[:: 1 + 2 * (len(values) >> 12)]
        if few.std(axis=0).max() > _BLANK_DEVIATION:
            return False
        # NumPy is far quicker down long rows than along a channel.
        rows = np.atleast_3d(self.pixels) if self.opaque is None else values[None]
        return bool(
            (rows.max(axis=0).max(axis=0) - rows.min(axis=0).min(axis=0) <= _BLANK_RANGE).all()
        )

    @property
    def trim(self) -> Crop:
        """The pixels that `trimmed` keeps."""
        if self.framed and self.opaque is not None and self.opaque.any():
            return bounds(self.opaque)
        return np.s_[:, :]

    def trimmed(self) -> "Picture":
        """Without the rows and columns of its frame. This is what gets described."""
        return self.cropped(self.trim) if self.framed else self

    def untrimmed(self, values: NDArray[Any], fill: float) -> NDArray[Any]:
        """`values`, one for each pixel of the trimmed picture, in their places in this one."""
        whole = np.full(self.pixels.shape[:2] + values.shape[2:], fill, values.dtype)
        whole[self.trim] = values
        return whole

    def with_backdrop(self) -> "Picture":
        """The picture with its backdrop counting."""
        if self.backdrop is None or self.opaque is None:
            return self
        return replace(self, opaque=unless_all(self.opaque | self.backdrop), backdrop=None)

    def cropped(self, crop: Crop) -> "Picture":
        height, width = self.pixels.shape[:2]
        (top, bottom, _), (left, right, _) = crop[0].indices(height), crop[1].indices(width)
        x, y, w, h = self.extent
        across, down = w / width, h / height
        return replace(
            self,
            pixels=np.ascontiguousarray(self.pixels[crop]),
            opaque=None if self.opaque is None else unless_all(self.opaque[crop].copy()),
            box=(x + left * across, y + top * down, (right - left) * across, (bottom - top) * down),
            backdrop=None if self.backdrop is None else self.backdrop[crop],
        )


def bounds(mask: NDArray[np.bool_]) -> Crop:
    """The least crop that holds all of a mask, which is not empty."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def unless_all(mask: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    return None if mask.all() else mask

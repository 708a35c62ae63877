"""A decoded picture, and how a collection wants its pictures read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DEFAULT_LONGEST_SIDE = 768


@dataclass(frozen=True)
class Reading:
    """With a `reduction`, every picture shrinks by that factor and `longest_side` is not used."""

    longest_side: int = DEFAULT_LONGEST_SIDE
    reduction: float | None = None
    value_range: tuple[float, float] | None = None  # black and white of deep pictures


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright sRGB pixels at the working size."""

    pixels: NDArray[np.uint8]  # h x w x 3, or h x w if grey
    opaque: NDArray[np.bool_] | None  # h x w, False where nothing shows; None if all of it does
    original_size: tuple[int, int]  # width and height of the upright original

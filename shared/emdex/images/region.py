"""The part of a picture that a query asks for."""

import numpy as np
from numpy.typing import NDArray

from emdex.errors import InvalidRequest
from emdex.images.picture import Picture


def region(
    picture: Picture, box: tuple[float, float, float, float] | None, mask: bytes | None
) -> NDArray[np.bool_] | None:
    if box is None:
        return None
    x, y, w, h = box
    width, height = picture.original_size
    if not (x >= 0 and y >= 0 and 0 < w <= width - x and 0 < h <= height - y):
        raise InvalidRequest(
            f"box {x:g},{y:g},{w:g},{h:g} lies outside the {width} x {height} image"
        )
    wanted = np.zeros(picture.pixels.shape[:2], bool)
    s = wanted.shape[1] / width
    wanted[int(y * s) : int(np.ceil((y + h) * s)), int(x * s) : int(np.ceil((x + w) * s))] = True
    return wanted

"""The part of a picture that a query asks for, from a box or a mask."""

import math

import numpy as np
from PIL import Image

from emdex.emd.signature import Mask
from emdex.errors import BadImage, InvalidRequest
from emdex.images import readers
from emdex.images.formats import identify
from emdex.images.limits import MAX_WORKING_PIXELS
from emdex.images.orientation import upright, upright_size
from emdex.images.picture import Picture, Reading

_SLACK = 0.01  # pixels that a box may overhang, from rounding in the caller's arithmetic
_LOSSY = ("JPEG", "WebP", "AVIF", "HEIC", "JPEG 2000")
# Large, so that readers average no thin marks away; the range makes every positive value white.
_MASK_READING = Reading(math.isqrt(MAX_WORKING_PIXELS), value_range=(0, 1e-30))


def region(
    picture: Picture, box: tuple[float, float, float, float] | None, mask: bytes | None
) -> Mask | None:
    """A mask of at least one of `picture.pixels`; None if neither a box nor a mask is given.

    `box` is (x, y, w, h) in the upright original. `mask` is a picture of the same shape or
    aspect, opaque or non-zero where wanted. With both, the region is what they share.
    """
    boxed = None if box is None else _from_box(picture, box)
    if mask is None:
        return boxed
    wanted = _from_mask(picture, mask)
    if boxed is not None and not (wanted := wanted & boxed).any():
        raise InvalidRequest("the box and the mask have no pixel in common")
    return wanted


def _from_box(picture: Picture, box: tuple[float, float, float, float]) -> Mask:
    x, y, w, h = box
    width, height = picture.original_size
    name = "box " + ",".join(f"{value:.10g}" for value in box)
    if not all(map(math.isfinite, box)) or min(w, h) <= 0:
        raise InvalidRequest(f"{name} must be x, y, width and height, the last two above zero")
    if max(w, h) < 1:
        raise InvalidRequest(f"{name} is under one pixel: give pixels, not shares of the image")
    if min(x, y, width - x - w, height - y - h) < -_SLACK:
        raise InvalidRequest(f"{name} lies outside the {width} x {height} image")
    rows, columns = picture.pixels.shape[:2]
    wanted = np.zeros((rows, columns), bool)
    wanted[_span(y, h, rows, height), _span(x, w, columns, width)] = True
    return wanted


def _span(start: float, length: float, pixels: int, original: int) -> slice:
    first, last = (round(edge * pixels / original) for edge in (start, start + length))
    if first == last:
        first = min(int((start + length / 2) * pixels / original), pixels - 1)
    return slice(first, max(last, first + 1))


def _from_mask(picture: Picture, data: bytes) -> Mask:
    rows, columns = picture.pixels.shape[:2]
    try:
        raster = readers.read(data, _MASK_READING)
    except BadImage as error:
        raise InvalidRequest(f"the mask cannot be read: {error}") from error
    width, height = picture.original_size
    across, down = upright_size(raster.size, raster.orientation)
    # Either side of a resized copy may have been rounded by a pixel.
    if abs(across * height - down * width) > max(across, down, width, height):
        raise InvalidRequest(
            f"the {across} x {down} mask does not have the shape of the {width} x {height} image"
        )
    marked = raster.opaque
    if marked is None:
        levels = np.atleast_3d(np.asarray(raster.image)).max(axis=2)
        # Lossy compression leaves faint ripples around what was painted.
        marked = levels > (levels.max() // 2 if identify(data, len(data)) in _LOSSY else 0)
    if not marked.any():
        raise InvalidRequest("the mask is empty; mark what you want as non-zero or opaque")
    whole = upright(Image.fromarray(marked * np.uint8(255)), raster.orientation)
    wanted = np.asarray(whole.resize((columns, rows), Image.Resampling.BOX)) >= 128
    if not wanted.any():  # marks thinner than a working pixel
        ys, xs = np.nonzero(np.asarray(whole))
        wanted[ys * rows // whole.height, xs * columns // whole.width] = True
    return wanted

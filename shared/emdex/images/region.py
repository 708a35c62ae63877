"""The part of a picture that a query asks for, from a box or a mask."""

import math

import numpy as np
from PIL import Image

from emdex.emd.signature import Mask
from emdex.errors import BadImage, InvalidRequest
from emdex.images.file import open_picture
from emdex.images.limits import MAX_SIDE
from emdex.images.page import check_box, on_grid, rescaled
from emdex.images.picture import Box, Picture, Reading, Size, bounds

_LOSSY = ("JPEG", "WebP", "AVIF", "HEIC", "JPEG 2000", "JPEG XL")
_MASK_READING = Reading(value_range=(0, 1e-30))  # which makes every positive value white
_ON_THE_BACKDROP = 0.1  # a region with less than this share on the subject means the backdrop


def select(picture: Picture, box: Box | None, mask: bytes | None) -> tuple[Picture, Mask | None]:
    """`focus` on the `region` of a box or a mask."""
    return focus(picture, region(picture, box, mask))


def focus(picture: Picture, wanted: Mask | None) -> tuple[Picture, Mask | None]:
    """What to describe for a query: the trimmed picture, and the `wanted` of its pixels."""
    if wanted is None:
        return picture.trimmed(), None
    picture = as_marked(picture, wanted)
    wanted = wanted[picture.trim]
    if not wanted.any():
        raise InvalidRequest("the chosen region lies in the picture's data bar or margin")
    return picture.trimmed(), wanted


def as_marked(picture: Picture, wanted: Mask | None) -> Picture:
    """The picture itself, unless the user has marked its backdrop: that then counts after all."""
    if wanted is None or picture.backdrop is None or picture.opaque is None:
        return picture
    most = min(np.count_nonzero(wanted), np.count_nonzero(picture.opaque))
    on_subject = np.count_nonzero(wanted & picture.opaque)
    return picture.with_backdrop() if on_subject < _ON_THE_BACKDROP * most else picture


def region(picture: Picture, box: Box | None, mask: bytes | None) -> Mask | None:
    """A mask of at least one of `picture.pixels`; None if neither a box nor a mask is given.

    `box` is (x, y, w, h) in the upright original, of which the picture may show only a part.
    `mask` is a picture of the original's shape or aspect, opaque or non-zero where wanted. With
    both, the region is what they share.
    """
    boxed = None if box is None else _from_box(picture, box)
    if mask is None:
        return boxed
    wanted = _from_mask(picture, mask)
    if boxed is not None and not (wanted := wanted & boxed).any():
        raise InvalidRequest("the box and the mask have no pixel in common")
    return wanted


def mask_box(mask: bytes, original_size: Size) -> Box:
    """The least box of the original that holds all that a mask marks."""
    marked = _marked(mask, original_size)
    rows, columns = bounds(marked)
    box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
    return rescaled(box, (marked.shape[1], marked.shape[0]), original_size)


def _from_box(picture: Picture, box: Box) -> Mask:
    check_box(box, picture.original_size)
    left, top, width, height = picture.extent
    x, y = box[0] - left, box[1] - top
    rows, columns = picture.pixels.shape[:2]
    if (
        min(x + box[2], width - x) < -width / columns
        or min(y + box[3], height - y) < -height / rows
    ):
        raise InvalidRequest("the box lies outside the part of the picture that was read")
    x, y, w, h = on_grid((x, y, *box[2:]), (width, height), (columns, rows))
    wanted = np.zeros((rows, columns), bool)
    wanted[y : y + h, x : x + w] = True
    return wanted


def _from_mask(picture: Picture, data: bytes) -> Mask:
    rows, columns = picture.pixels.shape[:2]
    marked = _marked(data, picture.original_size)
    down, across = marked.shape
    x, y, w, h = rescaled(picture.extent, picture.original_size, (across, down))
    edges = x, y, min(x + w, across), min(y + h, down)
    levels = Image.fromarray(marked * np.uint8(255))
    wanted = np.asarray(levels.resize((columns, rows), Image.Resampling.BOX, edges)) >= 128
    if not wanted.any():  # marks thinner than a working pixel
        part = marked[int(y) : math.ceil(edges[3]), int(x) : math.ceil(edges[2])]
        ys, xs = np.nonzero(part)
        wanted[ys * rows // part.shape[0], xs * columns // part.shape[1]] = True
    if not wanted.any():
        raise InvalidRequest("the mask marks nothing in the part of the picture that was read")
    return wanted


def _marked(data: bytes, original_size: Size) -> Mask:
    """At the mask's own size, so that no thin mark is averaged away."""
    try:
        file = open_picture(data, _MASK_READING)
        drawn = file.read(side=MAX_SIDE)
    except BadImage as error:
        raise InvalidRequest(f"the mask cannot be read: {error}") from error
    (width, height), (across, down) = original_size, drawn.original_size
    # Either side of a resized copy may have been rounded by a pixel.
    if abs(across * height - down * width) > max(across, down, width, height):
        raise InvalidRequest(
            f"the {across} x {down} mask does not have the shape of the {width} x {height} image"
        )
    marked = drawn.opaque
    if marked is None:
        levels = np.atleast_3d(drawn.pixels).max(axis=2)
        # Lossy compression leaves faint ripples around what was painted.
        marked = levels > (levels.max() // 2 if file.format in _LOSSY else 0)
    if not marked.any():
        raise InvalidRequest("the mask is empty; mark what you want as non-zero or opaque")
    return marked

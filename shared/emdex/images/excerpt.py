"""Excerpts: some of a large picture as a small PNG file that knows what it is a part of.

A saved material keeps these in place of a slide or a scan. One is read as that part of the
original would be, under any working size, and boxes on it are in the original's pixels.
"""

import io
from dataclasses import replace

import numpy as np
from PIL import Image, PngImagePlugin
from pydantic import BaseModel, ValidationError

from emdex.errors import BadImage
from emdex.images.file import PictureFile, open_picture
from emdex.images.page import working_factors
from emdex.images.picture import Box, Picture, Reading
from emdex.images.sizing import admit_working, shrunk_size

_KEYWORD = "emdex excerpt"
_MARKER = b"tEXt" + _KEYWORD.encode() + b"\0"
_MARKER_AT = 37  # just past the PNG's signature, its header and the length of the next chunk
_DETAIL = 2  # times the working size, so that a finer working size can still be served
_MOST_SIDE = 5000


class _Origin(BaseModel):
    size: tuple[int, int]
    content: tuple[float, float]
    box: Box
    pixel_size: tuple[float, float] | None


def write_excerpt(file: PictureFile, page: int, picture: Picture) -> bytes:
    """Of what `picture`, which was read from that page, shows."""
    found, side = file.page(page), max(picture.pixels.shape[:2])
    fine = file.read(page, picture.box, max(side, min(_DETAIL * side, _MOST_SIDE)))
    image = Image.fromarray(fine.pixels)
    if (counted := picture.with_backdrop().opaque) is not None:
        image.putalpha(Image.fromarray(counted).resize(image.size, Image.Resampling.NEAREST))
    origin = _Origin(
        size=found.size, content=found.content[2:], box=fine.extent, pixel_size=found.pixel_size
    )
    (text := PngImagePlugin.PngInfo()).add_text(_KEYWORD, origin.model_dump_json())
    image.save(out := io.BytesIO(), "PNG", pnginfo=text, compress_level=3)
    return out.getvalue()


def is_excerpt(data: bytes) -> bool:
    return data.startswith(_MARKER, _MARKER_AT)


def read_excerpt(data: bytes, reading: Reading) -> Picture:
    length = int.from_bytes(data[_MARKER_AT - 4 : _MARKER_AT])
    try:
        origin = _Origin.model_validate_json(
            data[_MARKER_AT + len(_MARKER) : _MARKER_AT + 4 + length]
        )
        size = shrunk_size(
            origin.box[2:], working_factors(origin.content, origin.pixel_size, reading)
        )
    except (ValidationError, ArithmeticError, ValueError):
        raise BadImage("the kept part of a picture is damaged") from None
    admit_working(origin.size, size, "mark a smaller area")
    kept = open_picture(data, Reading(reduction=1)).read()
    pixels = np.asarray(Image.fromarray(kept.pixels).resize(size, Image.Resampling.BICUBIC))
    if (opaque := kept.opaque) is not None:
        opaque = (
            np.array(Image.fromarray(opaque).resize(size, Image.Resampling.NEAREST), np.uint8) > 0
        )
    return replace(kept, pixels=pixels, opaque=opaque, original_size=origin.size, box=origin.box)

"""EXIF orientation. Read here because Pillow warns, or fails, on damage anywhere in the block."""

import struct
from typing import TypeVar

from PIL import Image

from emdex.images.picture import Box, Size

T = TypeVar("T")

TAG = 274

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_INTEGERS = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i"}


def from_exif(exif: bytes) -> int:
    """1, which is upright, if the block has no readable orientation."""
    while exif.startswith(b"Exif\0\0"):
        exif = exif[6:]
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == TAG and kind in _INTEGERS:
                return int(struct.unpack_from(order + _INTEGERS[kind], exif, entry + 8)[0])
    except struct.error:
        pass
    return 1


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def upright_pair(pair: tuple[T, T], orientation: int) -> tuple[T, T]:
    """A width and a height, from stored to upright or back."""
    return pair[::-1] if 5 <= orientation <= 8 else pair


def stored_box(box: Box, size: Size, orientation: int) -> Box:
    """Where a box of the upright picture lies in the stored one, whose `size` is given."""
    (x, y), (w, h) = upright_pair(box[:2], orientation), upright_pair(box[2:], orientation)
    if orientation in (2, 3, 7, 8):
        x = size[0] - x - w
    if orientation in (3, 4, 6, 7):
        y = size[1] - y - h
    return x, y, w, h

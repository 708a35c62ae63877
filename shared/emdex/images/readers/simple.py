"""WebP, GIF and BMP, which Pillow reads as they are."""

import io
import struct
from dataclasses import replace

from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.WebPImagePlugin import WebPImageFile

from emdex.images.limits import MAX_GIF_PIXELS, MAX_WEBP_PIXELS
from emdex.images.orientation import from_exif
from emdex.images.picture import Reading, Size
from emdex.images.raster import Raster, from_pillow, without_alpha
from emdex.images.sizing import admit
from emdex.images.stored import WholePage

_BMP_V5 = 124  # the length of its header


def read_webp(data: bytes, reading: Reading) -> WholePage:
    admit(_webp_size(data), limit=MAX_WEBP_PIXELS)
    image = WebPImageFile(io.BytesIO(data))
    return WholePage(
        image.size,
        reading,
        lambda block: from_pillow(image, image.info.get("icc_profile")),
        orientation=from_exif(image.info.get("exif", b"")),
    )


def read_gif(data: bytes, reading: Reading) -> WholePage:
    admit(_gif_size(data), limit=MAX_GIF_PIXELS)
    image = GifImageFile(io.BytesIO(data))
    return WholePage(image.size, reading, lambda block: from_pillow(image))


def read_bmp(data: bytes, reading: Reading) -> WholePage:
    image = BmpImageFile(io.BytesIO(data))
    admit(image.size)
    profile = None
    if data[14] == _BMP_V5 and data[70:74] == b"DEBM":  # an embedded profile, which Pillow ignores
        start, length = struct.unpack_from("<II", data, 126)
        profile = data[14 + start : 14 + start + length]

    def decode(block: int) -> Raster:
        colours, opaque = without_alpha(image)
        if opaque is not None and not opaque.any():
            opaque = None  # many programs declare alpha and leave it at zero
        return replace(Raster.of(colours, opaque), profile=profile)

    return WholePage(image.size, reading, decode)


def _webp_size(data: bytes) -> Size:
    """From the header, because the decoder allocates its canvas as it opens."""
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":
        (sides,) = struct.unpack_from("<I", data, 21)
        return (sides & 0x3FFF) + 1, (sides >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF


def _gif_size(data: bytes) -> Size:
    """The screen, grown to hold the first frame, which Pillow allocates as it opens."""
    width, height, flags = struct.unpack_from("<HHB", data, 6)
    position = 13 + (6 << (flags & 7) if flags & 128 else 0)
    while data[position : position + 1] != b",":
        if data[position] == ord("!"):
            position += 2
            while data[position]:
                position += data[position] + 1
        position += 1
    left, top, frame_width, frame_height = struct.unpack_from("<4H", data, position + 1)
    return max(width, left + frame_width), max(height, top + frame_height)

"""JPEG, decoded at a half, a quarter or an eighth of its size where that is enough."""

import io
import re
import struct
from dataclasses import dataclass, field

from PIL.JpegImagePlugin import JpegImageFile

from emdex.images.orientation import from_exif
from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_samples
from emdex.images.sizing import admit
from emdex.images.stored import INCH, PixelSize, WholePage, from_density

_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS = {0xC3, 0xCB}
_SCAN, _JFIF, _EXIF, _ICC = 0xDA, 0xE0, 0xE1, 0xE2
_UNITS = {1: INCH, 2: 0.01}
_COLOUR_HINT = re.compile(rb"\xff\xe0..JFIF\0.{9}|\xff\xee..Adobe.{7}", re.DOTALL)


@dataclass
class _Header:
    pieces: list[bytes | memoryview] = field(default_factory=lambda: [b"\xff\xd8"])
    exif: bytes = b""
    profile: dict[bytes, bytes] = field(default_factory=dict)
    size: tuple[int, int] = (0, 0)
    bits: int = 8
    lossless: bool = False
    pixel_size: PixelSize | None = None


def read(data: bytes, reading: Reading) -> WholePage:
    header = _parse(data)
    admit(header.size)
    profile = b"".join(part for _, part in sorted(header.profile.items()))

    def decode(block: int) -> Raster:
        bare = b"".join(header.pieces)
        if header.bits != 8 or header.lossless:
            from imagecodecs import jpeg8_decode

            if b"\xff\xd9" not in bytes(header.pieces[-1]):
                raise EOFError("it has no end marker")  # which this decoder would fill in with grey
            white = None if header.bits == 16 else 2**header.bits - 1
            return from_samples(jpeg8_decode(bare), reading, block, white, profile)
        image = JpegImageFile(io.BytesIO(bare))
        shrunk = min(8, block, 1 << min(header.size).bit_length() - 1)
        if shrunk > 1:
            image.draft(None, (header.size[0] // shrunk, header.size[1] // shrunk))
        image.decodermaxblock = len(bare)
        image.load()
        return Raster(image, scale=(shrunk, shrunk), profile=profile)

    return WholePage(
        header.size,
        reading,
        decode,
        deep=header.bits > 8,
        orientation=from_exif(header.exif),
        pixel_size=header.pixel_size,
    )


def _parse(data: bytes) -> _Header:
    """Takes the metadata out of the stream, so that damage there cannot stop the decoder."""
    header = _Header()
    position = 2
    while found := _SEGMENT.search(data, position):
        marker = found[1][0]
        if marker == _SCAN:
            header.pieces.append(memoryview(data)[found.start() :])
            return header
        position = found.end() + max(0, int.from_bytes(found[2]) - 2)
        body = data[found.end() : position]
        if marker < 0xE0 or _COLOUR_HINT.match(data, found.start(), position):
            header.pieces.append(found[0] + body)
        if marker in _FRAMES:
            header.bits, height, width = struct.unpack_from(">BHH", body)
            header.size, header.lossless = (width, height), marker in _LOSSLESS
        elif marker == _JFIF and body.startswith(b"JFIF\0") and body[11:] and body[7] in _UNITS:
            across, down = struct.unpack_from(">HH", body, 8)
            header.pixel_size = from_density(across, down, _UNITS[body[7]])
        elif marker == _EXIF and body.startswith(b"Exif\0"):
            header.exif = header.exif or body[6:]
        elif marker == _ICC and body.startswith(b"ICC_PROFILE\0"):
            header.profile[body[12:13]] = body[14:]
    raise EOFError("it ends before its pixels")

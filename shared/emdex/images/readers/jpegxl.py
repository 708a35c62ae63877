"""JPEG XL. libjxl turns the picture upright itself, and has no call for the header alone."""

import struct

from imagecodecs import jpegxl_decode

from emdex.images.orientation import upright_pair
from emdex.images.picture import Reading, Size
from emdex.images.raster import Raster, from_samples
from emdex.images.sizing import admit
from emdex.images.stored import WholePage

_ASPECTS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_PIXEL_BYTES = 16  # libjxl works in floats


def read(data: bytes, reading: Reading) -> WholePage:
    size = _upright_size(_codestream(data))
    admit(size, _PIXEL_BYTES)

    def decode(block: int) -> Raster:
        samples = jpegxl_decode(data, index=0, numthreads=1)
        if samples.shape[:2] != size[::-1]:  # grey with extra channels comes as planes
            samples = samples[0]
        return from_samples(samples, reading, block)

    return WholePage(size, reading, decode, deep=True)


def _codestream(data: bytes) -> bytes:
    """Its first bytes, from a bare file or a container's boxes."""
    position = 0
    while data[position : position + 2] != b"\xff\x0a":
        length, kind = struct.unpack_from(">I4s", data, position)
        body = position + 8
        if length == 1:
            (length,), body = struct.unpack_from(">Q", data, body), body + 8
        position = {b"jxlc": body, b"jxlp": body + 4}.get(kind, position + max(length, 8))
    return data[position + 2 : position + 18]


def _upright_size(header: bytes) -> Size:
    """ISO/IEC 18181-1: SizeHeader, and the start of ImageMetadata."""
    stream = int.from_bytes(header, "little")

    def bits(count: int) -> int:
        nonlocal stream
        stream, value = divmod(stream, 1 << count)
        return value

    def side() -> int:
        return 8 * (bits(5) + 1) if small else bits((9, 13, 18, 30)[bits(2)]) + 1

    small = bits(1)
    height, aspect = side(), bits(3)
    width = height * _ASPECTS[aspect - 1][0] // _ASPECTS[aspect - 1][1] if aspect else side()
    turned = not bits(1) and bits(1)
    return upright_pair((width, height), bits(3) + 1 if turned else 1)

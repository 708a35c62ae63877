"""PBM, PGM, PPM and PFM. Pillow cuts deep colour to 8 bits, a pixel at a time in Python."""

import io
import re

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_pillow, from_samples
from emdex.images.sizing import admit
from emdex.images.stored import WholePage

_COMMENT = rb"#[^\r\n]*+"
_HEADER = re.compile(rb"P([2356])" + (rb"(?:\s|" + _COMMENT + rb")++(\d{1,10})") * 3 + rb"\s")


def read(data: bytes, reading: Reading) -> WholePage:
    header = _HEADER.match(data)
    if header is None:
        return _bits_or_floats(PpmImageFile(io.BytesIO(data)), reading)
    kind, width, height, white = map(int, header.groups())
    channels = 3 if kind in (3, 6) else 1
    admit((width, height), 2 * channels)
    if not 0 < white < 65536:
        raise ValueError(f"its maximum value is {white}")
    dtype = np.dtype("u1" if white < 256 else ">u2")
    count = width * height * channels

    def decode(block: int) -> Raster:
        if kind >= 5:
            samples = np.frombuffer(data, dtype, count, header.end())
        else:
            text = re.sub(_COMMENT, b"", data[header.end() :])
            samples = np.fromiter((int(n[0]) for n in re.finditer(rb"\S+", text)), dtype, count)
        stated = None if white == 65535 else white
        return from_samples(samples.reshape(height, width, channels), reading, block, stated)

    return WholePage((width, height), reading, decode, deep=white > 255)


def _bits_or_floats(image: PpmImageFile, reading: Reading) -> WholePage:
    admit(image.size)
    if image.mode == "1":
        return WholePage(image.size, reading, lambda block: from_pillow(image))
    return WholePage(
        image.size, reading, lambda block: from_samples(np.asarray(image), reading, block), True
    )

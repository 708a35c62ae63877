"""PBM, PGM, PPM and PFM. Pillow cuts deep colour to 8 bits, a pixel at a time in Python."""

import io
import re

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_channels, from_pillow
from emdex.images.sizing import admit

_COMMENT = rb"#[^\r\n]*+"
_HEADER = re.compile(rb"P([2356])" + (rb"(?:\s|" + _COMMENT + rb")++(\d{1,10})") * 3 + rb"\s")


def read(data: bytes, reading: Reading) -> Raster:
    header = _HEADER.match(data)
    if header is None:
        image = PpmImageFile(io.BytesIO(data))
        admit(image.size, reading)
        return (
            from_pillow(image) if image.mode == "1" else from_channels(np.asarray(image), reading)
        )
    kind, width, height, white = map(int, header.groups())
    channels = 3 if kind in (3, 6) else 1
    admit((width, height), reading, 2 * channels)
    if not 0 < white < 65536:
        raise ValueError(f"its maximum value is {white}")
    dtype = np.dtype("u1" if white < 256 else ">u2")
    count = width * height * channels
    if kind >= 5:
        samples = np.frombuffer(data, dtype, count, header.end())
    else:
        text = re.sub(_COMMENT, b"", data[header.end() :])
        samples = np.fromiter((int(n[0]) for n in re.finditer(rb"\S+", text)), dtype, count)
    stated = None if white == 65535 else white
    return from_channels(samples.reshape(height, width, channels), reading, stated)

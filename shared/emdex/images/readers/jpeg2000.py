"""JPEG 2000. Pillow cuts deep colour to 8 bits, so OpenJPEG is called directly for that."""

import io
import re
import struct
from dataclasses import replace

from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from emdex.images.orientation import from_exif
from emdex.images.picture import Reading, Size
from emdex.images.raster import Raster, from_pillow, from_samples
from emdex.images.sizing import admit
from emdex.images.stored import WholePage

_CODESTREAM = re.compile(rb"(?:\A|jp2c(?:.{8})??)\xff\x4f\xff\x51", re.DOTALL)
_PROFILE = re.compile(rb"(....)colr[\x02\x03]..", re.DOTALL)
_EXIF = b"uuidJpgTiffExif->JP2"
_CODING_STYLE = 0xFF52


def read(data: bytes, reading: Reading) -> WholePage:
    start = _CODESTREAM.search(data)
    if start is None:
        raise EOFError("it ends before its pixels")
    right, bottom, left, top, channels, depth = struct.unpack_from(">4x4I16xHB", data, start.end())
    size, bits = (right - left, bottom - top), (depth & 0x7F) + 1
    admit(size, channels * (bits + 7 >> 3))
    exif = data.find(_EXIF)
    orientation = 1 if exif < 0 else from_exif(data[exif + len(_EXIF) :][: 1 << 16])

    def decode(block: int) -> Raster:
        if bits > 8 or channels > 4:
            from imagecodecs import jpeg2k_decode

            white = 2**bits - 1 if bits < 16 and depth == bits - 1 else None
            samples = jpeg2k_decode(data, planar=False, numthreads=1)  # it applies the profile
            return from_samples(
                samples[..., :3] if channels > 4 else samples, reading, block, white
            )
        image = Jpeg2KImageFile(io.BytesIO(data))
        if image.size != size:
            raise SyntaxError("its two headers disagree")
        levels = 0 if left or top else _levels_to_skip(data, start.end(), size, block)
        image.reduce = levels
        box = _PROFILE.search(data, 0, start.start())
        profile = data[box.end() : box.start() + int.from_bytes(box[1])] if box else None
        return replace(from_pillow(image, profile), scale=(1 << levels, 1 << levels))

    return WholePage(size, reading, decode, deep=bits > 8, orientation=orientation)


def _levels_to_skip(data: bytes, position: int, size: Size, block: int) -> int:
    """Of the finest wavelet levels. One more than needed is kept, as their filter is not ours."""
    position += int.from_bytes(data[position : position + 2])
    while (segment := struct.unpack_from(">HH", data, position))[0] != _CODING_STYLE:
        position += 2 + segment[1]
    most = min(data[position + 9], block.bit_length() - 2)
    # Pillow rounds a reduced side to the nearest and OpenJPEG upwards; they must agree.
    agreed = (n for n in range(most, 0, -1) if all(-side % 2**n <= 2 ** (n - 1) for side in size))
    return next(agreed, 0)

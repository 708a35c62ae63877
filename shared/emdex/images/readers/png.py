"""PNG. Pillow keeps only the top byte of 16-bit colour, so libpng reads those."""

import contextlib
import io
import struct
import zlib
from collections.abc import Iterator

from PIL.PngImagePlugin import PngImageFile

from emdex.images.orientation import from_exif
from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_pillow, from_samples
from emdex.images.sizing import admit
from emdex.images.stored import PixelSize, WholePage, from_density

_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT"}
_END = b"\0\0\0\0IEND\xaeB`\x82"
_MAX_METADATA_BYTES = 16 * 1024**2
_GREY = 0
_OLD_EXIF = (b"Raw profile type exif\0", b"Raw profile type APP1\0")  # ImageMagick's and GIMP's


def read(data: bytes, reading: Reading) -> WholePage:
    width, height, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
    admit((width, height), 8 if bits == 16 else 4)
    # Only the pixels' own chunks go to the decoder, so that damage elsewhere cannot stop it.
    pieces: list[bytes | memoryview] = [data[:8]]
    metadata: dict[bytes, bytes] = {}
    for kind, chunk in _chunks(data):
        if kind in _PIXEL_CHUNKS:
            pieces.append(chunk)
        elif kind in (b"eXIf", b"iCCP", b"cICP", b"pHYs"):
            metadata.setdefault(kind, bytes(chunk[8:-4]))
        elif kind in (b"tEXt", b"zTXt") and bytes(chunk[8:30]) in _OLD_EXIF:
            metadata.setdefault(kind, bytes(chunk[30:-4]))

    def decode(block: int) -> Raster:
        bare = b"".join([*pieces, _END])
        # Pillow also misses the transparent shade of 2-bit and 4-bit grey.
        if bits == 16 or (colour_type == _GREY and bits in (2, 4)):
            from imagecodecs import png_decode

            return from_samples(png_decode(bare), reading, block, profile=_profile(metadata))
        return from_pillow(PngImageFile(io.BytesIO(bare)), _profile(metadata))

    return WholePage(
        (width, height),
        reading,
        decode,
        deep=bits == 16,
        orientation=from_exif(_exif(metadata)),
        pixel_size=_pixel_size(metadata.get(b"pHYs", b"")),
    )


def _pixel_size(chunk: bytes) -> PixelSize | None:
    in_metres = chunk[8:] == b"\1"
    return (
        from_density(int.from_bytes(chunk[:4]), int.from_bytes(chunk[4:8]), 1)
        if in_metres
        else None
    )


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    view, position = memoryview(data), 8
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND" or not kind.isalpha():
            return
        yield kind, view[position : position + 12 + length]
        position += 12 + length


def _exif(metadata: dict[bytes, bytes]) -> bytes:
    if b"eXIf" in metadata:
        return metadata[b"eXIf"]
    text = metadata.get(b"tEXt") or _inflate(metadata.get(b"zTXt", b"")[1:])
    with contextlib.suppress(ValueError, IndexError):
        return bytes.fromhex(text.split(b"\n", 3)[3].decode())
    return b""


def _profile(metadata: dict[bytes, bytes]) -> bytes | None:
    if b"iCCP" in metadata:
        return _inflate(metadata[b"iCCP"].partition(b"\0")[2][1:])
    if len(codes := metadata.get(b"cICP", b"")) == 4:
        from emdex.images.colour import coded_profile

        return coded_profile(codes[0], codes[1])
    return None


def _inflate(packed: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(packed, _MAX_METADATA_BYTES)
    except zlib.error:
        return b""

"""AVIF and HEIC. The container's own rotation counts; both standards say to ignore EXIF's."""

import contextlib
import io
import re
import struct
import threading
from collections.abc import Iterator
from types import ModuleType

import numpy as np

from emdex.images.colour import coded_profile
from emdex.images.limits import MAX_AVIF_PIXELS
from emdex.images.orientation import from_exif
from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_pillow, from_samples
from emdex.images.sizing import admit
from emdex.images.stored import WholePage

_CODED_COLOUR = re.compile(rb"colrnclx(..)(..)", re.DOTALL)
_EXIF_ITEM = re.compile(rb"(infe\x02.{5}\0\0)Exif", re.DOTALL)
_HEADER_BYTES = 1 << 16

_options = threading.Lock()


def read_avif(data: bytes, reading: Reading) -> WholePage:
    from PIL import AvifImagePlugin

    data = _without_exif(data)
    # libavif would report a size past its limit as damage.
    for extent in re.finditer(rb"\x14ispe\0{4}(.{8})", data[:_HEADER_BYTES], re.DOTALL):
        admit(struct.unpack(">II", extent[1]), limit=MAX_AVIF_PIXELS)
    with _on_one_thread(AvifImagePlugin, "DEFAULT_MAX_THREADS", 1):
        image = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    admit(image.size)
    profile = image.info.get("icc_profile")
    if not profile and (codes := _CODED_COLOUR.search(data, 0, _HEADER_BYTES)):
        profile = coded_profile(int.from_bytes(codes[1]), int.from_bytes(codes[2]))
    turn = from_exif(image.info.get("exif", b""))  # Pillow's way to give the container's
    return WholePage(
        image.size, reading, lambda block: from_pillow(image, profile), orientation=turn
    )


def read_heic(data: bytes, reading: Reading) -> WholePage:
    """libheif turns the picture upright itself."""
    import pillow_heif

    with _on_one_thread(pillow_heif.options, "DECODE_THREADS", 0):
        file = pillow_heif.open_heif(
            _without_exif(data), convert_hdr_to_8bit=False, hdr_to_16bit=False
        )
    admit(file.size)
    white = 2 ** file.info["bit_depth"] - 1
    profile = file.info.get("icc_profile")
    if not profile and (codes := file.info.get("nclx_profile")):
        profile = coded_profile(codes["color_primaries"], codes["transfer_characteristics"])

    def decode(block: int) -> Raster:
        samples = np.atleast_3d(np.asarray(file))[:, : file.size[0]]
        return from_samples(samples, reading, block, white, profile, file.premultiplied_alpha)

    return WholePage(file.size, reading, decode, deep=white > 255)


@contextlib.contextmanager
def _on_one_thread(module: ModuleType, option: str, value: int) -> Iterator[None]:
    """The number of threads is a global that is read on opening; the host gets its own back."""
    with _options:
        theirs = getattr(module, option)
        setattr(module, option, value)
        try:
            yield
        finally:
            setattr(module, option, theirs)


def _without_exif(data: bytes) -> bytes:
    """Renames the EXIF item to a type that decoders pass over, as they refuse a broken one."""
    return _EXIF_ITEM.sub(rb"\1skip", data[:_HEADER_BYTES]) + data[_HEADER_BYTES:]

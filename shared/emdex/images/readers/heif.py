"""AVIF and HEIC. The container's own rotation counts; both standards say to ignore EXIF's."""

import re
import struct
import threading
from dataclasses import replace

import numpy as np
from PIL import Image

from emdex.images.colour import coded_profile
from emdex.images.limits import MAX_AVIF_PIXELS
from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_pillow, from_samples, visible
from emdex.images.sizing import admit

_CODED_COLOUR = re.compile(rb"colrnclx(..)(..)", re.DOTALL)
_EXIF_ITEM = re.compile(rb"(infe\x02.{5}\0\0)Exif", re.DOTALL)
_HEADER_BYTES = 1 << 16

_heic_options = threading.Lock()


def read_avif(data: bytes, reading: Reading) -> Raster:
    # The plug-in above this decoder uses every core, and fails on broken EXIF.
    from PIL._avif import AvifDecoder

    data = _without_exif(data)
    # libavif would report a size past its limit as damage.
    for extent in re.finditer(rb"\x14ispe\0{4}(.{8})", data[:_HEADER_BYTES], re.DOTALL):
        admit(struct.unpack(">II", extent[1]), reading, limit=MAX_AVIF_PIXELS)
    decoder = AvifDecoder(data, "auto", 1)
    size, _, mode, profile, _, orientation, _ = decoder.get_info()
    admit(size, reading)
    if not profile and (codes := _CODED_COLOUR.search(data, 0, _HEADER_BYTES)):
        profile = coded_profile(int.from_bytes(codes[1]), int.from_bytes(codes[2]))
    raster = from_pillow(Image.frombytes(mode, size, decoder.get_frame(0)[0]))
    return replace(raster, orientation=orientation, profile=profile)


def read_heic(data: bytes, reading: Reading) -> Raster:
    """libheif turns the picture upright itself."""
    import pillow_heif

    # The number of threads is a global that is read on opening; the host gets its own back.
    with _heic_options:
        threads, pillow_heif.options.DECODE_THREADS = pillow_heif.options.DECODE_THREADS, 0
        try:
            file = pillow_heif.open_heif(
                _without_exif(data), convert_hdr_to_8bit=False, hdr_to_16bit=False
            )
        finally:
            pillow_heif.options.DECODE_THREADS = threads
    admit(file.size, reading)
    samples = np.atleast_3d(np.asarray(file))[:, : file.size[0]]
    white = 2 ** file.info["bit_depth"] - 1
    alpha = samples[..., -1] if file.has_alpha else None
    raster = from_samples(
        samples[..., :-1] if file.has_alpha else samples,
        None if alpha is None else visible(alpha),
        reading,
        white,
        alpha / np.float32(white) if alpha is not None and file.premultiplied_alpha else None,
    )
    profile = file.info.get("icc_profile")
    if not profile and (codes := file.info.get("nclx_profile")):
        profile = coded_profile(codes["color_primaries"], codes["transfer_characteristics"])
    return replace(raster, profile=profile)


def _without_exif(data: bytes) -> bytes:
    """Renames the EXIF item to a type that decoders pass over, as they refuse a broken one."""
    return _EXIF_ITEM.sub(rb"\1skip", data[:_HEADER_BYTES]) + data[_HEADER_BYTES:]

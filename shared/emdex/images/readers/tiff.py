"""TIFF and BigTIFF, by tifffile: Pillow refuses many layouts and misreads some deep ones."""

import io
import math
from dataclasses import replace

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from emdex.errors import BadImage, NotAPicture
from emdex.images import orientation
from emdex.images.depth import Samples
from emdex.images.limits import MAX_DECODED_BYTES
from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_channels, from_samples, full_scale, to_image, visible
from emdex.images.sizing import admit

_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MASK)
_LABS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)
_RAWS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_COLOUR_CHANNELS = {
    **dict.fromkeys((*_GREYS, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((*_LABS, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR), 3),
    PHOTOMETRIC.SEPARATED: 4,
}
_PHOTOMETRIC, _MAX_SAMPLE_VALUE, _PROFILE, _NO_DATA, _DNG = 262, 281, 34675, 42113, 50706


def read(data: bytes, reading: Reading) -> Raster:
    with TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False) as file:
        page = _first_picture(file)
        if page.dtype is None or page.dtype.kind == "c":
            raise BadImage(f"the TIFF has {page.bitspersample}-bit samples of an unsupported kind")
        pixel_bytes = page.samplesperpixel * page.imagedepth * page.dtype.itemsize
        admit((page.imagewidth, page.imagelength), reading, pixel_bytes)
        if math.prod(page.chunks) * page.dtype.itemsize > MAX_DECODED_BYTES:
            raise BadImage(f"the TIFF's tiles are past the limit of {MAX_DECODED_BYTES:,} bytes")
        turn = _integer(page, orientation.TAG) or 1
        if _needs_libtiff(page):
            raster = _through_libtiff(data, page, turn, reading)
        else:
            raster = _interpret(page, _samples(data, page), reading)
        profile = page.tags.valueof(_PROFILE)
        return replace(
            raster, orientation=turn, profile=profile if isinstance(profile, bytes) else None
        )


def _first_picture(file: TiffFile) -> TiffPage:
    """The first page, or the picture that it is a preview of."""
    if not file.pages:
        raise EOFError("it ends before its first page")
    page = first = file.pages.first
    if first.is_reduced:
        others = [*(first.pages or [])[:8], *file.pages[1:2]]
        page = next((p for p in others if isinstance(p, TiffPage) and not p.is_reduced), first)
    if _DNG in first.tags or page.photometric in _RAWS:
        raise NotAPicture("the file is a camera's raw data; export a TIFF or JPEG from it")
    return page


def _needs_libtiff(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR and (page.samplesperpixel, page.bitspersample) == (
        3,
        8,
    ):
        return page.compression != COMPRESSION.JPEG or page.planarconfig != PLANARCONFIG.CONTIG
    logarithmic = page.photometric in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
    return logarithmic or page.compression == COMPRESSION.OJPEG


def _through_libtiff(data: bytes, page: TiffPage, turn: int, reading: Reading) -> Raster:
    _require_complete(data, page)
    rgba = imagecodecs.tiff_decode(data, page.index, asrgb=True)
    # libtiff does the flips of an orientation but not its transposition, so they are undone.
    flipped = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(turn, ())
    return from_channels(np.flip(rgba, flipped)[..., :3], reading)


def _samples(data: bytes, page: TiffPage) -> Samples:
    """h x w x channels; for a volume, its first slice."""
    assert page.dtype is not None
    if page.is_final and page.bitspersample == 8 * page.dtype.itemsize:
        stored = page.dtype.newbyteorder(page.parent.byteorder)
        array = np.frombuffer(data, stored, page.size, page.dataoffsets[0]).reshape(page.shaped)
    else:
        _require_complete(data, page)
        array = page.asarray(squeeze=False, maxworkers=1, buffersize=1 << 24)
    return array[0, 0] if len(array) == 1 else np.moveaxis(array[:, 0, :, :, 0], 0, -1)


def _require_complete(data: bytes, page: TiffPage) -> None:
    """The decoders would fill what is missing with black."""
    ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if max(ends) > len(data) or len(ends) < math.prod(page.chunked) or not any(page.databytecounts):
        raise EOFError("some of its pixels are missing")


def _interpret(page: TiffPage, samples: Samples, reading: Reading) -> Raster:
    kind = page.photometric if _PHOTOMETRIC in page.tags else PHOTOMETRIC.MINISBLACK
    if kind not in _COLOUR_CHANNELS:
        raise BadImage(f"the TIFF has an unknown colour space (photometric {kind})")
    colours = _COLOUR_CHANNELS[PHOTOMETRIC(kind)]
    total = samples.shape[2]
    if kind in _LABS and total < 3:
        colours = 1
    if total < colours:
        raise BadImage(f"the TIFF has {total} channels where its colour space needs {colours}")
    extras = page.extrasamples or [EXTRASAMPLE.UNASSALPHA] * (total - colours == 1)
    alphas = [i for i, extra in enumerate(extras[: total - colours]) if extra]
    alpha = samples[..., colours + alphas[0]] if alphas else None
    coverage = alpha if alphas and extras[alphas[0]] == EXTRASAMPLE.ASSOCALPHA else None
    if kind == PHOTOMETRIC.MINISBLACK and total >= 3 and min(alphas, default=2) >= 2:
        colours = 3  # GDAL labels the bands of aerial pictures as grey with extras
    samples = samples[..., :colours]
    opaque = _has_data(page, samples) if alpha is None else visible(alpha)

    if kind == PHOTOMETRIC.PALETTE:
        return _from_palette(page, samples[..., 0], opaque, reading)
    if kind == PHOTOMETRIC.SEPARATED:
        image = to_image(samples, "CMYK", (0, full_scale(samples.dtype)), coverage)
    elif kind == PHOTOMETRIC.YCBCR and (page.compression != COMPRESSION.JPEG or total > 3):
        image = to_image(samples, "YCbCr", (0, full_scale(samples.dtype))).convert("RGB")
    elif kind in _LABS:
        image = _lab(samples, PHOTOMETRIC(kind))
    else:
        raster = from_samples(samples, opaque, reading, _white(page), coverage)
        inverted = kind == PHOTOMETRIC.MINISWHITE
        return replace(raster, image=ImageChops.invert(raster.image)) if inverted else raster
    return Raster(image, opaque, image.size)


def _has_data(page: TiffPage, samples: Samples) -> NDArray[np.bool_] | None:
    """Aerial tiles mark their empty corners with a value."""
    try:
        empty = samples.dtype.type(float(page.tags.valueof(_NO_DATA)))
    except (TypeError, ValueError, OverflowError):
        return None
    return visible((samples != empty).any(axis=2))


def _from_palette(
    page: TiffPage, indices: Samples, opaque: NDArray[np.bool_] | None, reading: Reading
) -> Raster:
    table = np.asarray(page.colormap).reshape(3, -1).T
    table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)  # some are 8-bit
    indices = indices.view(np.uint8) if indices.dtype == np.bool_ else indices
    return from_samples(table[indices], opaque, reading)


def _lab(samples: Samples, kind: PHOTOMETRIC) -> Image.Image:
    """Pillow's bands hold L from 0 to 255, and a and b plus 128."""
    unsigned = samples.view(samples.dtype.str.replace("i", "u"))
    full = full_scale(unsigned.dtype)
    lightness = to_image(unsigned[..., :1], "L", (0, full))
    if samples.shape[2] == 1:
        return Image.merge("LAB", [lightness, *[Image.new("L", lightness.size, 128)] * 2])
    unit = (full + 1) // 256
    chroma, ranges = unsigned, [(0.0, 255.0 * unit)] * 2
    if kind == PHOTOMETRIC.CIELAB:
        chroma = unsigned.view(unsigned.dtype.str.replace("u", "i"))
        ranges = [(-128.0 * unit, 127.0 * unit)] * 2
    elif kind == PHOTOMETRIC.ITULAB:  # a spans 170 and b 200, with zero at 1/2 and 3/8 of that
        ranges = [
            (zero * (full + 1) - 128 * full / span, zero * (full + 1) + 127 * full / span)
            for span, zero in [(170, 1 / 2), (200, 3 / 8)]
        ]
    bands = [to_image(chroma[..., i : i + 1], "L", ends) for i, ends in enumerate(ranges, 1)]
    return Image.merge("LAB", [lightness, *bands])


def _white(page: TiffPage) -> int | None:
    """The sensor's greatest value, if the file states one below that of its 16-bit container."""
    assert page.dtype is not None
    if page.dtype.kind != "u":
        return None
    if isinstance(page.bitspersample, int) and page.bitspersample not in (8, 16, 32, 64):
        return int(2**page.bitspersample - 1)
    stated = _integer(page, _MAX_SAMPLE_VALUE)  # some programs put the picture's own maximum here
    return stated if page.bitspersample == 16 and stated in (1023, 4095, 16383) else None


def _integer(page: TiffPage, tag: int) -> int | None:
    value = page.tags.valueof(tag)
    value = value[0] if isinstance(value, tuple) and value else value
    return int(value) if isinstance(value, int) else None

"""Bytes to a Picture: the one way in, for indexing, queries and thumbnails alike."""

import io
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from emdex.errors import Withheld
from emdex.images import readers
from emdex.images.orientation import upright, upright_size
from emdex.images.picture import Picture, Reading
from emdex.images.raster import Raster, visible
from emdex.images.sizing import shrink, working_size

EMPTY = 255  # the value of pixels where nothing shows

_DEFAULT = Reading()


def decode(data: bytes, reading: Reading = _DEFAULT) -> Picture:
    """Upright sRGB pixels at the working size, which is never larger than the original.

    Raises NotAPicture or BadImage and nothing else, whatever the bytes. Safe in threads.
    """
    try:
        return _finish(readers.read(data, reading), reading)
    except MemoryError:
        raise Withheld("there is not enough memory to decode the picture") from None


def _finish(raster: Raster, reading: Reading) -> Picture:
    if raster.opaque is None:
        image, opaque = shrink(raster.image, raster.size, reading, raster.shrunk), None
    else:
        image, opaque = _shrink_visible(raster, reading)
    if raster.profile or image.mode in ("CMYK", "LAB"):
        from emdex.images.colour import to_srgb

        image = to_srgb(image, raster.profile)
    pixels = np.asarray(upright(image, raster.orientation))
    if opaque is not None:
        opaque = np.array(upright(Image.fromarray(opaque), raster.orientation), np.uint8) > 0
        pixels = np.where(opaque if pixels.ndim == 2 else opaque[..., None], pixels, EMPTY)
    return Picture(pixels, opaque, upright_size(raster.size, raster.orientation))


def _shrink_visible(
    raster: Raster, reading: Reading
) -> tuple[Image.Image, NDArray[np.bool_] | None]:
    """Averages only the pixels that show, so what lies under the others cannot bleed in."""
    assert raster.opaque is not None
    if working_size(raster.size, reading) == raster.size:
        return raster.image, raster.opaque
    shown = Image.fromarray(raster.opaque.view(np.uint8)).point([0] + [255] * 255)

    def sums(band: Image.Image) -> NDArray[np.float32]:
        masked = ImageChops.darker(band, shown)
        return np.asarray(shrink(masked, raster.size, reading, raster.shrunk, exact=True))

    weights = sums(shown) / 255
    bands = (raster.image.getchannel(name) for name in raster.image.getbands())
    means = [sums(band) / np.maximum(weights, 1e-6) + 0.5 for band in bands]
    levels = [Image.fromarray(mean.clip(0, 255).astype(np.uint8)) for mean in means]
    return Image.merge(raster.image.mode, levels), visible(weights)


MEDIA_TYPE = "image/jpeg"


def thumbnail(data: bytes, reading: Reading, side: int) -> tuple[bytes, tuple[int, int]]:
    """A copy at most `side` pixels long, white where empty, and the upright original's size."""
    picture = decode(data, replace(reading, longest_side=side, reduction=None))
    out = io.BytesIO()
    Image.fromarray(picture.pixels).save(out, "JPEG", quality=85)
    return out.getvalue(), picture.original_size

"""What every reader makes of a file: 8-bit samples as stored, and what they mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.images.depth import Range, Samples, value_range
from emdex.images.picture import Reading
from emdex.images.sizing import block_side

_STRIP_PIXELS = 1 << 18  # converted at a time, so that a scan is never copied whole into floats


@dataclass(frozen=True, eq=False)
class Raster:
    image: Image.Image  # L, RGB, CMYK or LAB
    opaque: NDArray[np.bool_] | None  # None if all of it shows
    size: tuple[int, int]  # of the original, before it is turned upright
    shrunk: int = 1  # by how much the decoder has reduced `image`
    orientation: int = 1
    profile: bytes | None = None


def from_pillow(image: Image.Image) -> Raster:
    """From any mode of at most 8 bits a sample."""
    image.load()
    opaque = None
    if image.has_transparency_data:
        if image.mode not in ("LA", "RGBA"):
            image = image.convert("LA" if image.mode in ("1", "L") else "RGBA")
        opaque = visible(np.asarray(image.getchannel("A")))
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    return Raster(image, opaque, image.size)


def from_channels(samples: Samples, reading: Reading, white: int | None = None) -> Raster:
    """From grey or RGB samples, either of them with an alpha channel or without."""
    samples = np.atleast_3d(samples)
    colours = 3 if samples.shape[2] >= 3 else 1
    opaque = visible(samples[..., colours]) if samples.shape[2] > colours else None
    return from_samples(samples[..., :colours], opaque, reading, white)


def from_samples(
    samples: Samples,
    opaque: NDArray[np.bool_] | None,
    reading: Reading,
    white: int | None = None,
    coverage: Samples | None = None,
) -> Raster:
    """From one or three channels of any type, multiplied by the alpha `coverage` if given."""
    if samples.dtype.kind == "f" and np.isnan(samples.min()):
        known = np.asarray(~np.isnan(samples).any(axis=2))
        opaque = known if opaque is None else opaque & known
    if samples.dtype in (np.uint8, np.bool_):
        ends: Range = (0, white or full_scale(samples.dtype))
    else:
        ends = reading.value_range or value_range(samples, opaque, white)
    size = samples.shape[1], samples.shape[0]
    block = block_side(size, reading) if opaque is None else 1
    image = to_image(samples, "L" if samples.shape[2] == 1 else "RGB", ends, coverage, block)
    return Raster(image, opaque, size, block)


def to_image(
    samples: Samples, mode: str, ends: Range, coverage: Samples | None = None, block: int = 1
) -> Image.Image:
    """8-bit levels from black and white at `ends`, averaged over blocks of side `block`."""
    height, width = samples.shape[:2]
    image = Image.new(mode, (-(-width // block), -(-height // block)), None)
    rows = block * max(1, _STRIP_PIXELS // (width * block))
    for top in range(0, height, rows):
        strip = samples[top : top + rows]
        if strip.dtype != np.uint8 or ends != (0, 255) or coverage is not None:
            strip = _to_levels(
                strip, ends, None if coverage is None else coverage[top : top + rows]
            )
        part = Image.frombytes(mode, (width, len(strip)), strip.tobytes())
        image.paste(part.reduce(block) if block > 1 else part, (0, top // block))
    return image


def visible(alpha: Samples) -> NDArray[np.bool_] | None:
    """Where alpha is at least half its greatest value; None if that is everywhere."""
    top = np.fmax.reduce(alpha, axis=None).item()
    half = top / 2 if alpha.dtype.kind == "f" else (top + 1) // 2
    opaque = alpha >= half if top > 0 else np.zeros(alpha.shape, bool)
    return None if opaque.all() else opaque


def full_scale(dtype: np.dtype[Any]) -> int:
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def _to_levels(strip: Samples, ends: Range, coverage: Samples | None) -> NDArray[np.uint8]:
    levels: Samples = strip.astype(np.float32 if strip.itemsize <= 2 else np.float64)
    if coverage is not None:
        levels /= coverage[..., None] / full_scale(coverage.dtype)
    levels -= ends[0]
    levels *= 255 / (ends[1] - ends[0])
    levels += 0.5
    np.fmax(levels, 0, out=levels)  # which also replaces NaN
    np.minimum(levels, 255, out=levels)
    return levels.astype(np.uint8)

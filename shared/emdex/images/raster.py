"""What every reader makes of a file: 8-bit samples as stored, and what they mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.images.channels import RGB_NAMES, chosen, mixture
from emdex.images.depth import Range, Samples, value_range
from emdex.images.picture import Reading, unless_all

_STRIP_PIXELS = 1 << 18  # converted at a time, so that a scan is never copied whole into floats


@dataclass(frozen=True, eq=False)
class Raster:
    """All or part of a page, before it is turned upright."""

    image: Image.Image  # L, RGB, CMYK or LAB; zero where nothing shows
    shown: Image.Image | None = None  # L: how much of each pixel shows; None if all of it does
    scale: tuple[float, float] = (1, 1)  # the width and height of a pixel, in the original's
    origin: tuple[float, float] = (0, 0)  # of the first pixel, in the original
    profile: bytes | None = None
    ends: Range | None = None  # the values that became black and white, if they were deep

    @classmethod
    def of(cls, image: Image.Image, opaque: NDArray[np.bool_] | None) -> "Raster":
        """Clears `image` where it is hidden, so that nothing there can bleed into an average."""
        if opaque is None:
            return cls(image)
        image.paste(0, None, Image.fromarray(~opaque))
        return cls(image, Image.fromarray(opaque * np.uint8(255)))

    def reduced(self, block: int) -> "Raster":
        """Averaged over square blocks."""
        if block == 1:
            return self
        return replace(
            self,
            image=Image.Image.reduce(self.image, block),  # JPEG 2000 files shadow the method
            shown=self.shown and self.shown.reduce(block),
            scale=(self.scale[0] * block, self.scale[1] * block),
        )

    def cropped(self, edges: tuple[int, int, int, int]) -> "Raster":
        if edges == (0, 0, *self.image.size):
            return self

        def crop(image: Image.Image) -> Image.Image:
            part = Image.new(image.mode, (edges[2] - edges[0], edges[3] - edges[1]), None)
            part.paste(image, (-edges[0], -edges[1]))  # `crop` obeys Pillow's limit of pixels
            return part

        x, y = (self.origin[axis] + edges[axis] * self.scale[axis] for axis in (0, 1))
        return replace(
            self, image=crop(self.image), shown=self.shown and crop(self.shown), origin=(x, y)
        )

    def with_channels(self, wanted: tuple[int | str, ...] | None) -> "Raster":
        """Of a grey or colour picture."""
        if wanted is None:
            return self
        image = self.image
        if image.mode not in ("L", "RGB"):
            from emdex.images.colour import to_srgb

            image = to_srgb(image, self.profile)
        bands = image.split()
        picked = [bands[n] for n in chosen(wanted, len(bands), RGB_NAMES if bands[1:] else ())]
        return replace(self, image=Image.merge("RGB" if picked[1:] else "L", picked), profile=None)


@dataclass(frozen=True, eq=False)
class Tone:
    """How a page's samples become 8-bit levels."""

    ends: Range  # black and white
    profile: bytes | None = None  # which is still to be applied to the levels
    light: NDArray[np.float32] | None = None  # from samples to linear sRGB, if they are linear

    @classmethod
    def of(
        cls,
        samples: Samples,
        opaque: NDArray[np.bool_] | None,
        reading: Reading,
        white: int | None,
        profile: bytes | None,
    ) -> "Tone":
        """From all of a page, or a sample of it. `white` is the sensor's, if the file states it."""
        full = 0, white or full_scale(samples.dtype)
        if not is_deep(samples.dtype):
            return cls(full, profile)
        given = reading.value_range
        if not reading.first_rules:
            if given and given[1] >= 255 and _is_unit_float(samples):
                given = None  # a range in a sensor's counts would make it black
            if profile and samples.dtype.kind != "i" and samples.shape[2] in (1, 3):
                from emdex.images.colour import linear_matrix

                # In 8 bits, linear light has too few dark levels: it is converted first.
                if (light := linear_matrix(profile, samples.shape[2])) is not None:
                    return cls(given or full, None, light)
        return cls(given or value_range(samples, opaque, white), profile)


def from_pillow(image: Image.Image, profile: bytes | None = None) -> Raster:
    """From any mode of at most 8 bits a sample."""
    return replace(Raster.of(*without_alpha(image)), profile=profile)


def without_alpha(image: Image.Image) -> tuple[Image.Image, NDArray[np.bool_] | None]:
    image.load()
    opaque = None
    if image.has_transparency_data:
        if image.mode not in ("LA", "RGBA"):
            image = image.convert("LA" if image.mode in ("1", "L") else "RGBA")
        opaque = visible(np.asarray(image.getchannel("A")))
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    return image, opaque


def from_samples(
    samples: Samples,
    reading: Reading,
    block: int,
    white: int | None = None,
    profile: bytes | None = None,
    premultiplied: bool = False,
) -> Raster:
    """From grey or RGB samples of any type, either of them with an alpha channel or without."""
    samples = np.atleast_3d(samples)
    colours = 3 if samples.shape[2] >= 3 else 1
    alpha = samples[..., colours] if samples.shape[2] > colours else None
    samples = samples[..., :colours]
    opaque = without_nan(samples, None if alpha is None else visible(alpha))
    tone = Tone.of(samples, opaque, reading, white, profile)
    coverage = None
    if premultiplied and alpha is not None:
        coverage = alpha / np.float32(white or full_scale(alpha.dtype))
    block = block if opaque is None else 1
    image = to_image(samples, "L" if colours == 1 else "RGB", tone, coverage, block)
    ends = tone.ends if is_deep(samples.dtype) else None
    return replace(Raster.of(image, opaque), scale=(block, block), profile=tone.profile, ends=ends)


def to_image(
    samples: Samples, mode: str, tone: Tone, coverage: Samples | None = None, block: int = 1
) -> Image.Image:
    """8-bit levels, with the alpha `coverage` divided out, averaged over blocks of side `block`.

    Channels that are not as many as the mode's are mixed into RGB.
    """
    height, width, channels = samples.shape
    image = Image.new(mode, (-(-width // block), -(-height // block)), None)
    mixed = channels != len(image.getbands())
    rows = block * max(1, _STRIP_PIXELS // (width * block))
    for top in range(0, height, rows):
        strip = samples[top : top + rows]
        if strip.dtype != np.uint8 or tone.ends != (0, 255) or coverage is not None or mixed:
            alpha = None if coverage is None else coverage[top : top + rows]
            strip = _to_levels(strip, tone, alpha, mixed)
        part = Image.frombytes(mode, (width, len(strip)), strip.tobytes())
        image.paste(part.reduce(block) if block > 1 else part, (0, top // block))
    return image


def visible(alpha: Samples, top: float | None = None) -> NDArray[np.bool_] | None:
    """Where alpha is at least half of `top`, or of its greatest; None if that is everywhere."""
    top = np.fmax.reduce(alpha, axis=None).item() if top is None else top
    half = top / 2 if alpha.dtype.kind == "f" else (top + 1) // 2
    return unless_all(alpha >= half if top > 0 else np.zeros(alpha.shape, bool))


def without_nan(samples: Samples, opaque: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    if samples.dtype.kind != "f" or not np.isnan(samples.min()):
        return opaque
    known = np.asarray(~np.isnan(samples).any(axis=2))
    return known if opaque is None else opaque & known


def is_deep(dtype: np.dtype[Any]) -> bool:
    return dtype not in (np.uint8, np.bool_)


def full_scale(dtype: np.dtype[Any]) -> int:
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def _is_unit_float(samples: Samples) -> bool:
    return samples.dtype.kind == "f" and not (samples > 1.25).any()


def _to_levels(
    strip: Samples, tone: Tone, coverage: Samples | None, mixed: bool
) -> NDArray[np.uint8]:
    levels: Samples = strip.astype(np.float32 if strip.itemsize <= 2 else np.float64)
    if coverage is not None:
        levels /= coverage[..., None] / full_scale(coverage.dtype)
    black, white = tone.ends
    levels -= black
    levels *= 255 / (white - black)
    np.fmax(levels, 0, out=levels)  # which also replaces NaN
    np.minimum(levels, 255, out=levels)
    if tone.light is not None:
        from emdex.images.colour import encoded

        return encoded(levels @ (tone.light / 255))
    if mixed:
        levels = levels @ mixture(strip.shape[2])
    levels += 0.5
    return levels.astype(np.uint8)

"""What a TIFF's samples mean: which are colour, which alpha or no data, and in what space."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from emdex.errors import BadImage
from emdex.images.channels import RGB_NAMES, chosen
from emdex.images.depth import Samples
from emdex.images.picture import Reading, unless_all
from emdex.images.raster import Raster, Tone, full_scale, is_deep, to_image, visible, without_nan
from emdex.images.readers.tiff.instruments import band_names
from emdex.images.readers.tiff.layout import Pyramid, colour_space

Opaque = NDArray[np.bool_] | None
# Some of a page's channels, and its mask if it has one: in a window, or in a sample of the page.
Fetch = Callable[[Sequence[int]], tuple[Samples, Opaque]]

_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MASK)
_LABS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)
_MEASURED = (*_GREYS, PHOTOMETRIC.RGB)  # each channel is an intensity
_COLOUR_CHANNELS: dict[int, int] = {
    **dict.fromkeys((*_GREYS, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((*_LABS, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR), 3),
    PHOTOMETRIC.SEPARATED: 4,
}
_MAX_SAMPLE_VALUE, _PROFILE, _NO_DATA = 281, 34675, 42113
_GRADED = 0.1  # a map's alpha is on or off; a band with more than this share between is not alpha


class Bands:
    """What depends on the values comes from one `sample`, so that all windows agree."""

    def __init__(self, pyramid: Pyramid, reading: Reading, sample: Fetch, is_map: bool) -> None:
        planes = pyramid.levels[0].planes
        self._page, self._dtype = planes[0].key, planes[0].dtype
        self._acquisition, self._is_map = pyramid.acquisition, is_map
        self._reading, self._sample = reading, sample
        self._total = sum(plane.samples for plane in planes)
        self._stacked = len(planes) > 1
        self._space = PHOTOMETRIC.MINISBLACK if self._stacked else colour_space(self._page)
        if self._space not in _COLOUR_CHANNELS:
            raise BadImage(f"the TIFF has an unknown colour space (photometric {self._space})")
        self._base = (
            1 if self._space in _LABS and self._total < 3 else _COLOUR_CHANNELS[self._space]
        )
        if self._total < self._base:
            raise BadImage(
                f"the TIFF has {self._total} channels where its colour space needs {self._base}"
            )
        self.deep = is_deep(self._dtype) and self._space in _MEASURED
        self._picked = None
        if reading.channels and self._space in _MEASURED:
            self._picked = chosen(reading.channels, self._total, self._names())

    def raster(self, fetch: Fetch) -> Raster:
        samples, coverage, opaque = self._split(fetch)
        full = Tone((0, full_scale(samples.dtype)))
        if self._space == PHOTOMETRIC.PALETTE:
            image = to_image(_from_palette(self._page, samples[..., 0]), "RGB", Tone((0, 255)))
        elif self._space == PHOTOMETRIC.SEPARATED:
            image = to_image(samples, "CMYK", full, coverage)
        elif self._space == PHOTOMETRIC.YCBCR:
            image = to_image(samples, "YCbCr", full).convert("RGB")
        elif self._space in _LABS:
            image = _lab(samples, PHOTOMETRIC(self._space))
        else:
            image = to_image(samples, "L" if samples.shape[2] == 1 else "RGB", self.tone, coverage)
            if self._space == PHOTOMETRIC.MINISWHITE:
                image = ImageChops.invert(image)
        raster = Raster.of(image, opaque)
        raster = Raster(raster.image, raster.shown, profile=self.tone.profile)
        return raster if self._picked else raster.with_channels(self._reading.channels)

    @cached_property
    def tone(self) -> Tone:
        reading, white = self._reading, _white(self._page)
        own = None if self._picked or self._stacked else profile(self._page)
        if not self.deep:
            return Tone((0, white or full_scale(self._dtype)), own)
        if reading.value_range and self._dtype.kind != "f":  # the values have no say
            samples, opaque = np.zeros((1, 1, len(self._colours)), self._dtype), None
        else:
            samples, _, opaque = self._split(self._sample)
        return Tone.of(samples, opaque, reading, white, own)

    def _names(self) -> list[str]:
        names = dict(enumerate(RGB_NAMES if self._space == PHOTOMETRIC.RGB else ()))
        if self._space != PHOTOMETRIC.RGB:
            names |= enumerate(map(str, self._acquisition.names[: self._total]))
        names |= band_names(self._page)
        return [names.get(n, "") for n in range(self._total)]

    @cached_property
    def _alpha(self) -> tuple[int, float, bool] | None:
        """Its channel, its greatest value, and whether the colours are multiplied by it."""
        spare = 0 if self._stacked else self._total - self._base
        extras = self._page.extrasamples or [EXTRASAMPLE.UNASSALPHA] * (spare == 1)
        at = next((n for n, extra in enumerate(extras[:spare]) if extra), None)
        if at is None or self._base + at in (self._picked or ()):
            return None
        values = self._sample([self._base + at])[0]
        top = np.fmax.reduce(values, axis=None).item()
        # GDAL and tifffile call any fourth band alpha unless they are told otherwise.
        doubtful = self._is_map or self._acquisition.microscope or not self._page.extrasamples
        if doubtful and not self._reading.first_rules:
            seen = values[values != 0]
            if np.count_nonzero(seen < 0.98 * top) > _GRADED * seen.size:
                return None
        premultiplied = extras[at] == EXTRASAMPLE.ASSOCALPHA
        return self._base + at, top or full_scale(self._dtype), premultiplied

    @cached_property
    def _colours(self) -> list[int]:
        if self._picked:
            return self._picked
        count = self._alpha[0] if self._alpha else self._total
        microscope = self._acquisition.microscope
        if self._space == PHOTOMETRIC.MINISBLACK:
            if self._reading.first_rules:
                count = 3 if count >= 3 else 1
            elif count == 4 and not microscope:  # an aerial picture, with infrared
                count = 3
        elif not (self._space == PHOTOMETRIC.RGB and microscope):
            count = self._base
        return list(range(count))

    def _split(self, fetch: Fetch) -> tuple[Samples, Samples | None, Opaque]:
        """The colours, the alpha that they are multiplied by, and where they show."""
        samples, mask = fetch(self._colours + ([self._alpha[0]] if self._alpha else []))
        if self._alpha:
            samples, alpha = samples[..., :-1], samples[..., -1]
            opaque, coverage = visible(alpha, self._alpha[1]), alpha if self._alpha[2] else None
        else:
            opaque, coverage = self._has_data(samples), None
        if mask is not None:
            opaque = unless_all(mask if opaque is None else mask & opaque)
        return samples, coverage, without_nan(samples, opaque)

    def _has_data(self, samples: Samples) -> Opaque:
        """Aerial pictures mark their empty corners with a value."""
        try:
            stated = float(self._page.tags.valueof(_NO_DATA))
            empty = samples.dtype.type(stated)
        except (TypeError, ValueError, OverflowError):
            return None
        if samples.dtype.kind == "f" and abs(stated) > 1e30 and not self._reading.first_rules:
            # The type's extreme, which programs round in their own ways. One band of it is enough.
            return unless_all(~(samples * np.sign(stated) > 1e30).any(axis=2))
        return unless_all(
            np.logical_or.reduce([band != empty for band in samples.transpose(2, 0, 1)])
        )


def profile(page: TiffPage) -> bytes | None:
    found = page.tags.valueof(_PROFILE)
    return found if isinstance(found, bytes) else None


def _from_palette(page: TiffPage, indices: Samples) -> Samples:
    table = np.asarray(page.colormap).reshape(3, -1).T
    table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)  # some are 8-bit
    colours: Samples = table[indices.view(np.uint8) if indices.dtype == np.bool_ else indices]
    return colours


def _lab(samples: Samples, kind: PHOTOMETRIC) -> Image.Image:
    """Pillow's bands hold L from 0 to 255, and a and b plus 128."""
    unsigned = samples.view(samples.dtype.str.replace("i", "u"))
    full = full_scale(unsigned.dtype)
    lightness = to_image(unsigned[..., :1], "L", Tone((0, full)))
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
    bands = [to_image(chroma[..., i : i + 1], "L", Tone(ends)) for i, ends in enumerate(ranges, 1)]
    return Image.merge("LAB", [lightness, *bands])


def _white(page: TiffPage) -> int | None:
    """The sensor's greatest value, if the file states one below that of its 16-bit container."""
    assert page.dtype is not None
    if page.dtype.kind != "u":
        return None
    if isinstance(page.bitspersample, int) and page.bitspersample not in (8, 16, 32, 64):
        return int(2**page.bitspersample - 1)
    stated = integer(page, _MAX_SAMPLE_VALUE)  # some programs put the picture's own maximum here
    return stated if page.bitspersample == 16 and stated in (1023, 4095, 16383) else None


def integer(page: TiffPage, tag: int) -> int | None:
    value = page.tags.valueof(tag)
    value = value[0] if isinstance(value, tuple) and value else value
    return int(value) if isinstance(value, int) else None

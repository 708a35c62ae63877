"""A TIFF's page, read a piece at a time from the level that fits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from emdex.errors import BadImage
from emdex.images import limits, orientation
from emdex.images.depth import Range, Samples
from emdex.images.picture import Reading
from emdex.images.raster import Raster, from_samples
from emdex.images.readers.tiff import instruments
from emdex.images.readers.tiff.bands import Bands, Opaque, integer, profile
from emdex.images.readers.tiff.layout import Level, Pyramid, colour_space
from emdex.images.readers.tiff.planes import CACHE_BYTES, Edges, Plane
from emdex.images.sizing import admit
from emdex.images.stored import StoredPage, WholePage
from emdex.images.view import View

_PIECE_BYTES = 16 << 20  # of samples, converted and shrunk at a time
_ROUNDING = 1.01  # by which a level may be coarser than a view
_OVERVIEW = 4  # times coarser than a view, at most, for a cheap look at it
_SMALL_PAGE = 1 << 22  # pixels: all of such a page or level is its sample
_WINDOWS, _WINDOW = 8, 128  # otherwise, so many windows each way, of this side
_MISSING = "the TIFF file is truncated or damaged: some of its pixels are missing"


def stored_page(pyramid: Pyramid, number: int, reading: Reading) -> StoredPage:
    plane = pyramid.levels[0].planes[0]
    key, place = plane.key, instruments.placed(plane.key)
    facts: dict[str, Any] = {
        "orientation": integer(key, orientation.TAG) or 1,
        "pixel_size": instruments.pixel_size(key, pyramid.acquisition, place),
        "georeference": place,
        "data_bar": instruments.data_bar(key),
    }
    if _needs_libtiff(key):
        admit(plane.size)
        decode = partial(_through_libtiff, plane, facts["orientation"], reading)
        return WholePage(plane.size, reading, decode, **facts)
    admit(plane.size, 0, limits.MAX_TIFF_PIXELS, limits.MAX_TIFF_SIDE)
    return _PiecewisePage(
        plane.size,
        pyramid,
        number,
        reading,
        piecewise=plane.chunk_bytes <= CACHE_BYTES // 4,
        **facts,
    )


def _needs_libtiff(page: TiffPage) -> bool:
    if colour_space(page) == PHOTOMETRIC.YCBCR:
        return (page.samplesperpixel, page.bitspersample) == (3, 8)
    logarithmic = page.photometric in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
    return logarithmic or page.compression == COMPRESSION.OJPEG


def _through_libtiff(plane: Plane, turn: int, reading: Reading, block: int) -> Raster:
    file = plane.key.parent.filehandle
    if file.size > limits.MAX_BYTES:
        raise BadImage(f"the file has {file.size:,} bytes, past the limit of {limits.MAX_BYTES:,}")
    offsets, counts = plane.key.dataoffsets, plane.key.databytecounts
    if not any(counts) or max(map(sum, zip(offsets, counts, strict=True))) > file.size:
        raise BadImage(_MISSING)
    file.seek(0)
    rgba = imagecodecs.tiff_decode(file.read(), plane.key.index, asrgb=True)
    # libtiff does the flips of an orientation but not its transposition, so they are undone.
    flipped = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(turn, ())
    return from_samples(np.flip(rgba, flipped)[..., :3], reading, block, profile=profile(plane.key))


@dataclass(eq=False)
class _PiecewisePage(StoredPage):
    pyramid: Pyramid
    number: int
    reading: Reading

    @cached_property
    def _levels(self) -> list[Level]:
        """A level without the page's mask would show what the page hides."""
        base = self.pyramid.levels[0]
        usable = (level for level in self.pyramid.levels[1:] if level.mask or not base.mask)
        return [base, *(level for level in usable if not _needs_libtiff(level.planes[0].key))]

    @cached_property
    def _bands(self) -> Bands:
        return Bands(self.pyramid, self.reading, self._sample, self.georeference is not None)

    def check(self, factor: float) -> None:
        level = self._fitting(factor)
        self._admit(level, 0 if self.reading.tile else math.prod(level.size))
        self._bands  # noqa: B018  (its colour space and channels are in the header)

    def coarser(self, factor: float) -> float | None:
        level = self._fitting(_OVERVIEW * factor)
        return self._shrink(level) if self._shrink(level) > 1.5 * factor else None

    def value_range(self) -> Range | None:
        return self._bands.tone.ends if self._bands.deep else None

    def release(self) -> None:
        self.pyramid.levels[0].planes[0].chunks.clear()

    def raster(self, view: View) -> Raster:
        level = self._fitting(view.factor)
        scale = self.size[0] / level.size[0], self.size[1] / level.size[1]
        grid = self.size[0] / view.steps[0], self.size[1] / view.steps[1]
        if level is not self._levels[0] and math.dist(grid, level.size) < 1.5:
            scale = view.steps  # they differ only by rounding, and resampling would blur
        left, top, right, bottom = edges = view.reach(scale, level.size)
        self._admit(level, (right - left) * (bottom - top))
        block = view.block(scale)
        size = -((left - right) // block), -((top - bottom) // block)
        whole = None
        for piece in _pieces(level, edges, block):
            part = self._bands.raster(partial(self._fetch, level, piece)).reduced(block)
            corner = (piece[0] - left) // block, (piece[1] - top) // block
            whole = part if piece == edges else _pasted(whole, size, part, corner)
        assert whole is not None
        return replace(
            whole,
            scale=(scale[0] * block, scale[1] * block),
            origin=(left * scale[0], top * scale[1]),
        )

    def _shrink(self, level: Level) -> float:
        return max(self.size) / max(level.size)

    def _fitting(self, factor: float) -> Level:
        """The coarsest level that is fine enough."""
        fine = (level for level in self._levels[::-1] if self._shrink(level) <= factor * _ROUNDING)
        return next(fine, self._levels[0])

    def _admit(self, level: Level, pixels: int) -> None:
        """For going through so many pixels of a level."""
        most = limits.MAX_SHRUNK_PIXELS if self.reading.tile else limits.MAX_PIXELS
        if pixels > most:
            advice = "read a box of it" if self.reading.tile else "give the collection a tile"
            raise BadImage(
                f"the {self.size[0]} x {self.size[1]} picture is past the limit of "
                f"{most // 10**6:,} megapixels; {advice}, or save it with a pyramid"
            )
        if sum(plane.samples for plane in level.planes) > limits.MAX_CHANNELS:
            raise BadImage(f"the TIFF is past the limit of {limits.MAX_CHANNELS:,} channels")
        for plane in filter(None, (*level.planes, level.mask)):
            if plane.chunk_bytes > limits.MAX_DECODED_BYTES:
                raise BadImage(
                    f"the TIFF's tiles or strips are past the limit of "
                    f"{limits.MAX_DECODED_BYTES:,} bytes"
                )
            if not plane.complete:
                raise BadImage(_MISSING)

    def _fetch(self, level: Level, edges: Edges, channels: Sequence[int]) -> tuple[Samples, Opaque]:
        each = level.planes[0].samples
        if len(level.planes) == 1:
            samples = level.planes[0].read(edges, channels, self.number)
        else:
            planes = [
                level.planes[n // each].read(edges, [n % each], self.number) for n in channels
            ]
            samples = np.concatenate(planes, axis=2)
        return samples, level.mask.read(edges, [0], self.number)[
            ..., 0
        ] != 0 if level.mask else None

    def _sample(self, channels: Sequence[int]) -> tuple[Samples, Opaque]:
        """All of the page if that is cheap; otherwise a coarse level, or windows spread over it."""
        level = next(
            (lv for lv in self._levels if math.prod(lv.size) <= _SMALL_PAGE), self._levels[-1]
        )
        self._admit(level, 0)
        width, height = level.size
        if self.data_bar and level is self._levels[0] and not self.reading.first_rules:
            height -= self.data_bar
        size = width * height * len(channels) * level.planes[0].dtype.itemsize
        most = limits.MAX_DECODED_BYTES if self.reading.first_rules else CACHE_BYTES
        if size <= most and (width * height <= _SMALL_PAGE or not self.reading.tile):
            return self._fetch(level, (0, 0, width, height), channels)
        across, down = min(_WINDOW, width), min(_WINDOW, height)
        xs, ys = (
            [int((n + 0.5) * room / _WINDOWS) for n in range(_WINDOWS)]
            for room in (width - across, height - down)
        )
        windows = [(x, y, x + across, y + down) for y in ys for x in xs]
        samples, masks = zip(*(self._fetch(level, w, channels) for w in windows), strict=True)
        return np.concatenate(samples), np.concatenate(masks) if level.mask else None


def _pieces(level: Level, edges: Edges, block: int) -> Iterator[Edges]:
    """Windows on whole blocks that cover `edges`: squares of tiles, or bands of strips."""
    left, top, right, bottom = edges
    plane = level.planes[0]
    pixels = _PIECE_BYTES // (len(level.planes) * plane.samples * plane.dtype.itemsize)
    across = right - left
    if plane.key.is_tiled:
        across = max(block, 1 << math.isqrt(pixels).bit_length() - 1)
    down = max(block, pixels // min(across, right - left) // block * block)
    for y in range(top, bottom, down):
        for x in range(left, right, across):
            yield x, y, min(x + across, right), min(y + down, bottom)


def _pasted(
    whole: Raster | None, size: tuple[int, int], part: Raster, corner: tuple[int, int]
) -> Raster:
    whole = whole or replace(part, image=Image.new(part.image.mode, size, None), shown=None)
    whole.image.paste(part.image, corner)
    if part.shown:
        shown = whole.shown or Image.new("L", size, 255)
        shown.paste(part.shown, corner)
        return replace(whole, shown=shown)
    return whole

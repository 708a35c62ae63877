"""Which of a TIFF's directories are pages, and which their channels, levels and masks."""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from emdex.errors import BadImage, NotAPicture
from emdex.images.formats import CAMERA_RAW, unread
from emdex.images.limits import MAX_CHANNELS, MAX_PAGES
from emdex.images.picture import Reading
from emdex.images.readers.tiff.instruments import Acquisition, acquisitions, of_a_part
from emdex.images.readers.tiff.planes import Chunks, Plane

_RAWS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_PHOTOMETRIC, _PAGE_NAME, _DNG = 262, 285, 50706
_ASSOCIATED = re.compile(r"(label|macro|overview|thumbnail)( image)?", re.IGNORECASE)
_MOST_SUBDIRECTORIES = 64


@dataclass
class Level:
    planes: list[Plane]  # one, or one for each channel
    mask: Plane | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.planes[0].size


@dataclass
class Pyramid:
    """One page: its levels, the finest first."""

    levels: list[Level]
    acquisition: Acquisition = field(default_factory=Acquisition)

    def add_level(self, planes: list[Plane]) -> bool:
        """If the planes are a smaller copy of the page."""
        base, plane = self.levels[0].planes[0], planes[0]
        (width, height), (across, down) = base.size, plane.size
        fits = (
            0 < across < width
            and abs(across * height - down * width) <= 2 * max(width, height)
            and (plane.dtype, plane.samples) == (base.dtype, base.samples)
            and colour_space(plane.key) == colour_space(base.key)
            and len(planes) == len(self.levels[0].planes)
        )
        if fits:
            self.levels.append(Level(planes))
            self.levels.sort(key=lambda level: -level.size[0])
        return fits

    def add_mask(self, plane: Plane) -> None:
        for level in self.levels:
            if level.size == plane.size:
                level.mask = plane


def colour_space(page: TiffPage) -> int:
    """Of the samples as they are decoded."""
    if _PHOTOMETRIC not in page.tags:
        return PHOTOMETRIC.MINISBLACK
    converted = page.compression == COMPRESSION.JPEG and page.samplesperpixel == 3
    if page.photometric == PHOTOMETRIC.YCBCR and converted and page.shaped[0] == 1:
        return PHOTOMETRIC.RGB
    return page.photometric


def pictures(file: TiffFile, reading: Reading) -> list[Pyramid]:
    """At least one."""
    if not file.pages:
        raise EOFError("it ends before its first page")
    first, chunks = _first_picture(file), Chunks()
    if _DNG in file.pages.first.tags or first.photometric in _RAWS:
        raise NotAPicture(unread(CAMERA_RAW))
    if reading.first_rules:
        return [Pyramid([Level([Plane(first, chunks)])])]
    found = list(islice(_from_series(file, chunks), MAX_PAGES + 1))
    found = found or list(islice(_from_directories(file, first, chunks), MAX_PAGES + 1))
    if len(found) > MAX_PAGES:
        raise BadImage(f"the TIFF is past the limit of {MAX_PAGES:,} pages")
    return found


def _first_picture(file: TiffFile) -> TiffPage:
    """The first directory, or the picture that it is a preview of."""
    first = file.pages.first
    if not first.is_reduced:
        return first
    others = [*(first.pages or [])[:8], *file.pages[1:2]]
    return next((p for p in others if isinstance(p, TiffPage) and not p.is_reduced), first)


def _from_directories(file: TiffFile, first: TiffPage, chunks: Chunks) -> Iterator[Pyramid]:
    """For a file whose directories say what they are. A page gains levels after it is given."""
    slices: list[Pyramid] = []
    acquisition = of_a_part(file)
    for page in _directories(file):
        if page.offset == first.offset or (slices and _is_a_page(page, first)):
            slices = [
                Pyramid([Level([Plane(page, chunks, depth)])], acquisition)
                for depth in range(min(page.imagedepth, MAX_PAGES + 1))
            ]
            yield from slices
        elif len(slices) == 1 and page.dtype is not None and page.imagedepth == 1:
            if page.is_mask:
                slices[0].add_mask(Plane(page, chunks))
            elif page.is_tiled or not file.is_svs:  # a slide's thumbnail is too rough for a level
                slices[0].add_level([Plane(page, chunks)])
    if file.pages.next_page_offset and not file.is_imagej:
        file.filehandle.seek(file.pages.next_page_offset)
        following = file.filehandle.read(file.tiff.offsetsize).ljust(file.tiff.offsetsize, b"\0")
        if struct.unpack(file.tiff.offsetformat, following)[0] >= file.filehandle.size:
            raise EOFError("it ends before its last page")


def _directories(file: TiffFile) -> Iterator[TiffPage]:
    for frame in file.pages:
        page = frame.aspage()
        yield page
        if page.subifds:
            yield from (sub.aspage() for sub in islice(page.pages or (), _MOST_SUBDIRECTORIES))


def _is_a_page(page: TiffPage, first: TiffPage) -> bool:
    if (
        page.is_mask
        or page.is_subifd
        or not page.size
        or (page.is_reduced and not first.is_reduced)
    ):
        return False
    if page.parent.is_svs:  # only another focal plane
        return page.shape == first.shape
    names = page.description.strip(), str(page.tags.valueof(_PAGE_NAME, ""))
    return not any(map(_ASSOCIATED.fullmatch, names))


def _from_series(file: TiffFile, chunks: Chunks) -> Iterator[Pyramid]:
    """For a file whose metadata say what its directories are; nothing for any other."""
    shaped = re.search(
        r'"axes": "\w*C|"truncated": true', file.pages.first.shaped_description or ""
    )
    if not (shaped or {"ome", "imagej", "qpi", "scn", "bif", "philips"} & file.flags):
        return
    series = [s for s in file.series if s.kind not in ("generic", "uniform")]
    for one, acquisition in zip(series, acquisitions(file, series), strict=True):
        if not _ASSOCIATED.fullmatch(one.name or "") or len(series) == 1:
            yield from _pages_of(one, acquisition, chunks)


def _pages_of(
    series: TiffPageSeries, acquisition: Acquisition, chunks: Chunks
) -> Iterator[Pyramid]:
    """Directories along the channel axis make one page. Every other axis counts pages."""
    count = series.size // series.keyframe.size
    axes = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) == count)
    channels = series.shape[series.axes.index("C")] if "C" in series.axes[:axes] else 1
    if channels > MAX_CHANNELS:
        raise BadImage(f"the TIFF is past the limit of {MAX_CHANNELS:,} channels")
    if count // channels > MAX_PAGES:
        raise BadImage(f"the TIFF is past the limit of {MAX_PAGES:,} pages")
    numbers = np.arange(count).reshape(series.shape[:axes])
    if channels > 1:
        numbers = np.moveaxis(numbers, series.axes.index("C"), -1)

    def plane(level: TiffPageSeries, number: int, depth: int) -> Plane:
        if level.is_truncated and level.dataoffset:  # one directory, then the samples of all
            start = level.dataoffset + number * level.keyframe.nbytes
            return Plane(level.keyframe, chunks, depth, start)
        if (frame := level[number]) is None:
            raise EOFError("some of its planes are missing")
        return Plane(frame, chunks, depth)

    for page in numbers.reshape(-1, channels).tolist():
        for depth in range(series.keyframe.imagedepth):
            pyramid = Pyramid([Level([plane(series, n, depth) for n in page])], acquisition)
            for level in series.levels[1:]:
                if level.size // level.keyframe.size == count and level.keyframe.imagedepth > depth:
                    pyramid.add_level([plane(level, n, depth) for n in page])
            yield pyramid

"""A picture's file, open for reading any region of any page: the one way to pixels."""

import io
import math
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL import Image

from emdex.errors import InvalidRequest
from emdex.images.backdrop import find_backdrop
from emdex.images.depth import Range, common_range
from emdex.images.limits import MAX_WORKING_PIXELS
from emdex.images.orientation import stored_box, upright, upright_pair
from emdex.images.page import Page, check_box, on_grid, rescaled
from emdex.images.picture import Box, Crop, Picture, Reading, Size
from emdex.images.readers import Opened
from emdex.images.sizing import admit_working, shrink_factor, shrunk_size
from emdex.images.view import View, resample

EMPTY = 255  # the value of transparent pixels

_SAMPLED_PAGES = 8
_PROBE = 64  # working pixels a side
_MOST_FRAME = 2  # times finer than the whole frame would be read, for a small subject's sake


def open_picture(
    file: BinaryIO | bytes, reading: Reading, pixel_size: float | None = None
) -> "PictureFile":
    """Read a file's header. `pixel_size`, in metres, overrides what it states.

    This and all that follows raise NotAPicture or BadImage, whatever the bytes, and pass on the
    errors of the file's source. The caller closes `file`.
    """
    opened = Opened(io.BytesIO(file) if isinstance(file, bytes) else file, reading)
    return PictureFile(opened, reading, pixel_size)


class PictureFile:
    """Keeps what it has decoded for the next region, so one thread uses it at a time."""

    def __init__(self, opened: Opened, reading: Reading, pixel_size: float | None) -> None:
        self._opened, self._reading = opened, reading
        self.format = opened.format
        self.pages = [Page(stored, opened, reading, pixel_size) for stored in opened.pages]
        self._last = self.pages[0]

    def page(self, number: int) -> Page:
        if not 0 <= number < len(self.pages):
            raise InvalidRequest(
                f"there is no page {number}: the file has {len(self.pages)}, counted from 0"
            )
        return self.pages[number]

    def read(self, page: int = 0, box: Box | None = None, side: int | None = None) -> Picture:
        """A page or a box of it, at the working size. A box has the pixels that the whole has.

        With `side` it is for showing instead: at most that long, and with nothing hidden that the
        file shows.
        """
        found = self.page(page)
        if box is not None:
            check_box(box, found.size)
        if side is not None:
            box = on_grid(box or (0, 0, *found.size), found.size, found.size)
            factor = max(1.0, max(box[2:]) / side)
            return self._render(found, box, shrunk_size(box[2:], (factor, factor)), factor)
        if self._reading.background == "keep":
            return self._working(found, box, found.working_size, min(found.factors))
        if found.tiled:
            return _without_backdrop(
                self._working(found, box, found.working_size, min(found.factors))
            )
        whole = self._subject(found)
        if box is None:
            return whole
        return whole.cropped(_crop(on_grid(box, found.size, _size(whole))))

    def is_blank(self, page: int, box: Box) -> bool:
        """Whether a box is all glass or no-data, at a fraction of a read's cost in a pyramid.

        A coarse level would average a fine texture away, so its middle is looked at closely too.
        """
        found = self.page(page)
        check_box(box, found.size)
        x, y, w, h = found.to_working(box)
        grid, factor = found.working_size, min(found.factors)
        coarse = found.stored.coarser(factor)
        if coarse is None:
            return self._working(found, box, grid, factor).blank
        if not self._working(found, box, shrunk_size(found.size, (coarse, coarse)), coarse).blank:
            return False
        across, down = min(w, _PROBE), min(h, _PROBE)
        probe = x + min(w // 2, w - across), y + min(h // 2, h - down), across, down
        return self._working(found, found.to_original(probe), grid, factor).blank

    def value_range(self) -> Range | None:
        """The black and white that fit a sample of the pages; None if they have 8 bits."""
        spread = self.pages[:: math.ceil(len(self.pages) / _SAMPLED_PAGES)]
        with self._opened.guarded():
            return common_range(self._turn_to(page).stored.value_range() for page in spread)

    def _turn_to(self, page: Page) -> Page:
        if page is not self._last:
            self._last.stored.release()
            self._last = page
        return page

    def _subject(self, page: Page) -> Picture:
        """The whole page, its backdrop counting neither as texture nor towards the longest side."""
        factor = min(page.factors)
        picture = _without_backdrop(self._working(page, None, page.working_size, factor))
        if picture.backdrop is None or self._reading.reduction or self._reading.pixel_size:
            return picture
        subject = shrink_factor(picture.trimmed().extent[2:], self._reading)
        finer = max(subject, factor / _MOST_FRAME, factor * _share_of_limit(page.working_size))
        if finer > 0.98 * factor:
            return picture
        grid = shrunk_size(page.size, (finer, finer))
        closer = _without_backdrop(self._working(page, None, grid, finer))
        return picture if closer.backdrop is None else closer

    def _working(self, page: Page, box: Box | None, grid: Size, factor: float) -> Picture:
        """A box of the page resampled to `grid`, with its data bar or margin hidden."""
        x, y, w, h = pixels = (0, 0, *grid) if box is None else on_grid(box, page.size, grid)
        admit_working(page.size, (w, h), "give a box of it")
        picture = self._render(page, rescaled(pixels, grid, page.size), (w, h), factor)
        if page.content[2:] == page.size:
            return picture
        left, top, width, height = rescaled(page.content, page.size, grid)
        rows, columns = np.ogrid[y : y + h, x : x + w]
        inside = (rows >= top - 1e-6) & (rows <= max(top + height - 1 + 1e-6, math.ceil(top)))
        inside = inside & (columns >= left - 1e-6)
        inside &= columns <= max(left + width - 1 + 1e-6, math.ceil(left))
        if inside.all():
            return picture
        opaque = inside if picture.opaque is None else inside & picture.opaque
        return replace(picture, opaque=opaque, framed=True)

    def _render(self, page: Page, box: Box, size: Size, factor: float) -> Picture:
        stored, whole = self._turn_to(page).stored, box == (0, 0, *page.size)
        turn = stored.orientation
        view = View(stored_box(box, stored.size, turn), upright_pair(size, turn), factor)
        with self._opened.guarded():
            raster = stored.raster(view)
            image, opaque = resample(raster, view, whole)
            if raster.profile or image.mode in ("CMYK", "LAB"):
                from emdex.images.colour import to_srgb

                image = to_srgb(image, raster.profile)
            pixels = np.asarray(upright(image, turn))
        if opaque is not None:
            opaque = np.array(upright(Image.fromarray(opaque), turn), np.uint8) > 0
            pixels = np.where(opaque if pixels.ndim == 2 else opaque[..., None], pixels, EMPTY)
        return Picture(pixels, opaque, page.size, None if whole else box)


def _without_backdrop(picture: Picture) -> Picture:
    """A cut-out has said what its backdrop is, so it is left as it is."""
    content = picture.trimmed()
    found = find_backdrop(content.pixels) if content.opaque is None else None
    if found is None:
        return picture
    backdrop = picture.untrimmed(found, False)
    opaque = ~backdrop if picture.opaque is None else picture.opaque & ~backdrop
    return replace(picture, opaque=opaque, backdrop=backdrop, framed=True)


def _share_of_limit(size: Size) -> float:
    """Of the most working pixels, along one side, with room for rounding."""
    return 1.01 * math.sqrt(math.prod(size) / MAX_WORKING_PIXELS)


def _size(picture: Picture) -> Size:
    return picture.pixels.shape[1], picture.pixels.shape[0]


def _crop(box: tuple[int, int, int, int]) -> Crop:
    x, y, w, h = box
    return slice(y, y + h), slice(x, x + w)

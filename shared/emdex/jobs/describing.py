"""From an open file to its rows: whole pages, or the places of large ones, a piece at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from emdex.errors import BadImage
from emdex.images.file import PictureFile
from emdex.images.page import Page, Pixels
from emdex.images.picture import Crop, Picture
from emdex.index.manifest import Recipe
from emdex.index.places import Place, Window, blocks, place_count
from emdex.index.segment import Rows
from emdex.limits import MAX_PLACES
from emdex.methods.base import Description
from emdex.methods.clustered import CONTEXT

_PIECE_PIXELS = 12_000_000  # working pixels; about a second of work
_PAGE_PIXELS = 100_000  # what a page counts for at least
_MOST_DECODES = 4  # of a file that each piece has to decode whole
_LEAST_VISIBLE = 32 * 32  # pixels; a place with fewer would match by chance
_PROBE = 128


class Unit(NamedTuple):
    """What is read at once: a whole page, or a block of its places."""

    page: int
    windows: list[Window] | None
    pixels: int


def pieces(file: PictureFile, tile: int | None) -> list[list[Unit]]:
    """The file's work, in pieces that workers can share. Refuses from the header what it can."""
    cut = {n: page.to_working(page.content) for n, page in enumerate(file.pages) if page.tiled}
    count = len(file.pages) + sum(place_count(content, tile or 1) for content in cut.values())
    if count > MAX_PLACES:
        raise BadImage(
            f"the file would have about {count:,} places, past the limit of {MAX_PLACES:,}: give "
            "the collection a larger tile, reduction or pixel size"
        )
    units = []
    for number, page in enumerate(file.pages):
        if number in cut:
            for windows in blocks(cut[number], tile or 1):
                area = sum(w.pixels[2] * w.pixels[3] for w in windows if w.counted)
                units.append(Unit(number, windows, area))
        else:
            width, height = page.working_size
            units.append(Unit(number, None, max(width * height, _PAGE_PIXELS)))
    budget = _PIECE_PIXELS
    if not all(file.pages[number].piecewise for number in cut):
        budget = max(budget, sum(unit.pixels for unit in units) // _MOST_DECODES)
    runs, done = defaultdict(list), 0
    for unit in units:
        runs[done // budget].append(unit)
        done += unit.pixels
    return list(runs.values())


def describe(
    file: PictureFile, units: Sequence[Unit], recipe: Recipe, given_size: float | None
) -> Rows | None:
    """None if nothing shows in them."""
    methods = [recipe.method(name) for name in recipe.methods]
    described: dict[str, list[Description]] = {method.name: [] for method in methods}
    places: list[Place] = []
    for unit in units:
        page = file.pages[unit.page]
        for picture, crops, found in _block(file, unit) if unit.windows else _whole(file, unit):
            for method in methods:
                made = (
                    method.descriptions(picture, crops) if crops else [method.description(picture)]
                )
                described[method.name] += made
            area = _pixel_area(page, picture)
            places += [p._replace(pixel_area=area, given_size=given_size or 0) for p in found]
    if len(file.pages) == 1 and len(places) == 1 and not (places[0].box or places[0].pixel_area):
        places = [Place()]  # as nearly all photos are, which is then not stored
    return Rows.of_image(recipe, described, places) if places else None


Read = tuple[Picture, list[Crop], list[Place]]  # without crops, the one place is all of the picture


def _visible(picture: Picture, crop: Crop = np.s_[:, :]) -> int:
    height, width = picture.pixels[crop].shape[:2]
    return height * width if picture.opaque is None else int(np.count_nonzero(picture.opaque[crop]))


def _pixel_area(page: Page, picture: Picture) -> float:
    if page.pixel_size is None:
        return 0
    (across, down), (*_, width, height) = page.pixel_size, picture.extent
    return float(across * down * width * height / np.prod(picture.pixels.shape[:2]))


def _whole(file: PictureFile, unit: Unit) -> Iterator[Read]:
    picture = file.read(unit.page).trimmed()
    if pixels := _visible(picture):
        yield picture, [], [Place(unit.page, pixels=pixels)]


def _around(boxes: Sequence[Pixels], margin: int, limits: Pixels) -> Pixels:
    corners, ends = np.array(boxes)[:, :2], np.array(boxes).reshape(-1, 2, 2).sum(axis=1)
    x, y = np.maximum(corners.min(axis=0) - margin, limits[:2]).tolist()
    right, bottom = np.minimum(ends.max(axis=0) + margin, np.add(limits[:2], limits[2:])).tolist()
    return x, y, right - x, bottom - y


def _place(page: Page, number: int, window: Window, pixels: int) -> Place:
    x, y, w, h = page.to_original(window.pixels)
    box = round(x), round(y), max(round(x + w) - round(x), 1), max(round(y + h) - round(y), 1)
    searched = window.searched and pixels >= _LEAST_VISIBLE
    return Place(number, *box, searched=searched, pixels=pixels * window.counted)


def _block(file: PictureFile, unit: Unit) -> Iterator[Read]:
    page, windows = file.pages[unit.page], unit.windows or []
    left, top, *_ = read = _around(
        [w.pixels for w in windows], CONTEXT, page.to_working(page.content)
    )
    box = page.to_original(read)
    if page.stored.coarser(min(page.factors)) and file.is_blank(unit.page, box):
        # Glass: one small row stands for all of it.
        shown = file.read(unit.page, box, _PROBE).opaque
        if shown is None:
            x, y, w, h = windows[0].pixels
            probe = file.read(unit.page, page.to_original((x, y, min(w, _PROBE), min(h, _PROBE))))
            place = _place(page, unit.page, windows[0], w * h)._replace(pixels=unit.pixels)
            yield from [(probe, [], [place])] if _visible(probe) else []
        if shown is None or not shown.any():
            return
    picture, crops, places = file.read(unit.page, box), [], []
    for window in windows:
        x, y, w, h = window.pixels
        crop = np.s_[y - top : y - top + h, x - left : x - left + w]
        place = _place(page, unit.page, window, _visible(picture, crop))
        if place.pixels or (place.searched and not picture.cropped(crop).blank):
            crops.append(crop)
            places.append(place)
    yield from [(picture, crops, places)] if crops else []

"""Finding what surrounds a picture's subject and is not texture: bars, borders and backdrops.

Hiding a picture's own ground costs more than missing a backdrop, so each rule asks for a shape
that a sky, a plain cloth or a print of dots or stripes does not have. Differences are in 8-bit
levels, in the channel that differs most.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emdex.emd.signature import Mask
from emdex.images.picture import Crop

Pixels = NDArray[Any]  # h x w x channels

_SMALLEST_SIDE = 16  # of a subject
_LAYERS = 3  # a keyline, inside a mount, inside bars
_NOISE = 3  # the mean difference that noise and compression leave on a plain surface
_SHADING = 24  # how far the light may fall off over a backdrop
_PAPER = 200  # white paper is at least this bright
_RINGING = 16  # pixels from an edge that JPEG disturbs
_LEAST_SHARE = 0.02  # of a picture, or of a line, that is more than a speck
_CELL = 4
_SQUARE = np.ones((3, 3), bool)


def find_backdrop(pixels: NDArray[np.uint8]) -> Mask | None:
    """True on the plain bars, borders and backdrop that touch the edge; None if there are none."""
    subject = np.atleast_3d(pixels)
    backdrop = inner = None
    for _ in range(_LAYERS):
        if min(subject.shape[:2]) < 2 * _SMALLEST_SIDE:
            break
        crop = _inside_bars(subject)
        around = _surround(subject) if crop is None else None
        if crop is None and around is None:
            break
        if inner is None:
            backdrop = inner = np.zeros(pixels.shape[:2], bool)
        if crop is None:
            inner[...] = around
            break
        inner[...] = True
        subject, inner = subject[crop], inner[crop]
        inner[...] = False
    return backdrop


def _difference(pixels: Pixels, colour: Pixels) -> Pixels:
    channels = (np.abs(pixels[..., n] - np.int16(level)) for n, level in enumerate(colour))
    return functools.reduce(np.maximum, channels)


def _from_each_side(pixels: Pixels) -> list[Pixels]:
    """Views whose lines run inwards from the top, the bottom, the left and the right."""
    turned = pixels.swapaxes(0, 1)
    return [pixels, pixels[::-1], turned, turned[::-1]]


def _inside_bars(pixels: Pixels) -> Crop | None:
    """What is left within bars of one colour that end in straight edges."""
    tried = []
    for lines in _from_each_side(pixels):
        edge, opposite = (lines[n, :: len(lines[0]) // 32] for n in (0, -1))
        if np.ptp(edge[:, edge.shape[1] // 2]) > 4 * _NOISE:
            continue
        colour = np.median(edge, axis=0)
        paired = np.abs(opposite - colour).mean() <= _NOISE
        if colour.tolist() in tried or not (paired or _is_extreme(colour)):
            continue
        noise = float(_difference(lines[0], colour).mean())
        if noise <= _NOISE:
            if crop := _inside_bars_of(pixels, colour, noise):
                return crop
            tried.append(colour.tolist())
    return None


def _is_extreme(colour: Pixels) -> bool:
    return bool(colour.max() <= _SHADING or colour.min() >= 255 - 2 * _NOISE)


def _inside_bars_of(pixels: Pixels, colour: Pixels, noise: float) -> Crop | None:
    difference = _difference(pixels, colour)
    height, width = difference.shape
    # A line is plain if hardly any of it differs, so that a small subject ends the bar too.
    differs = difference > int(_NOISE + 3 * noise)
    rows, columns = (
        np.flatnonzero(differs.sum(axis, np.int32) > _LEAST_SHARE * differs.shape[axis])
        for axis in (1, 0)
    )
    if min(len(rows), len(columns)) < _SMALLEST_SIDE:
        return None
    if any(len(lines) < 0.97 * (np.ptp(lines) - _RINGING) for lines in (rows, columns)):
        return None  # the colour comes again further in: these are stripes, or a print's ground
    depths = [rows[0], height - 1 - rows[-1], columns[0], width - 1 - columns[-1]]
    spans = [slice(columns[0], columns[-1] + 1)] * 2 + [slice(rows[0], rows[-1] + 1)] * 2
    for side, lines in enumerate(_from_each_side(difference)):
        if depths[side]:
            depths[side] = _edge(lines[:, spans[side]], depths[side])
    top, bottom, left, right = map(int, depths)
    crop = slice(top, height - bottom), slice(left, width - right)
    if min(differs[crop].shape) < _SMALLEST_SIDE:
        return None
    sides = enumerate(_from_each_side(differs[crop]))
    straight = {side: float(lines[0].mean()) for side, lines in sides if depths[side]}
    if straight.keys() in ({0, 1}, {2, 3}):  # a letterbox, though the picture be dark in places
        return crop if max(straight.values()) >= 0.6 else None
    if len(straight) > 2:
        return crop if min(straight.values()) >= 0.8 else None
    # A bar without its opposite could be the sky over the sea, unless it is black or white.
    return crop if _is_extreme(colour) and min(straight.values(), default=0) >= 0.9 else None


def _edge(lines: Pixels, plain: int) -> int:
    """The first line that is all picture: past the ringing, and past a line that is a blend."""
    means = lines[plain - 1 : plain + _RINGING + 2].mean(axis=1)
    rises = np.diff(means[:-1])
    first = int(np.argmax(rises >= rises.max() / 2)) + 1
    return plain - 1 + first + bool(means[first] < 0.8 * means[first + 1])


def _perimeter(values: Pixels, step: int = 1) -> Pixels:
    """Clockwise from the top left."""
    sides = values[0, ::step], values[::step, -1], values[-1, ::-step], values[::-step, 0]
    return np.concatenate(sides)


def _surround(pixels: Pixels) -> Mask | None:
    """A plain backdrop around a few solid things of any outline."""
    corners = pixels[[0, 0, -1, -1], [0, -1, -1, 0]].astype(np.int16)
    alike = np.abs(corners[:, None] - corners).max(axis=2) <= _SHADING
    if alike.sum(axis=1).max() < 3:  # a sky has two corners
        return None
    colour = np.median(corners[alike[alike.sum(axis=1).argmax()]], axis=0)
    offsets = _difference(_perimeter(pixels, _CELL), colour)
    near = offsets <= _SHADING
    if near.mean() < 0.5 or np.median(np.abs(np.diff(offsets[near]))) > _NOISE:
        return None
    image = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
    cells = _backdrop_cells(image, colour)
    if cells is None:
        return None
    return cells.repeat(_CELL, axis=0).repeat(_CELL, axis=1)[: image.height, : image.width]


def _backdrop_cells(image: Image.Image, colour: Pixels) -> Mask | None:
    from scipy import ndimage

    means = np.atleast_3d(np.asarray(image.reduce(_CELL)))
    offsets, roughness = _difference(means, colour), _cell_ranges(np.asarray(image.convert("L")))
    near = _perimeter(offsets) <= _SHADING
    if not near.any():
        return None
    shading = np.percentile(_perimeter(offsets)[near], 90)
    grain = np.median(_perimeter(roughness)[near])
    # Light falls off over white paper. Anything darker that changes so is more likely a part of
    # the scene: the sky, water, a wall, or foliage out of focus.
    if grain > 4 * _NOISE or (shading > _NOISE and colour.min() < _PAPER):
        return None
    tolerance = _NOISE + 1.5 * shading
    backdrop = _from_the_edge((offsets <= tolerance) & (roughness <= _NOISE + 2 * grain))
    if not _surrounds_things(backdrop):
        return None

    steps = np.maximum(ndimage.morphological_gradient(offsets, 3), roughness)
    rim = ndimage.binary_dilation(backdrop) & ~backdrop
    if np.median(ndimage.maximum_filter(steps, 9)[rim]) < 3 * _NOISE + 2 * grain:
        return None  # it fades in, as a cloud or a fold's shadow does
    if np.median((offsets + roughness)[~backdrop]) < 2 * (tolerance + grain):
        return None  # a stain, or a darker patch of the same surface
    soft = (offsets <= 3 * _SHADING) & (steps <= 4 * _NOISE)
    tinted = np.ptp((means - colour).transpose(2, 0, 1), axis=0) > 2 * _NOISE
    if (ndimage.binary_propagation(backdrop, mask=soft) & soft & tinted).mean() > _LEAST_SHARE:
        return None  # a shadow keeps the hue; a sky passes into another, or into the ground

    fringe = soft | (offsets <= tolerance + _NOISE)  # shadows and ringing
    backdrop = ndimage.binary_dilation(backdrop, _SQUARE, _RINGING // _CELL, fringe)
    found: Mask = ndimage.binary_dilation(backdrop, _SQUARE)
    return found if np.count_nonzero(~found) * _CELL**2 >= _SMALLEST_SIDE**2 else None


def _from_the_edge(plain: Mask) -> Mask:
    """The plain cells that the edge reaches without passing a narrow gap, such as a highlight."""
    from scipy import ndimage

    core = ndimage.binary_erosion(plain, _SQUARE, border_value=1)
    edge = np.pad(np.zeros(np.subtract(core.shape, 2), bool), 1, constant_values=True)
    reached = ndimage.binary_propagation(edge & core, mask=core)
    reached = ndimage.binary_dilation(reached, _SQUARE) | (edge & plain)
    without_specks: Mask = ndimage.binary_closing(np.pad(reached, 1, "edge"), _SQUARE)
    return without_specks[1:-1, 1:-1]


def _surrounds_things(backdrop: Mask) -> bool:
    """Not so if a pattern crosses the edge again and again, or is all dots, stars or cells."""
    from scipy import ndimage

    edge = _perimeter(backdrop)
    if edge.mean() < 0.5 or np.count_nonzero(edge & ~np.roll(edge, 1)) > 4:
        return False
    if backdrop[-1].mean() < 0.5 < backdrop[0].mean():
        return False  # the ground, under a sky
    sizes = np.bincount(ndimage.label(~backdrop, _SQUARE)[0].ravel(), minlength=2)[1:]
    return bool(sizes.max() >= max(0.3 * sizes.sum(), _LEAST_SHARE * backdrop.size))


def _cell_ranges(grey: Pixels) -> Pixels:
    grey = np.pad(grey, [(0, -side % _CELL) for side in grey.shape], "edge")
    pixels = [grey[y::_CELL, x::_CELL] for y in range(_CELL) for x in range(_CELL)]
    ranges: Pixels = np.ptp(pixels, axis=0)
    return ranges

"""Any number of distinct real crops, and queries from other pictures."""

import itertools
from functools import cache

import numpy as np
from PIL import Image

from emdex.emd.signature import SignatureTable
from emdex.images.picture import DEFAULT_LONGEST_SIDE, Picture
from tests.data import DATA

SIDE = 256
HELD_OUT = 16  # one picture in so many gives queries and no crops


@cache
def pictures():
    """The paths that crops come from, and the paths that queries come from."""
    folders = ("animals/photos", "brodatz", "corel1k")
    paths = sorted(path for name in folders for path in (DATA / name).rglob("*.*"))
    paths = [paths[at] for at in np.random.default_rng(0).permutation(len(paths))]
    return paths[len(paths) // HELD_OUT :], paths[: len(paths) // HELD_OUT]


@cache
def _opened(path):
    with Image.open(path) as image:
        image.thumbnail((DEFAULT_LONGEST_SIDE, DEFAULT_LONGEST_SIDE))
        return image.convert("RGB")


def _picture(image):
    return Picture(np.asarray(image), None, image.size)


def _views(index, size):
    """Endless distinct (zoom, box, flip) for one picture; the box is in zoomed pixels."""
    random, seen = np.random.default_rng([1, index]), set()
    while True:
        zoom = float(random.choice([1, 1.15, 1.3, 1.5]))
        full = [int(side * zoom) for side in size]
        w, h = (
            int(random.integers(min(SIDE, n * 3 // 4), min(SIDE * 3 // 2, n) + 1)) for n in full
        )
        x, y = int(random.integers(full[0] - w + 1)), int(random.integers(full[1] - h + 1))
        view = zoom, (x, y, x + w, y + h), bool(random.integers(2))
        if view not in seen:
            seen.add(view)
            yield view


def crop(number):
    """Crop `number` of an endless sequence that goes round the pictures, as a PIL image."""
    turn, index = divmod(number, len(pictures()[0]))
    image = _opened(pictures()[0][index])
    zoom, box, flip = next(itertools.islice(_views(index, image.size), turn, None))
    size = box[2] - box[0], box[3] - box[1]
    inside = [min(edge / zoom, side) for edge, side in zip(box, image.size * 2, strict=True)]
    cut = image.resize(size, Image.Resampling.BICUBIC, inside)
    return cut.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flip else cut


def queries(count):
    """(picture, mask of a box of 64 to 128 pixels a side) from pictures that give no crops."""
    random = np.random.default_rng(2)
    for path in itertools.islice(itertools.cycle(pictures()[1]), count):
        picture = _picture(_opened(path))
        mask = np.zeros(picture.pixels.shape[:2], bool)
        h, w = np.minimum(random.integers(64, 129, 2), mask.shape)
        y, x = random.integers(np.subtract(mask.shape, (h, w)) + 1)
        mask[y : y + h, x : x + w] = True
        yield picture, mask


def mixed(table, count, random):
    """`count` made-up signatures: a real one, with half of its clusters from another real one.

    Each cluster then moves a tenth of the way to another of the signature, so that none repeats.
    """
    base = table.take(random.integers(len(table), size=count))
    sizes = np.diff(base.offsets)
    owner = np.repeat(np.arange(count), sizes)
    donor = random.integers(len(table), size=count)[owner]
    borrowed = table.offsets[donor] + random.integers(np.diff(table.offsets)[donor])
    swap = random.random(len(owner)) < 0.5
    centers = np.where(swap[:, None], table.centers[borrowed], base.centers).astype(np.float32)
    neighbour = base.offsets[owner] + random.integers(sizes[owner])
    centers += 0.1 * (centers[neighbour] - centers)
    return SignatureTable(
        centers.astype(table.centers.dtype), base.weights, base.offsets, table.grid
    )

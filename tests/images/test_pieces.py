"""A region is read alone, and has the pixels that the whole has."""

import gc
import io
import weakref
from functools import cache

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from emdex.errors import BadImage, InvalidRequest, Unavailable
from emdex.images.decoding import decode
from emdex.images.file import open_picture
from emdex.images.picture import Reading
from emdex.images.readers.tiff import pyramid
from tests.images.saving import (
    STORED,
    Counting,
    directories,
    exif,
    gap,
    geotiff,
    halved,
    pillow,
    tiff,
    widened,
)

SCENE = np.ascontiguousarray(data.astronaut()[:301, :403])
ROUND = np.hypot(*(np.indices(SCENE.shape[:2]) - 150)) < 140
DIM_CORNER = widened(SCENE[..., 0] * np.linspace(0.05, 1, 403), 4095)
TILED = {"tile": (64, 64), "compression": "zlib"}
PLACES = Reading(reduction=1, tile=128)


def levels(*arrays, **options):
    reduced = [(array, {**TILED, "subfiletype": 1, **options}) for array in arrays[1:]]
    return directories((arrays[0], {**TILED, **options}), *reduced)


WAYS = {
    "jpeg": lambda: pillow(SCENE, "JPEG"),
    "png with alpha": lambda: pillow(np.dstack([SCENE, ROUND * np.uint8(255)]), "PNG"),
    "raw": lambda: tiff(SCENE),
    "strips": lambda: tiff(SCENE, rowsperstrip=7, compression="lzw"),
    "planes": lambda: tiff(np.moveaxis(SCENE, 2, 0), planarconfig="separate", **TILED),
    "deep": lambda: tiff(DIM_CORNER, byteorder=">", **TILED),
    "pyramid": lambda: levels(SCENE, halved(SCENE)[:-1, :-1], halved(halved(SCENE))),
    "cog": lambda: geotiff(SCENE, driver="COG", blocksize=128, mask=ROUND),
    **{f"png {n}": lambda n=n: pillow(STORED[n](SCENE), "PNG", exif=exif(n)) for n in (2, 5, 8)},
    **{
        f"tiff {n}": lambda n=n: tiff(STORED[n](SCENE), extratags=[(274, "H", 1, n)], **TILED)
        for n in (3, 4, 6, 7)
    },
}


@cache
def saved(way):
    return WAYS[way]()


@settings(max_examples=100)
@given(
    way=st.sampled_from(sorted(WAYS)),
    reduction=st.sampled_from([1, 1.3, 2, 3, 4, 5.5]),
    xs=st.lists(st.integers(0, 403), min_size=2, max_size=2, unique=True).map(sorted),
    ys=st.lists(st.integers(0, 301), min_size=2, max_size=2, unique=True).map(sorted),
)
def test_a_region_has_the_pixels_of_the_whole(way, reduction, xs, ys):
    reading, box = Reading(reduction=reduction), (xs[0], ys[0], xs[1] - xs[0], ys[1] - ys[0])
    file = open_picture(saved(way), reading)
    x, y, w, h = file.pages[0].to_working(box)
    part, whole = (
        file.read(box=box),
        decode(saved(way), reading).cropped(np.s_[y : y + h, x : x + w]),
    )
    assert part.extent == pytest.approx(whole.extent)
    shown = [np.ones((h, w), bool) if p.opaque is None else p.opaque for p in (part, whole)]
    assert np.count_nonzero(shown[0] != shown[1]) <= 0.2 * (w + h) + 1
    assert np.abs(part.pixels.astype(int) - whole.pixels)[shown[0] & shown[1]].max(initial=0) <= 2


@pytest.mark.parametrize("way", ["strips", "deep", "cog"])
@pytest.mark.parametrize("reduction", [1, 2.7])
def test_small_pieces_make_the_same_whole(way, reduction, monkeypatch):
    expected = decode(saved(way), Reading(reduction=reduction))
    monkeypatch.setattr(pyramid, "_PIECE_BYTES", 20_000)
    found = decode(saved(way), Reading(reduction=reduction))
    assert gap(found, expected.pixels) == 0
    assert np.array_equal(found.opaque, expected.opaque)


@pytest.mark.parametrize("options", [TILED, {"rowsperstrip": 16, "compression": "zlib"}, {}])
def test_only_the_header_and_the_region_are_fetched(options):
    noise = np.random.default_rng(0).integers(0, 256, (3000, 1000), np.uint8)
    file = Counting(tiff(noise, **options))
    picture = open_picture(file, PLACES)
    assert (picture.pages[0].working_size, picture.pages[0].tiled) == ((1000, 3000), True)
    assert file.fetched < 20_000
    assert gap(picture.read(box=(500, 1500, 100, 60)), noise[1500:1560, 500:600]) == 0
    fetched = file.fetched
    picture.read(box=(510, 1510, 50, 50))
    assert file.fetched == fetched < noise.size / 10


def test_the_coarsest_level_that_is_fine_enough_is_read():
    greys = [np.full((512 >> n, 512 >> n), 100 + n, np.uint8) for n in range(3)]
    subdirectories = [
        (greys[0], {"subifds": 2}),
        *((grey, {"subfiletype": 1}) for grey in greys[1:]),
    ]
    for file in (
        levels(*greys),
        directories(*subdirectories),
        directories(*subdirectories, ome=True),
    ):
        used = [decode(file, Reading(reduction=n)).pixels.mean() for n in (1, 1.9, 2, 3, 4, 9)]
        assert used == [100, 100, 101, 101, 102, 102]
        assert open_picture(file, PLACES).read(box=(0, 0, 256, 256), side=128).pixels.mean() == 101
        assert decode(file, Reading(reduction=4, version=1)).pixels.mean() == 100
        assert len(open_picture(file, PLACES).pages) == 1


def test_a_whole_format_is_decoded_once_for_all_places():
    file, loads = open_picture(saved("jpeg"), PLACES), []
    stored = file.pages[0].stored
    decode_whole = stored.decode
    stored.decode = lambda block: loads.append(block) or decode_whole(block)
    for x in range(0, 300, 50):
        file.read(box=(x, 0, 100, 100))
    assert (loads, file.pages[0].piecewise) == ([1], False)


def test_glass_is_blank_and_a_fine_texture_is_not():
    slide = np.random.default_rng(0).normal(240, 1.5, (512, 512)).astype(np.uint8)
    slide[:128, :128] = 230 + 20 * (np.indices((128, 128)).sum(axis=0) % 2)  # plain from afar
    slide[240:256, 240:256] = 90
    coarse = np.asarray(Image.fromarray(slide).reduce(4))
    for file in levels(slide, coarse), pillow(slide, "PNG"):
        blank = [open_picture(file, PLACES).is_blank(0, (n, n, 128, 128)) for n in (0, 128, 256)]
        assert blank == [False, False, True]
    file = Counting(levels(slide, coarse))
    assert open_picture(file, PLACES).is_blank(0, (256, 256, 256, 256))
    assert file.fetched < len(file.getvalue()) / 10
    assert open_picture(saved("cog"), PLACES).is_blank(0, (330, 0, 70, 70))


@pytest.mark.parametrize("compression", ["zlib", "jpeg"])
def test_a_damaged_tile_is_named(compression):
    file = bytearray(tiff(SCENE, tile=(64, 64), compression=compression))
    with tifffile.TiffFile(io.BytesIO(file)) as parsed:
        start, length = parsed.pages[0].dataoffsets[9], parsed.pages[0].databytecounts[9]
    file[start + length // 2 : start + length] = bytes(length - length // 2)
    picture = open_picture(bytes(file), PLACES)
    assert gap(picture.read(box=(0, 0, 128, 128)), SCENE[:128, :128]) < 6
    with pytest.raises(BadImage, match=r"^the tile at 128,64 of page 0 \(403 x 301\) is .*damaged"):
        picture.read()


def repeating(side):
    """A page of any size, whose tiles are all the same few bytes."""
    out = io.BytesIO(tiff(np.zeros((2048, 1024), np.uint8), tile=(1024, 1024), compression="zlib"))
    with tifffile.TiffFile(out) as file:
        tags, count = file.pages.first.tags, (-(-side // 1024)) ** 2
        for code in 324, 325:
            tags[code].overwrite([tags[code].value[0]] * count)
        for code in 256, 257:
            tags[code].overwrite(side, dtype="I")
    return out.getvalue()


def test_limits_are_told_from_the_header():
    assert open_picture(repeating(60_000), PLACES).read(box=(59_000, 0, 99, 99)).blank
    for side, reading, reason in [
        (60_000, Reading(), "past the limit of 300 megapixels; give the collection a tile"),
        (6_000, Reading(reduction=1), "a tile or a greater reduction"),
        (210_000, PLACES, "past the limit of 40,000 megapixels"),
    ]:
        with pytest.raises(BadImage, match=reason):
            open_picture(repeating(side), reading).pages[0].working_size  # noqa: B018
    with pytest.raises(BadImage, match="give a box"):
        open_picture(repeating(6_000), PLACES).read()
    with pytest.raises(InvalidRequest, match="outside the 6000 x 6000"):
        open_picture(repeating(6_000), PLACES).read(box=(5_990, 0, 20, 20))


def test_an_outage_is_not_taken_for_damage_or_the_last_page():
    class Failing(io.BytesIO):
        def read(self, size=-1):
            self.left -= 1
            if self.left == 0:
                raise Unavailable("the server does not answer")
            return super().read(size)

    stack = directories(*[SCENE[:20, :20]] * 3)
    for reads in range(1, 1000):
        file = Failing(stack)
        file.left = reads
        try:
            open_picture(file, Reading()).read(2)
        except Unavailable:
            continue
        assert file.left > 0
        break
    assert reads > 10


def test_a_file_that_is_dropped_frees_its_tiles_at_once():
    gc.disable()
    try:
        file = open_picture(saved("deep"), PLACES)
        file.read()
        tile = weakref.ref(
            next(iter(file.pages[0].stored.pyramid.levels[0].planes[0].chunks.values()))
        )
        del file
        assert tile() is None
    finally:
        gc.enable()

"""Large pictures and stacks: places, pages, and files that workers share."""

import io
import json
import struct

import numpy as np
import pytest
import rasterio
import rasterio.warp
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from emdex import Material, Part
from emdex.errors import Conflict, InvalidRequest
from emdex.index.places import blocks
from tests.pictures import png, texture, write_files

TILE = 192
# On the corner of four places, across one border, and in the last sliver.
PATCHES = [(152, 152), (536, 30), (615, 410)]


def scene(width=700, height=500, patches=PATCHES, side=80):
    pixels = np.tile(texture("noise", 0, 250), (-(-height // 250), -(-width // 250), 1))
    for n, (x, y) in enumerate(patches):
        pixels[y : y + side, x : x + side] = texture("dots", n, side)
    return pixels[:height, :width]


def inside(point, box, side=80):
    """How much of the patch at that point lies in the box."""
    spans = (min(p + side, b + n) - max(p, b) for p, b, n in zip(point, box, box[2:], strict=False))
    return np.prod([max(span, 0) for span in spans]) / side**2


@given(
    st.integers(1, 3000),
    st.integers(1, 3000),
    st.sampled_from([64, 200, 512, 1100, 4096]),
    st.data(),
)
def test_places_count_each_pixel_once_and_hold_any_small_square_whole(width, height, tile, data):
    windows = [window for block in blocks((5, 7, width, height), tile) for window in block]
    boxes = np.array([window.pixels for window in windows]) - (5, 7, 0, 0)
    x, y = data.draw(st.integers(0, width - 1)), data.draw(st.integers(0, height - 1))
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    assert (starts >= 0).all()
    assert (ends <= (width, height)).all()
    counted, searched = np.array([(w.counted, w.searched) for w in windows]).T
    assert (counted & (starts <= (x, y)).all(axis=1) & (ends > (x, y)).all(axis=1)).sum() == 1
    corner = np.minimum(np.add((x, y), tile // 3 - 8), (width, height))
    assert (searched & (starts <= (x, y)).all(axis=1) & (ends >= corner).all(axis=1)).any()


@pytest.fixture
def scenes(library, tmp_path):
    source = write_files(tmp_path / "scenes", {"small.png": png(texture("stripes"))})
    with rasterio.open(
        source / "scene.tif", "w", "GTiff", 700, 500, 3, "EPSG:32633",
        rasterio.Affine(2, 0, 500_000, 0, -2, 5_000_000), "uint8", tiled=True,
    ) as file:  # fmt: skip
        file.write(np.moveaxis(scene(), 2, 0))
    pages = [texture(kind, 3, 128) for kind in ("checks", "stripes", "dots")]
    tifffile.imwrite(source / "stack.tif", np.stack(pages), photometric="rgb")
    collection = library.create_collection("scenes", source, tile=TILE)
    assert (collection.index().wait().added, len(collection), collection.verify()) == (3, 3, [])
    return collection


DOTS = Material(
    yes=[Part(key="scene.tif", box=(152, 152, 80, 80)), Part(key="stack.tif", page=2)],
    no=[
        Part(key="scene.tif", box=(300, 200, 200, 200)),
        *(Part(key="stack.tif", page=n) for n in (0, 1)),
    ],
)


def test_hits_say_where_and_no_patch_is_found_twice(scenes, tmp_path):
    dots = Part(texture("dots", 9), fraction=0.08)
    first = scenes.search(dots)
    assert {(hit.key, hit.page, hit.box is None) for hit in first} == {
        ("stack.tif", 2, True), ("scene.tif", 0, False), ("small.png", 0, True),
    }  # fmt: skip
    hits = scenes.search(dots, places=5, prefix="scene")
    assert sorted(max(PATCHES, key=lambda p: inside(p, hit.box)) for hit in hits[:3]) == PATCHES
    assert all(sum(inside(p, hit.box) for p in PATCHES) > 0.6 for hit in hits[:3])
    assert hits[3].distance > hits[2].distance + 0.15
    assert scenes.search(dots, places=5, k=3, offset=1) == scenes.search(dots, places=5)[1:4]
    assert [hit.page == 2 for hit in scenes.search(dots, places=2, prefix="stack")] == [True, False]

    best = hits[0]
    explained = scenes.explain("scene.tif", dots)
    assert (explained.box, explained.distance) == (best.box, pytest.approx(best.distance))
    assert explained.maps[0].shape == (TILE, TILE)
    again = scenes.search(Part(key="scene.tif", box=best.box), k=1)[0]
    assert (again.box, again.distance) == (best.box, 0)
    assert scenes.explain("scene.tif", dots, box=(152, 152, 80, 80)).distance < hits[3].distance
    assert Image.open(io.BytesIO(scenes.thumbnail("scene.tif", box=(0, 0, 60, 30)))).size == (
        60,
        30,
    )
    assert [(page.width, page.pixel_size, page.tiled) for page in scenes.pages("scene.tif")] == [
        (700, 2, True)
    ]
    with pytest.raises(InvalidRequest, match="there is no page 3"):
        scenes.search(Part(key="stack.tif", page=3))

    hits.to_geojson(tmp_path / "map.geojson")
    feature = json.loads((tmp_path / "map.geojson").read_text())["features"][0]
    ring = np.array(feature["geometry"]["coordinates"][0])
    east, north = rasterio.warp.transform("EPSG:4326", "EPSG:32633", *ring.T)
    x, y, *_ = best.box
    assert (min(east), max(north)) == pytest.approx((500_000 + 2 * x, 5_000_000 - 2 * y), abs=0.1)
    assert feature["properties"]["distance"] == best.distance
    with pytest.raises(InvalidRequest, match="in_pixels"):
        first.to_geojson(tmp_path / "mixed.geojson")


def test_a_share_counts_each_pixel_of_a_file_once(scenes, tmp_path):
    shares, mask = scenes.coverage(DOTS), scenes.mask("scene.tif", DOTS)
    assert shares["scene.tif"] == pytest.approx(3 * 80**2 / (700 * 500), abs=0.02)
    assert shares["stack.tif"] == pytest.approx(1 / 3, abs=0.02)
    assert (mask.shape, mask.mean()) == ((500, 700), pytest.approx(shares["scene.tif"], abs=0.015))
    part = scenes.mask("scene.tif", DOTS, box=(500, 3, 150, 140))
    assert np.abs(part - mask[3:143, 500:650]).mean() < 0.01
    assert scenes.mask("stack.tif", DOTS, page=2).mean() > 0.95
    areas = scenes.areas(DOTS, "m")
    assert areas == {"scene.tif": pytest.approx(shares["scene.tif"] * 1400 * 1000)}
    for part in scenes.review(DOTS, suggestions=2).suggested:
        assert scenes.mask(part.key, DOTS, page=part.page, box=part.box).shape == (40, 40)

    scenes.save_mask("scene.tif", DOTS, tmp_path / "mask.tif", box=(100, 100, 200, 200))
    with rasterio.open(tmp_path / "mask.tif") as file:
        assert file.crs.to_epsg() == 32633
        assert file.read(1)[file.index(500_000 + 2 * 190, 5_000_000 - 2 * 190)] == 255
    scenes.save_mask("scene.tif", DOTS, tmp_path / "mask.geojson", in_pixels=True)
    (feature,) = json.loads((tmp_path / "mask.geojson").read_text())["features"]
    assert len(feature["geometry"]["coordinates"]) == 3


def test_a_large_file_is_shared_out_and_appears_whole_or_not_at_all(library, tmp_path):
    source = write_files(tmp_path / "slides", {"small.png": png(texture("stripes"))})
    glass = np.full((4200, 4200, 3), 240, np.uint8)
    glass[3700:, 3500:] = scene()
    options = {"tile": (256, 256), "photometric": "rgb"}
    tifffile.imwrite(source / "slide.tif", glass, **options)
    tifffile.imwrite(source / "torn.tif", glass, compression="zlib", **options)
    with tifffile.TiffFile(source / "torn.tif") as file:
        last = file.pages[0].dataoffsets[-1]
    with (source / "torn.tif").open("r+b") as file:
        file.seek(last)
        file.write(struct.pack("Q", 0))
    slides = library.create_collection("slides", source, tile=512)
    job = slides.index().wait()
    assert (job.added, job.failed, job.done, job.total, job.progress) == (2, 1, 3, 3, 1)
    assert "tile at 4096,4096" in job.failures[0].reason
    assert (slides.keys(), slides.verify()) == (["slide.tif", "small.png"], [])
    (hit,) = slides.search(Part(texture("dots", 9), fraction=0.02), k=1)
    assert any(inside((3500 + x, 3700 + y), hit.box) > 0.9 for x, y in PATCHES)

    yes, no = (Part(key="slide.tif", box=(x, 3852, 80, 80)) for x in (3652, 3800))
    dots = Material(yes=[yes], no=[no, Part(key="slide.tif", box=(9, 9, 99, 99))])
    slides.save_material("dots", dots)
    share = slides.coverage(dots)["slide.tif"]
    assert 0.0005 < share < 0.01
    (source / "slide.tif").rename(source / "moved.tif")
    with pytest.raises(Conflict, match="changed or gone"):
        slides.mask("slide.tif", dots, box=yes.box)
    assert slides.index().wait().moved == 1
    assert slides.coverage(Part(material="dots"))["moved.tif"] == share
    opened = slides.material("dots")
    assert (len(opened.yes[0].image) < 200_000, opened.yes[0].box) == (True, yes.box)
    assert slides.coverage(opened)["moved.tif"] == share


def test_pixel_size_comes_from_metadata_and_makes_magnifications_comparable(library, tmp_path):
    def at(zoom, kind, seed):
        return png(np.asarray(Image.fromarray(texture(kind, seed)).resize((96 * zoom,) * 2, 3)))

    files = {
        f"{kind}/{zoom}.png": at(zoom, kind, zoom) for kind in ("dots", "checks") for zoom in (1, 4)
    }
    steel = library.create_collection("steel", write_files(tmp_path / "s", files), pixel_size="2um")
    assert "states no pixel size" in steel.index().wait().failures[0].reason
    rows = [f"{key},{2 / int(key[-5])}um" for key in files]
    (tmp_path / "sizes.csv").write_text("\n".join(["File,Pixel size", *rows]))
    assert steel.load_metadata(tmp_path / "sizes.csv").updated == 4
    assert steel.index().wait().added == 4
    for part in (
        Part(key="dots/4.png", box=(0, 0, 300, 300)),
        Part(at(2, "dots", 7), pixel_size="1um"),
    ):
        assert {hit.key for hit in steel.search(part, k=2)} == {"dots/1.png", "dots/4.png"}
    steel.set_metadata({"dots/4.png": {"pixel_size": "2um"}, "dots/1.png": {"pixel_size": "big"}})
    job = steel.index(allow_removal=True).wait()
    assert (job.updated, job.unchanged, "'big'" in job.failures[0].reason) == (1, 2, True)
    assert steel.explain("dots/4.png", Part(key="checks/1.png")).maps[0].shape == (384, 384)


def test_deep_frames_share_one_range_and_skipped_files_are_named(library, tmp_path):
    grey = texture("dots")[..., 0].astype(np.uint16)
    files = {"bright.png": png(grey * 16 + grey % 16), "dim.png": png(grey * 3)}
    files |= {"a.PDF": b"%PDF-1.7\n", "b.pdf": b"%PDF-1.7\n", ".DS_Store": b"x", "old/c.png": b""}
    source = write_files(tmp_path / "frames", files)
    frames = library.create_collection("frames", source, reduction=1, exclude=["old/"])
    for job in frames.index().wait(), frames.index().wait():
        assert job.skipped_by_extension == {".pdf": 2, "none": 1, ".png": 1}
        reasons = {file.key: file.reason for file in job.skipped_files()}
        assert ("PDF" in reasons["a.PDF"], "patterns" in reasons["old/c.png"]) == (True, True)
    assert (frames.info().settings.value_range, frames.info().needs_rebuild) == ((0, 4095), False)
    bright, dim = (
        np.mean(Image.open(io.BytesIO(frames.thumbnail(key)))) for key in ("bright.png", "dim.png")
    )
    assert dim / bright == pytest.approx(3 / 16, abs=0.02)

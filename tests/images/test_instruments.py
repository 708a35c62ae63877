"""Pages, channels, pixel sizes and data bars, as microscopes, scanners and GDAL save them."""

import contextlib
import io
from functools import cache

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from emdex.errors import BadImage, InvalidRequest
from emdex.images.decoding import decode
from emdex.images.depth import common_range
from emdex.images.file import open_picture
from emdex.images.picture import Reading
from emdex.images.readers.tiff import layout
from emdex.schema.lengths import metres
from tests.data import DATA
from tests.images.saving import (
    GREY,
    PHOTO,
    directories,
    gap,
    geotiff,
    halved,
    pillow,
    tiff,
    widened,
)

FIRST_RULES = Reading(version=1)
STACK = np.stack([np.roll(GREY, 10 * n, axis=1) for n in range(6)])
DISC = np.hypot(*(np.indices(GREY.shape) - 48)) < 40


def written(array, axes, kind="ome", metadata=None, **options):
    out = io.BytesIO()
    options |= {kind: True, "photometric": "minisblack"}
    tifffile.imwrite(out, array, metadata={"axes": axes, **(metadata or {})}, **options)
    return out.getvalue()


def pages(data, reading=None):
    file = open_picture(data, reading or Reading())
    return [file.read(n).pixels for n in range(len(file.pages))]


@pytest.mark.parametrize(
    "save",
    [
        lambda: directories(*STACK),
        lambda: written(STACK, "ZYX", compression="zlib"),
        lambda: written(STACK.reshape(2, 3, 96, 128), "TZYX", "imagej"),
        lambda: written(STACK, "TYX", "imagej", truncate=True),
        lambda: written(STACK, "ZYX", "shaped"),
        lambda: tiff(STACK, "minisblack", volumetric=True, tile=(4, 32, 32)),
        lambda: directories(*STACK, ome=True),
    ],
)
def test_every_page_counts(save):
    assert np.array_equal(pages(save()), STACK)
    assert np.array_equal(pages(save(), FIRST_RULES), STACK[:1])


def test_pages_may_differ_and_keep_their_order():
    mixed = [GREY, PHOTO, halved(GREY), GREY[::-1]]
    assert all(map(np.array_equal, pages(directories(*mixed)), mixed))
    with pytest.raises(InvalidRequest, match="no page 4: the file has 4"):
        open_picture(directories(*mixed), Reading()).read(4)


def test_too_many_pages_or_a_missing_one_fail_the_file(monkeypatch):
    whole = directories(*STACK)
    with pytest.raises(BadImage, match="truncated"):
        pages(whole[: len(whole) * 5 // 12])
    monkeypatch.setattr(layout, "MAX_PAGES", 5)
    for data in whole, written(STACK, "ZYX"):
        with pytest.raises(BadImage, match="limit of 5 pages"):
            open_picture(data, Reading())


def test_labels_and_overviews_are_not_pages():
    aperio = "Aperio Image Library v12\r\n"
    slide = directories(
        (PHOTO, {"tile": (32, 32), "description": aperio + "128x96|AppMag = 20|MPP = 0.4990"}),
        (PHOTO[::4, ::4], {"description": aperio + "128x96 -> 32x24"}),
        (halved(PHOTO), {"tile": (32, 32), "description": aperio + "128x96 -> 64x48"}),
        (PHOTO[:40, :40], {"subfiletype": 1, "description": aperio + "label 40x40"}),
        (PHOTO[:30], {"subfiletype": 9, "description": aperio + "macro 128x30"}),
    )
    names = {"slide": PHOTO, "label image": GREY, "macro image": PHOTO[:30]}
    converted = directories(*((a, {"metadata": {"Name": n}}) for n, a in names.items()), ome=True)
    for data in slide, converted, directories(PHOTO, (GREY, {"description": "Label"})):
        assert np.array_equal(pages(data), [PHOTO])
    assert gap(decode(slide, Reading(reduction=2)), halved(PHOTO)) == 0
    assert open_picture(slide, Reading()).pages[0].pixel_size == pytest.approx((0.499e-6,) * 2)


@pytest.mark.parametrize("kind", ["ome", "imagej", "shaped"])
@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_every_channel_contributes(kind, count):
    for lit in range(count):
        channels = np.zeros((count, 96, 128), np.uint16)
        channels[lit] = widened(GREY, 4095)
        (pixels,) = pages(written(channels, "CYX", kind))
        brightness = pixels @ [0.299, 0.587, 0.114]
        assert np.corrcoef(brightness.ravel(), GREY.ravel())[0, 1] > 0.99
        assert brightness.std() > 0.1 * GREY.std()


def test_channels_are_chosen_by_number_or_name():
    names = {"Channel": {"Name": ["DAPI", "GFP", "RFP"]}}
    data = written(STACK.reshape(3, 2, 96, 128), "CZYX", metadata=names)
    assert np.array_equal(pages(data, Reading(channels=("gfp",))), STACK[2:4])
    (first, _) = pages(data, Reading(channels=(2, "DAPI", 1)))
    assert np.array_equal(first, np.dstack(STACK[[4, 0, 2]]))
    with pytest.raises(
        BadImage, match=r"no channel 'Cy5'; it has 0 \(DAPI\), 1 \(GFP\), 2 \(RFP\)"
    ):
        pages(data, Reading(channels=("Cy5",)))
    for photo in pillow(PHOTO, "PNG"), tiff(PHOTO):
        assert gap(decode(photo, Reading(channels=("green",))), PHOTO[..., 1]) == 0
        with pytest.raises(BadImage, match="no channel 3"):
            decode(photo, Reading(channels=(3,)))
    assert gap(decode(pillow(GREY, "PNG"), Reading(channels=("DAPI",))), GREY) == 0


def channel_pyramid():
    stack, options = STACK.reshape(3, 2, 96, 128), {"photometric": "minisblack", "tile": (32, 32)}
    base = {"subifds": 1, "metadata": {"axes": "ZCYX", "PhysicalSizeX": 2}, **options}
    return directories(
        (stack, base), (stack[..., ::2, ::2], {"subfiletype": 1, **options}), ome=True
    )


def test_each_channel_of_each_page_has_its_level():
    found = pages(channel_pyramid(), Reading(reduction=2, channels=(1,)))
    assert np.array_equal(found, STACK[1::2, ::2, ::2])


def test_one_file_of_an_ome_set_is_read_alone(tmp_path):
    (tmp_path / "other.ome.tif").write_bytes(tiff(255 - GREY))
    planes = "".join(
        f'<TiffData FirstC="{n}"><UUID FileName="{name}">urn:uuid:{n}</UUID></TiffData>'
        for n, name in enumerate(["this.ome.tif", tmp_path / "other.ome.tif"])
    )
    sizes = 'SizeX="128" SizeY="96" SizeC="2" SizeZ="1" SizeT="1" PhysicalSizeX="2"'
    pixels = f'<Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}>{planes}</Pixels>'
    data = tiff(GREY, description=f'<OME UUID="urn:uuid:0"><Image>{pixels}</Image></OME>')
    assert np.array_equal(pages(data), [GREY])
    assert open_picture(data, Reading()).pages[0].pixel_size == (2e-6, 2e-6)


@cache
def laid_out():
    stack = written(STACK.reshape(2, 3, 96, 128), "TCYX", "imagej", {"unit": "um"})
    return [channel_pyramid(), stack, geotiff(PHOTO, mask=DISC, driver="COG", blocksize=64)]


@settings(max_examples=300)
@given(
    which=st.integers(0, 2),
    edits=st.lists(st.tuples(st.integers(-900, 1200), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_a_damaged_layout_gives_pictures_or_bad_image(which, edits):
    data = bytearray(laid_out()[which])
    for position, value in edits:
        data[position] = value
    with contextlib.suppress(BadImage):
        file = open_picture(bytes(data), Reading(64))
        for number, page in list(enumerate(file.pages))[:4]:
            file.is_blank(number, (0, 0, *page.size))
            assert file.read(number).pixels.shape[:2] == page.working_size[::-1]


def test_infrared_is_not_alpha():
    scene = geotiff(np.dstack([PHOTO, GREY[::-1]]), names=("r", "g", "b", "NIR"))
    assert decode(scene, FIRST_RULES).opaque.mean() < 0.8
    assert (decode(scene).opaque, gap(decode(scene), PHOTO)) == (None, 0)
    for infrared in 3, "nir":
        assert gap(decode(scene, Reading(channels=(infrared,))), GREY[::-1]) == 0
    assert (decode(geotiff(np.dstack([PHOTO, DISC * np.uint8(255)]))).opaque == DISC).all()


@pytest.mark.parametrize("options", [{"driver": "COG", "blocksize": 64}, {}])
def test_an_internal_mask_hides_what_it_covers(options):
    scene = geotiff(PHOTO, mask=DISC, **options)
    assert (decode(scene).opaque == DISC).all()
    assert decode(scene, Reading(reduction=2)).opaque.mean() == pytest.approx(DISC.mean(), abs=0.03)
    assert len(pages(scene)) == 1


@pytest.mark.parametrize(
    ("stated", "stored"),
    [
        ("-9999", -9999),
        ("-3.40282e+38", np.finfo("f4").min),
        ("3.4028235e38", 3.4e38),
        ("nan", np.nan),
    ],
)
def test_a_floats_no_data_is_hidden(stated, stored):
    values = np.where(DISC, GREY / 255, stored).astype(np.float32)
    picture = decode(tiff(values, extratags=[(42113, "s", 0, stated)]))
    assert (picture.opaque == DISC).all()
    assert (picture.pixels == GREY)[DISC].all()


def test_one_range_keeps_a_dim_frame_dim():
    counts = GREY.astype(np.uint16) * 15 + GREY[::-1] % 15
    bright, dim = tiff(counts), pillow(counts // 8, "PNG")
    ranges = [open_picture(data, Reading()).value_range() for data in (bright, dim, tiff(GREY))]
    assert (ranges, common_range([None])) == ([(0, 4095), (0, 1023), None], None)
    reading = Reading(value_range=common_range(ranges))
    assert decode(dim, reading).pixels.mean() == pytest.approx(counts.mean() / 128, abs=0.5)
    assert gap(decode(tiff(GREY / 255), reading), GREY) == 0  # a query in floats is not black


SIZES = {
    "ome": (
        lambda: written(GREY, "YX", metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 2}),
        (5e-7, 2e-6),
    ),
    "ome in nm": (
        lambda: written(GREY, "YX", metadata={"PhysicalSizeX": 8, "PhysicalSizeXUnit": "nm"}),
        (8e-9, 8e-9),
    ),
    "imagej": (
        lambda: written(GREY, "YX", "imagej", {"unit": "um"}, resolution=(4, 4)),
        (2.5e-7,) * 2,
    ),
    "utm": (lambda: geotiff(GREY), (2, 2)),
    "feet": (lambda: geotiff(GREY, "EPSG:2263"), (0.6096, 0.6096)),
    "turned": (lambda: geotiff(GREY, transform=(3, 4, 0, 4, -3, 0)), (5, 5)),
    "degrees": (lambda: geotiff(GREY, "EPSG:4326", (1e-4, 0, 10, 0, -1e-4, 60)), (5.580, 11.141)),
    "mercator": (lambda: geotiff(GREY, "EPSG:3857", (2, 0, 0, 0, -2, 8399738)), (1, 1)),
    **{
        f"{format} at {dpi} dpi": (lambda f=format, n=dpi: pillow(GREY, f, dpi=(n, n)), size)
        for format in ("TIFF", "PNG", "JPEG")
        for dpi, size in [(72, None), (96, None), (254, (1e-4, 1e-4))]
    },
    "no unit": (lambda: tiff(GREY), None),
    "imagej in pixels": (lambda: written(GREY, "YX", "imagej", {"unit": "pixel"}), None),
}


@pytest.mark.parametrize("name", SIZES)
def test_pixel_size_is_read(name):
    save, expected = SIZES[name]
    found = open_picture(save(), Reading()).pages[0].pixel_size
    assert found == (expected and pytest.approx(expected, rel=1e-3))


def test_every_picture_is_brought_to_the_collections_pixel_size():
    data = SIZES["ome"][0]()
    assert decode(data, Reading(pixel_size=1e-6)).pixels.shape == (192, 64)
    assert open_picture(data, Reading(pixel_size=1e-6), 2.5e-7).read().pixels.shape == (24, 32)
    with pytest.raises(BadImage, match=r"2um is more than 3 times coarser than .* 0\.5um"):
        decode(data, Reading(pixel_size=5e-7))
    with pytest.raises(BadImage, match="states no pixel size"):
        decode(tiff(GREY), Reading(pixel_size=1e-6))
    assert gap(open_picture(tiff(GREY), Reading(pixel_size=1e-6)).read(side=500), GREY) == 0


def test_lengths():
    assert {metres(text) for text in ("0.5um", "500 nm", ".5µm", "5e-4mm")} == {5e-7}
    for text in "0.5", "um", "0m", "-1m", "1 furlong", "1e999m", 0.5:
        with pytest.raises(InvalidRequest, match=r"as in 0\.5um"):
            metres(text)


def test_a_margin_is_cut_unless_the_picture_is_a_crop():
    reading = Reading(margin=(1, 2, 30, 4))
    assert gap(decode(tiff(GREY), reading).trimmed(), GREY[1:-30, 4:-2]) == 0
    assert gap(decode(tiff(GREY), reading), GREY) == 0
    assert decode(tiff(GREY[:50]), reading).opaque is None
    assert not open_picture(tiff(GREY), reading).read(box=(10, 70, 20, 20)).opaque.any()


@pytest.mark.public_images
@pytest.mark.parametrize(
    ("name", "count", "size", "rows"),
    [
        ("FEI-Helios-Ebeam-16bits.tif", 1, 3.3724e-6, 442),
        ("FEI-Helios-Ebeam-8bits.tif", 1, 3.3724e-6, 442),
        ("FEI-Helios-navcam.tif", 1, 0.202732 / 768, 512),
        ("test_tiff_Zeiss_SEM_1k.tif", 1, 2.677e-3 / 1024, 768 - 9),
        ("test_tiff_Zeiss_SEM_512pix.tif", 1, 5.965e-6 / 512, 384 - 9),
        ("test_loading_image_saved_with_imageJ_stack.tif", 2, 0.16867e-6, 68 - 9),
        ("test_loading_image_saved_with_imageJ_no_scale.tif", 1, None, 68 - 9),
        ("RGB.byte.tif", 1, 300.04, 718 - 9),
        ("cogeo.tif", 1, 0.4728, 1024 - 9),
        ("rotated.tif", 1, None, 15),
        ("tcga-cr-7395-01a-01-ts1.svs", 1, None, 3567 - 9),
    ],
)
def test_real_files(name, count, size, rows):
    with (DATA / "formats/instruments" / name).open("rb") as data:
        file = open_picture(data, Reading(reduction=1, margin=(0, 0, 9, 0), tile=512))
        page = file.pages[0]
        assert (len(file.pages), page.content[3]) == (count, rows)
        assert page.pixel_size == (size and pytest.approx((size, size), rel=1e-3))
        edge = file.read(count - 1, (0, page.size[1] // 2, 10, page.size[1] - page.size[1] // 2))
        assert edge.opaque is None or not edge.opaque[rows - page.size[1] // 2 :].any()

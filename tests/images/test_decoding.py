import io
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from emdex.errors import BadImage, NotAPicture
from emdex.images.decoding import MEDIA_TYPE, decode, thumbnail
from emdex.images.file import open_picture
from emdex.images.formats import HEAD_BYTES, identify
from emdex.images.picture import Reading
from tests.images.saving import GREY, PHOTO, STORED, exif, gap, pillow, png_chunk, tiff, widened

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "HEIC", "JPEG2000", "PPM"]
FILES = {format: pillow(PHOTO, format) for format in FORMATS} | {
    "deep PNG": imagecodecs.png_encode(widened(PHOTO, 4095)),
    "deep JPEG": imagecodecs.jpeg8_encode(widened(GREY, 4095), bitspersample=12),
    "deep JPEG2000": imagecodecs.jpeg2k_encode(widened(PHOTO, 4095)),
    "JPEG XL": imagecodecs.jpegxl_encode(PHOTO, lossless=True, effort=1),
    "tiled TIFF": tiff(PHOTO, tile=(32, 32), compression="lzw"),
    "YCbCr TIFF": pillow(Image.fromarray(PHOTO).convert("YCbCr"), "TIFF"),
    "tagged JPEG": pillow(
        PHOTO, "JPEG", exif=exif(6), icc_profile=imagecodecs.cms_profile("adobergb")
    ),
}
DISC = np.hypot(*(np.indices(GREY.shape) - 48)) < 40


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0.1, 0.6, 0.95])
def test_a_truncated_file_fails_with_its_reason(name, share):
    with pytest.raises(BadImage, match="truncated"):
        decode(FILES[name][: int(len(FILES[name]) * share)])


@pytest.mark.parametrize("data", [b"", b"<html>", b"BMW parts list, 2024", b"P1 is a label"])
def test_other_content_is_not_a_picture(data):
    with pytest.raises(NotAPicture):
        decode(data)


@pytest.mark.parametrize("format", ["EPS", "TGA", "ICO", "PCX", "PDF"])
def test_no_other_format_is_opened(format):
    with pytest.raises(NotAPicture):
        decode(pillow(PHOTO, format))


@pytest.mark.parametrize(
    ("head", "name", "kind"),
    [
        (pillow(PHOTO, "PDF"), "scan", "a PDF document"),
        (b"II*\0\x10\0\0\0CR\x02\0", "a.bin", "a camera's raw data"),
        (b"\0\0\0\x18ftypcrx ", "a.bin", "a camera's raw data"),
        (b"anything", "IMG.ORF", "a camera's raw data"),
        (b"ZISRAWFILE", "a.czi", "a microscope's own format"),
        (pillow(PHOTO, "TGA"), "a.tga", "a picture in a rare format"),
    ],
    ids=range(6),
)
def test_a_picture_that_is_not_read_is_named(head, name, kind):
    with pytest.raises(NotAPicture, match=f"is {kind}, which emdex does not read"):
        identify(head[:HEAD_BYTES], len(head), name)


def test_the_preview_in_a_raw_file_is_not_taken_for_the_picture():
    with pytest.raises(NotAPicture, match="raw"):
        decode(tiff(PHOTO, extratags=[(50706, "B", 4, (1, 4, 0, 0))]))


@settings(max_examples=400)
@given(
    name=st.sampled_from(sorted(FILES)),
    edits=st.lists(st.tuples(st.integers(0, 500), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_damage_gives_a_picture_or_bad_image(name, edits):
    data = bytearray(FILES[name])
    for position, value in edits:
        data[position] = value
    try:
        picture = decode(bytes(data), Reading(64))
    except BadImage:
        return
    assert 1 <= max(picture.pixels.shape[:2]) <= 64


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIC"])
@pytest.mark.parametrize("damage", [b"XX\0*\0\0\0\x08", b"MM\0*\xff\xff\xff\xff"])
def test_broken_exif_costs_no_picture(format, damage):
    data = pillow(PHOTO, format, exif=exif(1) + b"\0" * 8)
    assert gap(decode(data.replace(b"MM\0*\0\0\0\x08", damage)), PHOTO) < 6


def test_other_broken_metadata_costs_no_picture(capfd):
    jpeg, png = FILES["JPEG"], FILES["PNG"]
    segments = b"\xff\xe0\0\x06JFIF" + b"\xff\xe2\0\x0eICC_PROFILE\0" + b"\xff\xe2\0\x08MPF\0xx"
    chunks = png_chunk(b"iCCP", b"x\0\7") + png_chunk(b"acTL", bytes(8)) + b"\0\0\0\1tEXtxCRC!"
    tags = tiff(PHOTO, extratags=[(274, "s", 0, "up"), (34665, "I", 1, 2**31), (34675, "H", 1, 3)])
    for data in jpeg[:2] + segments + jpeg[2:], png[:33] + chunks + png[33:], png[:-12], tags:
        assert gap(decode(data), PHOTO) < 6
    assert capfd.readouterr().err == ""


def cut_out(format, hidden):
    rgba = np.dstack([np.where(DISC[..., None], PHOTO, hidden), DISC * 255]).astype(np.uint8)
    if format == "deep":
        deep = widened(rgba, 4095)
        deep[~DISC, :3] *= 16
        return imagecodecs.png_encode(deep)
    return pillow(rgba, format, **({"lossless": True, "exact": True} if format == "WEBP" else {}))


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "JPEG2000", "deep"])
@pytest.mark.parametrize("side", [128, 100, 30])
def test_what_lies_under_transparent_pixels_has_no_effect(format, side):
    noise = np.random.default_rng(0).integers(0, 256, PHOTO.shape)
    noisy, black = (decode(cut_out(f, h), Reading(side)) for f, h in [(format, noise), ("PNG", 0)])
    assert gap(noisy, black.pixels) == 0
    assert (noisy.opaque == black.opaque).all()
    assert noisy.opaque.mean() == pytest.approx(DISC.mean(), abs=0.02)


@pytest.mark.parametrize("format", ["AVIF", "HEIC"])
def test_lossy_cut_outs_keep_their_outline(format):
    assert (decode(cut_out(format, 0)).opaque == DISC).all()


def test_shrinking_leaves_no_rim_around_a_cut_out():
    picture = decode(
        pillow(np.dstack([DISC * 180, DISC * 255]).astype(np.uint8), "PNG"), Reading(37)
    )
    assert np.abs(picture.pixels[picture.opaque].astype(int) - 180).max() <= 1


def test_associated_alpha_is_divided_out():
    alpha = np.full(GREY.shape, 0.6)
    rgba = widened(np.dstack([PHOTO * alpha[..., None], alpha * 255]), 65535)
    assert gap(decode(tiff(rgba, extrasamples=["assocalpha"])), PHOTO) == 0


@pytest.mark.parametrize(
    ("size", "reading", "expected"),
    [
        ((1, 1), Reading(), (1, 1)),
        ((1, 1), Reading(reduction=8), (1, 1)),
        ((5000, 3), Reading(100, version=1), (100, 1)),
        ((400, 200), Reading(100), (100, 50)),
        ((600, 200), Reading(100), (225, 75)),
        ((200, 2000), Reading(100), (100, 1000)),
        ((12800, 200), Reading(100), (3200, 50)),
        ((300, 200), Reading(reduction=0.5), (300, 200)),
        ((300, 200), Reading(50, reduction=2.5), (120, 80)),
    ],
)
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_working_size(size, reading, expected, format):
    picture = decode(pillow(Image.new("RGB", size, "gray"), format), reading)
    assert picture.pixels.shape == (*expected[::-1], 3)
    assert picture.original_size == size
    assert (picture.pixels == 128).all()


def test_the_working_size_has_a_limit():
    with pytest.raises(BadImage, match="greater reduction"):
        decode(claiming("PNG", 10_000), Reading(reduction=1))


def claiming(format, side):
    """A small file whose header says that it is `side` pixels each way."""
    data = FILES[format]
    if format == "TIFF":
        out = io.BytesIO(data)
        with tifffile.TiffFile(out) as file:
            for tag in (256, 257):
                file.pages.first.tags[tag].overwrite(side)
        return out.getvalue()
    if format == "PPM":
        return data.replace(b"128 96", b"%d %d" % (side, side))
    layout = {"JPEG": ">2H", "WEBP": "<2H", "GIF": "<2H", "BMP": "<2I"}.get(format, ">2I")
    real = struct.pack(layout, *((96, 128) if format == "JPEG" else (128, 96)))
    return data.replace(real, struct.pack(layout, side, side))


UNDER_A_CAP = """
import pathlib, resource, sys
import imagecodecs, pillow_heif, psutil, tifffile
from emdex.errors import BadImage
from emdex.images.decoding import decode
cap = psutil.Process().memory_info().vms + 100 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for file in pathlib.Path(sys.argv[1]).iterdir():
    try:
        decode(file.read_bytes())
    except BadImage as error:
        print(file.name, error)
"""


def test_an_oversized_header_is_refused_under_a_memory_cap(tmp_path):
    for format in FORMATS:
        (tmp_path / format).write_bytes(claiming(format, 16_000 if format == "WEBP" else 30_000))
    command = [sys.executable, "-W", "error", "-c", UNDER_A_CAP, tmp_path]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == len(FORMATS)
    assert [line for line in lines if "past the limit" not in line] == []


def test_pillows_own_limit_is_neither_used_nor_changed(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for format in set(FORMATS) - {"WEBP"}:
        assert decode(FILES[format]).original_size == (128, 96)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_threads_give_the_same_pixels():
    files = list(FILES.values())
    expected = [decode(data).pixels for data in files]
    with ThreadPoolExecutor(8) as pool:
        for picture, pixels in zip(pool.map(decode, files * 4), expected * 4, strict=True):
            assert gap(picture, pixels) == 0


def test_a_thumbnail_is_upright_and_white_where_empty():
    rgba = np.dstack([PHOTO, DISC * np.uint8(255)])
    data, size = thumbnail(
        open_picture(pillow(STORED[6](rgba), "PNG", exif=exif(6)), Reading(reduction=8)), 64
    )
    image = Image.open(io.BytesIO(data))
    assert (size, image.size, image.get_format_mimetype()) == ((128, 96), (64, 48), MEDIA_TYPE)
    assert image.getpixel((63, 0)) == (255, 255, 255)

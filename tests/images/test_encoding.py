import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import color, filters, util

from emdex.errors import BadImage, InvalidRequest, NotAPicture
from emdex.images.decoding import decode
from emdex.images.encoding import to_bytes
from tests.data import DATA
from tests.images.saving import GREY, PHOTO, STORED, exif, gap, pillow, widened

CASTS = {
    "uint8": lambda a: a,
    "fortran order": np.asfortranarray,
    "int64": lambda a: a.astype(np.int64),
    "uint16 of bytes": lambda a: a.astype(np.uint16),
    "big-endian": lambda a: widened(a, 4095, ">u2"),
    "float to 255": lambda a: a.astype(np.float32),
    "img_as_float": util.img_as_float,
    "img_as_uint": util.img_as_uint,
    "img_as_int": util.img_as_int,
    "minus one to one": lambda a: a / 127.5 - 1,
}


@pytest.mark.parametrize("cast", CASTS)
@pytest.mark.parametrize("pixels", [GREY, PHOTO, PHOTO // 6], ids=["grey", "colour", "dark"])
def test_an_array_matches_its_uint8_twin(cast, pixels):
    assert gap(decode(to_bytes(CASTS[cast](pixels))), pixels) == 0


@pytest.mark.parametrize("white", [1, 255])
def test_computed_floats_keep_their_scale(white):
    sharp = filters.unsharp_mask(color.rgb2gray(PHOTO), amount=0.3, preserve_range=True)
    assert gap(decode(to_bytes(sharp * white)), sharp.clip(0, 1) * 255) < 0.3


@pytest.mark.parametrize("shape", [(1, 1), (3, 4), (4, 3, 1), (3, 1, 2), (1, 1, 3), (3, 3, 4)])
def test_small_shapes_are_not_mistaken_for_channels(shape):
    picture = decode(to_bytes(np.ones(shape, bool)))
    assert picture.original_size == shape[1::-1]
    assert (picture.pixels == 255).all()


@pytest.mark.parametrize("pixels", [GREY, PHOTO])
def test_a_last_channel_is_alpha(pixels):
    assert (decode(to_bytes(np.dstack([pixels / 255, GREY > 99]))).opaque == (GREY > 99)).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_pil_image_keeps_orientation_and_profile(format):
    adobe = imagecodecs.cms_profile("adobergb")
    data = pillow(STORED[6](PHOTO), format, exif=exif(6), icc_profile=adobe)
    image = Image.open(io.BytesIO(data))
    for query in image, image.copy(), ImageOps.exif_transpose(image):
        assert gap(decode(to_bytes(query)), decode(data).pixels) == 0


@pytest.mark.public_images
def test_a_pil_image_matches_its_file():
    for file in (DATA / "formats/pillow").rglob("*.*"):
        with Image.open(file) as image:
            ours, theirs = decode(to_bytes(file)), decode(to_bytes(image))
        assert gap(theirs, ours.pixels) < 1, file


@pytest.mark.parametrize(
    "mode", ["1", "P", "PA", "LA", "La", "RGBX", "RGBa", "HSV", "YCbCr", "I", "F"]
)
def test_every_pil_mode(mode):
    image = Image.fromarray(GREY > 127)
    for step in {"La": "LA", "RGBa": "RGBA"}.get(mode, "RGB"), mode:
        image = image.convert(step)
    assert (np.atleast_3d(decode(to_bytes(image)).pixels)[..., 0] == (GREY > 127) * 255).all()


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        ("no such file.jpg", "does not exist"),
        (".", "is a folder"),
        ("https://example.com/a.jpg", "fetches no URL"),
        (np.zeros((3, 20, 20)), r"shape \(3, 20, 20\)"),
        (np.zeros(5), "shape"),
        (np.zeros((0, 5)), "shape"),
        (np.zeros((5, 5), complex), "real numbers"),
        (7, "not int"),
    ],
)
def test_mistakes_get_a_clear_error(image, reason):
    with pytest.raises(InvalidRequest, match=reason):
        to_bytes(image)


def test_other_files_and_broken_pil_images_are_refused():
    with pytest.raises(NotAPicture, match="test_encoding"):
        to_bytes(__file__)
    with pytest.raises(BadImage, match="truncated"):
        to_bytes(Image.open(io.BytesIO(pillow(PHOTO, "PNG")[:2000])))


@pytest.mark.public_images
def test_a_path_needs_no_heavy_import():
    script = (
        "import sys, emdex.images.limits, emdex.sources;"
        "from emdex.images.encoding import to_bytes;"
        "to_bytes(sys.argv[1]); print(*{'numpy', 'PIL', 'minio'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, DATA / "formats/pillow/hopper.png"]
    assert subprocess.check_output(command, text=True).split() == []

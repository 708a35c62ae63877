import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from emdex.errors import InvalidRequest
from emdex.images.encoding import to_bytes
from emdex.images.picture import Picture
from emdex.images.region import mask_box, region
from tests.images.saving import STORED, exif, pillow

PICTURE = Picture(np.zeros((64, 96), np.uint8), None, (768, 512))
BOX = (80, 40, 240, 160)
MASK = np.zeros((512, 768), bool)
MASK[40:200, 80:320] = True
PAINTED = MASK * np.uint8(255)


def test_a_box_is_in_pixels_of_the_original():
    assert region(PICTURE, None, None) is None
    assert (region(PICTURE, BOX, None) == MASK[::8, ::8]).all()
    assert region(PICTURE, (0, 0, 768, 512), None).all()


@given(x=st.floats(0, 767), y=st.floats(0, 511))
def test_a_tiny_box_holds_the_pixel_under_it(x, y):
    ((row, column),) = np.argwhere(region(PICTURE, (x, y, 1, 1), None))
    assert abs(row + 0.5 - y / 8) < 0.7
    assert abs(column + 0.5 - x / 8) < 0.7


@pytest.mark.parametrize(
    ("box", "reason"),
    [
        ((900, 40, 200, 120), "^box 900,40,200,120 lies outside the 768 x 512 image$"),
        ((700, 0, 69, 10), "outside"),
        ((-1, 0, 10, 10), "outside"),
        ((0, 0, 0, 10), "above zero"),
        ((float("nan"), 0, 10, 10), "must be"),
    ],
)
def test_a_bad_box_is_refused(box, reason):
    with pytest.raises(InvalidRequest, match=reason):
        region(PICTURE, box, None)


MASKS = {
    "bool": lambda: to_bytes(MASK),
    "labels": lambda: to_bytes(MASK.astype(np.uint8)),
    "deep labels": lambda: to_bytes(MASK * np.where(np.arange(768) < 200, 1, 60_000)),
    "floats": lambda: to_bytes(MASK * 0.001),
    "smaller": lambda: to_bytes(MASK[::8, ::8]),
    "red paint": lambda: pillow(np.dstack([PAINTED, PAINTED * 0, PAINTED * 0]), "PNG"),
    "black brush": lambda: pillow(np.dstack([PAINTED * 0, PAINTED]), "PNG"),
    "jpeg": lambda: pillow(PAINTED, "JPEG", quality=50),
    "turned": lambda: pillow(STORED[6](PAINTED), "PNG", exif=exif(6)),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_equals_its_box(name):
    assert (region(PICTURE, None, MASKS[name]()) == region(PICTURE, BOX, None)).all()


def test_a_mask_may_be_rounded_in_size_or_hold_one_pixel():
    assert region(PICTURE, None, to_bytes(Image.new("L", (100, 67), 1))).all()
    dot = np.zeros_like(MASK)
    dot[511, 9] = True
    assert np.argwhere(region(PICTURE, None, to_bytes(dot))).tolist() == [[63, 1]]


def test_a_box_and_a_mask_find_their_pixels_in_a_part_of_the_original():
    crop = np.s_[2:30, 8:50]
    part, expected = PICTURE.cropped(crop), MASK[::8, ::8][crop]
    assert (region(part, BOX, None) == expected).all()
    assert (region(part, None, to_bytes(MASK)) == expected).all()
    assert mask_box(to_bytes(MASK[::8, ::8]), (768, 512)) == BOX
    with pytest.raises(InvalidRequest, match="outside the part"):
        region(part, (600, 400, 50, 50), None)


def test_a_box_cuts_a_mask():
    assert region(PICTURE, (0, 0, 160, 512), to_bytes(MASK)).sum() == 10 * 20


@pytest.mark.parametrize(
    ("box", "mask", "reason"),
    [
        (None, to_bytes(MASK.T), "shape of the 768 x 512 image"),
        (None, to_bytes(MASK & False), "empty"),
        (None, b"junk", "cannot be read"),
        ((700, 400, 10, 10), to_bytes(MASK), "in common"),
    ],
    ids=range(4),
)
def test_a_bad_mask_is_refused(box, mask, reason):
    with pytest.raises(InvalidRequest, match=reason):
        region(PICTURE, box, mask)

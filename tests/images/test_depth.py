import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emdex.images.decoding import decode
from emdex.images.picture import Reading
from tests.images.saving import GREY, PHOTO, gap, tiff, widened


def exposure(white, gain=1.0, offset=0, pixels=GREY):
    """As a sensor gives it: every value occurs, not only 256."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, pixels.shape)
    return ((pixels + noise).clip(0, 255) / 255 * white * gain + offset).astype(np.uint16)


@settings(max_examples=150)
@given(
    white=st.sampled_from([65535, 65280, 16383, 16320, 4095, 4080, 1023, 1020]),
    gain=st.floats(0.04, 1),
    pixels=st.sampled_from([GREY, PHOTO]),
)
def test_a_widened_twin_is_the_picture_however_dark(white, gain, pixels):
    dark = (pixels * gain).astype(np.uint8)
    assert gap(decode(tiff(widened(dark, white))), dark) == 0


@given(
    gain=st.floats(0.02, 1), dtype=st.sampled_from(["f4", "f8"]), white=st.sampled_from([1, 255])
)
def test_a_float_twin_is_the_picture_however_dark(gain, dtype, white):
    dark = (GREY * gain).astype(np.uint8)
    assert gap(decode(tiff((dark / 255 * white).astype(dtype))), dark) == 0


@pytest.mark.parametrize("white", [1023, 4095, 16383, 65535])
@pytest.mark.parametrize("gain", [1, 0.6, 0.3])
def test_exposures_of_one_sensor_keep_their_brightness(white, gain):
    assert gap(decode(tiff(exposure(white, gain))), GREY * gain) < 0.6


def test_a_dark_colour_scan_stays_dark():
    assert gap(decode(tiff(exposure(65535, 0.15, pixels=PHOTO))), PHOTO * 0.15) < 0.6


def test_a_sensor_that_keeps_its_bits_at_the_top_has_the_full_range():
    assert gap(decode(tiff(exposure(4095, 0.2) << 4)), GREY * 0.2) < 0.6


def test_a_stated_depth_is_believed():
    dim = exposure(4095, 0.2)
    for data in tiff(dim, bitspersample=12), tiff(dim, extratags=[(281, "H", 1, 4095)]):
        assert gap(decode(data), GREY * 0.2) < 0.6


def test_a_collection_can_fix_the_range():
    reading = Reading(value_range=(1000, 1500))
    assert gap(decode(tiff(exposure(500, offset=1000)), reading), GREY) < 0.6
    assert gap(decode(tiff(GREY), reading), GREY) == 0


ODD = {
    "twin": widened(GREY // 8, 4095),
    "12-bit": exposure(4095),
    "thermal": exposure(900, offset=29_000),
    "hounsfield": exposure(2000).astype(np.int16) - 1000,
    "small floats": exposure(4095) * 1e-9,
    "large floats": exposure(4095) * 1e5,
    "arbitrary floats": exposure(4095) / 600,
    "z-scores": (GREY - GREY.mean()) / GREY.std(),
}


@pytest.mark.parametrize("name", ODD)
def test_any_range_keeps_its_texture_and_ignores_a_hot_pixel(name):
    values = ODD[name]
    clean = decode(tiff(values)).pixels
    assert np.corrcoef(clean.ravel(), GREY.ravel())[0, 1] > 0.99
    hot = values.copy()
    hot[40, 50] = 1e30 if hot.dtype.kind == "f" else np.iinfo(hot.dtype).max - 7
    assert np.count_nonzero(decode(tiff(hot)).pixels != clean) <= 1


def test_a_burnt_in_scale_bar_does_not_darken_the_rest():
    values = exposure(4095)
    values[-6:, :60] = 65535
    assert np.abs(decode(tiff(values)).pixels.astype(int) - GREY)[:-6].max() <= 1


@pytest.mark.parametrize("background", [0, 100])
def test_sparse_beads_are_not_clipped(background):
    values = np.full((400, 400), background, np.uint16)
    values[10:16, 10:16], values[100:106, 100:106] = 3001, 1500
    pixels = decode(tiff(values)).pixels
    assert (pixels[12, 12], pixels[102, 102]) == (187, 93)


def test_nan_and_no_data_are_empty():
    values = GREY / 255
    values[:30], values[50, 50] = np.nan, np.inf
    marked = np.where(np.isnan(values), -9999, GREY / 255)
    for data in tiff(values), tiff(marked, extratags=[(42113, "s", 0, "-9999")]):
        picture = decode(data)
        assert (picture.opaque == ~np.isnan(values)).all()
        assert (picture.pixels[60:] == GREY[60:]).all()


@pytest.mark.parametrize(
    ("value", "dtype", "level"),
    [(0, "u2", 0), (65535, "u2", 255), (32896, "u2", 128), (0.5, "f4", 128), (128, "i8", 128)],
)
@pytest.mark.parametrize("side", [1, 50])
def test_flat_pictures(value, dtype, level, side):
    assert (decode(tiff(np.full((side, side), value, dtype))).pixels == level).all()

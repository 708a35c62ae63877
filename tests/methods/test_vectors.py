import numpy as np
import pytest
import pywt
from PIL import Image
from scipy import stats
from skimage.color import rgb2hsv

from emdex.methods import get_method
from emdex.methods.haar import LEVELS, SIDE, haar_transform
from tests.methods.pictures import COFFEE, picture


def pyramid(plane):
    return pywt.coeffs_to_array(pywt.wavedec2(plane, "haar", level=LEVELS))[0]


def test_the_transform_agrees_with_pywavelets():
    plane = np.random.default_rng(0).uniform(0, 255, (SIDE, SIDE))
    np.testing.assert_allclose(haar_transform(plane, LEVELS), pyramid(plane), atol=1e-9)


def test_haar_is_the_increments_of_the_norm():
    square = COFFEE[100 : 100 + SIDE, 200 : 200 + SIDE]
    expected = []
    for band in Image.fromarray(square).convert("YCbCr").split():
        matrix = pyramid(np.asarray(band, float))
        expected.extend(np.diff([np.linalg.norm(matrix[:i, :i]) for i in range(SIDE + 1)]))
    vector = get_method("haar").describe(picture(square)).centers[0]
    np.testing.assert_allclose(vector, expected, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(
    ("space", "values", "error"), [("rgb", COFFEE / 255, 1e-6), ("hsv", rgb2hsv(COFFEE), 0.005)]
)
def test_moments_agree_with_scipy(space, values, error):
    values = values.reshape(-1, 3)
    sd = values.std(axis=0)
    skew, kurtosis = stats.skew(values), stats.kurtosis(values, fisher=False)
    expected = np.stack([values.mean(axis=0), sd, sd * np.cbrt(skew), sd * kurtosis**0.25], axis=1)
    vector = get_method("moments", {"space": space}).describe(picture(COFFEE)).centers[0]
    np.testing.assert_allclose(vector, expected.ravel(), atol=error)


@pytest.mark.parametrize("name", ["haar", "moments"])
def test_a_box_is_described_as_its_crop(name):
    region = np.zeros(COFFEE.shape[:2], bool)
    region[30:200, 50:333] = True
    describe = get_method(name).describe
    assert describe(picture(COFFEE), region) == describe(picture(COFFEE[30:200, 50:333]))

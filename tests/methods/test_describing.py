"""What every model-free method promises."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from emdex.emd.signature import SignatureTable
from emdex.errors import BadImage, InvalidRequest
from emdex.methods import get_method
from tests.methods.pictures import COFFEE, GRASS, picture

NAMES = ("texture", "gabor", "haar", "moments")
pytestmark = pytest.mark.parametrize("method", [get_method(name) for name in NAMES], ids=NAMES)


@settings(max_examples=25)
@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 2, 256]), st.booleans())
@example(1, 1, 256, False)
@example(1, 5000, 256, True)
@example(3000, 2, 2, False)
def test_any_picture_gives_a_signature_that_stores_exactly(method, height, width, levels, holes):
    rng = np.random.default_rng(height * width)
    pixels = rng.integers(levels, size=(height, width, 3)) * (255 // max(levels - 1, 1))
    opaque = rng.random((height, width)) < 0.3
    opaque[-1, -1] = True
    signature = method.describe(picture(pixels.astype(np.uint8), opaque if holes else None))
    assert np.isfinite(signature.centers).all()
    assert signature.weights.sum() == 1
    assert SignatureTable.pack([signature], method.dimensions, method.grid)[0] == signature
    assert method.grid is None or abs(signature.centers).max() < 32767 * method.grid


def test_grey_equals_its_rgb_twin(method):
    grey = GRASS[:101, :150]
    assert method.describe(picture(grey)) == method.describe(picture(np.dstack([grey] * 3)))


def test_threads_batches_and_memory_layout_change_nothing(method):
    pictures = [picture(COFFEE[n : n + 96, : 120 + n]) for n in range(8)]
    alone = [method.describe(picture(np.asfortranarray(each.pixels))) for each in pictures]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(method.describe, pictures)) == alone
    assert [method.description(each).signature for each in pictures] == alone


def test_a_region_of_everything_is_the_whole_picture(method):
    whole = picture(COFFEE[:99, :130])
    assert method.describe(whole, np.ones((99, 130), bool)) == method.describe(whole)


def test_a_region_of_one_pixel_is_one_cluster(method):
    region = np.zeros((99, 130), bool)
    region[-1, -1] = True
    assert method.describe(picture(COFFEE[:99, :130]), region).weights.tolist() == [1]


def test_hidden_pixels_do_not_count(method):
    pixels, opaque = COFFEE[:128, :128], np.hypot(*(np.indices((128, 128)) - 64)) < 50
    blanked = np.where(opaque[..., None], pixels, 0).astype(np.uint8)
    assert method.describe(picture(pixels, opaque)) == method.describe(picture(blanked, opaque))


def test_nothing_visible_is_refused(method):
    left = np.indices((20, 20))[1] < 10
    with pytest.raises(BadImage, match="transparent"):
        method.describe(picture(GRASS[:20, :20], left & False))
    with pytest.raises(InvalidRequest, match="no visible pixel"):
        method.describe(picture(GRASS[:20, :20], left), ~left)

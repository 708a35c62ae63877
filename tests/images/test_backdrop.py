"""A plain backdrop or border does not count, and a picture's own ground does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from emdex.images.backdrop import find_backdrop
from emdex.images.decoding import decode
from emdex.images.file import open_picture
from emdex.images.picture import Reading
from emdex.images.region import select
from tests.images.saving import PHOTO, gap, pillow
from tests.pictures import KINDS, texture

IGNORE = Reading(background="ignore")
CLOTH = np.dstack([data.gravel()[:200, :240]] * 3)
Y, X = np.indices((200, 240))
DISC = np.hypot(Y - 100, X - 130) < 70
NOISE = np.random.default_rng(0).normal(size=(200, 240, 1))


def framed(pixels, colour, top, right, bottom, left):
    canvas = np.full(np.add(pixels.shape, (top + bottom, left + right, 0)), colour, np.uint8)
    canvas[top : top + len(pixels), left : left + pixels.shape[1]] = pixels
    return canvas


def mixed(where, inside, outside):
    return np.broadcast_to(np.where(where[..., None], inside, outside), CLOTH.shape).astype(
        np.uint8
    )


@settings(max_examples=40)
@given(
    kind=st.sampled_from(KINDS),
    colour=st.sampled_from([0, 255, (0, 90, 200)]),
    sides=st.sampled_from([(1, 0, 1, 0), (0, 1, 0, 1), (1, 1, 1, 1)]),
    depths=st.tuples(*[st.integers(1, 150)] * 4),
)
def test_a_barred_picture_is_its_unbarred_copy(kind, colour, sides, depths):
    pixels = texture(kind)
    barred = framed(pixels, colour, *np.multiply(sides, depths))
    picture = decode(pillow(barred, "BMP"), IGNORE)
    assert gap(picture, barred) == 0
    assert picture.trimmed().opaque is None
    assert not (picture.opaque & (barred == colour).all(axis=2)).any()
    assert picture.opaque.sum() >= 94 * 94  # an outer line may be taken for a blend with the bar


@pytest.mark.parametrize("quality", [60, 90])
@pytest.mark.parametrize("sides", [(37, 0, 37, 0), (0, 0, 45, 0), (21, 30, 50, 13)])
def test_ringing_does_not_hide_a_bar(quality, sides):
    picture = decode(pillow(framed(CLOTH, 0, *sides), "JPEG", quality=quality), IGNORE)
    assert picture.trimmed().extent == pytest.approx((sides[3], sides[0], 240, 200), abs=2)


def test_bars_around_a_backdrop_go_with_it():
    picture = decode(pillow(framed(mixed(DISC, CLOTH, 255), 0, 30, 0, 30, 0), "BMP"), IGNORE)
    assert not (picture.opaque[30:-30] & ~DISC).any()
    assert not picture.opaque[:30].any()


@pytest.mark.parametrize(
    ("cloth", "paper"),
    [
        (CLOTH, 255),
        (CLOTH, 0),
        (CLOTH, (40, 160, 60)),
        (CLOTH, 250 - X[..., None] / 16 + 1.5 * NOISE),
        (238 + 3 * NOISE, 255),
        ((200, 30, 30), 255),
    ],
    ids=["white", "black", "green", "shaded paper", "white cloth", "plain cloth"],
)
def test_only_a_thing_on_a_backdrop_counts(cloth, paper):
    picture = decode(pillow(mixed(DISC, cloth, paper), "JPEG", quality=85), IGNORE)
    assert not (picture.opaque & ~DISC).any()
    assert picture.opaque.sum() > 0.7 * DISC.sum()


LEFT_ALONE = {
    "plain white": mixed(DISC, 255, 255),
    "white cloth": mixed(DISC, 240 + 2 * NOISE, 240 + 2 * NOISE),
    "a soft fold": mixed(
        DISC | True, 250 - 60 * np.exp(-((X - 120) ** 2 + (Y - 99) ** 2) / 3e3)[..., None], 0
    ),
    "polka dots": mixed((Y % 50 - 25) ** 2 + (X % 60 - 30) ** 2 < 150, 20, 255),
    "wide stripes": mixed(X // 35 % 2 == 1, 20, 255),
    "a windowpane check": mixed((X % 60 // 3 == 10) | (Y % 50 // 3 == 8), 20, 255),
    "a blue sky over a horizon": mixed(Y > 90, CLOTH, (110, 160, 230)),
    "a white sky over hills": mixed(110 + 30 * np.sin(X / 20) < Y, CLOTH, 255),
    "a white sky round a tower": mixed(np.abs(X - 120) < Y / 2 - 20, CLOTH, 255),
    "a bird in the sky": mixed(DISC, CLOTH, np.dstack([100 + Y / 10, 150 + Y / 10, 230 + 0 * Y])),
    "stars": data.hubble_deep_field()[:300, :300],
    "a photo": PHOTO,
}


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_a_pictures_own_ground_counts(name):
    assert find_backdrop(LEFT_ALONE[name]) is None


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32), shape=st.tuples(st.integers(1, 90), st.integers(1, 90)))
def test_something_always_counts(seed, shape):
    random = np.random.default_rng(seed)
    pixels = np.full(shape, random.choice([0, 128, 255]), np.uint8)
    for _ in range(random.integers(4)):
        rows, columns = (slice(*np.sort(random.integers(side + 1, size=2))) for side in shape)
        patch = pixels[rows, columns]
        patch[...] = random.integers(256, size=patch.shape if random.integers(2) else None)
    found = find_backdrop(pixels)
    assert found is None or 16 * 16 <= np.count_nonzero(~found) < found.size


def test_bars_do_not_count_towards_the_longest_side():
    file = open_picture(
        pillow(framed(CLOTH, 0, 0, 60, 0, 60), "PNG"), Reading(120, background="ignore")
    )
    assert file.read().trimmed().pixels.shape[:2] == pytest.approx((100, 120), abs=3)
    assert file.read(side=120).opaque is None


def test_a_box_on_the_backdrop_means_the_backdrop():
    picture = decode(pillow(framed(CLOTH, 255, 50, 50, 50, 50), "PNG"), IGNORE)
    chosen, wanted = select(picture, (0, 0, 52, 52), None)
    assert (chosen.opaque, wanted.sum()) == (None, 52 * 52)
    chosen, wanted = select(picture, (0, 0, 100, 100), None)
    assert (gap(chosen, CLOTH), wanted.sum()) == (0, 50 * 50)
    assert picture.untrimmed(wanted, False)[50:100, 50:100].all()

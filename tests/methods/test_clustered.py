import numpy as np
import pytest
from PIL import Image, ImageFilter

from emdex.methods import get_method
from tests.methods.pictures import BRICK, COFFEE, GRASS, GRAVEL, gap, picture

TEXTURE, GABOR = get_method("texture"), get_method("gabor")
both = pytest.mark.parametrize("method", [TEXTURE, GABOR], ids=["texture", "gabor"])
LEFT = np.indices((192, 256))[1] < 128
HALVES = np.where(LEFT, BRICK[:192, :256], GRASS[:192, :256])


def stripes(degrees):
    y, x = np.indices((160, 160))
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    waves = sum(np.sin(along * 2 * np.pi / period) for period in (5, 11, 19))
    return picture((128 + 20 * waves + GRASS[:160, :160] / 8).astype(np.uint8))


@both
def test_a_box_shows_its_own_texture(method):
    brick, grass = (method.describe(picture(page[256:448, 256:384])) for page in (BRICK, GRASS))
    box = method.describe(picture(HALVES), LEFT)
    assert gap(box, brick) < gap(box, grass) / 2


@both
def test_a_flat_picture_is_one_cluster_and_a_photo_many(method):
    assert len(method.describe(picture(np.full((64, 64, 3), (9, 80, 200), np.uint8))).weights) == 1
    assert 12 < len(method.describe(picture(COFFEE)).weights) <= 32


@both
def test_the_edge_of_a_cut_out_is_no_texture(method):
    page, disc = GRAVEL[:160, :160] // 2 + 100, np.hypot(*(np.indices((160, 160)) - 80)) < 48
    truth = method.describe(picture(page), disc)
    on_black = np.where(disc, page, 0).astype(np.uint8)
    cut_out = method.describe(picture(on_black, disc))
    assert gap(cut_out, truth) < gap(method.describe(picture(on_black), disc), truth) / 2


@both
def test_owners_keep_two_textures_apart(method):
    opaque = np.indices(LEFT.shape)[0] >= 10
    halves = picture(HALVES, opaque)
    signature = method.describe(halves)
    owners = method.owners(halves, signature)
    assert ((owners == -1) == ~opaque).all()
    count = len(signature.weights)
    left, right = (np.bincount(owners[side & opaque], minlength=count) for side in (LEFT, ~LEFT))
    assert np.maximum(left, right).sum() > 0.95 * opaque.sum()
    assert abs((left + right) / opaque.sum() - signature.weights).sum() < 0.1


@both
@pytest.mark.parametrize("turn", range(1, 6))
def test_a_turned_signature_is_that_of_the_turned_picture(method, turn):
    middle = np.hypot(*(np.indices((160, 160)) - 80)) < 50
    upright, target = (method.describe(stripes(10 + 30 * n), middle) for n in (0, turn))
    versions = method.turned(upright)
    assert versions[0] == upright
    assert np.argmin([gap(version, target) for version in versions]) == turn


@both
@pytest.mark.parametrize("zoom", [0.71, 2, 8])
def test_some_version_undoes_a_zoom(method, zoom):
    swatch = Image.fromarray(GRAVEL[:96, :96])
    zoomed = picture(swatch.resize([round(96 * zoom)] * 2, Image.Resampling.BICUBIC))
    versions = method.versions(zoomed, None, any_rotation=False, any_scale=True)
    assert versions[0] == method.describe(zoomed)
    gaps = [gap(version, method.describe(picture(swatch))) for version in versions]
    assert min(gaps) < 0.7 * gaps[0]


def test_a_tiny_region_is_not_shrunk_further():
    region = np.zeros(GRASS.shape, bool)
    region[5:9, 500:504] = True
    assert len(TEXTURE.versions(picture(GRASS), region, any_rotation=True, any_scale=True)) == 6


def test_colour_weighs_colour_alone():
    def tinted(page, tint):
        return TEXTURE.describe(picture((page[:128, :128, None] * np.array(tint)).astype(np.uint8)))

    red, blue = (1, 0.5, 0.5), (0.5, 0.68, 1)
    query, other_colour, other_pattern = tinted(GRASS, red), tinted(GRASS, blue), tinted(BRICK, red)
    none, much = TEXTURE.emphasis(colour=0), TEXTURE.emphasis(colour=4)
    assert gap(query, other_colour, none) < gap(query, other_pattern, none) / 10
    assert gap(query, other_colour, much) > gap(query, other_pattern, much)
    assert (TEXTURE.emphasis() == 1).all()
    assert (GABOR.emphasis(colour=0) == 1).all()


def test_any_camera_forgives_a_dark_warm_blurred_shot():
    soft = np.asarray(Image.fromarray(GRASS[:128, :128]).filter(ImageFilter.GaussianBlur(1)))
    shot = (soft[..., None] * [0.82, 0.75, 0.64]).astype(np.uint8)
    shot, grass, brick = (
        TEXTURE.describe(picture(pixels)) for pixels in (shot, GRASS[:128, :128], BRICK[:128, :128])
    )
    plain, forgiving = (
        gap(shot, grass, emphasis) / gap(shot, brick, emphasis)
        for emphasis in (TEXTURE.emphasis(), TEXTURE.emphasis(any_camera=True))
    )
    assert forgiving < 0.6 * plain


def test_gabor_takes_its_scale_from_the_collection():
    pictures = [picture(page[:128, :128]) for page in (BRICK, GRASS, GRAVEL)]
    sums = sum(GABOR.description(each).sums for each in pictures)
    cells = np.concatenate([GABOR.feature_map(each).values.reshape(-1, 24) for each in pictures])
    assert GABOR.scale(sums, 3) == pytest.approx(cells.std(axis=0).sum() / 2, rel=1e-3)
    flat = GABOR.description(picture(np.zeros((9, 9), np.uint8))).sums
    assert GABOR.scale(flat, 1) == GABOR.scale([], 0) > 0

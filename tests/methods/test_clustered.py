import numpy as np
import pytest
from PIL import Image, ImageFilter

from emdex.emd.reference import flow
from emdex.emd.terms import EmdTerm
from emdex.methods import get_method
from tests.methods.pictures import BRICK, COFFEE, GRASS, GRAVEL, gap, picture

TEXTURE, GABOR = get_method("texture"), get_method("gabor")
both = pytest.mark.parametrize("method", [TEXTURE, GABOR], ids=["texture", "gabor"])
LEFT = np.indices((192, 256))[1] < 128
MIDDLE = np.hypot(*(np.indices((160, 160)) - 80)) < 50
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


@pytest.mark.parametrize("degrees", [15, 45, 90, 130])
def test_texture_can_ignore_the_angle(degrees):
    upright, turned = (TEXTURE.describe(stripes(10 + more), MIDDLE) for more in (0, degrees))
    isotropic = TEXTURE.isotropic(TEXTURE.emphasis())
    grass = TEXTURE.describe(picture(GRASS[:160, :160]))
    assert gap(upright, turned, isotropic) < 0.7 * gap(upright, turned)
    assert gap(upright, turned, isotropic) < gap(upright, grass, isotropic) / 4


@pytest.mark.parametrize("turn", range(1, 6))
def test_a_turned_gabor_signature_is_that_of_the_turned_picture(turn):
    upright, target = (GABOR.describe(stripes(10 + 30 * n), MIDDLE) for n in (0, turn))
    versions = GABOR.turned(upright)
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
    assert len(TEXTURE.versions(picture(GRASS), region, any_rotation=True, any_scale=True)) == 1


@both
def test_a_version_that_has_lost_its_pattern_is_handicapped_most(method):
    """Stripes five pixels apart are still stripes when enlarged, and gone at a quarter the size."""
    waves = 128 + 30 * np.sin(np.arange(128) * 2 * np.pi / 5) + (GRASS[:128, :128] - 128.0) / 4
    swatch = picture(waves.astype(np.uint8))
    versions = method.versions(swatch, None, any_rotation=False, any_scale=True)
    own, *_, quarter, enlarged = method.part(versions, 0.2, method.emphasis() / 20, False).handicaps
    assert own == 0 < enlarged < quarter


def test_a_blurred_swatch_does_not_pay_for_the_size_at_which_it_is_sharp():
    enlarged = Image.fromarray(COFFEE[100:196, 150:246]).resize(
        (384, 384), Image.Resampling.BICUBIC
    )
    versions = TEXTURE.versions(picture(enlarged), None, any_rotation=False, any_scale=True)
    handicaps = TEXTURE.handicaps(versions, TEXTURE.emphasis() / 20)
    assert handicaps[4] == min(handicaps[1:]) < handicaps[3] / 2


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


@pytest.mark.parametrize("colour", [2.5, 4, 100])
def test_colour_tells_shades_of_one_hue_apart_in_another_weave(colour):
    def dyed(page, depth, shade):
        grey = shade + depth * (page[:128, :128] - page.mean()) / page.std()
        return TEXTURE.describe(picture((grey[..., None] + [-10, 0, 25]).astype(np.uint8)))

    shades, emphasis = range(80, 170, 15), TEXTURE.emphasis(colour)
    bold = [dyed(GRAVEL, 24, shade) for shade in shades]
    for n, shade in enumerate(shades):
        assert np.argmin([gap(dyed(BRICK, 8, shade), each, emphasis) for each in bold]) == n


def distance(query, image, any_camera):
    emphasis = TEXTURE.emphasis(any_camera=any_camera)
    part = TEXTURE.part([query], 0.5, emphasis / 20, any_camera)
    return flow(EmdTerm("texture", 1, (part,), 20, emphasis), image)[0]


def test_any_camera_forgives_a_dark_warm_blurred_shot_and_keeps_a_copy_at_zero():
    soft = np.asarray(Image.fromarray(GRASS[:128, :128]).filter(ImageFilter.GaussianBlur(1)))
    shot = (soft[..., None] * [0.82, 0.75, 0.64]).astype(np.uint8)
    shot, grass, brick = (
        TEXTURE.describe(picture(pixels)) for pixels in (shot, GRASS[:128, :128], BRICK[:128, :128])
    )
    plain, forgiving = (
        np.log1p(-distance(shot, grass, option)) / np.log1p(-distance(shot, brick, option))
        for option in (False, True)
    )
    assert forgiving < 0.75 * plain
    assert distance(grass, grass, any_camera=True) == 0


def test_gabor_takes_its_scale_from_the_collection():
    pictures = [picture(page[:128, :128]) for page in (BRICK, GRASS, GRAVEL)]
    sums = sum(GABOR.description(each).sums for each in pictures)
    cells = np.concatenate([GABOR.feature_map(each).values.reshape(-1, 24) for each in pictures])
    assert GABOR.scale(sums, 3) == pytest.approx(cells.std(axis=0).sum() / 2, rel=1e-3)
    flat = GABOR.description(picture(np.zeros((9, 9), np.uint8))).sums
    assert GABOR.scale(flat, 1) == GABOR.scale([], 0) > 0

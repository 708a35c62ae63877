"""The learned method, on the real model."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from scipy.spatial.distance import cdist
from skimage import data

from emdex.emd.coverage import coverage
from emdex.emd.ranking import Candidates, nearest, prepare
from emdex.emd.reference import flow
from emdex.emd.signature import SignatureTable
from emdex.emd.terms import EmdTerm, PartVersions
from emdex.errors import InvalidRequest, MethodUnavailable
from emdex.images.picture import Picture
from emdex.methods import get_method, recorded_method
from emdex.methods.learned import cells, networks
from emdex.methods.learned.weights import CONVNEXT, DINOV2, verified_weights

LEARNED = get_method("learned")
D = LEARNED.scale([], 0)
BRICK, GRASS, GRAVEL = data.brick(), data.grass(), data.gravel()
TOP, BOTTOM = np.s_[:126, :126], np.s_[-126:, -126:]


def picture(pixels, opaque=None):
    pixels = np.ascontiguousarray(pixels)
    return Picture(pixels, opaque, pixels.shape[1::-1])


def describe(pixels, region=None, opaque=None):
    return LEARNED.describe(picture(pixels, opaque), region)


def term(*versions, fraction=1.0, **options):
    parts = (PartVersions(versions, fraction),)
    return EmdTerm("learned", 1.0, parts, D, LEARNED.emphasis(**options))


def distance(query, signature):
    return flow(query, signature)[0]


def prepared(signatures):
    return prepare(SignatureTable.pack(signatures, LEARNED.dimensions, LEARNED.grid))


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture(scope="module")
def swatches():
    return [describe(texture[TOP]) for texture in (BRICK, GRASS, GRAVEL)]


@pytest.fixture(scope="module")
def halves():
    """Brick beside gravel."""
    both = picture(np.hstack([BRICK[-252:, -210:], GRAVEL[-252:, -210:]]))
    return both, LEARNED.describe(both)


def test_search_gives_the_distances_of_pot_and_a_stored_image_finds_itself(swatches, halves):
    stored = [*swatches, halves[1]]
    table = prepared(stored)
    assert [table.table[row] for row in range(4)] == stored
    for fraction in (0.2, 1.0):
        query = swatches[2]
        hits = nearest([term(query, fraction=fraction)], [Candidates({"learned": table})], 4)
        assert [row for *_, row in hits[:2]] == [2, 3]
        assert hits[0][0] == pytest.approx(0, abs=1e-9)
        for found, _, row in hits:
            costs = 1 - np.exp(-cdist(query.centers, stored[row].centers, "cityblock") / D)
            supply = np.append(query.weights * fraction, 1 - fraction)
            cost = ot.emd2(supply, stored[row].weights, np.vstack([costs, 0 * costs[0]]))
            assert found == pytest.approx(cost / fraction, abs=1e-5)


def test_a_fraction_needs_that_share_of_the_image(swatches, halves):
    little, most_of_it, too_much = (
        distance(term(swatches[2], fraction=fraction), halves[1]) for fraction in (0.2, 0.45, 0.9)
    )
    assert too_much - most_of_it > 2 * (most_of_it - little)


def test_the_flow_lands_on_the_wanted_texture(swatches, halves):
    both, signature = halves
    owners = LEARNED.owners(both, signature)
    regions = LEARNED.regions(signature)
    areas = np.bincount(owners.ravel())
    assert areas / owners.size == pytest.approx(regions.weights, abs=0.03)
    for swatch, side in ((swatches[0], np.s_[:, :210]), (swatches[2], np.s_[:, 210:])):
        (mass,) = flow(term(swatch, fraction=0.3), signature)[1]
        heat = mass[owners] / areas[owners]
        assert heat[side].sum() > 0.9 * heat.sum()
        assert heat.sum() == pytest.approx(0.3 * LEARNED.region_share, abs=0.01)


def test_coverage_counts_the_regions_within_the_tolerance(swatches, halves):
    table = prepared([halves[1]])
    shares = [
        coverage(term(LEARNED.regions(swatch)), table, 0.88)[0, 0]
        for swatch in (describe(data.page()[TOP]), swatches[2])
    ]
    assert np.array(shares) / LEARNED.region_share == pytest.approx([0, 0.5], abs=0.1)


def test_a_box_asks_for_what_is_inside_it(swatches, halves):
    for wanted, columns in ((0, np.s_[20:190]), (2, np.s_[230:400])):
        box = np.zeros((252, 420), bool)
        box[60:190, columns] = True
        query = term(LEARNED.describe(halves[0], box), fraction=0.2)
        assert np.argmin([distance(query, swatch) for swatch in swatches]) == wanted


def test_a_box_around_everything_is_the_whole_picture(swatches):
    assert describe(BRICK[TOP], np.ones((126, 126), bool)) == swatches[0]


def test_the_scene_matches_another_view_of_the_same_thing():
    left, right, _ = data.stereo_motorcycle()
    views = (left[::4, ::4], right[::5, ::-5], data.coffee()[::4, ::4], data.chelsea()[::3, ::3])
    query, same, *others = map(describe, views)
    assert distance(term(query), same) < min(distance(term(query), o) for o in others) - 0.1


@pytest.mark.parametrize("degrees", [30, 90])
def test_a_turned_swatch_is_found_without_an_option(swatches, degrees):
    for wanted, texture in enumerate((BRICK, GRASS, GRAVEL)):
        turned = Image.fromarray(texture).rotate(degrees, Image.Resampling.BICUBIC)
        query = term(describe(np.asarray(turned)[193:319, 193:319]))
        assert np.argmin([distance(query, swatch) for swatch in swatches]) == wanted


def test_resized_versions_find_an_enlarged_swatch(swatches):
    enlarged = picture(Image.fromarray(GRAVEL[-84:, -84:]).resize((336, 336)))
    versions = LEARNED.versions(enlarged, None, any_rotation=False, any_scale=True)
    assert versions[0] == LEARNED.describe(enlarged)
    assert distance(term(*versions), swatches[2]) < distance(term(versions[0]), swatches[2]) - 0.03


def test_a_dark_blurred_photo_is_found_and_any_camera_forgives_it_more(swatches):
    blurred = np.asarray(Image.fromarray(GRASS[BOTTOM]).filter(ImageFilter.GaussianBlur(0.8)))
    photo = describe((blurred[..., None] * [0.8, 0.75, 0.65]).astype(np.uint8))
    plain, forgiving = (
        np.array([distance(term(photo, any_camera=option), swatch) for swatch in swatches])
        for option in (False, True)
    )
    assert plain.argmin() == forgiving.argmin() == (plain - forgiving).argmax() == 1


def test_colour_counts_as_much_as_the_query_says(swatches):
    grey = GRAVEL[TOP].clip(40, 215)
    red = describe((grey[..., None] + np.array([28, -14, 0])).astype(np.uint8))  # the same luma
    ignored, usual, strong = (distance(term(red, colour=c), describe(grey)) for c in (0, 1, 5))
    assert ignored < usual < strong
    regions = LEARNED.regions(red), LEARNED.regions(describe(grey))
    assert distance(term(regions[0], colour=0), regions[1]) < 0.05  # the scene keeps some colour


def test_grey_and_its_rgb_twin_are_the_same(swatches):
    assert describe(np.dstack([BRICK[TOP]] * 3)) == swatches[0]


def test_hidden_pixels_count_for_nothing():
    opaque = np.hypot(*(np.indices((126, 126)) - 63)) < 50
    one, other = (np.where(opaque, GRASS[TOP], hidden[TOP]) for hidden in (BRICK, GRAVEL))
    signature = describe(one, opaque=opaque)
    assert signature == describe(other, opaque=opaque)
    assert np.array_equal(LEARNED.owners(picture(one, opaque), signature) >= 0, opaque)


@settings(max_examples=12)
@given(
    shape=st.sampled_from([(1, 1), (1, 768), (500, 2), (13, 20), (60, 60, 3)]),
    levels=st.sampled_from([(0, 1), (255, 256), (0, 256)]),
    speck=st.booleans(),
)
def test_odd_pictures_give_sound_signatures(shape, levels, speck):
    opaque = np.arange(shape[0] * shape[1]).reshape(shape[:2]) == 0 if speck else None
    signature = describe(np.random.default_rng(0).integers(*levels, shape, np.uint8), None, opaque)
    assert np.abs(signature.centers).max() < 32767 * LEARNED.grid
    assert signature.weights.sum() == LEARNED.regions(signature).weights.sum() == 1


def test_threads_and_batches_change_no_bit(swatches):
    pictures = [picture(texture[TOP]) for texture in (BRICK, GRASS, GRAVEL)]
    batch = map(LEARNED.description, pictures[::-1])
    assert [description.signature for description in batch] == swatches[::-1]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(LEARNED.describe, pictures)) == swatches


def test_tiles_leave_no_seam(monkeypatch):
    strip = picture(np.hstack([BRICK[:48], GRASS[:48]]))
    tiled = LEARNED.feature_map(strip).values
    monkeypatch.setattr(cells, "_TILE", 1000)
    assert np.linalg.norm(tiled - LEARNED.feature_map(strip).values, axis=2).max() < 0.05


def test_another_process_gives_the_same_bits_quietly_without_torch_or_a_network(swatches):
    code = """if True:
        import sys
        from skimage import data
        from emdex.images.picture import Picture
        from emdex.methods import get_method

        def refuse(event, arguments):
            assert event not in ("socket.connect", "socket.getaddrinfo")

        sys.addaudithook(refuse)
        sys.modules["torch"] = None
        picture = Picture(data.grass()[:126, :126], None, (126, 126))
        print(get_method("learned").describe(picture).centers.tolist())"""
    assert json.loads(python(code, OMP_NUM_THREADS="1")) == swatches[1].centers.tolist()


def test_without_the_extra_only_loading_fails_and_it_gives_the_command():
    code = """if True:
        import sys
        sys.modules["onnxruntime"] = sys.modules["huggingface_hub"] = None
        from emdex.errors import MethodUnavailable
        from emdex.methods import get_method

        method = get_method("learned")
        print(method.parameters, method.scale([], 0), method.emphasis(any_camera=True).shape)
        try:
            method.load()
        except MethodUnavailable as error:
            print(error)"""
    output = python(code)
    assert LEARNED.parameters["revision"] in output
    assert 'pip install ".[learned]"' in output


def test_a_process_holds_one_model():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: networks.dinov2(), range(4)))) == 1


@pytest.mark.parametrize(("model", "folder"), [(DINOV2, ""), (CONVNEXT, "convnext")])
def test_a_model_folder_must_hold_that_very_model(tmp_path, monkeypatch, model, folder):
    real, copy = verified_weights(model), tmp_path / folder / "model.safetensors"
    copy.parent.mkdir(exist_ok=True)
    monkeypatch.setenv("EMDEX_MODEL_FOLDER", str(tmp_path))
    with pytest.raises(MethodUnavailable, match="No such file"):
        verified_weights(model)
    copy.write_bytes(real.read_bytes()[:-1])
    with pytest.raises(MethodUnavailable, match="damaged"):
        verified_weights(model)
    copy.unlink()
    copy.symlink_to(real)
    assert verified_weights(model) == copy


def test_a_model_that_cannot_be_downloaded_says_what_to_do(tmp_path):
    code = """if True:
        from emdex.errors import MethodUnavailable
        from emdex.methods.learned.weights import DINOV2, verified_weights

        try:
            verified_weights(DINOV2)
        except MethodUnavailable as error:
            print(error)"""
    output = python(code, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1", EMDEX_MODEL_FOLDER="")
    assert "cannot download facebook/dinov2-small" in output
    assert "EMDEX_MODEL_FOLDER" in output


def test_another_revision_is_refused():
    with pytest.raises(InvalidRequest, match="not with revision main"):
        get_method("learned", {"revision": "main"})


def test_the_first_version_still_turns_and_takes_a_box(halves):
    first = recorded_method("learned", 1, {"model": DINOV2.name, "revision": DINOV2.revision})
    box = np.zeros((252, 420), bool)
    box[60:100, 240:280] = True
    versions = first.versions(halves[0], box, any_rotation=True, any_scale=False)
    query = EmdTerm("learned", 1.0, (PartVersions(versions, 0.2),), 0.4, first.emphasis())
    brick, gravel = (distance(query, first.describe(picture(t[TOP]))) for t in (BRICK, GRAVEL))
    assert len(versions) == 8
    assert gravel < brick
    assert recorded_method("learned", LEARNED.version, LEARNED.parameters) is LEARNED
    assert recorded_method("learned", LEARNED.version + 1, {}) is None

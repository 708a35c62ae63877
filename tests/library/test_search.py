"""Searching, in both deployments."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import canberra

import emdex
from emdex import Part
from emdex.errors import BadImage, Conflict, InvalidRequest, NotAPicture, NotFound
from tests.answers import distance_by_pot, ranking
from tests.pictures import halves, png, texture, write_files

STRIPES, DOTS = texture("stripes", 50), texture("dots", 50)


def keys(hits):
    return [hit.key for hit in hits]


def test_a_partial_query_finds_the_images_that_contain_the_texture(indexed):
    found = keys(indexed.search(Part(STRIPES, fraction=0.2), k=5))
    assert set(found) == {*(f"stripes/{n}.png" for n in range(4)), "mixed/a.png"}
    both = indexed.search(Part(STRIPES, fraction=0.1), Part(DOTS, fraction=0.1), k=1)
    assert keys(both) == ["mixed/a.png"]


@pytest.mark.parametrize("method", ["texture", "gabor"])
def test_the_top_k_is_that_of_pot(indexed, method):
    everything = [image.key for image in indexed.images()]
    for parts in (
        [Part(STRIPES)],
        [Part(halves("dots", "noise", 3), box=(10, 20, 60, 90), fraction=0.15)],
        [Part(key="checks/1.png", fraction=0.3), Part(DOTS)],
    ):
        expected = sorted((distance_by_pot(indexed, key, parts, method), key) for key in everything)
        hits = indexed.search(*parts, k=6, method=method)
        assert keys(hits) == [key for _, key in expected[:6]]
        assert [hit.distance for hit in hits] == pytest.approx(
            [d for d, _ in expected[:6]], abs=1e-6
        )


def test_a_search_reports_the_plain_distance(indexed):
    for method, fraction in (("texture", 1), ("texture", 0.2), ("gabor", 0.2)):
        part = Part(STRIPES, fraction=fraction)
        query, scale = indexed.describe(part, method), indexed.scale(method)
        expected = {
            image.key: emdex.emd(query, indexed.signature(image.key, method), scale, fraction)
            for image in indexed.images()
        }
        hits = indexed.search(part, k=len(expected), method=method)
        assert dict(ranking(hits)) == pytest.approx(expected, abs=1e-9)


def test_every_form_of_a_picture_gives_the_same_hits(indexed, source):
    path = source / "dots/2.png"
    with Image.open(path) as image:
        forms = [path, str(path), path.read_bytes(), image, np.asarray(image)]
        parts = [*map(Part, forms), Part(key="dots/2.png")]
        parts.append(Part(signature=indexed.signature("dots/2.png")))
        found = [ranking(indexed.search(part)) for part in parts]
    assert found[0][0] == ("dots/2.png", 0)
    assert all(hits == found[0] for hits in found)
    assert indexed.describe(Part(path), "gabor") == indexed.signature("dots/2.png", "gabor")


def test_a_box_a_mask_and_a_stored_box_agree(indexed, source):
    mask = np.zeros((192, 192), bool)
    mask[20:150, 110:180] = True
    box, path = np.array([110, 20, 70, 130]), source / "mixed/a.png"
    found = [
        ranking(indexed.search(Part(**where, fraction=np.float32(0.25)), k=np.int64(5)))
        for where in (
            {"image": path, "box": box},
            {"image": path, "mask": mask},
            {"key": "mixed/a.png", "box": tuple(box)},
        )
    ]
    assert found[0] == found[1] == found[2]
    assert {key.split("/")[0] for key, _ in found[0]} == {"mixed", "dots"}


def test_a_fusion_is_the_weighted_sum_of_its_methods(indexed):
    part = Part(DOTS)
    alone = {m: dict(ranking(indexed.search(part, k=99, method=m))) for m in ("gabor", "haar")}
    wanted = indexed.describe(part, "haar").centers[0]
    stored = indexed.signature("noise/0.png", "haar").centers[0]
    assert alone["haar"]["noise/0.png"] == pytest.approx(canberra(wanted, stored))
    expected = sorted(
        (0.3 * distance + 0.7 * alone["haar"][key] / indexed.scale("haar"), key)
        for key, distance in alone["gabor"].items()
    )
    hits = indexed.search(part, k=7, method={"haar": 0.7, "gabor": 0.3, "moments": 0})
    assert ranking(hits) == [(key, pytest.approx(distance)) for distance, key in expected[:7]]


def test_paging_and_a_greatest_distance_cut_the_same_ranking(indexed):
    part = Part(DOTS, fraction=0.3)
    whole = ranking(indexed.search(part, k=100))
    assert len(whole) == 18
    assert ranking(indexed.search(part, k=5, offset=4)) == whole[4:9]
    assert ranking(indexed.search(part, k=100, max_distance=whole[6][1])) == whole[:7]
    assert indexed.search(part, offset=18) == []


def test_ties_go_by_key_across_index_runs(library, tmp_path):
    collection = library.create_collection("twins", source=write_files(tmp_path, {"m": png(DOTS)}))
    for names in (["z", "k", "y", "x", "w", "v"], ["b"], ["l"]):
        write_files(tmp_path, dict.fromkeys(names, png(DOTS)))
        collection.index().wait()
    assert keys(collection.search(Part(STRIPES), k=4)) == ["b", "k", "l", "m"]


def test_options_for_real_swatches(indexed):
    turned = np.rot90(STRIPES)
    plain = indexed.search(Part(turned, fraction=0.5), k=1, prefix="stripes/")[0].distance
    found = indexed.search(Part(turned, fraction=0.5), k=4, any_rotation=True)
    assert found[0].distance < plain
    assert {key.split("/")[0] for key in keys(found)} <= {"stripes", "mixed"}
    large = Image.fromarray(DOTS).resize((384, 384), Image.Resampling.BICUBIC)
    options = {"any_scale": True, "any_rotation": True, "any_camera": True}
    assert indexed.search(Part(large), k=1, **options)[0].key.startswith("dots/")
    tinted = Part((DOTS * [1, 0.9, 0.6]).astype(np.uint8))
    near, far = (indexed.search(tinted, k=1, colour=c)[0].distance for c in (0, 1))
    assert near < far


def test_a_phone_photo_gets_the_options_that_suit_the_method(indexed):
    photo, three = np.rot90(STRIPES), {"any_scale": True, "any_rotation": True, "any_camera": True}
    for method, options in (("texture", three), ("haar", {}), ({"texture": 1, "haar": 1}, three)):
        found = indexed.search(photo, method=method, phone_photo=True)
        assert found == indexed.search(photo, method=method, **options)
        assert (found == indexed.search(photo, method=method)) == (not options)


def test_explain_lights_the_right_half_and_agrees_with_search(indexed):
    parts = Part(STRIPES, fraction=0.2), Part(DOTS, fraction=0.1)
    explanation = indexed.explain("mixed/a.png", *parts)
    (hit,) = indexed.search(*parts, prefix="mixed/a")
    left, right = explanation.maps
    assert explanation.distance == pytest.approx(hit.distance, abs=1e-6)
    assert left.shape == (192, 192)
    assert (left.sum(), right.sum()) == pytest.approx((0.2, 0.1), abs=1e-6)
    assert left[:, :96].sum() > 0.18
    assert right[:, 96:].sum() > 0.09


def test_explain_notices_a_changed_file_but_not_a_touched_one(indexed, source):
    (source / "dots/0.png").touch()
    assert indexed.explain("dots/0.png", Part(key="dots/0.png")).distance == pytest.approx(0)
    (source / "dots/0.png").write_bytes(png(STRIPES))
    (source / "dots/1.png").unlink()
    for key in ("dots/0.png", "dots/1.png"):
        with pytest.raises(Conflict, match="since it was indexed"):
            indexed.explain(key, Part(DOTS))


def test_coverage_estimates_each_share_and_hits_can_carry_it(indexed):
    shares = indexed.coverage(Part(DOTS), 0.7)
    assert len(shares) == 18
    assert shares["dots/0.png"] > 0.8
    assert 0.35 < shares["mixed/a.png"] < 0.65
    assert shares["mixed/b.png"] < 0.1
    assert set(indexed.coverage(Part(STRIPES), tolerance=1, prefix="noise/").values()) == {1}
    for hit in indexed.search(Part(DOTS, fraction=0.2), coverage=True, tolerance=0.7):
        assert hit.coverage == (shares[hit.key],)


def test_bad_queries_get_one_clear_sentence(indexed, tmp_path):
    two = emdex.Signature(np.zeros((1, 2)), np.ones(1))
    nan = emdex.Signature(np.full((1, 24), np.nan), np.ones(1))
    for parts, options, error, words in [
        ([Part(DOTS, box=(90, 4, 20, 12))], {}, InvalidRequest, "outside the 96 x 96 image"),
        ([Part(DOTS, box=(1, 2, 3))], {}, InvalidRequest, "four numbers"),
        ([Part(DOTS, fraction=20)], {}, InvalidRequest, "fraction: .* 1, not 20"),
        ([Part(DOTS, fraction=0)], {}, InvalidRequest, "fraction"),
        ([Part(DOTS, fraction=0.7)] * 2, {}, InvalidRequest, "add up to 1.4"),
        ([Part(DOTS, fraction=1), Part(DOTS)], {}, InvalidRequest, "leave nothing"),
        ([Part(DOTS, key="dots/0.png")], {}, InvalidRequest, "exactly one"),
        ([Part(DOTS)] * 9, {}, InvalidRequest, "at most 8"),
        ([], {}, InvalidRequest, "at least one part"),
        ([Part(key="nope.png")], {}, NotFound, "no image with the key 'nope.png'"),
        ([Part(b"hello")], {}, NotAPicture, "."),
        ([Part(png(DOTS)[:900])], {}, BadImage, "."),
        ([Part(tmp_path / "absent.jpg")], {}, emdex.EmdexError, "absent.jpg"),
        ([Part(signature=two)], {}, InvalidRequest, "2 dimensions"),
        ([Part(signature=nan)], {"method": "gabor"}, InvalidRequest, "finite"),
        ([Part(DOTS)], {"k": 0}, InvalidRequest, "k: "),
        ([Part(DOTS)], {"color": 0}, InvalidRequest, "color: there is no such option"),
        ([Part(DOTS)], {"where": {"a": None}}, InvalidRequest, "where.a: .*string or .* number"),
        ([Part(DOTS)], {"where": {"a": np.nan}}, InvalidRequest, "where.a: .* finite number"),
        ([Part(DOTS, box=(0.1, 0.1, 0.5, 0.5))], {}, InvalidRequest, "not shares"),
        ([Part(np.ma.masked_less(DOTS, 99))], {}, InvalidRequest, "masked array"),
        ([Part(DOTS)], {"method": "sift"}, InvalidRequest, "no method 'sift'"),
        ([Part(DOTS)], {"method": {"haar": 0}}, InvalidRequest, "above 0"),
        ([Part(DOTS)], {"method": {"haar": -1}}, InvalidRequest, "method.haar"),
        ([Part(DOTS, fraction=0.2)], {"method": "haar"}, InvalidRequest, "no fraction"),
        ([Part(DOTS)] * 2, {"method": {"moments": 1, "gabor": 1}}, InvalidRequest, "one part"),
        ([Part(DOTS)], {"group_by": "sku"}, InvalidRequest, "'sku'"),
    ]:
        with pytest.raises(error, match=words) as caught:
            indexed.search(*parts, **options)
        assert "\n" not in str(caught.value)


def test_a_query_job_answers_as_direct_searches_do(indexed):
    searches = [Part(DOTS), Part(key="nope"), [Part(STRIPES, fraction=0.1), Part(DOTS)]] * 20
    job = indexed.submit_searches(searches, k=3).wait()
    assert (job.state, job.done, job.failed) == ("succeeded", 60, 20)
    results = list(job.results())
    assert results[::3] == [indexed.search(searches[0], k=3)] * 20
    assert results[2::3] == [indexed.search(*searches[2], k=3)] * 20
    assert all(isinstance(result, NotFound) for result in results[1::3])

"""Teaching a material, measuring it, and keeping it."""

import json

import numpy as np
import pytest
from PIL import Image

from emdex import Material, Part
from emdex.errors import BadImage, InvalidRequest, NotFound
from tests.pictures import KINDS, halves, png, texture, write_files

LEFT, RIGHT = (8, 8, 72, 176), (112, 8, 72, 176)
MARKS = Material(
    yes=[Part(key="mixed/a.png", box=RIGHT), Part(texture("dots", 7))],
    no=[Part(key="mixed/a.png", box=LEFT), Part(key="mixed/b.png")],
)
DOTS = Part(material=MARKS)


def true_share(key):
    return {"dots": 1.0}.get(key.split("/")[0], 0.5 * (key == "mixed/a.png"))


@pytest.mark.parametrize("method", ["texture", "gabor"])
def test_shares_masks_and_hits_agree_with_the_truth_and_each_other(indexed, method):
    shares = indexed.coverage(DOTS, method=method)
    assert shares == pytest.approx(
        {image.key: true_share(image.key) for image in indexed.images()}, abs=0.1
    )
    mask = indexed.mask("mixed/a.png", DOTS, method=method)
    assert mask.shape == (192, 192)
    assert mask[:, :80].max() < 0.5 < mask[:, 112:].min()
    assert mask.mean() == pytest.approx(shares["mixed/a.png"], abs=0.04)
    part = indexed.mask("mixed/a.png", DOTS, method=method, box=(64, 16, 100, 50))
    assert np.array_equal(part, mask[16:66, 64:164])
    hits = indexed.search(Part(material=MARKS, fraction=0.3), k=5, coverage=True, method=method)
    assert {hit.key: hit.coverage[0] for hit in hits} == {
        key: share for key, share in shares.items() if true_share(key)
    }


def test_it_mixes_with_plain_parts_filters_and_groups_and_stays_exact(indexed):
    indexed.set_metadata({i.key: {"kind": i.key.split("/")[0]} for i in indexed.images()})
    parts = Part(material=MARKS, fraction=0.4), Part(texture("stripes", 5), fraction=0.4)
    hits = indexed.search(*parts, k=18)
    assert hits[0].key == "mixed/a.png"
    assert indexed.search(*parts, k=3) == hits[:3]
    for hit in hits[:4]:
        assert indexed.explain(hit.key, *parts).distance == pytest.approx(hit.distance, abs=1e-9)
    dots, stripes = indexed.explain("mixed/a.png", *parts).maps
    assert min(dots[:, 96:].sum(), stripes[:, :96].sum()) > 0.36
    grouped = indexed.search(DOTS, where={"kind": ["mixed", "dots"]}, group_by="kind")
    assert [hit.metadata["kind"] for hit in grouped] == ["dots", "mixed"]
    (results,) = indexed.submit_searches([list(parts)], k=3).wait().results()
    assert results == hits[:3]
    # All of an image goes to the material, so the distance is the share that is not it.
    shares = indexed.coverage(DOTS)
    assert all(
        h.distance == pytest.approx(1 - shares[h.key], abs=1e-6) for h in indexed.search(DOTS)
    )


def test_groups_have_a_mean_and_students_interval(indexed):
    from scipy import stats

    samples = {"dots/0.png": "A", "mixed/a.png": "A", "noise/0.png": "A", "dots/1.png": 7}
    samples |= {f"checks/{n}.png": "A" for n in range(4)} | {"dots/2.png": "A", "dots/3.png": "A"}
    indexed.set_metadata({key: {"sample": name} for key, name in samples.items()})
    shares = indexed.coverage(DOTS)
    one, several, others = indexed.coverage_by("sample", DOTS)
    own = [shares[key] for key, name in samples.items() if name == "A"]
    interval = stats.t.interval(0.95, len(own) - 1, np.mean(own), stats.sem(own))
    assert (several.images, several.mean) == (9, pytest.approx(np.mean(own)))
    assert (several.low, several.high) == pytest.approx(interval)
    assert (one.value, one.low, others.value, others.images) == ("7", None, None, 8)


def test_a_saved_one_outlives_its_files_a_rebuild_and_an_export(indexed, library, source, tmp_path):
    mask = np.zeros((96, 96), bool)
    mask[10:80, 10:80] = True
    corners = [(5, 5), (90, 5), (40, 90)]
    more = Material(
        no=[Part(key="noise/0.png", mask=mask), Part(key="noise/1.png", polygon=corners)]
    )
    indexed.save_material("fine dots", MARKS + more)
    saved = Part(material="fine dots")
    assert indexed.materials() == ["fine dots"]
    assert indexed.coverage(saved) == indexed.coverage(MARKS + more)
    opened = indexed.material("fine dots")
    assert [(mark.key, mark.box) for mark in opened.yes] == [("mixed/a.png", RIGHT), (None, None)]
    assert indexed.coverage(opened) == indexed.coverage(saved)

    indexed.update(methods=["gabor"], longest_side=160).index().wait()
    expected = indexed.mask("dots/0.png", MARKS + more)
    write_files(source, {"mixed/a.png": png(halves("dots", "stripes"))})
    (source / "mixed/b.png").unlink()
    indexed.index().wait()
    assert np.array_equal(indexed.mask("dots/0.png", saved), expected)
    assert indexed.mask("mixed/a.png", saved)[:, :60].min() > 0.5
    opened = indexed.material("fine dots")
    assert [mark.key for mark in opened.no] == [None, None, "noise/0.png", "noise/1.png"]
    indexed.save_material("fine dots", opened)

    indexed.export(tmp_path / "all.emdex")
    copy = library.import_collection(tmp_path / "all.emdex", name="copy")
    indexed.delete_material("fine dots")
    assert (indexed.materials(), copy.verify()) == ([], [])
    assert np.array_equal(copy.mask("dots/0.png", saved), expected)
    with pytest.raises(NotFound, match="no material called 'fine dots'"):
        indexed.coverage(saved)


def test_a_review_finds_a_slip_and_suggests_what_was_never_marked(indexed):
    yes = [Part(key=f"dots/{n}.png") for n in range(4)]
    no = [Part(key=f"{kind}/{n}.png") for kind in ("stripes", "noise") for n in range(3)]
    review = indexed.review(Material(yes=yes, no=no), suggestions=2)
    assert (review.accuracy, review.held_out, review.doubtful) == (1, "pictures", [])
    assert review.suggested[0].key.startswith(("checks/", "mixed/"))
    more = Material(yes=yes, no=no + review.suggested[:1])
    assert indexed.mask(review.suggested[0].key, more, box=review.suggested[0].box).mean() < 0.3

    slip = Part(key="stripes/3.png")
    review = indexed.review(Material(yes=[*yes, slip], no=no), prefix="checks/")
    assert (review.doubtful, review.accuracy < 1) == ([slip], True)
    assert {part.key.split("/")[0] for part in review.suggested} == {"checks"}
    assert "yes mark 5" in review._repr_html_()

    boxes = [[Part(key="mixed/a.png", box=(x, y, 60, 60)) for y in (0, 100)] for x in (120, 0)]
    alone = indexed.review(Material(yes=boxes[0], no=boxes[1]), suggestions=0)
    assert (alone.held_out, alone.suggested) == ("marks", [])


def test_work_from_other_tools_carries_over(indexed, tmp_path):
    labels = np.zeros((192, 192), np.uint16)
    labels[8:80, 112:184], labels[100:184, 112:184], labels[8:184, 8:80] = 300, 300, 2
    colours = np.zeros((192, 192, 3), np.uint8)
    colours[labels == 300], colours[labels == 2] = (255, 0, 0), (0, 0, 255)
    palette = Image.fromarray((labels % 256).astype(np.uint8))
    palette.putpalette([0] * 768)
    palette.save(tmp_path / "palette.png")

    def feature(name, x):
        ring = [[x, 8], [x + 72, 8], [x + 72, 184], [x, 184], [x, 8]]
        geometry = {"type": "MultiPolygon", "coordinates": [[ring]]}
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": name}}

    features = [feature({"name": "Dots"}, 112), feature({"name": "Other"}, 8), feature(None, 50)]
    document = json.dumps({"type": "FeatureCollection", "features": features})
    (tmp_path / "qupath.geojson").write_text(document, "utf-8-sig")
    on = {"key": "mixed/a.png"}
    for material, marks in [
        (Material.from_labels(labels, yes=300, **on), (2, 1)),
        (Material.from_labels(png(colours), yes="#FF0000", **on), (2, 1)),
        (Material.from_labels(tmp_path / "palette.png", yes="44", no=[2], **on), (2, 1)),
        (Material.from_labels(np.indices((96, 96))[1] > 47, **on), (1, 1)),
        (Material.from_geojson(tmp_path / "qupath.geojson", yes="dots", **on), (1, 1)),
    ]:
        assert (len(material.yes), len(material.no)) == marks
        shares = indexed.coverage(material)
        assert shares["dots/2.png"] > 0.9 > 0.1 > shares["stripes/2.png"]
    with pytest.raises(InvalidRequest, match="which label is the material: it has 0, 2, 300"):
        Material.from_labels(labels, **on)
    with pytest.raises(InvalidRequest, match="no class 'spots': it has 'Dots', 'Other'"):
        Material.from_geojson(tmp_path / "qupath.geojson", yes="spots", **on)
    with pytest.raises(InvalidRequest, match="not a GeoJSON file"):
        Material.from_geojson(tmp_path / "palette.png", yes="dots", **on)


def test_bad_input_names_its_mark_and_saves_nothing(indexed):
    yes, no, clear = MARKS.yes, MARKS.no, np.zeros((64, 64, 4), np.uint8)
    clear[:, :20] = 255
    same = Part(halves("stripes", "dots"), box=(120, 20, 40, 40))
    for marks, kind, message in [
        ({"yes": yes}, InvalidRequest, "there is no no mark"),
        ({"no": no}, InvalidRequest, "there is no yes mark"),
        ({"yes": yes, "no": [*no, same]}, InvalidRequest, "yes mark 1 .*and no mark 3 .*both ways"),
        ({"yes": [Part(key="dots/0.png", box=(90, 0, 50, 50))], "no": no}, InvalidRequest,
         r"yes mark 1 \(on 'dots/0.png'\): box 90,0,50,50 lies outside"),
        ({"yes": yes, "no": [Part(clear, box=(30, 0, 30, 30))]}, InvalidRequest,
         "no mark 1: .*no visible"),
        ({"yes": yes, "no": [Part(key="lost.png")]}, NotFound, "no mark 1: .*'lost.png'"),
        ({"yes": yes, "no": [Part(b"text")]}, BadImage, "no mark 1: "),
        ({"yes": [Part(material="x")], "no": no}, InvalidRequest, "yes mark 1: .* pixels"),
        ({"yes": yes * 500, "no": no}, InvalidRequest, "at most 1,000 marks"),
    ]:  # fmt: skip
        with pytest.raises(kind, match=message):
            indexed.save_material("bad", Material(**marks))
    assert indexed.materials() == []
    plain = Part(texture("dots"))
    for call, message in [
        (lambda: indexed.coverage(DOTS, method="haar"), "haar .* no regions"),
        (lambda: indexed.coverage(plain), "teach a material.* or give a tolerance"),
        (lambda: indexed.search(plain, coverage=True), "teach a material.* or give a tolerance"),
        (lambda: indexed.coverage(DOTS, 0.7), "takes no tolerance"),
        (lambda: indexed.mask("dots/0.png", plain), "cannot say where its texture ends"),
        (lambda: indexed.describe(DOTS), "has no signature"),
    ]:
        with pytest.raises(InvalidRequest, match=message):
            call()


def test_many_marks_are_learned_from_and_turned_ones_find_other_angles(indexed):
    boxes = [(x, y, 24, 24) for x in range(0, 72, 8) for y in range(0, 72, 8)]
    sides = {
        kind: [Part(key=f"{kind}/{n}.png", box=b) for n in (0, 1) for b in boxes] for kind in KINDS
    }
    stripes = Material(yes=sides.pop("stripes"), no=[m for marks in sides.values() for m in marks])
    shares = indexed.coverage(stripes)
    assert shares["stripes/3.png"] > 0.9 > 0.1 > max(shares[f"{kind}/3.png"] for kind in sides)
    turned = Material(yes=[texture("stripes").swapaxes(0, 1)], no=[texture(kind) for kind in sides])
    assert indexed.coverage(turned, any_rotation=True)["stripes/3.png"] > 0.9

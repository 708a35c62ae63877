import csv
import json
import shlex

import numpy as np
import pytest
from PIL import Image

import emdex
from emdex.errors import InvalidRequest
from emdex.evaluation import evaluate_photos, save_misses
from emdex_services.cli.evaluate_photos import option_set
from tests.evaluation.conftest import command
from tests.pictures import KINDS, halves, png, texture, write_files

SOLD = {"0410": "stripes", "0411": "dots", "0412": "checks"}
CATALOGUE = {
    f"{sku}/{view}.png": png(texture(kind, seed, 64))
    for sku, kind in SOLD.items()
    for seed, view in enumerate(("front", "detail"))
}
SENT = {
    f"{sku}/{n}.png": png(np.rot90(texture(kind, 10 + n, 48)))
    for sku, kind in (SOLD | {"unsold": "noise"}).items()
    for n in range(5)
} | {"0410/mislaid.png": png(texture("dots", 20, 48))}


def catalogue(library, folder):
    source = write_files(folder, CATALOGUE)
    shop = library.create_collection(
        "shop", source, methods=["texture", "moments"], key_pattern="{sku}/{view}.*"
    )
    shop.index().wait()
    return shop


@pytest.fixture(scope="module")
def shop(data, tmp_path_factory):
    with emdex.open(data) as library:
        yield catalogue(library, tmp_path_factory.mktemp("catalogue"))


@pytest.fixture
def sent(tmp_path):
    return write_files(tmp_path / "sent", SENT)


def sheet(folder, text):
    (folder / "labels.csv").write_text(text)
    return folder / "labels.csv"


def test_every_figure_is_what_real_searches_give(library, sent, tmp_path):
    shop = catalogue(library, tmp_path / "catalogue")
    report = evaluate_photos(shop, sent, "texture", field="SKU", options={"phone_photo": True})
    (best,) = report.scores
    assert (best.first.count, best.top5.count, best.first.photos) == (15, 16, 16)

    passed = 0
    for photo, found in zip(report.photos, best.outcomes, strict=True):
        path, others = sent / photo.name, {"sku": {"not": photo.label}}
        nearest = shop.search(path, k=1, where=others, **best.options)[0]
        assert nearest.distance == found.nearest_other > best.max_distance
        hits = shop.search(path, k=1, max_distance=best.max_distance, **best.options)
        passed += [hit.metadata["sku"] for hit in hits] == [photo.label]
    assert 0 < passed == best.passed.count
    assert (best.false_hits.count, best.false_hits.photos) == (0, 21)

    ((photo, found),) = report.misses
    assert (photo.name, found.key[:4]) == ("0410/mislaid.png", "0411")
    save_misses(shop, report, tmp_path / "misses.png")
    with Image.open(tmp_path / "misses.png") as picture:
        assert picture.width > 720 > picture.height > 240


def test_each_method_is_tried_with_the_options_that_it_takes(shop, sent):
    counts = []
    report = evaluate_photos(shop, sent, progress=lambda *count: counts.append(count))
    assert sorted(score.method for score in report.scores) == ["moments", *["texture"] * 4]
    firsts = [score.first.count for score in report.scores]
    assert firsts == sorted(firsts, reverse=True)
    assert report.best.method == "texture"
    assert counts[-1] == (105, 105)


def test_folders_keys_and_a_field_give_the_same_first_hits(shop, sent):
    def outcomes(**how):
        best = evaluate_photos(shop, sent, "moments", **how).best
        return [(found.rank == 1, found.key, found.nearest_other) for found in best.outcomes]

    by_folder = outcomes()
    rows = "".join(f"{name.upper()};{name.partition('/')[0]}\n" for name in SENT)
    assert by_folder == outcomes(field="sku") == outcomes(labels=sheet(sent, "File;SKU\n" + rows))
    assert evaluate_photos(shop, sent, "moments", labels=sent / "labels.csv").field == "sku"


def test_a_sheet_gives_keys_boxes_and_absent_products(shop, tmp_path):
    files = {"a.png": png(halves(*KINDS[:2], size=96)), "b.png": SENT["unsold/0.png"], "c": b""}
    sent = write_files(tmp_path, files)
    labels = sheet(sent, 'key,photo,box\n0411/front.png,a.png,"56,0,40,96"\n,b.png,\n')
    report = evaluate_photos(shop, sent, "texture", labels=labels, options={})
    assert [photo.product for photo in report.photos] == ["0411/front.png", None]
    assert report.best.outcomes[0].key.startswith("0411/")
    assert report.skipped == {"c": "no row names it"}


def test_what_is_no_labelled_photo_is_skipped_and_named(shop, sent):
    cut = SENT["0411/0.png"][:60]
    write_files(sent, {"top.png": cut, "0411/cut.png": cut, "0411/a.txt": b"a", "0411/.x": b""})
    report = evaluate_photos(shop, sent, "moments")
    assert list(report.skipped) == ["0411/a.txt", "0411/cut.png", "top.png"]
    assert len(report.photos) == len(SENT)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("0410/0.png,0410", "needs a header"),
        ("photo,a,b\n0410/0.png,1,2", "name the column"),
        ("photo,label\nnone.png,0410", "line 2 names 'none.png', which is not"),
        ("photo,label\n0.png,0410", "may be '0410/0.png' or"),
        ("photo,label\n0410/0.png,0410\n0410/0.PNG,0411", "line 3 names '0410/0.png' again"),
        ("photo,label,box\n0410/0.png,0410,1 2 3", "box on line 2"),
        ("photo,label,box\n0410/0.png,0410,99 99 9 9", "searching with '0410/0.png': .*outside"),
        ("photo,label\n0410/0.png,front", "'front' may be"),
        ("photo,label\n0410/0.png,410", "no label, such as '410', is a key.*--field"),
        ("photo,sku\n0410/0.png,410", "is a value of the field 'sku'"),
    ],
)
def test_faulty_labels_are_refused_with_the_cause(shop, sent, text, fault):
    with pytest.raises(InvalidRequest, match=fault):
        evaluate_photos(shop, sent, "moments", labels=sheet(sent, text))


def test_other_bad_input_is_refused_with_the_cause(shop, sent, tmp_path):
    broken = write_files(tmp_path / "broken", {"0410/a.jpg": b"text"})
    for folder, how, fault in [
        (tmp_path / "none", {}, "cannot list the photos"),
        (sent / "0410", {}, "have no labels"),
        (broken, {}, "no photo of a product can be read"),
        (sent, {"field": "skuu"}, "did you mean 'sku'"),
        (sent, {"labels": tmp_path / "none.csv"}, "cannot take labels"),
        (sent, {"options": {"k": 3}}, "no such option"),
        (sent, {"methods": "gabor"}, "not gabor"),
    ]:
        with pytest.raises(InvalidRequest, match=fault):
            evaluate_photos(shop, folder, **how)


def test_the_printed_commands_run_and_keep_an_absent_product_out(shop, data, sent, tmp_path):
    asked = ["evaluate", "shop", "--data", data, "--photos", sent, "--field", "sku"]
    asked += ["--method", "texture", "--options", "any-rotation,fraction=50%"]
    printed = command(*asked, "--sheet", tmp_path / "m.png", "--csv", tmp_path / "out.csv")
    assert "Not in the catalogue: 5 photos of unsold" in printed
    assert (tmp_path / "m.png").exists()
    plain, strict = (line for line in printed.splitlines() if "PHOTO" in line)
    assert "--any-rotation --fraction 0.5 --group-by sku" in plain

    def hits(line, photo):
        words = [sent / photo if word == "PHOTO" else word for word in shlex.split(line)[1:]]
        return len(json.loads(command(*words, "--json")))

    assert (hits(plain, "unsold/0.png"), hits(strict, "unsold/0.png")) == (3, 0)
    (score,) = json.loads(command(*asked, "--json"))["scores"]
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert float(row["first"]) == score["first"]["share"] == 15 / 16
    assert f"--max-distance {score['max_distance']}" in strict


def test_a_set_of_options_is_written_either_way():
    both = {"any_scale": True, "fraction": 0.3, "colour": 0}
    assert option_set("any_scale, fraction=30%,colour=0") == both
    assert option_set("--any-scale --fraction 0.3 --color 0") == both
    assert option_set("none") == {}


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ("--photos sent --fit", "--fit does not go with --photos"),
        ("--field sku", "--field needs --photos"),
        ("--photos sent --sheet m.doc", "m.doc must end in"),
        ("--photos sent --sheet sent/0410/0.png", "among the photos"),
        ("--photos sent --options any-scale=2", "--options takes"),
    ],
)
def test_the_command_refuses_a_slip_before_any_work(sent, monkeypatch, words, fault):
    monkeypatch.chdir(sent.parent)
    with pytest.raises(InvalidRequest, match=fault):
        command("evaluate", "shop", "--data", "no library", *words.split())

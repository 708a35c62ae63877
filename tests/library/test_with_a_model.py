"""The learned method, with the real model, through both deployments."""

import pytest

import emdex
from emdex import Part
from tests.answers import answers, counts, distance_by_pot
from tests.pictures import halves, png, texture, write_files


def test_every_feature_works_with_it_and_the_deployments_agree(embedded, remote, tmp_path):
    pictures = {
        "a.png": halves("stripes", "dots", size=224),
        "b.png": halves("checks", "noise", size=224),
        "dots.png": texture("dots", 1, 112),
    }
    write_files(tmp_path, {key: png(pixels) for key, pixels in pictures.items()})
    made = [
        lib.create_collection("c", tmp_path, methods=["learned", "texture"])
        for lib in (embedded, remote)
    ]
    for job in [collection.index() for collection in made]:
        assert counts(job.wait()) == {"added": 3}
    local, served = made
    dots = Part(texture("dots", 5, 112), fraction=0.2)
    stripes = Part(key="a.png", box=(0, 0, 90, 200), fraction=0.2)

    hits = served.search(dots, stripes)
    assert hits[0].key == "a.png"
    expected = distance_by_pot(served, "a.png", [dots, stripes], "learned")
    assert hits[0].distance == pytest.approx(expected, abs=1e-6)
    others = [Part(key="b.png"), Part(key="a.png", box=stripes.box)]
    tints = [dots.image, texture("dots", 6, 112), texture("dots", 7, 112)]  # colour counts too
    taught = Part(material=emdex.Material(yes=tints, no=others), fraction=0.2)
    for options in ({"method": {"learned": 1, "texture": 1}}, {"prefix": "a"}):
        assert served.search(taught, stripes, **options) == local.search(taught, stripes, **options)
    shares = served.coverage(taught)
    assert shares == pytest.approx({"a.png": 0.5, "b.png": 0, "dots.png": 1}, abs=0.15)
    assert served.mask("a.png", taught).mean() == pytest.approx(shares["a.png"], abs=0.08)
    assert served.explain("a.png", taught).maps[0][:, 112:].sum() == pytest.approx(0.2, abs=0.02)
    (heat,) = served.explain("a.png", dots).maps
    assert heat[:, 112:].sum() == pytest.approx(0.2, abs=0.02)


def test_a_model_that_cannot_be_had_fails_the_job_and_harms_nothing(source, tmp_path, monkeypatch):
    monkeypatch.setenv("EMDEX_MODEL_FOLDER", str(tmp_path / "no-model"))
    with emdex.open(tmp_path / "index") as library:
        collection = library.create_collection("c", source)
        collection.index().wait()
        before = answers(collection)
        job = collection.update(methods=["learned"]).index().wait()
        assert job.state == "failed"
        assert "no-model" in job.error
        assert answers(collection) == before

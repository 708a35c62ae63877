"""What each released format wrote still opens whole. The files in format-* never change."""

import json
import shutil
from pathlib import Path

import pytest

import emdex
from tests.answers import answers, fresh_answers
from tests.pictures import sample_files, texture, write_files

RELEASED = [1]


@pytest.fixture(params=RELEASED)
def kept(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"format-{request.param}", tmp_path / "kept")


def check(collection, kept):
    info = collection.info()
    assert (info.images, info.schedule.timezone) == (7, "Europe/Paris")
    assert info.settings.parameters == {"moments": {"space": "rgb"}}
    assert (info.settings.background, info.needs_rebuild) == ("keep", True)
    assert collection.verify() == []
    (hit,) = collection.search(emdex.Part(key="dots/1.png"), where={"code": "007"})
    assert hit.metadata == {"kind": "dots", "lot": 3, "code": "007", "sold": True, "price": 1.5}
    for method, expected in json.loads((kept / "answers.json").read_text()).items():
        hits = collection.search(emdex.Part(key="dots/0.png"), method=method)
        assert {hit.key: hit.distance for hit in hits} == pytest.approx(expected, abs=1e-6)
        # A method whose signatures change needs a new version, or old indexes would mislead.
        (hit,) = collection.search(emdex.Part(texture("dots")), method=method, k=1)
        assert (hit.key, hit.distance) == ("dots/0.png", pytest.approx(0, abs=0.02))


def test_a_store_opens(kept):
    with emdex.open(kept) as library:
        check(library.collection("rugs"), kept)
        searches, second, first = library.jobs()
        assert (first.added, second.removed, second.failures[0].key) == (8, 1, "broken.jpg")
        assert [hit.key for hit in next(searches.results())] == ["dots/0.png", "dots/1.png"]


def test_the_first_job_moves_the_signatures_out_of_the_database(kept, tmp_path):
    with emdex.open(kept) as library:
        store = library.backend.store
        assert store.strays()
        library.create_collection(
            "new", write_files(tmp_path / "p", sample_files(1))
        ).index().wait()
        assert store.strays() == []
    with emdex.open(kept.rename(tmp_path / "elsewhere")) as library:
        check(library.collection("rugs"), tmp_path / "elsewhere")


def test_an_archive_imports(kept, library):
    check(library.import_collection(kept / "rugs.emdex", source=kept), kept)


def check_every_method(collection, kept):
    info = collection.info()
    assert (info.images, info.schedule.cron, info.settings.reduction) == (8, "30 0 3 * * *", 1)
    assert collection.verify() == []
    metadata = {image.key: image.metadata for image in collection.images()}
    assert metadata["dots/0.png"] == {"kind": "spotted", "n": "0", "lot": 3}
    for method, expected in json.loads((kept / "wide/answers.json").read_text()).items():
        hits = collection.search(emdex.Part(key="dots/0.png"), method=method)
        assert {hit.key: hit.distance for hit in hits} == pytest.approx(expected, abs=1e-6)
        (hit,) = collection.search(emdex.Part(texture("dots")), method=method, k=1)
        assert (hit.key, hit.distance) == ("dots/0.png", pytest.approx(0, abs=0.02))


def test_every_method_answers_from_a_store_and_an_archive(kept, tmp_path):
    with emdex.open(kept / "wide") as library:
        check_every_method(library.collection("stone"), kept)
        copy = library.import_collection(kept / "wide/stone.emdex", name="copy", source=kept)
        check_every_method(copy, kept)


@pytest.mark.parametrize("name", ["stopped", "paused"])
def test_a_rebuild_that_was_cancelled_or_paused_goes_on(kept, tmp_path, name):
    source = write_files(tmp_path / "stone", sample_files(2))
    with emdex.open(kept / "wide") as library:
        assert next(library.jobs("paused")).cancel().done  # its batches name the old folder
        collection = library.collection(name).update(source=source)
        assert (len(collection), collection.info().needs_rebuild) == (8, True)
        job = collection.index().wait(60)
        # What was rebuilt so far is not kept: it was read by the rules of its release.
        assert (job.state, job.updated) == ("succeeded", 8)
        assert answers(collection) == fresh_answers(tmp_path / "fresh", source, longest_side=64)
        assert collection.search(emdex.Part(key="dots/0.png"), k=1)[0].metadata == {"lot": 3}

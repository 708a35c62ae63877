"""What each released format wrote still opens whole. The files in format-* never change."""

import json
import shutil
from pathlib import Path

import pytest

import emdex
from emdex.stores.format import FORMAT_VERSION
from tests.pictures import texture


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def kept(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"format-{request.param}", tmp_path / "kept")


def check(collection, kept):
    info = collection.info()
    assert (info.images, info.schedule.timezone) == (7, "Europe/Paris")
    assert info.settings.parameters == {"moments": {"space": "rgb"}}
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


def test_an_archive_imports(kept, library):
    check(library.import_collection(kept / "rugs.emdex", source=kept), kept)

"""What the decoder's rules are for: the same hits however a picture was saved."""

import pytest

import emdex
from tests.data import DATA
from tests.images.saving import GREY, PHOTO, pillow
from tests.images.test_twins import WAYS

FORMATS = DATA / "formats"


@pytest.fixture
def library(tmp_path):
    with emdex.open(tmp_path / "index") as library:
        yield library


def test_the_samples_index_alike_from_a_folder_and_a_bucket(bucket, library):
    files = [file for file in FORMATS.rglob("*") if file.is_file()]
    for file in files:
        bucket.put(file.relative_to(FORMATS).as_posix(), file.read_bytes())
    answers = []
    for name, source in ("folder", FORMATS), ("bucket", bucket.url):
        collection = library.create_collection(name, source=source, longest_side=256)
        job = collection.index().wait()
        assert (job.state, job.added, job.failed) == ("succeeded", len(files), 0)
        hits = collection.search(emdex.Part(FORMATS / "exif-orientation/Landscape_6.jpg"), k=9)
        assert all("Landscape" in hit.key for hit in hits)
        answers.append([(hit.key, hit.distance) for hit in hits])
    assert answers[0] == answers[1]


def test_every_way_of_saving_finds_its_clean_twin_first(library, tmp_path):
    twins = {"colour": PHOTO, "grey": GREY}
    misreadings = {
        "negative": 255 - PHOTO,
        "grey negative": 255 - GREY,
        "dark": PHOTO // 4,
        "grey dark": GREY // 4,
        "blue for red": PHOTO[..., ::-1],
        "on its side": PHOTO.swapaxes(0, 1),
    }
    (tmp_path / "source").mkdir()
    for name, pixels in (twins | misreadings).items():
        (tmp_path / "source" / name).write_bytes(pillow(pixels, "PNG"))
    collection = library.create_collection("twins", source=tmp_path / "source")
    collection.index().wait()
    for way, (save, shown, _) in WAYS.items():
        if shown is PHOTO or shown is GREY:
            (hit,) = collection.search(emdex.Part(save()), k=1)
            assert twins.get(hit.key) is shown, way

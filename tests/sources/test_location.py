import tempfile
from pathlib import Path

import pytest

from emdex.errors import Forbidden, InvalidRequest
from emdex.settings import Settings
from emdex.sources import is_allowed, normalise, open_source
from tests.answers import PROBE
from tests.pictures import png, write_files


def test_locations_are_tidied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/me")
    assert normalise("./a//b/") == normalise(Path("a/c/../b")) == f"{tmp_path}/a/b"
    assert normalise("~/photos") == "/home/me/photos"
    assert normalise("S3://bucket/a b/") == "s3://bucket/a b"
    assert normalise("s3://bucket/") == "s3://bucket"


@pytest.mark.parametrize(
    "location",
    ["", "a\0", "http://a/b", "file:///a", "s3://", "s3://k:hunter2@b/c", "s3://abc/../x"],
)
def test_other_locations_are_refused(location):
    with pytest.raises(InvalidRequest) as caught:
        normalise(location)
    assert "hunter2" not in str(caught.value)


def test_only_what_lies_below_an_allowed_place_is_allowed(tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    (photos / "out").symlink_to(tmp_path / "private")
    (tmp_path / "alias").symlink_to(photos)
    allowed = [f"{tmp_path}/alias/", "s3://bucket/photos/"]
    for location in photos, photos / "a/b", "s3://bucket/photos", "s3://bucket/photos/a":
        assert is_allowed(str(location), allowed)
        assert not is_allowed(str(location), [])
    outside = [f"{photos}-private", photos / "..", photos / "out", photos / "out/../x", "/"]
    for location in *outside, "s3://bucket/photos-private", "s3://bucket", "s3://bucket2/photos":
        assert not is_allowed(str(location), allowed)


def test_a_link_from_elsewhere_is_not_allowed_as_it_could_be_repointed(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "link").symlink_to("photos")
    assert not is_allowed(str(tmp_path / "link"), [str(tmp_path / "photos")])


@pytest.mark.parametrize("replaced", ["open/a", "open/a/b"])
def test_a_source_that_becomes_a_link_is_held_to_the_list(tmp_path, replaced):
    files = ["open/a/b/1.png", "private/a/b/1.png"]
    write_files(tmp_path, dict.fromkeys(files, png(PROBE)))
    settings = Settings(sources=[str(tmp_path / "open")])
    source = open_source(str(tmp_path / "open/a/b"), settings)
    (tmp_path / replaced).rename(tmp_path / "open/moved")
    (tmp_path / replaced).symlink_to(tmp_path / "open/moved")
    assert source.read("1.png") == png(PROBE)

    (tmp_path / replaced).unlink()
    (tmp_path / replaced).symlink_to(tmp_path / replaced.replace("open", "private"))
    reads = lambda: source.read("1.png"), lambda: source.token("1.png")
    for call in source.check, lambda: list(source.list()), *reads:
        with pytest.raises(Forbidden, match="outside EMDEX_SOURCES") as caught:
            call()
        assert "private" not in str(caught.value)
    assert open_source(str(tmp_path / "private/a/b"), settings).read("1.png") == png(PROBE)


def test_workers_neither_show_nor_index_what_such_a_link_leads_to(remote, tmp_path):
    source = write_files(tmp_path / "photos", {"1.png": png(PROBE)})
    photos = remote.create_collection("photos", source)
    assert photos.index().wait(60).added == 1
    with tempfile.TemporaryDirectory() as private:
        write_files(Path(private), dict.fromkeys(["1.png", "2.png"], png(PROBE)))
        source.rename(tmp_path / "moved")
        source.symlink_to(private)
        with pytest.raises(Forbidden, match="outside EMDEX_SOURCES"):
            photos.thumbnail("1.png")
        job = photos.index().wait(60)
    assert (job.state, photos.keys()) == ("failed", ["1.png"])
    assert "outside EMDEX_SOURCES" in job.error

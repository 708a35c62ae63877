from pathlib import Path

import pytest

from emdex.errors import InvalidRequest
from emdex.sources import is_allowed, normalise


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

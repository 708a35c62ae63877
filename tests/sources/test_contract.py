"""What holds for a folder and for a bucket alike."""

import io
import shutil

import numpy as np
import pytest

from emdex.errors import BadImage, BadSource, InvalidRequest, NotAPicture, NotFound
from emdex.images import formats
from emdex.settings import Settings
from emdex.sources import open_source
from tests.servers import use_bucket

PICTURE = b"\xff\xd8\xff" + bytes(range(256)) * 8


class Folder:
    def __init__(self, path):
        self.path = path
        self.url = str(path)

    def put(self, key, data):
        (self.path / key).parent.mkdir(parents=True, exist_ok=True)
        (self.path / key).write_bytes(data)

    def remove(self, key):
        (self.path / key).unlink()


@pytest.fixture(params=["folder", "minio_server", "seaweed_server"])
def place(request, tmp_path, monkeypatch):
    """The source is `photos` within it."""
    if request.param == "folder":
        place = Folder(tmp_path)
    else:
        place = use_bucket(request.getfixturevalue(request.param), monkeypatch)
    place.put("photos/first.jpg", PICTURE)
    place.put("photos-private/secret.jpg", PICTURE)
    return place


@pytest.fixture
def source(place):
    return open_source(f"{place.url}/photos/", Settings())


def test_any_name_is_listed_and_read(place, source, request):
    names = ["a b.jpg", "é/日本 .png", "#1.jpg", "100%.jpg", "%41.jpg", "a+b.jpg", "a?b&c=d;e.jpg"]
    names += ["x/y/z/no extension", "new\nline.jpg", "back\\slash.jpg", " lead.JPG"]
    if "seaweed" in request.node.name:  # which stores a backslash as a slash
        names.remove("back\\slash.jpg")
    for name in names:
        place.put(f"photos/{name}", PICTURE + name.encode())
    source.check()
    listed = dict(source.list())
    assert sorted(listed) == sorted([*names, "first.jpg"])
    for name in names:
        assert source.read(name) == PICTURE + name.encode()
        assert source.token(name) == listed[name] is not None


def test_a_token_follows_the_content(place, source):
    before = source.token("first.jpg")
    place.put("photos/other.jpg", PICTURE)
    assert source.token("first.jpg") == before
    place.put("photos/first.jpg", PICTURE + b"!")
    assert source.token("first.jpg") != before
    place.remove("photos/first.jpg")
    assert source.token("first.jpg") is None
    with pytest.raises(NotFound):
        source.read("first.jpg")


def test_clutter_is_counted_and_never_read(place, source):
    keys = [".hidden.jpg", "a/._b.jpg", "THUMBS.DB", "a/@eaDir/1/t.jpg", "a/@eaDir/2/t.jpg"]
    for key in keys:
        place.put(f"photos/{key}", PICTURE)
        assert source.token(key) is None
        with pytest.raises(NotFound):
            source.read(key)
    clutter = sorted(key for key, token in source.list() if token is None)
    assert clutter == [".hidden.jpg", "THUMBS.DB", "a/._b.jpg", "a/@eaDir"]


def test_only_files_have_tokens(place, source):
    place.put("photos/a/b.jpg", PICTURE)
    for key in "a", "first", "first.jpg/x", "x" * 2000:
        assert source.token(key) is None
        for call in source.read, source.open:
            with pytest.raises(NotFound):
                call(key)


@pytest.mark.parametrize(
    "key", ["../photos-private/secret.jpg", "a/../first.jpg", "/first.jpg", "", "a\0", "\udce9"]
)
def test_a_key_cannot_leave_the_source(source, key):
    for call in source.read, source.open, source.token:
        with pytest.raises(InvalidRequest):
            call(key)


@pytest.mark.parametrize(
    ("name", "data", "error"),
    [
        ("notes.txt", b"hello", NotAPicture),
        ("empty", b"", NotAPicture),
        ("clip.mp4", b"\0\0\0\x18ftypmp42" + bytes(5000), NotAPicture),
        ("empty.PNG", b"", BadImage),
        ("page.jpg", b"<html>404</html>", BadImage),
    ],
    ids=range(5),
)
def test_only_a_promised_picture_is_a_failure(place, source, name, data, error):
    place.put(f"photos/{name}", data)
    for call in source.read, source.open:
        with pytest.raises(BadImage) as caught:
            call(name)
        assert caught.type is error
    assert source.read("first.jpg") == PICTURE


def test_a_picture_past_the_limit_is_refused(source, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 1000)
    with pytest.raises(BadImage, match="2,051 bytes, past the limit"):
        source.read("first.jpg")


def test_an_open_file_reads_as_its_bytes_do(place, source, monkeypatch):
    random = np.random.default_rng(0)
    data = b"II*\0" + random.bytes(1_500_000)
    place.put("photos/scene.tif", data)
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)  # which a TIFF may pass, if it is opened
    with source.open("scene.tif") as file, source.open("first.jpg") as small:
        assert small.read() == PICTURE
        assert file.seek(0, io.SEEK_END) == len(data)
        for start in random.integers(len(data) + 100, size=15).tolist():
            file.seek(start)
            lengths = (2 ** random.uniform(0, 18, 3)).astype(int).tolist()
            assert b"".join(map(file.read, lengths)) == data[start : start + sum(lengths)]
        file.seek(-300_000, io.SEEK_END)
        assert file.read() == data[-300_000:]


def test_a_vanished_source_is_not_a_vanished_file(place, source):
    if isinstance(place, Folder):
        shutil.rmtree(place.path / "photos")
    else:
        place.remove("photos/first.jpg")
        place.remove("photos-private/secret.jpg")
        place.client.remove_bucket(place.name)
    for call in source.check, lambda: list(source.list()):
        with pytest.raises(BadSource, match="does not exist"):
            call()
    for call in source.read, source.open, source.token:
        with pytest.raises(BadSource, match="does not exist"):
            call("first.jpg")

import errno
import itertools
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emdex.errors import BadImage, BadSource, NotAPicture, NotFound, Unavailable, Withheld
from emdex.sources.folder import FolderSource
from emdex.sources.keys import to_key, to_name
from emdex.stores.sqlite import SqliteStore
from tests.pictures import edit_quietly

PICTURE = b"\xff\xd8\xff..."


@pytest.fixture
def root(tmp_path):
    for name in "root/a/1.jpg", "root/b/2.jpg", "outside/secret.jpg":
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(PICTURE)
    return tmp_path / "root"


@pytest.fixture
def source(root):
    return FolderSource(str(root))


def files(source):
    listed = {key: token for key, token in source.list() if token}
    for key, token in listed.items():
        assert (source.token(key), source.read(key)) == (token, PICTURE)
    return sorted(listed)


def test_links_inside_work_and_loops_end(root, source):
    links = {"same.jpg": "a/1.jpg", "a/up": "..", "a/to_b": "../b", "b/to_a": "../a", "me": "me"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert files(source) == ["a/1.jpg", "a/to_b/2.jpg", "b/2.jpg", "b/to_a/1.jpg", "same.jpg"]
    for key in "a/up/a/1.jpg", "a/to_b/to_a/1.jpg", "me", "a//1.jpg":
        assert source.token(key) is None


def test_folders_that_all_link_to_each_other_stay_few(root, source):
    for i, j in itertools.permutations(range(12), 2):
        (root / str(i)).mkdir(exist_ok=True)
        (root / f"{i}/{j}").symlink_to(f"../{j}")
    assert len(list(source.list())) < 12**3


def test_links_outside_and_pipes_are_clutter(root, source):
    (root / "out").symlink_to("../outside")
    (root / "out.jpg").symlink_to(root.parent / "outside/secret.jpg")
    (root / "dangling.jpg").symlink_to("nothing")
    os.mkfifo(root / "pipe.jpg")
    clutter = sorted(key for key, token in source.list() if token is None)
    assert clutter == ["dangling.jpg", "out", "out.jpg", "pipe.jpg"]
    for key in *clutter, "out/secret.jpg":
        with pytest.raises(NotFound):
            source.read(key)


def test_the_source_itself_may_be_a_link_or_hidden(root):
    (root.parent / ".current").symlink_to(root)
    assert files(FolderSource(str(root.parent / ".current"))) == ["a/1.jpg", "b/2.jpg"]


def test_undecodable_names_get_keys_of_their_own(root, source):
    for name in b"caf\xe9.jpg", rb"caf\xe9.jpg", "café.jpg".encode():
        (root / os.fsdecode(name)).write_bytes(PICTURE)
    assert files(source)[2:] == [r"caf\x5cxe9.jpg", r"caf\xe9.jpg", "café.jpg"]
    assert source.token(r"caf\xc3\xa9.jpg") is None


@given(st.lists(st.sampled_from([b"\\", b"x", b"5c", b"e9", b"\xe9", b"\xc3", b"\xa9", b"2f"])))
def test_keys_are_valid_unicode_and_reversible(pieces):
    name = os.fsdecode(b"".join(pieces))
    assert to_name(to_key(name).encode().decode()) == name


def test_a_token_survives_a_read_but_not_an_edit_that_keeps_size_and_time(root, source):
    before, data = source.token("a/1.jpg"), source.read("a/1.jpg")
    assert source.token("a/1.jpg") == before
    edit_quietly(root / "a/1.jpg", data[::-1])
    assert source.token("a/1.jpg") != before


def test_huge_files_are_judged_by_their_start_and_size(root, source):
    (root / "film.mov").write_bytes(b"\0\0\0\x14ftypqt  ")
    for name in "film.mov", "a/1.jpg":
        os.truncate(root / name, 200 * 2**30)
    with pytest.raises(NotAPicture):
        source.read("film.mov")
    with pytest.raises(BadImage, match="past the limit"):
        source.read("a/1.jpg")


def test_an_empty_mount_point_is_not_a_vanished_file(root, source):
    listing = source.list()
    next(listing)
    root.rename(root.parent / "unmounted")
    root.mkdir()
    with pytest.raises(BadSource, match="unmounted"):
        list(listing)
    with pytest.raises(BadSource, match="mounted"):
        source.read("a/1.jpg")


@pytest.mark.parametrize(
    ("code", "error"),
    [(errno.EACCES, BadSource), (errno.EIO, Unavailable), (errno.ESTALE, Unavailable)],
)
def test_a_subfolder_that_cannot_be_listed_fails_the_listing(source, monkeypatch, code, error):
    scandir = os.scandir

    def failing(path):  # root ignores permissions, and a share cannot be made to fail here
        if str(path).endswith("/b"):
            raise OSError(code, os.strerror(code))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", failing)
    with pytest.raises(error, match="/b "):
        list(source.list())


def test_an_io_error_is_one_files_while_the_folder_answers(source, monkeypatch):
    def failing(*_):  # a disk cannot be made to fail here
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", failing)
        with pytest.raises(Withheld, match="Input/output error"):
            source.read("a/1.jpg")
        patch.setattr(os, "scandir", failing)
        with pytest.raises(Unavailable, match="does not answer"):
            source.read("a/1.jpg")


@pytest.mark.parametrize("data", [".", "a/data"])
def test_a_librarys_data_is_skipped_and_keeps_its_locks(root, source, data):
    with closing(SqliteStore(root / data)) as store, closing(sqlite3.connect(store.path)) as db:
        db.execute("BEGIN IMMEDIATE")
        if data != ".":
            (root / data / "sheet.jpg").write_bytes(PICTURE)
        (root / "link.jpg").symlink_to(f"{store.path}-shm")
        (root / "linked").symlink_to(root / data)
        assert files(source) == ["a/1.jpg", "b/2.jpg"]
        own = [str(path.relative_to(root)) for path in (root / data).glob("*.*")]
        for key in *own, "link.jpg", f"linked/{store.path.name}":
            with pytest.raises(NotFound):
                source.read(key)
        write = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
        rival = subprocess.run([sys.executable, "-c", write, store.path], capture_output=True)
        assert b"database is locked" in rival.stderr

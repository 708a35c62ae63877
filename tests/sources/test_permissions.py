"""Files and folders that the process may not read."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from emdex.errors import BadSource, Withheld
from emdex.sources.folder import FolderSource
from tests.pictures import sample_files, write_files

NOBODY = 65534


@contextmanager
def locked(name):
    """A source with one entry that cannot be read. Root could, so it steps down meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        root, user = write_files(Path(folder), sample_files(each=1)), os.geteuid()
        for path in (root, *root.rglob("*")):
            path.chmod(0 if path == root / name else 0o755)
        os.seteuid(user or NOBODY)
        try:
            yield FolderSource(folder)
        finally:
            os.seteuid(user)


def test_an_unreadable_subfolder_fails_the_listing_rather_than_look_empty():
    with locked("dots") as source, pytest.raises(BadSource, match="dots cannot be listed"):
        list(source.list())


def test_an_unreadable_file_is_listed_and_withheld():
    with locked("dots/0.png") as source:
        assert len(list(source.list())) == 4
        with pytest.raises(Withheld, match="Permission denied"):
            source.read("dots/0.png")


def test_a_file_in_an_unreadable_subfolder_is_withheld():
    with locked("dots") as source, pytest.raises(Withheld, match="Permission denied"):
        source.read("dots/0.png")


def test_a_file_in_an_unreadable_source_is_the_sources_trouble():
    with locked(".") as source, pytest.raises(BadSource, match="cannot be listed"):
        source.read("dots/0.png")

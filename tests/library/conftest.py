import pytest

from tests.pictures import halves, png, sample_files, slow_files, write_files


@pytest.fixture
def source(tmp_path):
    """Sixteen textures in four folders."""
    return write_files(tmp_path / "pictures", sample_files())


@pytest.fixture
def slow(tmp_path, traps):
    """A source whose job lasts long enough to be interrupted."""
    return write_files(tmp_path / "slow", slow_files())


@pytest.fixture
def indexed(library, source):
    """Those and two pictures of two textures each, indexed by every model-free method."""
    mixed = {"mixed/a.png": halves("stripes", "dots"), "mixed/b.png": halves("checks", "noise")}
    write_files(source, {key: png(pixels) for key, pixels in mixed.items()})
    methods = ["texture", "gabor", "haar", "moments"]
    collection = library.create_collection("samples", source=source, methods=methods)
    assert collection.index().wait().added == 18
    return collection

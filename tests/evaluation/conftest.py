import numpy as np
import pytest
from typer.testing import CliRunner

import emdex
from emdex_services.__main__ import app
from tests.pictures import KINDS, png, texture, write_files

METHODS = ["texture", "haar", "moments"]


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def muddled_files():
    """Classes of unequal size that no method gets all right, with copies and strays."""
    rng, files = np.random.default_rng(0), {}
    for name, kind, count in zip(("a", "b", "b/inner", "c"), KINDS, (8, 5, 4, 3), strict=True):
        for n in range(count):
            shown = kind if rng.random() < 0.7 else str(rng.choice(KINDS))
            files[f"{name}/{n}.png"] = png(texture(shown, len(files), 48))
    files["top.png"] = files["alone/0.png"] = files["c/copy.png"] = files["a/0.png"]
    return files


def indexed(library, folder, files, methods=METHODS):
    source = write_files(folder, files)
    collection = library.create_collection("trial", source=source, methods=methods)
    assert collection.index().wait().added == len(files)
    return collection


@pytest.fixture(scope="package")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="package")
def muddled(data, tmp_path_factory):
    with emdex.open(data) as library:
        yield indexed(library, tmp_path_factory.mktemp("muddled"), muddled_files())

"""Every docstring's example runs, what users call has one, and the manual's names exist."""

import doctest
import inspect
import pkgutil
import re
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

import emdex
import emdex.evaluation
from emdex.schema.base import Reply


def examples():
    """Only modules with examples are imported, since some others import PyTorch."""
    for found in pkgutil.walk_packages(emdex.__path__, "emdex."):
        if ">>>" in found.module_finder.find_spec(found.name).loader.get_source(found.name):
            tests = doctest.DocTestFinder().find(import_module(found.name), globs={})
            yield from (test for test in tests if test.examples)


def public():
    """A reply is a record that users only read. `:meta private:` also hides from the manual."""
    for package in (emdex, emdex.evaluation):
        for name in package.__all__:
            value = inspect.unwrap(getattr(package, name))
            if not inspect.isclass(value):
                yield name, value
            elif not issubclass(value, Reply):
                yield name, value
                own = (base for base in value.__mro__ if base.__module__.startswith("emdex"))
                for member, held in (item for base in own for item in vars(base).items()):
                    called = inspect.isfunction(held) or isinstance(held, property | classmethod)
                    if called and not member.startswith("_"):
                        yield f"{name}.{member}", held


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A library names its source by the full path, so every copy is put in the same place."""
    root = tmp_path_factory.mktemp("examples")
    work, original = root / "work", root / "original"
    (work / "photos").mkdir(parents=True)
    photos = {name: getattr(skimage.data, name)() for name in ("brick", "grass", "gravel")}
    photos["yard"] = np.hstack([photos["brick"][:256, :128], photos["grass"][:256, 128:256]])
    for name, pixels in photos.items():
        Image.fromarray(pixels[:256, :256]).save(work / "photos" / f"{name}.png")
    with emdex.open(work / "index") as library:
        assert library.create_collection("walls", source=work / "photos").index().wait().added == 4
    work.rename(original)
    return original, work


@pytest.fixture
def names(folders, monkeypatch):
    original, work = folders
    shutil.rmtree(work, ignore_errors=True)
    monkeypatch.chdir(shutil.copytree(original, work))
    with emdex.open("index/") as library:
        walls = library.collection("walls")
        yield {"emdex": emdex, "Part": emdex.Part, "library": library, "walls": walls}


@pytest.mark.parametrize("docstring", list(examples()), ids=lambda docstring: docstring.name)
def test_the_example_runs(docstring, names):
    docstring.globs, report = dict(names), []
    failed, _ = doctest.DocTestRunner(verbose=False).run(docstring, out=report.append)
    assert not failed, "".join(report)


def test_what_users_call_has_an_example():
    docstrings = {name: value.__doc__ or "" for name, value in public()}
    assert {"open", "emd", "Collection.search", "Job.failures", "evaluate"} <= set(docstrings)
    bare = {name for name, text in docstrings.items() if ">>>" not in text}
    assert not {name for name in bare if ":meta private:" not in docstrings[name]}


@pytest.mark.parametrize("page", ["architecture.md", "path-of-a-search.md"])
def test_the_code_that_the_manual_names_exists(page):
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    named = re.findall(r"`(emdex\w*(?:\.\w+)+)`", text)
    assert named
    assert all(map(pkgutil.resolve_name, named))

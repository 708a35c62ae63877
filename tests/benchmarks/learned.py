"""`learned` beside DINOv2 and its version 1: `python -m tests.benchmarks.learned [TABLE ...]`.

Search is timed by `python -m tests.benchmarks.kernels --method learned`.
"""

import argparse
import runpy
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
from PIL import Image

from emdex.emd.reference import flow
from emdex.emd.terms import EmdTerm, PartVersions
from emdex.images.decoding import decode
from emdex.images.encoding import to_bytes
from emdex.methods import get_method, recorded_method
from emdex.methods.learned import networks
from tests.benchmarks.quality import print_table, yardstick
from tests.data import DATA, SHARED

SETS = ("products", "rooms", "usptex", "mosaics", "animals", "corel", "brodatz")


def unfitted(name, trial):
    """Only the queries for the classes that the fitter leaves out: every second one."""

    def pages(query):
        return [int(part["image"].stem.removeprefix("patch")) for part in query.parts]

    classes = sorted(path.name for path in trial.folder.iterdir())[1::2]
    kept = {
        "usptex": lambda query: query.itself.split("/")[0] in classes,
        "corel": lambda query: query.itself.split("/")[0] in classes,
        "brodatz": lambda query: int(query.itself.split("/")[0][1:]) % 2 == 0,
        "mosaics": lambda query: all(page % 2 for page in pages(query)),
    }.get(name)
    queries = {figure: list(filter(kept, asked)) for figure, asked in trial.queries.items()}
    return replace(trial, queries=queries)


def trials(names=SETS):
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            trial = yardstick.SETS[name](Path(scratch))
            yield trial, unfitted(name, trial)


def quality():
    """The yardstick at default options: the queries of classes that were not fitted to, and all."""
    rows = []
    for trial, held_out in trials():
        with yardstick.emdex_search(trial.folder, "learned") as search:
            unseen, whole = yardstick.score(held_out, search), yardstick.score(trial, search)
        rows += [[figure, unseen[figure], whole[figure]] for figure in whole]
    print_table(["set", "not fitted to", "all"], rows)


def options():
    """The queries of classes that were not fitted to, with each option."""
    rows = []
    for _, trial in trials(SETS[:5]):
        found = []
        for option in ({}, {"any_scale": True}, {"any_camera": True}, yardstick.ANY):
            with yardstick.emdex_search(trial.folder, "learned", **option) as search:
                found.append(yardstick.score(trial, search))
        rows += [[figure, *(each[figure] for each in found)] for figure in found[0]]
    print_table(["set", "none", "any_scale", "any_camera", "all three"], rows)


def peer():
    """DINOv2 in a vector database, in each of the ways that suit a set."""
    sys.modules["yardstick"] = yardstick
    peers = runpy.run_path(str(SHARED / "tools" / "peers.py"))
    for name in SETS:
        print(name, peers["measure"](yardstick.SETS[name]), flush=True)


def cost():
    """Processor time to decode and describe a picture on one core, in ms."""
    methods = (get_method("learned"), recorded_method("learned", 1, {}), get_method("texture"))
    photos, rows = sorted((DATA / "animals" / "queries").iterdir())[::4], []
    for size in ((128, 128), (384, 256), (768, 512)):
        times = np.zeros((len(photos), len(methods)))
        for n, path in enumerate(photos):
            file = to_bytes(np.asarray(Image.open(path).resize(size)))
            for m, method in enumerate(methods):
                start = time.thread_time()
                method.describe(decode(file))
                times[n, m] = time.thread_time() - start
        rows.append(["{} x {}".format(*size), *1e3 * np.median(times[1:], axis=0)])
    print_table(["picture", "learned", "its version 1", "texture"], rows)


def rounding():
    """Distances between a photo's two signatures, when other kernels add in another order."""
    method = get_method("learned")
    photos = sorted((DATA / "corel1k").rglob("*.jpg"))[::40]
    pictures = [decode(path.read_bytes()) for path in photos]
    usual = list(map(method.describe, pictures))

    def unfused(make=onnxruntime.SessionOptions):
        options = make()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return options

    networks._built.cache_clear()
    with patch.object(onnxruntime, "SessionOptions", unfused):
        others = list(map(method.describe, pictures))
    networks._built.cache_clear()
    terms = (
        EmdTerm("learned", 1.0, (PartVersions((each,), 1.0),), method.length, method.emphasis())
        for each in others
    )
    found = [flow(term, stored)[0] for term, stored in zip(terms, usual, strict=True)]
    print_table(["median", "largest"], [[f"{np.median(found):.5f}", f"{max(found):.5f}"]])


def main():
    tables = {table.__name__: table for table in (cost, rounding, quality, options, peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), metavar="|".join(tables))
    for name in parser.parse_args().tables:
        print(tables[name].__doc__, end="\n\n")
        tables[name]()


if __name__ == "__main__":
    main()

"""Taught materials: error by the number of marks, suggestions against chance, and speed.

`lessons` follows the simulated user of `measuring.py`, whose own three figures it also gives.
"""

import argparse
import runpy
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image

import emdex
from emdex import Material, Part
from tests.benchmarks import million, stock
from tests.benchmarks.quality import print_table
from tests.benchmarks.timing import median_ms, timed
from tests.data import DATA, SHARED

measuring = SimpleNamespace(**runpy.run_path(str(SHARED / "tools" / "measuring.py")))
COUNTS = 6, 14, 30


def material(marks):
    yes, no = ([Part(key=m.key, box=m.box) for m in marks if m.yes == side] for side in (1, 0))
    return Material(yes=yes, no=no)


def answered(key, box, truth):
    x, y, w, h = (value // measuring.CELL for value in box)
    return measuring.Mark(key, box, bool(truth[key][y : y + h, x : x + w].mean() > 0.5))


def trial(collection, truth, share, seed):
    """The figures of one simulated user."""
    taught, looked_at = [], {}

    def teach(marks):
        taught.append(marks)
        wanted = material(marks)

        def mask(key):
            if len(taught) == 1:
                looked_at[key] = {"seen": seed}
            return collection.mask(key, wanted)

        def ranking(fraction):
            return [
                h.key for h in collection.search(Part(material=wanted, fraction=fraction), k=1000)
            ]

        return measuring.Taught(mask, lambda: collection.coverage(wanted), ranking)

    found = dict(
        zip(
            ("error", "ranking", "overlap"), measuring.trial(teach, truth, share, seed), strict=True
        )
    )
    scenes = {key.split("_")[0] for key in looked_at}
    unseen = [key for key in truth if key.split("_")[0] not in scenes]

    def error(marks):
        shares = collection.coverage(material(marks))
        return np.mean([abs(shares[key] - truth[key].mean()) for key in unseen])

    final = material(taught[-1])
    shares = collection.coverage(final)
    gaps = [abs(collection.mask(key, final).mean() - shares[key]) for key in unseen[::9]]
    found["mask against share, median"] = np.median(gaps)
    collection.set_metadata({key: {"seen": None} for key in truth} | looked_at)
    random, rng = list(taught[0]), np.random.default_rng(seed)
    suggested, keys = list(taught[0]), list(looked_at)
    for marks in taught:
        if len(marks) in COUNTS:
            found[f"error, {len(marks)} marks on mistakes"] = error(marks)
            if len(marks) > COUNTS[0]:
                found[f"error, {len(marks)} marks as suggested"] = error(suggested)
                found[f"error, {len(marks)} marks at random"] = error(random)
        review = collection.review(material(suggested), suggestions=4, where={"seen": seed})
        for part in review.suggested:
            add(suggested, answered(part.key, part.box, truth))
            key = keys[rng.integers(len(keys))]
            y, x = (measuring.CELL * int(rng.integers(n - 4)) for n in truth[key].shape)
            add(random, answered(key, (x, y, 40, 40), truth))
    return found


def add(marks, new):
    """A user does not mark the same area both ways."""
    for mark in marks:
        near = max(abs(a - b) for a, b in zip(mark.box, new.box, strict=True)) < 20
        if near and mark.key == new.key and mark.yes != new.yes:
            return
    marks.append(new)


def lessons(method, seeds):
    figures = defaultdict(list)
    for task in measuring.TASKS:
        with tempfile.TemporaryDirectory() as pictures, tempfile.TemporaryDirectory() as data:
            labels = measuring.lay_out(task, Path(pictures))
            shape = tuple(side // measuring.CELL for side in next(iter(labels.values())).shape)
            with emdex.open(data) as library:
                collection = library.create_collection("c", pictures, methods=[method], reduction=1)
                collection.index().wait()
                for label, share in task.classes.values():
                    truth = {
                        k: measuring.cells(drawn == label, shape) for k, drawn in labels.items()
                    }
                    for seed in seeds:
                        for name, value in trial(collection, truth, share, seed).items():
                            figures[name].append(100 * float(value))
    print_table([f"{method}, seeds {seeds}", ""], [[n, np.mean(v)] for n, v in figures.items()])


def speed(real):
    """Each repeat has one mark more than the last, on a picture that was not marked before."""
    scene = Image.open(next((DATA / "dubai" / "images").iterdir())).convert("RGB")
    with tempfile.TemporaryDirectory() as pictures, tempfile.TemporaryDirectory() as data:
        for n in range(42):
            scene.crop((7 * n, 3 * n, 7 * n + 768, 3 * n + 512)).save(f"{pictures}/{n}.jpg")
        marks = [measuring.Mark(f"{n}.jpg", (16 * n, 8 * n, 40, 40), n % 2 == 0) for n in range(42)]
        repeats = range(31, 43)
        with emdex.open(data) as library, measuring.forest_teacher(Path(pictures)) as forest:
            small = library.create_collection("small", pictures)
            small.index().wait()
            small.mask("0.jpg", material(marks[:30]))
            forest(marks[:30]).mask("0.jpg")
            ours = timed(lambda n: small.mask(marks[n - 1].key, material(marks[:n])), repeats)
            theirs = timed(lambda n: forest(marks[:n]).mask(marks[n - 1].key), repeats)
            rows = [["a new mark to a new mask, 768 x 512", median_ms(ours), median_ms(theirs)]]

            count, began = 10 * real, time.perf_counter()
            forest(marks).shares()  # its filter responses are all in memory by now
            each = (time.perf_counter() - began) / len(marks)
            large = library.create_collection("large", pictures)
            million.fill(library.backend.store, real, count)
            files = [(Path(pictures) / mark.key).read_bytes() for mark in marks]
            parts = [Part(file, box=mark.box) for file, mark in zip(files, marks, strict=True)]

            def taught(n, fraction=None):
                own = parts[n - 30 : n]
                return Part(material=Material(yes=own[::2], no=own[1::2]), fraction=fraction)

            large.coverage(taught(30))
            shares = timed(lambda n: large.coverage(taught(n)), repeats)
            rows.append(
                [f"shares of {count:,} images", median_ms(shares), median_ms([each * count])]
            )
            large.save_material("saved", taught(30).material)
            queries = list(stock.boxed_queries(12))
            for name, work, inputs in [
                (
                    "a plain search",
                    lambda q: large.search(Part(q[0], box=q[1], fraction=0.2)),
                    queries,
                ),
                (
                    "a search with a new material",
                    lambda n: large.search(taught(n, 0.2)),
                    range(30, 34),
                ),
                (
                    "with one that was used lately",
                    lambda n: large.search(Part(material="saved", fraction=n / 100)),
                    range(10, 30),
                ),
            ]:
                rows.append([name, median_ms(timed(work, inputs)), ""])
    print_table(["median ms", "emdex", "random forest"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=["speed", "lessons"], default="speed")
    parser.add_argument(
        "--images", type=int, default=10_000, help="real crops; ten times are mixed"
    )
    parser.add_argument("--method", default="texture")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    asked = parser.parse_args()
    speed(asked.images) if asked.what == "speed" else lessons(asked.method, asked.seeds)

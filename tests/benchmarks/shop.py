"""A shop's own measure on the yardstick's `products`: the figures of docs/evaluate.md.

python -m tests.benchmarks.shop [texture] [learned] [dinov2]
"""

import argparse
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from emdex.evaluation import evaluate_photos
from emdex.evaluation.photo_report import TOP, Outcome, Photo
from emdex.evaluation.photos import scores
from tests.benchmarks.quality import print_table, yardstick
from tests.benchmarks.swatches import indexed
from tests.data import SHARED


def lay_out(folder):
    """The catalogue, and a folder of photos for each of its materials."""
    (folder / "catalogue").mkdir()
    for n, query in enumerate(yardstick.products(folder / "catalogue").queries["products"]):
        (key,) = query.relevant
        own = folder / "sent" / Path(key).stem
        own.mkdir(parents=True, exist_ok=True)
        shutil.copy(query.parts[0]["image"], own / f"{n}.jpg")


def by_emdex(folder, method):
    with indexed(folder / "catalogue", method) as collection:
        return evaluate_photos(collection, folder / "sent").scores


def by_vector(folder):
    """One DINOv2 vector a picture, by cosine distance, scored by the same rules."""
    sys.modules["yardstick"] = yardstick
    whole = runpy.run_path(str(SHARED / "tools" / "peers.py"))["whole"]
    stored, sent = sorted(folder.glob("catalogue/*")), sorted(folder.glob("sent/*/*"))
    vectors = np.vstack([whole(Image.open(path).convert("RGB")) for path in stored + sent])
    photos, outcomes = [], []
    for path, row in zip(sent, 1 - vectors[len(stored) :] @ vectors[: len(stored)].T, strict=True):
        order, label = row.argsort()[:TOP], path.parent.name
        right = [stored[at].stem == label for at in order]
        photos.append(Photo(name=path.name, label=label, product=label))
        outcomes.append(
            Outcome(
                rank=right.index(True) + 1 if any(right) else None,
                key=stored[order[0]].name,
                distance=row[order[0]],
                nearest_other=row[order[right.index(False)]],
            )
        )
    return scores(photos, [("dinov2", {})], [outcomes])


def row(score):
    rates = (score.first, score.top5, score.passed, score.false_hits)
    figures = (f"{100 * r.share:.1f} ({100 * r.low:.0f}-{100 * r.high:.0f})" for r in rates)
    return [score.method, str(score.options), *figures, str(score.max_distance), str(score.behind)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("methods", nargs="*", default=["texture", "learned", "dinov2"])
    header = ["method", "options", "first", "top 5", "pass", "false hits", "max_distance", "behind"]
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(folder := Path(scratch))
        for method in parser.parse_args().methods:
            found = by_vector(folder) if method == "dinov2" else by_emdex(folder, method)
            print_table(header, list(map(row, found)))


if __name__ == "__main__":
    main()
